"""Loading of the Sentry URL and token from the environment or from .sentryclirc files."""

import configparser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from toolcrib_shared import Secret, ToolError
from toolcrib_shared.addresses import is_loopback, secure_url
from toolcrib_shared.text import decode

SENTRY_IO_URL = "https://sentry.io"
REGION_URLS = ("https://us.sentry.io", "https://de.sentry.io")
TOKEN_HINT = (
    "Set SENTRY_ACCESS_TOKEN to a personal token with the scopes org:read, project:read and "
    "event:read, and event:write to change issues."
)
_ORGANIZATION_TOKEN_PREFIX = "sntrys_"


class MissingTokenError(ToolError):
    """No token is configured."""


class SentryCredentials(NamedTuple):
    url: str
    token: str
    default_org: str = ""


class _ConfigFile(NamedTuple):
    """The settings in one .sentryclirc file."""

    path: Path
    url: str
    token: str
    org: str


def load_credentials(
    url: str | None, secret: Secret, allow_http: bool = False
) -> SentryCredentials:
    url, token = url and _normalize_url(url, "SENTRY_URL", allow_http), secret.get()
    if url and token:
        return SentryCredentials(url, _validate_token(token))
    home_config = _read_config(Path.home() / ".sentryclirc", allow_http)
    project_config = _read_nearest_config(allow_http)
    source = None if token else _select_token_source(project_config, home_config)
    token = _validate_token(secret.guard(source.token) if source else token or "")
    if source and source.url:
        if url and url != source.url:
            raise ToolError(
                f"The token in {source.path} is for {source.url}, but SENTRY_URL is {url}. "
                "Set SENTRY_ACCESS_TOKEN to a token for that URL."
            )
        url = source.url
    return SentryCredentials(
        url or _get_configured_url(home_config, project_config), token, source.org if source else ""
    )


def _select_token_source(*files: _ConfigFile) -> _ConfigFile:
    files_with_token = [file for file in files if file.token]
    if not files_with_token:
        raise MissingTokenError(
            f"No Sentry token is set. {TOKEN_HINT} "
            "For self-hosted Sentry or GlitchTip, set SENTRY_URL too."
        )
    # Sentry's set-up wizard leaves an upload-only token in the project's file.
    return min(files_with_token, key=lambda file: file.token.startswith(_ORGANIZATION_TOKEN_PREFIX))


def _get_configured_url(home_config: _ConfigFile, project_config: _ConfigFile) -> str:
    url = home_config.url or SENTRY_IO_URL
    # A cloned repository must not control which host receives the user's token.
    if project_config.url and project_config.url != url:
        raise ToolError(
            f"{project_config.path} sets url to {project_config.url}, but the token is not from "
            "that file, so it was not sent. Set SENTRY_URL to the URL that the token is for."
        )
    return url


def _validate_token(token: str) -> str:
    if token.startswith(_ORGANIZATION_TOKEN_PREFIX):
        token_kind = "an organization token (sntrys_), which is for uploads and cannot read issues"
    elif token.startswith(("https://", "http://")):
        token_kind = "a DSN, which can only send events"
    else:
        return token
    raise ToolError(f"The Sentry token is {token_kind}. {TOKEN_HINT}")


def _normalize_url(raw_url: str, setting: str, allow_http: bool) -> str:
    raw_url = raw_url.strip()
    scheme, _, address = raw_url.rpartition("://")
    scheme = scheme.lower() or ("http" if allow_http else "https")
    url = secure_url(f"{'https' if scheme == 'http' else scheme}://{address}", setting)
    if scheme == "http":
        url = url.replace("https", "http", 1)
        if not (allow_http or is_loopback(urlsplit(url).hostname or "")):
            raise ToolError(
                f"{setting} must use https. On a trusted network, --insecure-http allows http."
            )
    url = url.removesuffix("/api/0")
    host = urlsplit(url).hostname or ""
    if "sentry.io" not in (host, host.partition(".")[2]):
        return url
    return f"https://{host}" if f"https://{host}" in REGION_URLS else SENTRY_IO_URL


def _read_nearest_config(allow_http: bool) -> _ConfigFile:
    paths = [directory / ".sentryclirc" for directory in (Path.cwd(), *Path.cwd().parents)]
    return _read_config(next((path for path in paths if path.is_file()), paths[0]), allow_http)


def _read_config(path: Path, allow_http: bool) -> _ConfigFile:
    if not path.is_file():
        return _ConfigFile(path, "", "", "")
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#", ";")
    )
    try:
        # configparser treats an indented line as a continuation of the previous value.
        parser.read_file(map(str.strip, (decode(path.read_bytes()) or "").splitlines()))
    except configparser.Error:
        # The parser's message quotes the line, which may contain the token.
        raise ToolError(f"{path} is not an INI file with [auth] and token=… lines.") from None

    def get_value(section: str, name: str) -> str:
        return parser.get(section, name, fallback="").strip("\"'")

    url = get_value("defaults", "url")
    url = url and _normalize_url(url, f"The url in {path}", allow_http)
    return _ConfigFile(path, url, get_value("auth", "token"), get_value("defaults", "org"))
