"""Elicitation and roots requests during a call, in both protocol generations."""

import hashlib
import json
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ..errors import ToolError
from .roots import convert_root_to_path

APPS_EXTENSION = "io.modelcontextprotocol/ui"
APP_MIME_TYPE = "text/html;profile=mcp-app"
_CONFIRMATION_SCHEMA = {
    "type": "object",
    "properties": {"confirm": {"type": "boolean", "description": "Proceed", "default": True}},
}


def supports_apps(context: ServerRequestContext[Any]) -> bool:
    """Return whether the client may render MCP Apps."""
    if (capabilities := context.session.client_capabilities) is None:
        return True  # Stateless HTTP does not retain a legacy client's handshake.
    mime_types = (capabilities.extensions or {}).get(APPS_EXTENSION, {}).get("mimeTypes")
    return isinstance(mime_types, list) and APP_MIME_TYPE in mime_types


class InputRequired(BaseException):
    """Aborts a call with an `input_required` result. The client retries with the input."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class ClientRequester:
    def __init__(self, context: ServerRequestContext[Any], params: Any) -> None:
        self._context = context
        self._capabilities = context.session.client_capabilities or types.ClientCapabilities()
        self._is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        can_retry = hasattr(params, "input_responses")
        self._can_request = can_retry if self._is_modern else context.session.can_send_request
        self._responses = getattr(params, "input_responses", None) or {}
        # The SDK encrypts this between rounds and binds it to the call, so it can be trusted.
        self._request_state: dict[str, Any] = json.loads(
            getattr(params, "request_state", None) or "{}"
        )

    async def list_roots(self) -> tuple[str, ...]:
        if self._capabilities.roots is None or not self._can_request:
            return ()
        if "roots" not in self._request_state:
            response = await self._send_request(
                "roots", types.ListRootsRequest(), types.ListRootsResult
            )
            paths = (convert_root_to_path(str(root.uri)) for root in response.roots)
            self._request_state["roots"] = [path for path in paths if path]
        return tuple(self._request_state["roots"])

    async def request_confirmation(self, message: str) -> bool:
        """Return False if the client cannot ask. Raise ToolError if the user declines."""
        forms = self._capabilities.elicitation
        if forms is None or (forms.url is not None and forms.form is None) or not self._can_request:
            return False
        # Keyed by the message, so that an approval never applies to a different question.
        key = "confirm-" + hashlib.sha256(message.encode()).hexdigest()[:16]
        if key in self._request_state:  # Approved in an earlier round of this call.
            return True
        form = types.ElicitRequestFormParams(message=message, requested_schema=_CONFIRMATION_SCHEMA)
        response = await self._send_request(
            key, types.ElicitRequest(params=form), types.ElicitResult
        )
        if response.action != "accept" or (response.content or {}).get("confirm") is False:
            raise ToolError(
                "Not confirmed, so nothing was changed: the user declined, or the host "
                "declined without asking, as `codex exec` does. Ask the user how to proceed.",
                code="declined",
            )
        self._request_state[key] = True
        return True

    async def _send_request(self, key: str, request: Any, response_type: type[Any]) -> Any:
        if not self._is_modern:
            try:
                return await self._context.session.send_request(request, response_type)
            except MCPError as error:
                raise ToolError(f"The client failed {request.method}: {error}") from None
        if self._request_state.get("asked") == key and isinstance(
            self._responses.get(key), response_type
        ):
            return self._responses[key]
        state = json.dumps(self._request_state | {"asked": key})
        raise InputRequired(
            types.InputRequiredResult(input_requests={key: request}, request_state=state)
        )
