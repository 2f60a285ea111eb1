"""Unconditional redaction of credentials in URLs, for remotes, arguments and settings."""

import re

# A password may contain an unescaped "@" or "/", so the userinfo extends to the last "@".
_USERINFO = re.compile(
    r"""(?<=://)(?:(?P<user>[^\s/:@\["<>]*):(?!\d+[/?#'"])(?:(?!://)[^\s"])*|[^\s/?#"<>]+)@"""
)
_QUERY_CREDENTIAL = re.compile(r"""([?&][\w-]{0,30}(?:token|key|password|sig)=)[^\s&'"]+""", re.I)
_PASSWORD_KEYWORD = re.compile(r"(?<![?&])(password\s*=\s*)(?:'(?:\\.|[^'\\])*'|[^\s&]+)", re.I)


def redact_url_credentials(text: str, mask: str = "[secret]", *, conninfo: bool = False) -> str:
    """Replace the credentials of every URL in `text` with `mask`.

    For http(s) the whole userinfo is replaced, because a token can be the user name. Other schemes
    keep the user name. Query parameters ending in token, key, password or sig lose their value.
    With `conninfo`, so does `password=` in a `key=value` connection string.
    """

    def redact_userinfo(match: re.Match[str]) -> str:
        scheme_suffix = text[max(match.start() - 8, 0) : match.start()].lower()
        if scheme_suffix.endswith(("http://", "https://")):
            return f"{mask}@"
        return match[0] if match["user"] is None else f"{match['user']}:{mask}@"

    redacted = _USERINFO.sub(redact_userinfo, text)
    for pattern in (_QUERY_CREDENTIAL, _PASSWORD_KEYWORD) if conninfo else (_QUERY_CREDENTIAL,):
        redacted = pattern.sub(lambda match: match[1] + mask, redacted)
    return redacted


def has_url_credentials(text: str) -> bool:
    """Return whether `text` contains a URL or a connection string with a credential."""
    return redact_url_credentials(text, "", conninfo=True) != text
