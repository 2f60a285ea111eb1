"""The tests that every server must pass. Subclass `Contract` with `server` and `snapshot`."""

import json
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema
import pytest
from mcp import MCPError

from ..declaration import Effect
from ..schema import Schema
from ..server import Server
from .client import connect, connect_url, get_text
from .processes import (
    REVISIONS,
    STATELESS_PROTOCOL_VERSION,
    Wire,
    build_minimal_env,
    command_of,
    serve_http,
)
from .sample_secrets import SAMPLE_SECRETS_TEXT, find_leaked_fragments

AnyServer = Server[Any, Any]
_FORBIDDEN_SCHEMA_KEYS = {"$ref", "$defs", "anyOf", "oneOf", "allOf", "title"}
_SAMPLES = {"string": "sample", "integer": 1, "number": 1, "boolean": False, "object": {}}
_RESULT_TYPES = {
    "tools/list": "ListToolsResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "prompts/list": "ListPromptsResult",
}


def tools_snapshot(server: AnyServer) -> str:
    """Serialize every tool that the server can offer, as stored in its `tests/tools.json`."""
    tools = {
        tool.name: {"effect": tool.effect.value, "description": tool.description, **tool.schema}
        for tool in server.tools
    }
    lines = (f"{json.dumps(name)}: {json.dumps(tool)}" for name, tool in tools.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def build_sample_value(schema: Schema) -> Any:
    """Return a minimal value that satisfies `schema`."""
    if "properties" in schema:
        return {
            name: build_sample_value(schema["properties"][name])
            for name in schema.get("required", ())
        }
    if "items" in schema:
        return [build_sample_value(schema["items"])]
    return schema.get("enum", [schema.get("minimum", _SAMPLES[schema["type"]])])[0]


def _iter_subschemas(schema: Schema) -> Iterator[Schema]:
    yield schema
    for subschema in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from _iter_subschemas(subschema)


class _Session(NamedTuple):
    negotiated_revision: str | None
    results: dict[str, Any]
    """By the name of its type in the protocol's schema."""
    unknown_tool_response: dict[str, Any]
    trailing_output: bytes
    exit_code: int


@cache
def _record_session(command: tuple[str, ...], revision: str) -> _Session:
    """Run one stdio session, which several tests share because starting a process is slow."""
    with Wire(command, revision) as wire:
        is_stateless = revision == STATELESS_PROTOCOL_VERSION
        negotiated = None if is_stateless else wire.initialize_response["result"]["protocolVersion"]
        results = {kind: wire.request(method)["result"] for method, kind in _RESULT_TYPES.items()}
        first_tool = results["ListToolsResult"]["tools"][0]["name"]
        results["CallToolResult"] = wire.request("tools/call", name=first_tool)["result"]
        unknown_tool = wire.request("tools/call", name="no_such_tool")
        wire.stdin.close()
        return _Session(
            negotiated, results, unknown_tool, wire.stdout.read(), wire.process.wait(20)
        )


class Contract:
    """Servers run with no arguments and no credentials, so they have nothing to contact."""

    @pytest.fixture(autouse=True)
    def _change_to_empty_directory(self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.chdir(tmp_path)

    def test_schemas_match_the_snapshot(self, server: AnyServer, snapshot: Path) -> None:
        assert snapshot.read_text("utf-8") == tools_snapshot(server)

    def test_schemas_are_plain_and_valid(self, server: AnyServer) -> None:
        assert 0 < len(server.instructions) <= 2000
        assert len({tool.name for tool in server.tools}) == len(server.tools)
        for tool in server.tools:
            assert re.fullmatch("[a-z][a-z0-9_]{0,39}", tool.name)
            assert 0 < len(tool.description) <= 1000, tool.name
            jsonschema.Draft202012Validator.check_schema(tool.schema)
            for schema in _iter_subschemas(tool.schema):
                assert isinstance(schema["type"], str), tool.name
                assert not _FORBIDDEN_SCHEMA_KEYS & schema.keys(), tool.name

    def test_annotations_follow_effects(self, server: AnyServer) -> None:
        effects = {tool.name: tool.effect for tool in server.tools}
        with connect(server) as host:
            for name, tool in host.tools().items():
                assert tool.annotations and tool.output_schema is None
                assert tool.annotations.read_only_hint is (effects[name] is Effect.READ)
                is_destructive = effects[name] is Effect.DESTRUCTIVE
                assert bool(tool.annotations.destructive_hint) is is_destructive

    def test_read_only_mode_removes_every_writing_tool(self, server: AnyServer) -> None:
        with connect(server, "--read-only") as host:
            offered = host.tools()
            assert offered
            for tool in server.tools:
                if tool.effect is not Effect.READ:
                    assert tool.name not in offered
                    with pytest.raises(MCPError) as error:
                        host.result(tool.name, **build_sample_value(tool.schema))
                    assert error.value.code == -32602

    def test_unknown_argument_is_named_in_the_error(self, server: AnyServer) -> None:
        with connect(server) as host:
            for name, tool in host.tools().items():
                arguments = build_sample_value(tool.input_schema) | {"no_such_thing": 1}
                assert "no_such_thing" in host.refusal(name, **arguments)

    def test_secrets_in_arguments_are_not_echoed(self, server: AnyServer) -> None:
        with connect(server, "--read-only") as host:
            for name, tool in host.tools().items():
                arguments = build_sample_value(tool.input_schema)
                for argument, schema in tool.input_schema["properties"].items():
                    if schema["type"] == "string":
                        result = host.result(name, **arguments | {argument: SAMPLE_SECRETS_TEXT})
                        assert not find_leaked_fragments(get_text(result)), (name, argument)

    def test_unconfigured_calls_stay_within_max_chars(self, server: AnyServer) -> None:
        with Wire(command_of(server, "--max-chars", "1000")) as wire:
            for tool in wire.request("tools/list")["result"]["tools"]:
                result = wire.call(tool["name"], **build_sample_value(tool["inputSchema"]))
                (content,) = result["content"]
                assert "structuredContent" not in result
                assert 0 < len(content["text"]) <= 1000
                assert result.get("_meta", {}).get("toolcrib/error_code") != "internal", content

    @pytest.mark.parametrize("revision", REVISIONS)
    def test_each_revision_writes_only_json_rpc_to_stdout(
        self, server: AnyServer, revision: str
    ) -> None:
        session = _record_session(tuple(command_of(server)), revision)
        if revision != STATELESS_PROTOCOL_VERSION:
            assert session.negotiated_revision == revision
        listed = session.results["ListToolsResult"]
        assert listed["tools"]
        assert ("ttlMs" in listed) is (revision == STATELESS_PROTOCOL_VERSION)
        assert session.unknown_tool_response["error"]["code"] == -32602
        assert session.trailing_output == b""
        assert session.exit_code == 0

    @pytest.mark.parametrize("revision", REVISIONS)
    def test_responses_match_the_published_schema(
        self, server: AnyServer, revision: str, outside_data: Path
    ) -> None:
        (path,) = (outside_data / "mcp-schema").glob(f"*{revision}*")
        published = json.loads(path.read_text("utf-8"))
        section = "$defs" if "$defs" in published else "definitions"
        for kind, result in _record_session(tuple(command_of(server)), revision).results.items():
            schema = published | {"$ref": f"#/{section}/{kind}"}
            jsonschema.validators.validator_for(published)(schema).validate(result)

    def test_both_protocol_generations_work_over_http(self, server: AnyServer) -> None:
        with serve_http(server, env={"TOOLCRIB_AUTH_TOKEN": "contract-token"}) as http_server:
            for legacy in (False, True):
                with connect_url(http_server.url, "contract-token", legacy=legacy) as host:
                    name = next(iter(host.tools()))
                    assert "Unknown argument" in get_text(host.result(name, no_such_thing=1))

    @pytest.mark.parametrize("flag", ["--help", "--check"])
    def test_the_command_line_never_shows_a_traceback(self, server: AnyServer, flag: str) -> None:
        command = command_of(server, flag)
        completed = subprocess.run(command, capture_output=True, text=True, env=build_minimal_env())
        assert completed.stdout or completed.stderr.startswith(server.command)
        assert "Traceback" not in completed.stderr
