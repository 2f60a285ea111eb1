"""Declaring, choosing and calling tools."""

import json

import pytest
from mcp import MCPError

from toolcrib_shared import ToolError
from toolcrib_shared.serving.runtime import MAX_CONCURRENT_CALLS
from toolcrib_shared.testing import connect
from toolcrib_shared.testing.client import get_text

from .example_server import SERVER, echo

both_generations = pytest.mark.parametrize("legacy", [False, True])


def test_schema_is_plain_and_describes_defaults_and_bounds():
    assert echo.schema == {
        "type": "object",
        "required": ["text"],
        "properties": {
            "text": {"type": "string"},
            "times": {
                "type": "integer",
                "description": "Repeats. At most 100000. Default 1.",
                "minimum": 1,
                "maximum": 100000,
            },
            "case": {"type": "string", "enum": ["lower", "upper"]},
            "parts": {
                "type": "array",
                "items": {
                    "type": "object",
                    "required": ["name"],
                    "properties": {"name": {"type": "string"}, "spare": {"type": "boolean"}},
                },
            },
        },
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Missing argument text."),
        ({"text": "a", "Times": 2}, "Unknown argument Times. Did you mean times?"),
        ({"text": 1.10}, "text must be of type string, not number"),
        ({"text": "a", "times": True}, "times must be of type integer, not boolean"),
        ({"text": "a", "times": -1}, "times must be at least 1"),
        ({"text": "a", "times": 10**9}, "times must be at most 100000"),
        ({"text": "a", "case": "uper"}, "one of: lower, upper. Did you mean upper?"),
        ({"text": "a", "parts": [{"nam": "x"}]}, "parts[0].nam. Did you mean name?"),
    ],
)
def test_invalid_argument_error_names_the_argument(arguments, message):
    with connect(SERVER) as host:
        assert message in host.refusal("echo", **arguments)


def test_null_is_omitted_and_an_integral_float_is_an_integer():
    with connect(SERVER) as host:
        assert host.call("echo", text="a", times=2.0, case=None) == "aa"


def test_an_unknown_tool_is_a_protocol_error():
    with connect(SERVER) as host, pytest.raises(MCPError, match="Did you mean echo") as error:
        host.result("eco")
    assert error.value.code == -32602


@pytest.mark.parametrize("text", ["word ", "line\n"])
def test_result_over_max_chars_is_truncated_with_a_notice(text):
    with connect(SERVER) as host:
        result = host.call("echo", text=text, times=100_000)
    assert len(result) <= 20_000 and result.count("\n") < 1999
    assert result.endswith("Not shown: the rest of 500,000 characters.]")


def test_tools_are_selected_by_glob():
    with connect(SERVER, "--tools", "*_wait,get_*,echo", "--exclude-tools", "get_audio") as host:
        assert list(host.tools()) == ["echo", "busy_wait"]


def test_misspelled_exclusion_fails_at_startup():
    with pytest.raises(ToolError, match="Did you mean remove"):
        connect(SERVER, "--exclude-tools", "remov")


@both_generations
@pytest.mark.parametrize("accepts", [True, False])
def test_confirmation_is_requested_once_and_enforced(legacy, accepts):
    questions = []
    with connect(
        SERVER, legacy=legacy, confirm=lambda text: questions.append(text) or accepts
    ) as host:
        assert host.result("remove", name="item001").is_error is not accepts
        remaining = host.run(host.client.list_resources).resources
    assert questions == ["Remove item001?"]
    assert (remaining[1].name == "item002") is accepts


@both_generations
def test_confirmation_is_skipped_without_elicitation_support(legacy):
    with connect(SERVER, legacy=legacy) as host:
        assert host.call("remove", name="item001") == "removed"


def test_calls_over_the_concurrency_limit_are_queued():
    with connect(SERVER) as host:
        results = host.at_once([("count_concurrent", {})] * (MAX_CONCURRENT_CALLS + 20))
    assert 1 < max(int(get_text(result)) for result in results) <= MAX_CONCURRENT_CALLS


def test_audit_log_records_targets_but_no_contents(tmp_path):
    log = tmp_path / "audit.jsonl"
    with connect(SERVER, "--audit-log", log) as host:
        host.call("put", name="diary", text="private words")
        host.refusal("put", name="diary")
    first, second = map(json.loads, log.read_text().splitlines())
    assert first.keys() == {"time", "caller", "tool", "target", "outcome", "duration_ms"}
    assert (first["tool"], first["target"], first["outcome"]) == ("put", {"name": "diary"}, "ok")
    assert second["outcome"] == "error"
    assert "private" not in log.read_text()


def test_error_result_has_an_error_code():
    with connect(SERVER) as host:
        assert host.get_error_code("echo") == "invalid_argument"
        assert host.get_error_code("trigger_failure", kind="crash") == "internal"
        assert host.get_error_code("trigger_failure", kind="surrogate error") == "failed"
