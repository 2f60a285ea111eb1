"""Linear's errors, which arrive with HTTP 200 as well as with HTTP 400."""

import time

from toolcrib_shared import ToolError, clipped, one_line
from toolcrib_shared.upstream import Json, Reply

MAX_MESSAGE_CHARS = 500
_HINTS = {
    "authentication error": "Create a key under Settings > Security & access, in LINEAR_API_KEY.",
    "forbidden": "Check the key's permissions and teams under Settings > Security & access.",
    "usage limit exceeded": "The workspace has reached a limit of its plan.",
    "lock timeout": "Try again.",
}


def list_errors(response: Reply) -> list[Json]:
    try:
        return list(Json(response.json())["errors"])
    except ToolError:  # A proxy's error page.
        return []


def is_rate_limited(response: Reply) -> bool:
    if response.status != 400:
        return response.status == 429
    return any(_is_rate_limit_error(error) for error in list_errors(response))


def _is_rate_limit_error(error: Json) -> bool:
    return error["extensions.code"] == "RATELIMITED" or error["extensions.type"] == "ratelimited"


def build_error(response: Reply) -> ToolError:
    """Convert a failed response. The code is `conflict` for an ID that already exists."""
    errors = list_errors(response)
    if response.status == 429 or any(map(_is_rate_limit_error, errors)):
        message = f"Linear's rate limit is exceeded. Try again {_describe_reset(response)}."
        return ToolError(message, code="rate_limited")
    if not errors:
        return ToolError(f"Linear returned HTTP {response.status}. Check --api-url, or try later.")
    error = errors[0]
    detail = (error["extensions.userPresentableMessage"] or error["message"]).text
    hint = _HINTS.get(error["extensions.type"].text, "")
    detail = one_line(clipped(detail, MAX_MESSAGE_CHARS)).rstrip(".")
    summary, code = error["message"].text.lower(), "upstream_error"
    if "conflict on insert" in summary:
        code = "conflict"
    elif "entity not found" in summary:
        code = "not_found"
    return ToolError(f"Linear rejected the request: {detail}. {hint}".rstrip(), code=code)


def _describe_reset(response: Reply) -> str:
    seconds = int(Json(response.headers.get("retry-after")))
    for kind in ("requests", "complexity"):
        if not seconds and response.headers.get(f"x-ratelimit-{kind}-remaining", "0") == "0":
            reset_milliseconds = int(Json(response.headers.get(f"x-ratelimit-{kind}-reset")))
            seconds = max(round(reset_milliseconds / 1000 - time.time()), 0)
    return f"in {seconds:,} s" if seconds else "later"
