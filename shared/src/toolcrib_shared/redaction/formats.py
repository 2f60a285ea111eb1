"""The token formats that are recognized, and the placeholders that are not secrets."""

import re
from typing import NamedTuple


class TokenFormat(NamedTuple):
    kind: str
    prefix: str
    """A regular expression for the token's start, valid in both RE2 and `re`."""
    body: str
    """A regular expression for the remainder."""


_ALNUM = "[A-Za-z0-9]"
_BASE64URL = "[A-Za-z0-9_-]"
_JWT_TAIL = rf"eyJ{_BASE64URL}{{10,200}}(?:\.{_BASE64URL}{{10,}}){{2}}"

TOKEN_FORMATS = (
    TokenFormat("github-token", "gh[pousr]_", rf"\d+_{_JWT_TAIL}|{_ALNUM}{{30,}}"),
    TokenFormat("github-token", "github_pat_", rf"{_ALNUM}{{22}}_?\w{{30,}}"),
    TokenFormat(
        "gitlab-token",
        "gl(?:pat|dt|rt|rtr|ptt|cbt|ft|imt|oas|soat|agent|ffct|wt)-",
        rf"{_BASE64URL}{{20,}}(?:\.[0-9a-z]{{2}}\.?[0-9a-z]{{7,9}})?",
    ),
    TokenFormat("slack-token", r"(?:xoxe\.)?xox[abeprs]-|xapp-", r"\d[A-Za-z0-9-]{20,}"),
    TokenFormat(
        "slack-webhook",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/",
        rf"(?:[A-Z0-9]+/){{2,3}}{_ALNUM}{{18,}}",
    ),
    TokenFormat("linear-token", "lin_(?:api|oauth|wh)_", f"{_ALNUM}{{32,}}"),
    TokenFormat("sentry-token", "sntry[uai]_", "[0-9a-f]{64}"),
    TokenFormat("sentry-token", "sntrys_", "eyJ[A-Za-z0-9+/=_]{40,}"),
    TokenFormat("aws-access-key", "A[KS]IA", f"[A-Z0-9]{{16}}(?!{_ALNUM})"),
    TokenFormat("google-api-key", "AIza", f"{_BASE64URL}{{35}}(?![A-Za-z0-9+])"),
    TokenFormat("google-token", r"ya29\.", rf"(?:[a-z]\.)?{_BASE64URL}{{30,}}"),
    TokenFormat("google-token", "1//0", f"{_BASE64URL}{{40,}}(?![A-Za-z0-9+/])"),
    TokenFormat("google-client-secret", "GOCSPX-", f"{_BASE64URL}{{28,}}"),
    TokenFormat("stripe-key", "[sr]k_(?:live|test)_", f"{_ALNUM}{{24,}}"),
    TokenFormat("stripe-key", "whsec_", "[A-Za-z0-9+/=]{32,}"),
    TokenFormat("anthropic-key", r"sk-ant-[a-z]+\d\d-", f"{_BASE64URL}{{40,}}"),
    TokenFormat("openai-key", "sk-(?:proj|svcacct|admin|None)-", f"{_BASE64URL}{{40,}}"),
    TokenFormat("openai-key", f"sk-{_ALNUM}{{20}}", f"{_ALNUM}{{12,}}"),
    TokenFormat("openrouter-key", "sk-or-v1-", "[0-9a-f]{64}"),
    TokenFormat("groq-key", "gsk_", f"{_ALNUM}{{52,}}"),
    TokenFormat("huggingface-token", "hf_", f"[A-Za-z]{{34}}(?!{_ALNUM})"),
    TokenFormat("npm-token", "npm_", f"{_ALNUM}{{36,}}"),
    TokenFormat("pypi-token", "pypi-AgE", f"{_BASE64URL}{{50,}}"),
    TokenFormat("rubygems-token", "rubygems_", "[0-9a-f]{48}"),
    TokenFormat("docker-token", "dckr_[po]at_", f"{_BASE64URL}{{27,}}"),
    TokenFormat("sendgrid-key", r"SG\.", rf"{_BASE64URL}{{22}}\.{_BASE64URL}{{43}}"),
    TokenFormat("shopify-token", "shp(?:at|ca|pa|ss)_", "[0-9a-fA-F]{32}"),
    TokenFormat("digitalocean-token", "do[opr]_v1_", "[0-9a-f]{64}"),
    TokenFormat("vault-token", r"hv[sb]\.", f"{_BASE64URL}{{24,}}"),
    TokenFormat("supabase-key", "sbp_|sb_secret_", f"{_BASE64URL}{{31,}}"),
    TokenFormat("atlassian-token", "ATATT3", "[A-Za-z0-9_=-]{100,}"),
    TokenFormat("notion-token", "ntn_", rf"\d{{11}}{_ALNUM}{{35}}"),
    TokenFormat("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
)

_TOKEN_PLACEHOLDER = re.compile(r"x{6}|X{6}|0{12}|EXAMPLE|(?i:your[-_]|placeholder|redacted)")
_PASSWORD_PLACEHOLDER = re.compile(
    r"""
    .*(?:\{.*\}|<.*>|\[.*\]|[$%]\(.*\)|…|\.\.\.).*
    | \$\w+(?:/.*)? | %\w+%? | [*.x_-]+ | (?-i:[A-Z_-]+) | .{,3}
    | (?:(?:my|your|the|some|a|an|db|new|test|example|fake|dummy|user|api|access|auth|secret)[-_]?)*
      (?:pass(?:word|wd|phrase)?|pwd|secret|token|key)(?:[-_]?here|\d)?
    | (?=.{,16}$)(?=.*pass)(?-i:[a-z]+(?:(?:[-_@]|%+[0-9A-F]{2})[a-z]+)+)
    | admin | changeme | demo | example | guest | null | postgres | redacted | root | test
    | undefined
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_placeholder_token(body: str) -> bool:
    """Return whether the part of a token after its prefix is filler, as in `ghp_xxxx…`."""
    return len(set(body)) < 6 or bool(_TOKEN_PLACEHOLDER.search(body[:40]))


def is_placeholder_password(password: str) -> bool:
    """Return whether `password` is a template variable, filler or a well-known default."""
    return bool(_PASSWORD_PLACEHOLDER.fullmatch(password))
