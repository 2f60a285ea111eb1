"""Single requests over Streamable HTTP, where the status and headers matter."""

import json
import ssl

import httpx

from toolcrib_shared.testing import STATELESS_PROTOCOL_VERSION

LEGACY = "2025-11-25"
_SSL_CONTEXT = ssl.create_default_context()  # Loading it takes longer than a request.


def build_request(
    method, params=None, *, token=None, revision=STATELESS_PROTOCOL_VERSION, capabilities=None
):
    """Return the headers and body of a JSON-RPC request."""
    params = dict(params or {})
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": revision,
    }
    if token:
        headers["Authorization"] = f"Bearer {token}"
    if revision == STATELESS_PROTOCOL_VERSION:
        headers["Mcp-Method"] = method
        if name := params.get("name") or params.get("uri"):
            headers["Mcp-Name"] = name
        params["_meta"] = params.get("_meta", {}) | {
            "io.modelcontextprotocol/protocolVersion": STATELESS_PROTOCOL_VERSION,
            "io.modelcontextprotocol/clientCapabilities": capabilities or {},
        }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return headers, json.dumps(message).encode()


def post_request(
    url, method="tools/list", params=None, *, headers=None, ssl_context=_SSL_CONTEXT, **options
):
    default_headers, body = build_request(method, params, **options)
    return httpx.post(
        url, content=body, headers=default_headers | (headers or {}), verify=ssl_context, timeout=60
    )


def call_tool(url, tool, arguments, **options):
    return post_request(url, "tools/call", {"name": tool, "arguments": arguments}, **options)


def parse_message(response):
    """Parse the JSON-RPC response from a JSON body or the end of an event stream."""
    return json.loads(response.text.rpartition("\ndata: ")[2])


def parse_text(response):
    return parse_message(response)["result"]["content"][0]["text"]


def read_audit_field(log, field):
    return [json.loads(line)[field] for line in log.read_text().splitlines()]
