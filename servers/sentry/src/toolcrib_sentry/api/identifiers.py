"""Parsing of issue ids, event ids and Sentry URLs."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from toolcrib_shared import ToolError

from .credentials import REGION_URLS

_SHORT_ID = re.compile(r"[A-Za-z0-9_][\w-]{0,100}-[A-Za-z0-9]{1,13}", re.ASCII)
_NUMBER = re.compile(r"[0-9]{1,19}")
_HEX_ID = re.compile(r"[0-9a-f]{32}")
_ISSUE_PATH = re.compile(r"(?P<before>.*?)/issues/(?P<issue>[^/]+)(?:/events/(?P<event>[^/]+))?")
NAMED_EVENTS = ("latest", "oldest", "recommended")


class IssueReference(NamedTuple):
    issue: str
    """A numeric id or a short id."""
    event: str = ""
    org: str = ""
    host: str = ""
    environments: Sequence[str] = ()

    def override_environment(self, environment: str | None) -> "IssueReference":
        return self._replace(environments=[environment]) if environment else self


def is_url(value: str) -> bool:
    return "/" in value


def parse_issue_reference(value: str) -> IssueReference:
    if match := re.fullmatch(r"[\w-]+ \(id ([0-9]{1,19})\)", value.strip()):
        return IssueReference(match[1])  # The form of a GlitchTip issue in our results.
    # Chat clients wrap a link as <url|label>.
    text = value[:2000].strip().strip("<>`\"'").partition("|")[0].rstrip(".,)")
    return (
        _parse_issue_url(text)
        if is_url(text)
        else IssueReference(_parse_issue_id(text.removeprefix("#")))
    )


def parse_event_id(value: str) -> str:
    name = value.strip().lower()
    return name if name in NAMED_EVENTS else parse_hex_id(name, "event")


def parse_hex_id(value: str, argument_name: str) -> str:
    digits = value.strip().lower().replace("-", "")
    if not _HEX_ID.fullmatch(digits):
        raise ToolError(f"{argument_name} must be 32 hexadecimal digits, not {value[:100]!r}.")
    return digits


def _parse_issue_id(text: str) -> str:
    if _HEX_ID.fullmatch(text.lower().replace("-", "")):
        raise ToolError(f"{text} is an event id, not an issue id. Use get_event.")
    if not (_NUMBER.fullmatch(text) or _SHORT_ID.fullmatch(text)):
        raise ToolError(
            f"Invalid issue {text[:100]!r}. Pass a short id such as SHOP-1A, a numeric id or the "
            "issue URL; list_issues finds them."
        )
    return text.upper()


def _parse_issue_url(text: str) -> IssueReference:
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
    except ValueError:
        url = urlsplit("")
    query, path = parse_qs(url.query.replace("&amp;", "&")), url.path  # Slack escapes the &.
    if feedback_slugs := query.get("feedbackSlug"):  # PROJECT:ID
        issue_id = feedback_slugs[0].rpartition(":")[2]
        path = re.sub(r"(/issues)?/feedback/?$", "", path) + f"/issues/{issue_id}"
    if not url.hostname or not (match := _ISSUE_PATH.match(path)):
        raise ToolError(f"{text[:100]!r} is not an issue URL, which contains /issues/ID.")
    event = parse_event_id(match["event"]) if match["event"] else ""
    org = _extract_org_slug(url.hostname, match["before"].split("/")[1:])
    issue, environments = _parse_issue_id(match["issue"]), query.get("environment", ())
    return IssueReference(issue, event, org.lower(), url.hostname, environments)


def _extract_org_slug(host: str, segments: list[str]) -> str:
    """Handle acme.sentry.io, /organizations/acme, GlitchTip's /acme and the legacy /acme/shop."""
    if "organizations" in segments[:-1]:
        return segments[segments.index("organizations") + 1]
    label, _, parent = host.partition(".")
    if parent == "sentry.io" and f"https://{host}" not in REGION_URLS:
        return label
    return segments[0] if segments else ""
