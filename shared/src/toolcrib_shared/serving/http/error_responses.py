"""HTTP error responses."""

import json

from starlette.responses import Response


def build_error_response(
    status: int, message: str, *, challenge: str = "", retry_after: int = 0
) -> Response:
    """Build a response with a JSON-RPC error body. Clients discard any other body."""
    error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": message}}
    response = Response(json.dumps(error), status, media_type="application/json")
    if challenge:
        response.headers["WWW-Authenticate"] = f"Bearer {challenge}"
    if retry_after:
        response.headers["Retry-After"] = str(retry_after)
    return response
