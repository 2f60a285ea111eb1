"""Arguments and roots in the forms that real hosts send."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_filesystem import SERVER as FILESYSTEM
from toolcrib_shared import AllowEmpty, Effect, Range, ToolError, tool
from toolcrib_shared.schema import validate_arguments
from toolcrib_shared.serving.roots import convert_root_to_path
from toolcrib_shared.testing import STATELESS_PROTOCOL_VERSION, Wire, command_of, connect

from .example_server import SERVER


class Edit(TypedDict):
    newText: str
    all: NotRequired[bool]


@tool(Effect.READ)
def show(
    call,
    edits: Sequence[Edit] = (),
    properties: dict[str, object] | None = None,
    head: Annotated[int | None, Range(1)] = None,
    context: Annotated[int, Range(0)] = 3,
    ratio: float = 1,
    dryRun: bool = False,
    mode: Literal["merge", "squash"] = "merge",
    target: str = "HEAD",
    body: Annotated[str | None, AllowEmpty()] = None,
    stat: bool = False,
):
    """Return the target."""
    return target


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"edits": '[{"newText": "", "all": "true"}]'}, {"edits": [{"newText": "", "all": True}]}),
        ({"edits": ['{"newText": "[1]"}']}, {"edits": [{"newText": "[1]"}]}),
        ({"properties": '{"a": "1"}'}, {"properties": {"a": "1"}}),
        (
            {"head": "1", "ratio": "0.5", "dryRun": "True"},
            {"head": 1, "ratio": 0.5, "dryRun": True},
        ),
        ({"target": 1234567}, {"target": "1234567"}),
        ({"head": 0, "mode": "", "target": "", "dryRun": "", "edits": ""}, {}),
        ({"head": "0"}, {}),
        ({"context": 0, "body": "", "dryRun": False}, {"context": 0, "body": "", "dryRun": False}),
        ({"task_progress": "- [x]", "wait_for_previous": True, "toolCallId": "1"}, {}),
    ],
)
def test_host_specific_forms_are_accepted(arguments, expected):
    assert validate_arguments(arguments, show.schema) == expected


@pytest.mark.parametrize(
    "arguments",
    [
        *({"head": value} for value in ("1.5", "1,000", "٣", "NaN", False, -1)),
        *({"dryRun": value} for value in ("yes", 1)),
        *({"edits": value} for value in ("[", "{}", "[" * 100_000)),
        {"dryrun": True},
        {"target": True},
    ],
    ids=lambda arguments: repr(arguments)[:30],
)
def test_lossy_or_misspelled_arguments_are_rejected(arguments):
    with pytest.raises(ToolError, match=next(iter(arguments))):
        validate_arguments(arguments, show.schema)


def test_unknown_argument_gets_no_far_fetched_suggestion():
    with connect(replace(SERVER, tools=[show])) as host:
        assert "Did you mean" not in host.refusal("show", start_line=1)
        assert "Did you mean dryRun?" in host.refusal("show", dry_run=True)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda values: (
        st.lists(values) | st.dictionaries(st.just("newText"), values) | values.map(json.dumps)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(list(show.schema["properties"])), JSON_VALUES, max_size=2))
def test_validation_rejects_or_is_idempotent(arguments):
    try:
        validated = validate_arguments(arguments, show.schema)
    except ToolError:
        return
    assert json.dumps(validate_arguments(validated, show.schema)) == json.dumps(validated)


@pytest.mark.parametrize(
    ("root", "posix_path", "windows_path"),
    [
        ("file:///x/code/#work/app", "/x/code/#work/app", None),
        ("file:///x/what?/a%20b", "/x/what?/a b", None),
        ("FILE://localhost/x/100%", "/x/100%", None),
        ("file:/x", "/x", None),
        ("/x/a%20b", "/x/a%20b", None),
        ("file:///c%3A/code", "/c:/code", "c:/code"),
        ("file://C:\\code", None, "C:\\code"),
        ("C:\\code", None, "C:\\code"),
        ("file://server/share/x", None, "//server/share/x"),
        *((root, None, None) for root in ("file://", "file:x", "x", "", "https://a/b", "/x\0")),
    ],
)
def test_root_is_its_own_directory_or_nothing(root, posix_path, windows_path):
    assert convert_root_to_path(root, is_windows=False) == posix_path
    assert convert_root_to_path(root, is_windows=True) == windows_path


@pytest.mark.parametrize("revision", ["2025-06-18", STATELESS_PROTOCOL_VERSION])
def test_usable_roots_are_served_beside_malformed_ones(tmp_path, revision):
    directories = [tmp_path / "plain", tmp_path / "code" / "#work", tmp_path / "a%20b"]
    for directory in directories:
        directory.mkdir(parents=True)
    uris = [str(directories[0]), *(f"file://{path}" for path in directories[1:]), "https://a", None]
    roots = {"roots": [{"uri": uri} for uri in uris]}
    params = {"name": "list_allowed_directories"}
    # The stateless revision makes `Wire` skip its own handshake, which declares no roots.
    with Wire(command_of(FILESYSTEM), STATELESS_PROTOCOL_VERSION) as wire:
        if revision == STATELESS_PROTOCOL_VERSION:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientCapabilities": {"roots": {}},
            }
            wire.revision = ""
            state = wire.request("tools/call", **params)["result"]["requestState"]
            wire.send_request(
                "tools/call", **params, requestState=state, inputResponses={"roots": roots}
            )
        else:
            wire.revision, client = revision, {"name": "test", "version": "1"}
            wire.request(
                "initialize",
                protocolVersion=revision,
                capabilities={"roots": {}},
                clientInfo=client,
            )
            wire.send({"method": "notifications/initialized"})
            wire.send_request("tools/call", **params)
            wire.send({"id": json.loads(wire.stdout.readline())["id"], "result": roots})
        text = wire.read_response()["result"]["content"][0]["text"]
    assert sorted(text.splitlines()) == sorted(path.as_posix() for path in directories)
