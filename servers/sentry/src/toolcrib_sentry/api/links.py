"""Links from an issue to a ticket or pull request.

Sentry stores a link only through an installed integration. Any other URL is stored as a comment
in a fixed form, which `list_links` reads back.
"""

import html
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json

LINK_COMMENT_PREFIX = "Linked: "
_LINK_COMMENT = re.compile(rf"{LINK_COMMENT_PREFIX}(https?://\S+)")
_GITHUB_ITEM = re.compile(r"/([^/]+/[^/]+)/(?:issues|pull)/(\d+)(?:/(?:files|commits|checks))?/?")
_HTML_LINK = re.compile(r'href="([^"]+)"')
_MAX_URL_CHARS = 2000


def validate_link_url(value: str) -> str:
    url = value.strip().strip("<>")
    if len(url) > _MAX_URL_CHARS or not re.fullmatch(r"https?://[\w.:-]+(?:[/?#]\S*)?", url):
        raise ToolError(
            f"url must be an http or https URL without credentials or spaces, not {url[:100]!r}."
        )
    return url


def parse_link_comment(comment: Json) -> str:
    """Return the URL of a comment that stores a link, else an empty string."""
    match = _LINK_COMMENT.fullmatch(comment["data"]["text"].text.strip())
    return match[1] if match else ""


def list_links(issue: Json, comments: Iterable[Json]) -> list[str]:
    """Return the distinct linked URLs: the integrations', then the comments', oldest first."""
    urls = [_get_annotation_url(annotation) for annotation in issue["annotations"]]
    urls += reversed([parse_link_comment(comment) for comment in comments])
    return list({normalize_link(url): url for url in urls if url}.values())


def _get_annotation_url(annotation: Json) -> str:
    match = _HTML_LINK.search(annotation.text)  # Older versions return an HTML anchor.
    return html.unescape(match[1]) if match else (annotation["url"] or annotation).text


def normalize_link(url: str) -> str:
    """Return a key for comparison. Sentry reports a linked pull request as /issues/NUMBER."""
    host, _, path = re.split("[?#]", url)[0].rpartition("://")[2].partition("/")
    if match := _GITHUB_ITEM.fullmatch(f"/{path}"):
        return f"{host}/{match[1]}/issues/{match[2]}".lower()
    return url.rstrip("/")


def build_link_body(integration: Json, url: str) -> dict[str, str] | None:
    """Return the request that links `url` through `integration`, or None if it is not its URL."""
    parts = urlsplit(url)
    domain = integration["domainName"].text.lower().rpartition("://")[2].rstrip("/")
    is_own_url = f"{parts.netloc}{parts.path}/".lower().startswith(f"{domain}/")
    if not (domain and is_own_url) or integration["status"].text not in ("active", ""):
        return None
    if not integration["provider"]["key"].text.startswith("github"):
        return {"externalIssue": url}
    # Every version accepts these fields; only recent ones accept a URL.
    match = _GITHUB_ITEM.fullmatch(parts.path)
    return {"repo": match[1], "externalIssue": match[2]} if match else None
