"""Spans reach the collector and contain no arguments or results."""

import http.server
import subprocess
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from shared.tests.example_server import COMMAND as EXAMPLE_COMMAND

from toolcrib_shared.testing import Wire, build_minimal_env, find_free_port

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture
def collector():
    class Collector(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/traces"
            server.batches.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Collector) as server:
        server.batches, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_spans_join_the_callers_trace_without_arguments_or_results(collector):
    with Wire([*EXAMPLE_COMMAND, "--otlp-endpoint", collector.url]) as wire:
        meta = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
        wire.request("tools/call", name="echo", arguments={"text": "private"}, _meta=meta)
        assert wire.call("trigger_failure", kind="private", private=1)["isError"]
        assert (
            "private"
            in wire.request("resources/read", uri="example:///private")["error"]["message"]
        )
        wire.stdin.close()
        assert wire.process.wait(60) == 0
    exported = b"".join(collector.batches)
    sources = ExportTraceServiceRequest.FromString(exported).resource_spans
    spans = {s.name: s for source in sources for scope in source.scope_spans for s in scope.spans}
    echo = spans["tools/call echo"]
    assert (echo.trace_id.hex(), echo.parent_span_id.hex()) == (TRACE, PARENT)
    failed = {name for name, s in spans.items() if s.status.code == s.status.STATUS_CODE_ERROR}
    assert failed == {"tools/call trigger_failure", "resources/read"}
    assert b"toolcrib-example" in exported and b"private" not in exported


def test_unreachable_collector_does_not_fail_calls():
    with Wire(
        [*EXAMPLE_COMMAND, "--otlp-endpoint", f"http://127.0.0.1:{find_free_port()}"]
    ) as wire:
        assert wire.call("echo", text="alive")["content"][0]["text"] == "alive"
        wire.stdin.close()
        assert wire.process.wait(60) == 0


@pytest.mark.parametrize(
    ("module", "variable", "setting", "extra"),
    [
        ("opentelemetry.exporter", "TOOLCRIB_OTLP_ENDPOINT", "--otlp-endpoint", "tracing"),
        ("sentry_sdk", "TOOLCRIB_SENTRY_DSN", "TOOLCRIB_SENTRY_DSN", "crash-reports"),
    ],
)
def test_telemetry_setting_names_its_missing_extra(collector, module, variable, setting, extra):
    python, script = EXAMPLE_COMMAND
    code = f"import runpy, sys; sys.modules[{module!r}] = None\n"
    code += f"runpy.run_path({script!r}, run_name='__main__')"
    env = build_minimal_env({variable: collector.url})
    completed = subprocess.run(
        [python, "-c", code], env=env, input="", capture_output=True, text=True
    )
    assert completed.returncode == 1 and "Traceback" not in completed.stderr
    assert setting in completed.stderr and f"toolcrib-shared[{extra}]" in completed.stderr
