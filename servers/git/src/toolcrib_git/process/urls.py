"""Validation of the remote URLs that the model passes."""

import re
from urllib.parse import urlsplit

from toolcrib_shared import ToolError, redact_url_credentials

_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:.]+\])"
_NETWORK = re.compile(
    rf"https://(?:[^\s/@]+@)?{_HOST}(?::\d+)?/\S*"
    rf"|ssh://(?:\w[\w.+-]*@)?{_HOST}(?::\d+)?/\S+"
    rf"|(?:\w[\w.+-]*@)?{_HOST}:(?![:-]|//)\S+",
    re.ASCII,
)
_LOCAL = re.compile(r"file:///|[a-zA-Z]:[/\\]|[^:]*(/|$)")


def is_local_url(url: str) -> bool:
    return bool(_LOCAL.match(url))


def validate_network_url(url: str) -> str:
    if not (_NETWORK.fullmatch(url) and url.isprintable()):
        raise ToolError(
            "url must be an https or ssh URL, or a path in the allowed directories. "
            "An http remote works once the user has added it with git itself."
        )
    return url


def get_host_and_path(url: str) -> str:
    """Return `host/path` for a network URL, without credentials, port or `.git`."""
    if "://" not in url:  # user@host:path
        url = "ssh://" + re.sub(r":(?![^\[]*\])/?", "/", url, count=1)
    parts = urlsplit(url)
    return f"{parts.hostname}{parts.path.rstrip('/').removesuffix('.git')}"


def get_clone_directory_name(url: str) -> str:
    """Return the directory name that `git clone` derives from `url`."""
    path = url.partition("?")[0]
    return re.split(r"[/:\\]", path.rstrip("/\\").removesuffix("/.git"))[-1].removesuffix(".git")


def redact_urls(text: str) -> str:
    return redact_url_credentials(text, mask="***")
