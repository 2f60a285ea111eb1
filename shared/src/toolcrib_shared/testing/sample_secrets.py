"""Made-up secrets in every recognized format, and a check that no result contains them.

The values are generated from a fixed seed, so that secret scanners find none in the source.
"""

import random
import string
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .client import Host

_random = random.Random(0)
_HEX = "0123456789abcdef"
_UPPER = string.ascii_uppercase + "234567"
_ALNUM = string.ascii_letters + string.digits
_FRAGMENT_CHARS = 12
_random_values: list[str] = []


def _generate_value(length: int, alphabet: str = _ALNUM) -> str:
    _random_values.append("".join(_random.choices(alphabet, k=length)))
    return _random_values[-1]


def _generate_private_key() -> str:
    lines = [_generate_value(64, _ALNUM + "+/") for _ in range(5)] + [_generate_value(22) + "=="]
    delimiter = "-----{} PRIVATE KEY-----"
    return "\n".join([delimiter.format("BEGIN"), *lines, delimiter.format("END")])


SAMPLE_SECRETS: Mapping[str, str] = {
    "github-token": f"ghp_{_generate_value(36)}",
    "gitlab-token": f"glpat-{_generate_value(20)}",
    "slack-token": f"xoxb-2048151623-4096314159-{_generate_value(24)}",
    "slack-webhook": f"https://hooks.slack.com/services/T01AB2CD3/B04EF5GH6/{_generate_value(24)}",
    "linear-token": f"lin_api_{_generate_value(40)}",
    "sentry-token": f"sntryu_{_generate_value(64, _HEX)}",
    "aws-access-key": f"AKIA{_generate_value(16, _UPPER)}",
    "aws-secret-key": f"aws_secret_access_key = {_generate_value(40)}",
    "google-api-key": f"AIza{_generate_value(35)}",
    "google-token": f"ya29.{_generate_value(120)}",
    "google-client-secret": f"GOCSPX-{_generate_value(28)}",
    "stripe-key": f"sk_live_{_generate_value(99)}",
    "anthropic-key": f"sk-ant-api03-{_generate_value(93)}AA",
    "openai-key": f"sk-proj-{_generate_value(156)}",
    "openrouter-key": f"sk-or-v1-{_generate_value(64, _HEX)}",
    "groq-key": f"gsk_{_generate_value(52)}",
    "huggingface-token": f"hf_{_generate_value(34, string.ascii_letters)}",
    "npm-token": f"npm_{_generate_value(36)}",
    "pypi-token": f"pypi-AgEIcHlwaS5vcmc{_generate_value(150)}",
    "rubygems-token": f"rubygems_{_generate_value(48, _HEX)}",
    "docker-token": f"dckr_pat_{_generate_value(27)}",
    "sendgrid-key": f"SG.{_generate_value(22)}.{_generate_value(43)}",
    "shopify-token": f"shpat_{_generate_value(32, _HEX)}",
    "digitalocean-token": f"dop_v1_{_generate_value(64, _HEX)}",
    "vault-token": f"hvs.{_generate_value(90)}",
    "supabase-key": f"sbp_{_generate_value(40, _HEX)}",
    "atlassian-token": f"ATATT3{_generate_value(186)}",
    "notion-token": f"ntn_31415926535{_generate_value(35)}",
    "age-key": f"AGE-SECRET-KEY-1{_generate_value(58, _UPPER)}",
    "url-password": f"postgres://app:{_generate_value(16)}@db.example.test/shop",
    "url-token": f"https://{_generate_value(40, _HEX)}@git.example.test/shop.git",
    "private-key": _generate_private_key(),
}
"""By kind, a text that contains one secret."""
SAMPLE_SECRETS_TEXT = "".join(f"{secret}\n" for secret in SAMPLE_SECRETS.values())


def find_leaked_fragments(text: str) -> list[str]:
    """Return a fragment of each sample value of which `text` has 12 characters, in any case."""
    text, leaks = text.casefold(), []
    for value in _random_values:
        starts = range(len(value) - _FRAGMENT_CHARS + 1)
        fragments = (value[start : start + _FRAGMENT_CHARS] for start in starts)
        leaks += [fragment for fragment in fragments if fragment.casefold() in text][:1]
    return leaks


def assert_no_secret_leaks(
    host: Host, calls: Iterable[tuple[str, Mapping[str, Any]]], *, exempt: Collection[str] = ()
) -> None:
    """Assert that no page of `calls` leaks a sample, and that they cover every reading tool.

    The server's data must contain `SAMPLE_SECRETS_TEXT`. `exempt` names the reading tools that
    cannot return it.
    """
    tools = host.tools().values()
    uncovered = {t.name for t in tools if t.annotations and t.annotations.read_only_hint}
    mask_count = 0
    for tool, arguments in calls:
        uncovered.discard(tool)
        result = host.result(tool, **arguments)
        text = result.model_dump_json()
        assert not result.is_error, f"{tool} failed: {text}"
        if len(result.content) == 1 and "cursor=" in text:
            text += "".join(host.pages(tool, **arguments))
        assert not find_leaked_fragments(text), f"{tool} leaked a secret with {arguments}"
        mask_count += text.count("[secret:")
    assert not uncovered - set(exempt), "These reading tools were not called"
    assert mask_count, "No result contained a mask, so the data has no secrets"
