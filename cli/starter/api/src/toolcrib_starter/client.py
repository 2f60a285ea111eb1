"""The help desk's API. This module knows nothing of MCP."""

from typing import Any

from toolcrib_shared import Secret
from toolcrib_shared.addresses import url_path
from toolcrib_shared.upstream import Json, Reply, Upstream, require_secret

_HINTS = {
    401: "Set HELPDESK_TOKEN to a current token.",
    404: "Call list_tickets for the ticket IDs.",
    429: "Try again in a minute.",
}


def describe_error(response: Reply) -> str:
    """Map a failed response to a message with the cause and the next step."""
    is_json = "json" in response.headers.get("content-type", "")
    detail = Json(response.json())["error"].text if is_json else ""
    hint = _HINTS.get(response.status, "")
    return (
        f"The help desk returned HTTP {response.status}: {detail or 'no details'}. {hint}".strip()
    )


class HelpdeskClient:
    def __init__(self, api_url: str, token: Secret, *, read_only: bool) -> None:
        async def build_headers() -> dict[str, str]:
            return {"Authorization": f"Bearer {require_secret(token)}"}

        self._upstream = Upstream(
            "The help desk",
            api_url,
            headers=build_headers,
            explain=describe_error,
            read_only=read_only,
        )

    async def send_request(self, method: str, *segments: str | int, **options: Any) -> Json:
        """Send a request. Each segment is percent-encoded, so no argument can change the route."""
        response = await self._upstream.request(method, url_path(*segments), **options)
        return Json(response.json())

    async def close(self) -> None:
        await self._upstream.close()
