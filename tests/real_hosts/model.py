"""A scripted model on loopback. It calls the given tools in turn, then repeats their results.

It implements the minimum of the four model APIs that the hosts use.
"""

import json
from http.server import BaseHTTPRequestHandler


def get_next_step(script, offered, results):
    """Return the next tool and its arguments, or else None and the final message."""
    if not offered:
        return None, "A title"
    if len(results) >= len(script):
        return None, json.dumps(results)
    entry, tool, arguments = script[len(results)]
    for name, reference in offered.items():
        if entry in name and name.endswith(tool):
            return reference, arguments
    return None, f"{json.dumps(results)} {entry} offers no {tool}. There are: {list(offered)}"


def iter_responses_events(script, request):
    offered = {
        group["name"] + tool["name"]: {"namespace": group["name"], "name": tool["name"]}
        for group in request.get("tools", ())
        for tool in group.get("tools", ())
    }
    results = [item["output"] for item in request["input"] if "output" in item]
    tool, content = get_next_step(script, offered, results)
    if tool:
        call = {"call_id": f"call{len(results)}", "arguments": json.dumps(content)}
        item = {"type": "function_call", **tool, **call}
    else:
        text = {"type": "output_text", "text": content}
        item = {"type": "message", "role": "assistant", "content": [text]}
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "r"}}


def iter_gemini_events(script, request):
    groups = request.get("tools", ())
    offered = {t["name"]: t["name"] for group in groups for t in group["functionDeclarations"]}
    parts = [part for content in request["contents"] for part in content["parts"]]
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    tool, content = get_next_step(script, offered, results)
    part = {"functionCall": {"name": tool, "args": content}} if tool else {"text": content}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def iter_chat_events(script, request):
    offered = {t["function"]["name"]: t["function"]["name"] for t in request.get("tools", ())}
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    tool, content = get_next_step(script, offered, results)
    function = {"name": tool, "arguments": json.dumps(content)}
    call = {"index": 0, "id": f"call{len(results)}", "type": "function", "function": function}
    delta, reason = (
        ({"tool_calls": [call]}, "tool_calls") if tool else ({"content": content}, "stop")
    )
    yield {"id": "r", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def iter_messages_events(script, request):
    offered = {tool["name"]: tool["name"] for tool in request.get("tools", ())}
    blocks = [block for message in request["messages"] for block in message["content"]]
    outputs = {block["tool_use_id"]: block["content"] for block in blocks if "tool_use_id" in block}
    results = [output for call_id, output in outputs.items() if not call_id.startswith("wait")]
    call_id, (tool, content) = f"call{len(results)}", get_next_step(script, offered, results)
    if "WaitForMcpServers" in offered and len(outputs) < 30:  # It connects in the background.
        call_id, tool, content = f"wait{len(outputs)}", "WaitForMcpServers", {}
    if tool:
        block = {"type": "tool_use", "id": call_id, "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(content)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": content}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"m{len(outputs)}", "role": "assistant", "content": [], "usage": usage}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    yield {"type": "message_start", "message": message | {"model": request["model"]}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def format_event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


APIS = {
    "/messages": iter_messages_events,
    "/responses": iter_responses_events,
    ":streamGenerateContent": iter_gemini_events,
    "/chat/completions": iter_chat_events,
}


class ScriptedModelHandler(BaseHTTPRequestHandler):
    """Its server has a `script` of (entry, tool, arguments)."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (api := next((api for path, api in APIS.items() if path in self.path), None)):
            return self.send_error(404)
        events = api(self.server.script, request)
        return self.send_body("text/event-stream", "".join(map(format_event, events)))

    def send_body(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())
