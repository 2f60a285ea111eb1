"""Two replicas behind nginx in round robin, over TLS."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from shared.tests.example_server import COMMAND as EXAMPLE_COMMAND

from toolcrib_filesystem import SERVER
from toolcrib_shared.testing import build_minimal_env, serve_http

from .http_helpers import call_tool, parse_message, parse_text, post_request, read_audit_field
from .proxy import run_nginx

pytestmark = pytest.mark.linux
TOKEN, KEY = "a-token-for-tests", "one key for both replicas, long enough"


@contextmanager
def run_deployment(directory, server, *arguments, keys=(KEY, KEY)):
    with ExitStack() as stack:
        audits, replicas = [directory / "audit-1", directory / "audit-2"], []
        for audit, key in zip(audits, keys, strict=True):
            env = {"TOOLCRIB_AUTH_TOKEN": TOKEN, "TOOLCRIB_REPLICA_KEY": key}
            flags = [*arguments, "--audit-log", audit, "--rate-limit", "0"]
            replicas.append(stack.enter_context(serve_http(server, *flags, env=env)))
        url, ssl_context = stack.enter_context(run_nginx(directory, *(one.url for one in replicas)))
        options = {"token": TOKEN, "ssl_context": ssl_context}
        yield SimpleNamespace(
            replicas=replicas,
            outcomes=lambda: [read_audit_field(audit, "outcome") for audit in audits],
            call=lambda tool, **arguments: call_tool(url, tool, arguments, **options),
            post=lambda *request, **more: post_request(url, *request, **options, **more),
        )


@pytest.fixture
def files(tmp_path):
    (directory := tmp_path / "files").mkdir()
    return directory


def test_cursor_and_undo_work_across_replicas(tmp_path, files):
    (files / "long").write_text(whole := "".join(f"line {n}\n" for n in range(3000)))
    with run_deployment(tmp_path, SERVER, files) as deployment:
        first, _, footer = parse_text(deployment.call("read_text_file", path="long")).rpartition(
            "[Truncated"
        )
        cursor = re.search(r'cursor="(.*)"', footer)[1]
        rest = parse_text(deployment.call("read_text_file", path="long", cursor=cursor))
        assert (first + rest).split() == whole.split()
        deployment.call("write_file", path="long", content="a mistake")
        deployment.call("undo_edit", path="long")
        assert (files / "long").read_text() == whole
        assert deployment.outcomes() == [["ok", "ok"], ["ok", "ok"]]


def confirm_removal(deployment):
    params = {"name": "remove", "arguments": {"name": "item001"}}
    can_ask = {"capabilities": {"elicitation": {}}}
    asked = parse_message(deployment.post("tools/call", params, **can_ask))["result"]
    params["inputResponses"] = {key: {"action": "accept"} for key in asked["inputRequests"]}
    params["requestState"] = asked["requestState"]
    return deployment.post("tools/call", params, **can_ask)


def test_confirmation_works_across_replicas_with_a_shared_key(tmp_path):
    with run_deployment(tmp_path, EXAMPLE_COMMAND) as deployment:
        assert parse_text(confirm_removal(deployment)) == "removed"
        assert deployment.outcomes() == [["asked"], ["ok"]]


def test_confirmation_is_rejected_across_replicas_without_a_shared_key(tmp_path):
    with run_deployment(tmp_path, EXAMPLE_COMMAND, keys=("", "")) as deployment:
        assert parse_message(confirm_removal(deployment))["error"]["code"] == -32602
        assert deployment.outcomes() == [["asked"], []]


def test_short_replica_key_fails_at_startup():
    env = build_minimal_env({"TOOLCRIB_REPLICA_KEY": "short"})
    command = [*EXAMPLE_COMMAND, "--transport", "http", "--port", "0"]
    completed = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert completed.returncode == 1 and completed.stderr.endswith("`openssl rand -hex 32`.\n")


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_stopping_a_replica_under_load_loses_no_acknowledged_write(tmp_path, files, ending):
    (files / "shared").write_text("END\n")
    with run_deployment(tmp_path, SERVER, files) as deployment:

        def write(number):
            if number == 60:
                getattr(deployment.replicas[0].process, ending)()
            edit = {"oldText": "END", "newText": f"<{number}>\nEND"}
            response = deployment.call("edit_file", path="shared", edits=[edit])
            assert response.status_code == 502 or parse_text(response).startswith("Edited")
            return response.status_code == 200

        with ThreadPoolExecutor(8) as clients:
            acknowledged = {n for n, ok in enumerate(clients.map(write, range(160))) if ok}
        assert all(deployment.outcomes())
    written = [int(number) for number in re.findall(r"<(\d+)>", (files / "shared").read_text())]
    assert acknowledged <= set(written) and len(written) == len(set(written))
    assert len(acknowledged) >= 160 - 2 * 8  # Only calls in flight at that moment may fail.
    assert [path.name for path in files.iterdir()] == ["shared"]
