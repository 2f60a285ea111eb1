"""URL validation and construction, so that no argument can redirect a request."""

import ipaddress
from urllib.parse import quote, urlsplit

from .errors import ToolError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def secure_url(url: str, setting: str) -> str:
    """Validate that a credential may be sent to `url`, and return it without a trailing slash."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        raise ToolError(f"{setting} is not a URL.") from None
    if not host or parts.username or parts.query or parts.fragment:
        raise ToolError(f"{setting} must be a plain URL, such as https://example.com/api.")
    if parts.scheme != "https" and not (parts.scheme == "http" and is_loopback(host)):
        raise ToolError(f"{setting} must use https; plain http is for loopback only.")
    return url.rstrip("/")


def url_path(*segments: str | int) -> str:
    """Build `/a/b`, percent-encoding each segment so that it cannot alter the path."""
    for segment in segments:
        if segment in ("", ".", ".."):
            raise ToolError(f"{segment!r} is not a valid name or path segment.")
    return "".join("/" + quote(str(segment), safe="") for segment in segments)
