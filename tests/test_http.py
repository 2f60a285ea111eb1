"""The HTTP transports: authentication, rejected requests, cancellation and shutdown."""

import http.client
import re
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import httpx
import pytest
from shared.tests.example_server import COMMAND as EXAMPLE_COMMAND

from toolcrib_filesystem import SERVER
from toolcrib_shared.serving.runtime import MAX_REQUEST_BYTES
from toolcrib_shared.testing import STATELESS_PROTOCOL_VERSION, command_of, connect_url, serve_http

from .http_helpers import (
    LEGACY,
    build_request,
    call_tool,
    parse_message,
    parse_text,
    post_request,
    read_audit_field,
)

TOKEN = "a-token-for-tests"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def get_status(url, **headers):
    return post_request(url, headers=headers).status_code


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_bearer_token_is_generated_printed_and_required(tmp_path, transport):
    (tmp_path / "a").write_text("served")
    with serve_http(SERVER, tmp_path, transport=transport) as running:
        token = re.search(r"Bearer token .*: (\S+)", running.log.read_text())[1]
        assert (
            get_status(running.url) == get_status(running.url, Authorization="Bearer wrong") == 401
        )
        with connect_url(running.url, token) as host:
            assert host.call("read_text_file", path="a") == "served"


def test_host_and_origin_are_checked_everywhere_but_the_health_check():
    names = ["--allowed-host", "mcp.example", "--public-url", "https://team.example/mcp"]
    with serve_http(SERVER, *names, env={"TOOLCRIB_AUTH_TOKEN": TOKEN}) as running:
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert get_status(running.url, **bearer) == 200
        for name in ("mcp.example", "team.example"):
            assert get_status(running.url, Host=name, Origin=f"https://{name}", **bearer) == 200
        assert get_status(running.url, Host="evil.example", **bearer) == 421
        assert get_status(running.url, Origin="http://localhost.evil.example", **bearer) == 403
        assert get_status(running.url.replace("/mcp", "/healthz"), Host="evil.example") == 200
        assert TOKEN not in running.log.read_text()


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("--no-auth --host 0.0.0.0", "loopback only"),
        ("--trusted-proxy nginx", "an address or a network"),
        ("--oauth-issuer https://id.example", "requires --public-url"),
        ("--oauth-issuer http://id.example --public-url https://a.example", "must use https"),
        ("--oauth-issuer https://id.example --public-url https://a.example --no-auth", "not both"),
        ("--oauth-audience files", "requires --oauth-issuer"),
        ("--otlp-endpoint collector:4318", "must be a URL"),
    ],
)
def test_unsafe_or_invalid_settings_fail_at_startup(arguments, expected_error):
    command = command_of(SERVER, "--transport", "http", "--port", "0", *arguments.split())
    completed = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (
        completed.returncode == 1
        and expected_error in completed.stderr
        and "Traceback" not in completed.stderr
    )


def call_echo_from(url, address):
    return call_tool(url, "echo", {"text": "hi"}, headers={"X-Forwarded-For": address})


def test_rate_limit_is_per_client_behind_a_trusted_proxy(tmp_path):
    flags = ["--no-auth", "--rate-limit", "1", "--trusted-proxy", "127.0.0.0/8"]
    with serve_http(EXAMPLE_COMMAND, *flags, "--audit-log", tmp_path / "audit") as running:
        # A client controls every entry before the address that the proxy appends.
        responses = [call_echo_from(running.url, f"10.0.0.{n}, 192.0.2.1") for n in range(30)]
        assert call_echo_from(running.url, "192.0.2.2").status_code == 200
    assert responses[0].status_code == 200 and {r.status_code for r in responses} == {200, 429}
    rejected = next(response for response in responses if response.status_code == 429)
    assert rejected.headers["Retry-After"] == "1" and "1 requests per second" in rejected.text
    assert set(read_audit_field(tmp_path / "audit", "caller")) == {"192.0.2.1", "192.0.2.2"}


def test_forwarded_address_is_not_trusted_by_default(tmp_path):
    with serve_http(EXAMPLE_COMMAND, "--no-auth", "--audit-log", tmp_path / "audit") as running:
        call_echo_from(running.url, "192.0.2.1")
    assert read_audit_field(tmp_path / "audit", "caller") == ["127.0.0.1"]


def test_oversized_body_is_rejected_and_the_next_is_served():
    with serve_http(EXAMPLE_COMMAND, "--no-auth") as running:
        with connect_url(running.url) as host, pytest.raises(Exception, match="at most 32 MiB"):
            host.call("echo", text="x" * MAX_REQUEST_BYTES)
        chunks = (b" " * 2**20 for _ in range(33))  # With no length declared.
        headers, _ = build_request("tools/list")
        assert httpx.post(running.url, content=chunks, headers=headers).status_code == 413
        assert parse_text(call_tool(running.url, "echo", {"text": "alive"})) == "alive"


def test_slow_senders_time_out_while_others_are_served():
    head = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n"
    bearer = f"Authorization: Bearer {TOKEN}\r\n".encode()
    starts = {"silent": b"", "headers": head + b"X: ", "body": head + bearer + b"\r\n"}
    starts["refused body"] = head + b"\r\n"
    with (
        serve_http(EXAMPLE_COMMAND, env={"TOOLCRIB_AUTH_TOKEN": TOKEN}) as running,
        ExitStack() as stack,
    ):
        address = ("127.0.0.1", urlsplit(running.url).port)
        waiting = {stack.enter_context(socket.create_connection(address)): kind for kind in starts}
        received = dict.fromkeys(starts, b"")
        for sender, kind in waiting.items():
            sender.sendall(starts[kind])
        with connect_url(running.url, TOKEN) as host:
            arguments = {"seconds": 12}
            slow = host.portal.start_task_soon(host.client.call_tool, "busy_wait", arguments)
            while waiting:
                assert host.call("echo", text="served") == "served"
                send_one_byte(waiting, received)
            assert slow.result().content[0].text == "done"
    statuses = {
        kind: re.findall(rb"HTTP/1.1 (\d+)", response) for kind, response in received.items()
    }
    assert statuses == {kind: [b"401" if kind == "refused body" else b"408"] for kind in starts}


