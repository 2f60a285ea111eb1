"""The stdio transport, with a real process and pipes."""

import gzip
import http.server
import json
import os
import re
import signal
import subprocess
import sys
import threading

import pytest

from toolcrib_shared.serving.runtime import MAX_REQUEST_BYTES
from toolcrib_shared.testing import Wire

from .example_server import COMMAND

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes and signals")


def get_text(result):
    return result["content"][0]["text"]


def test_tool_failure_does_not_exit_or_leak_a_secret():
    with Wire(COMMAND, env={"EXAMPLE_TOKEN": "hunter2-hunter2"}) as wire:
        printed = get_text(wire.call("trigger_failure", kind="print"))
        assert re.fullmatch(r"bad \ufffd name \[secret:credential:\w{8}\]", printed)
        assert get_text(wire.call("trigger_failure", kind="surrogate error")) == "bad \ufffd name"
        assert get_text(wire.call("trigger_failure", kind="exit")).startswith(
            "Internal error (SystemExit)"
        )
        assert "local-crash" not in get_text(wire.call("trigger_failure", kind="crash"))
        assert get_text(wire.call("echo", text="alive")) == "alive"


@pytest.mark.parametrize("revision", ["2025-06-18", "2026-07-28"])
def test_progress_is_reported_and_cancellation_stops_the_thread(revision):
    with Wire(COMMAND, revision) as wire:
        meta = {"progressToken": "p"}
        request_id = wire.send_request(
            "tools/call", name="busy_wait", arguments={"seconds": 200}, _meta=meta
        )
        assert json.loads(wire.stdout.readline())["params"]["message"] == "waiting"
        wire.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
        assert get_text(wire.call("has_stopped")) == "True"


@pytest.mark.parametrize(
    ("revision", "kind"), [("2024-11-05", "resource"), ("2025-03-26", "audio")]
)
def test_content_type_matches_the_protocol_revision(revision, kind):
    with Wire(COMMAND, revision) as wire:
        assert wire.call("get_audio")["content"][0]["type"] == kind


@posix_only
@pytest.mark.parametrize("ending", ["end of input", "SIGTERM"])
def test_in_flight_call_finishes_at_shutdown(ending):
    with Wire(COMMAND) as wire:
        wire.send_request("tools/call", name="busy_wait", arguments={"seconds": 1})
        wire.call("echo", text="the first call has started")
        wire.process.send_signal(signal.SIGTERM) if ending == "SIGTERM" else wire.stdin.close()
        assert get_text(wire.read_response()["result"]) == "done"
        assert wire.process.wait(20) == 0


@posix_only
def test_oversized_request_is_rejected_and_the_next_is_served():
    with Wire(COMMAND) as wire:
        reply = wire.request("tools/call", name="echo", arguments={"text": "x" * MAX_REQUEST_BYTES})
        assert "32 MiB" in reply["error"]["message"]
        assert get_text(wire.call("echo", text="alive")) == "alive"


def test_stdin_can_be_a_regular_file(tmp_path):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "busy_wait", "arguments": {"seconds": 0.5}, "_meta": meta}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    (tmp_path / "requests").write_text(json.dumps(request) + "\n")
    with (tmp_path / "requests").open() as requests:
        completed = subprocess.run(COMMAND, stdin=requests, capture_output=True, timeout=60)
    assert (completed.returncode, get_text(json.loads(completed.stdout)["result"])) == (0, "done")


@posix_only
def test_sigterm_exits_cleanly_when_stdin_is_a_terminal():
    keyboard, terminal = os.openpty()
    with subprocess.Popen(COMMAND, stdin=terminal, stdout=subprocess.PIPE) as process:
        os.write(keyboard, b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(process.stdout.readline())["id"] == 1
        process.terminate()
        assert process.wait(60) == 0
    os.close(keyboard)
    os.close(terminal)


def test_oauth_and_tracing_are_not_imported_until_they_are_used():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:]]
    completed = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
    imported = {line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()}
    assert "toolcrib_shared.serving.stdio" in imported
    assert not imported & {"toolcrib_shared.serving.http.jwks", "opentelemetry.sdk"}


def test_server_exits_on_empty_input():
    completed = subprocess.run(COMMAND, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert (completed.returncode, completed.stdout) == (0, b"")


def test_check_lists_what_is_accessible():
    completed = subprocess.run(
        [*COMMAND, "--check", "--tools", "echo"], capture_output=True, text=True
    )
    assert (completed.returncode, completed.stdout) == (0, "450 items\nTools: echo\n")


def test_crash_report_contains_frames_but_no_values():
    bodies, arrived = [], threading.Event()

    class Sentry(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            arrived.set()

    with http.server.HTTPServer(("127.0.0.1", 0), Sentry) as sentry:
        threading.Thread(target=sentry.handle_request, daemon=True).start()
        dsn = f"http://key@127.0.0.1:{sentry.server_port}/1"
        with Wire(COMMAND, env={"TOOLCRIB_SENTRY_DSN": dsn}) as wire:
            wire.call("trigger_failure", kind="crash")
            assert arrived.wait(60)
    assert b'"KeyError"' in bodies[0] and b'"trigger_failure"' in bodies[0]
    assert b"local-crash" not in bodies[0] and b'"vars"' not in bodies[0]


def test_batch_gets_an_error_for_each_request():
    with Wire(COMMAND, "2025-03-26") as wire:
        batch = [{"jsonrpc": "2.0", "id": name, "method": "ping"} for name in ("a", 7)]
        wire.stdin.write(json.dumps([*batch, {"method": "notifications/x"}]).encode() + b"\n")
        wire.stdin.flush()
        responses = json.loads(wire.stdout.readline())
        assert [(r["id"], r["error"]["code"]) for r in responses] == [("a", -32600), (7, -32600)]
        assert get_text(wire.call("echo", text="alive")) == "alive"


@pytest.mark.parametrize("revision", ["2025-06-18", "2026-07-28"])
def test_either_generation_can_follow_an_opening_discovery(revision):
    with Wire(COMMAND, "2026-07-28") as wire:
        request_id = wire.send_request("server/discover")
        wire.send({"method": "notifications/cancelled", "params": {"requestId": request_id}})
        assert "2026-07-28" in wire.read_response()["result"]["supportedVersions"]
        wire.revision, client = revision, {"name": "test", "version": "1"}
        if revision != "2026-07-28":
            params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": client}
            assert wire.request("initialize", **params)["result"]["protocolVersion"] == revision
            wire.send({"method": "notifications/initialized"})
        assert get_text(wire.call("echo", text="served")) == "served"
