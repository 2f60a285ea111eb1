"""Error messages for GitHub's error responses, each with a next step."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote, urlsplit

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json, Refused, Reply, UnclearOutcome

# The first pattern that matches a path gives its fine-grained permission and classic scope.
_PERMISSIONS = [
    (re.compile(pattern.replace("~", "/repos/[^/]+/[^/]+")), permission)
    for pattern, permission in {
        r"~/(contents|git|branches|compare|releases)\b": "Contents (classic: repo)",
        r"~/issues(/\d+/sub_issues?)?$": "Issues (classic: repo)",
        r"~/(issues|milestones|labels)": "Issues or Pull requests (classic: repo)",
        r"~/pulls/\d+/merge$": "Contents (classic: repo)",
        r"~/pulls": "Pull requests (classic: repo)",
        r"~/actions": "Actions (classic: repo)",
        r"~/dependabot": "Dependabot alerts (classic: security_events)",
        r"~/code-scanning": "Code scanning alerts (classic: security_events)",
        r"~/secret-scanning": "Secret scanning alerts (classic: security_events)",
        r"~/commits/[^/]+/check-runs$": "Checks (classic: repo)",
        r"~/commits/[^/]+/status$": "Commit statuses (classic: repo)",
        r"~/commits": "Contents (classic: repo)",
        r"~/forks$": "Administration and Contents (classic: repo)",
        r"/repos/": "Metadata (classic: repo)",
        r"/repos$": "Administration (classic: repo)",
        r"/notifications": "notifications, which only a classic token can have",
    }.items()
]
_PERMISSION_ERROR_TYPES = {"FORBIDDEN", "NOT_FOUND", "INSUFFICIENT_SCOPES"}


def explain_error(response: Reply) -> str:
    message = get_error_message(response)
    if response.status in (403, 429) and _is_rate_limit(response, message):
        return format_rate_limit(response)
    if response.status == 429:  # The commits endpoint returns this under heavy load.
        return (
            f"GitHub is busy (HTTP 429): {message.rstrip('.') or 'no reason given'}. Wait a minute."
        )
    if response.status == 401:
        return "GitHub rejected the token (HTTP 401): it is wrong, expired or revoked. Replace it."
    path = urlsplit(response.url).path
    if response.status == 404:
        return (
            f"GitHub has no {unquote(path)[-300:].lstrip('/')} ({message or 'HTTP 404'}). "
            "Check the names. A private repository looks the same to a token without access."
            f"{_format_permission_hint(response)}"
        )
    summary = f"GitHub returned HTTP {response.status}: {message.rstrip('.') or 'no reason given'}."
    if "x-github-sso" in response.headers:
        return f"{summary} Authorize the token for the organization's single sign-on."
    return summary + (_format_permission_hint(response) if response.status == 403 else "")


def build_graphql_error(response: Reply, permission: str, is_read: bool) -> ToolError:
    """Convert GraphQL `errors`, which arrive with HTTP 200 even for rate limits and outages."""
    message, error_types = (
        get_error_message(response).rstrip("."),
        Json(response.json())["errors"].collect_texts("type"),
    )
    if any(kind.startswith("RATE_LIMIT") for kind in error_types) or _is_rate_limit(
        response, message
    ):
        return ToolError(format_rate_limit(response))
    if not message.startswith("Something went wrong"):
        hint = f" If the names are right, the token may lack this permission: {permission}."
        hint = hint if _PERMISSION_ERROR_TYPES & set(error_types) else ""
        return Refused(f"GitHub returned an error: {message}.{hint}", response)
    if is_read:
        return ToolError(f"GitHub failed: {message}. Try again.")
    return UnclearOutcome(f"GitHub failed, so the change may or may not have been made: {message}.")


def get_error_message(response: Reply) -> str:
    try:
        body = Json(response.json())
    except ToolError:
        return ""  # For example, a proxy's HTML error page.
    parts = [str(body["message"]), *map(_format_detail, body["errors"])]
    return " ".join("; ".join(filter(None, parts)).split())[:600]


def format_rate_limit(response: Reply) -> str:
    now = datetime.now(UTC)
    retry_after, reset = (
        response.headers.get(name, "")[:10] for name in ("retry-after", "x-ratelimit-reset")
    )
    if retry_after.isdecimal():
        until = now + timedelta(seconds=int(retry_after))
    elif response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        until = datetime.fromtimestamp(int(reset), UTC)
    else:
        until = now + timedelta(minutes=1)  # GitHub's recommendation when no header gives a time.
    seconds = max(round((until - now).total_seconds()), 0)
    return (
        f"GitHub's rate limit was exceeded, and this request was not processed. "
        f"It resets at {until:%H:%M:%S} UTC, in {seconds:,} s."
    )


def _is_rate_limit(response: Reply, message: str) -> bool:
    is_exhausted = response.status == 429 and response.headers.get("x-ratelimit-remaining") == "0"
    return is_exhausted or "retry-after" in response.headers or "rate limit" in message.lower()


def _format_detail(error: Json) -> str:
    if isinstance(error.value, str):
        return error.value
    return str(error["message"]) or f"{error['field']} {error['code']}".strip()


def _format_permission_hint(response: Reply) -> str:
    # A renamed repository is addressed by its id.
    path = re.sub(r"/repositories/\d+", "/repos/owner/name", urlsplit(response.url).path)
    inferred = next(
        (permission for pattern, permission in _PERMISSIONS if pattern.search(path)), ""
    )
    permission = response.headers.get("x-accepted-github-permissions") or inferred
    return f" The token may lack this permission: {permission}." if permission else ""