def send_one_byte(waiting, received):
    """Send one byte on each open connection, and record what it has received."""
    readable, _, _ = select.select(list(waiting), [], [], 0.7)
    for sender, kind in list(waiting.items()):
        try:
            if sender in readable:
                received[kind] += (data := sender.recv(9999))
                if not data:
                    del waiting[sender]
            elif kind != "silent":
                sender.send(b" ")
        except ConnectionError:
            del waiting[sender]


def open_event_stream(url, method, params, revision):
    """Return a connection and its event stream, positioned after the first event."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    headers, body = build_request(method, params, revision=revision)
    connection.request("POST", "/mcp", body, headers)
    events = connection.getresponse()
    while not events.readline().startswith(b"data: "):
        pass
    return connection, events


@pytest.mark.parametrize("revision", [LEGACY, STATELESS_PROTOCOL_VERSION])
def test_a_disconnect_cancels_the_call(tmp_path, revision):
    params = {"name": "busy_wait", "arguments": {"seconds": 200}, "_meta": {"progressToken": "p"}}
    with serve_http(EXAMPLE_COMMAND, "--no-auth", "--audit-log", tmp_path / "audit") as running:
        connection, _ = open_event_stream(running.url, "tools/call", params, revision)
        connection.close()
        assert parse_text(call_tool(running.url, "has_stopped", {})) == "True"
    assert read_audit_field(tmp_path / "audit", "outcome") == ["cancelled", "ok"]


@posix_only
@pytest.mark.parametrize("kind", ["modern", "legacy", "sse"])
def test_a_call_in_flight_finishes_at_sigterm(kind):
    transport, options = ("sse", {}) if kind == "sse" else ("http", {"legacy": kind == "legacy"})
    with (
        serve_http(EXAMPLE_COMMAND, "--no-auth", transport=transport) as running,
        connect_url(running.url, **options) as host,
    ):

        async def send_sigterm(*progress):
            running.process.send_signal(signal.SIGTERM)

        params = ("busy_wait", {"seconds": 2})
        result = host.run(host.client.call_tool, *params, progress_callback=send_sigterm)
        assert result.content[0].text == "done"
        assert running.process.wait(60) == 0
        assert running.log.read_text() == f"Serving on {running.url}\n"


@posix_only
def test_subscription_ends_with_a_result_at_sigterm():
    params = {"notifications": {"resourcesListChanged": True}}
    with serve_http(EXAMPLE_COMMAND, "--no-auth") as running:
        connection, events = open_event_stream(
            running.url, "subscriptions/listen", params, STATELESS_PROTOCOL_VERSION
        )
        with closing(connection):
            running.process.send_signal(signal.SIGTERM)
            assert "result" in parse_message(httpx.Response(200, content=events.read()))
        assert running.process.wait(60) == 0


@posix_only
def test_call_exceeding_the_shutdown_timeout_is_cancelled(tmp_path):
    params = {"name": "busy_wait", "arguments": {"seconds": 200}, "_meta": {"progressToken": "p"}}
    with serve_http(EXAMPLE_COMMAND, "--no-auth", "--audit-log", tmp_path / "audit") as running:
        connection, _ = open_event_stream(
            running.url, "tools/call", params, STATELESS_PROTOCOL_VERSION
        )
        with closing(connection):
            running.process.send_signal(signal.SIGTERM)
            assert running.process.wait(60) == 0
        assert "Traceback" not in running.log.read_text()
    assert read_audit_field(tmp_path / "audit", "outcome") == ["cancelled"]


def test_cors_headers_go_only_to_allowed_origins():
    def send_preflight(origin):
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization, mcp-protocol-version",
        }
        return httpx.options(running.url, headers=headers)

    env = {"TOOLCRIB_AUTH_TOKEN": TOKEN}
    with serve_http(EXAMPLE_COMMAND, "--allowed-host", "app.example", env=env) as running:
        for origin in ("http://localhost:6274", "https://app.example"):
            preflight = send_preflight(origin)
            assert preflight.is_success
            assert "authorization" in preflight.headers["Access-Control-Allow-Headers"]
            accepted = post_request(running.url, token=TOKEN, headers={"Origin": origin})
            challenge = post_request(running.url, headers={"Origin": origin})
            assert (accepted.status_code, challenge.status_code) == (200, 401)
            assert "WWW-Authenticate" in challenge.headers["Access-Control-Expose-Headers"]
            for response in (preflight, accepted, challenge):
                assert response.headers["Access-Control-Allow-Origin"] == origin
        for origin in ("https://app.example.other.example", "https://appxexample", "null"):
            rejected = post_request(running.url, token=TOKEN, headers={"Origin": origin})
            for response in (send_preflight(origin), rejected):
                assert response.is_client_error
                assert "Access-Control-Allow-Origin" not in response.headers


def test_readiness_follows_the_check_and_logs_the_cause(tmp_path):
    with serve_http(SERVER, tmp_path / "volume") as running:
        url = running.url.replace("/mcp", "/readyz")
        response = httpx.get(url, headers={"Host": "pod-address"}, timeout=60)
        assert response.status_code == 503 and "volume" not in response.text
        assert "volume" in running.log.read_text()
        (tmp_path / "volume").mkdir()
        while httpx.get(url, timeout=60).status_code != 200:
            time.sleep(0.2)
