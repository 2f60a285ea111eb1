"""Interpretation of Drive's error responses."""

from typing import NamedTuple

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Reply

from .oauth_login import LOGIN_COMMAND

_RATE_LIMIT_REASONS = ("rateLimitExceeded", "userRateLimitExceeded")
_ACCESS_DENIED_REASONS = (
    "forbidden",
    "insufficientFilePermissions",
    "appNotAuthorizedToFile",
    "teamDriveMembershipRequired",
)
_HINTS = {
    "accessNotConfigured": "Enable the Google Drive API in the project of your client or key.",
    "insufficientPermissions": f"The login's scope is too narrow: run `{LOGIN_COMMAND}` again.",
    "insufficientFilePermissions": "Ask the owner for more access.",
    "storageQuotaExceeded": "Free some storage. A service account has none: use a shared drive.",
    "dailyLimitExceeded": "Raise the project's quota in Google's console, or wait a day.",
}


class ErrorDetails(NamedTuple):
    reason: str = ""
    message: str = ""
    location: str = ""


def parse_error_details(response: Reply) -> ErrorDetails:
    try:
        error = response.json()["error"]
        first = (error.get("errors") or [{}])[0]
        parts = (first.get("reason", ""), error.get("message", ""), first.get("location", ""))
    except (ToolError, LookupError, TypeError, AttributeError):  # A proxy's page, for example.
        return ErrorDetails()
    return ErrorDetails(*(str(part)[:400] for part in parts))


def is_rate_limit(response: Reply) -> bool:
    return response.status == 429 or (
        response.status == 403 and parse_error_details(response).reason in _RATE_LIMIT_REASONS
    )


def is_not_accessible(response: Reply) -> bool:
    """Return whether the error means that the file is missing or denied to this account."""
    return response.status == 404 or (
        response.status == 403 and parse_error_details(response).reason in _ACCESS_DENIED_REASONS
    )


def format_api_error(response: Reply) -> str:
    details = parse_error_details(response)
    if response.status == 401:
        return f"Google rejected the login. If that happens again, run `{LOGIN_COMMAND}`."
    if is_rate_limit(response):
        return "Google Drive's rate limit was exceeded. Wait a minute, then try again."
    if details.location == "pageToken":
        return "The cursor has expired. Repeat the call without it."
    hint = "Try again later." if response.status >= 500 else _HINTS.get(details.reason, "")
    return f"Google Drive returned HTTP {response.status}. {details.message} {hint}".strip()
