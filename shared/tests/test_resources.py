"""Resources, prompts, completion and change notifications."""

import re

import anyio
import mcp_types as types
import pytest
from mcp import MCPError

from toolcrib_shared.testing import Wire, connect

from .example_server import COMMAND, SERVER


@pytest.fixture
def host():
    with connect(SERVER) as host:
        yield host


def test_resource_list_pages_without_loss(host):
    names, cursor = [], None
    for _ in range(3):
        page = host.run(host.client.list_resources, cursor=cursor)
        names, cursor = names + [row.name for row in page.resources], page.next_cursor
    assert names == [f"item{n:03}" for n in range(450)]
    assert cursor is None


def test_resource_list_cursor_is_stale_after_an_insert(host):
    cursor = host.run(host.client.list_resources).next_cursor
    host.call("put", name="aaa", text="")
    with pytest.raises(MCPError, match="stale"):
        host.run(host.client.list_resources, cursor=cursor)


def test_long_resource_continues_with_a_cursor_in_the_uri(host):
    host.call("put", name="a b", text="x" * 30_000)
    first = host.run(host.client.read_resource, "example:///a%20b").contents[0].text
    suffix = re.search(r"(\?cursor=[\w-]+)\]$", first)[1]
    second = host.run(host.client.read_resource, "example:///a%20b" + suffix).contents[0].text
    assert first.partition("\n")[0] + second == "x" * 30_000


@pytest.mark.parametrize("uri", ["example:///missing", "other:///item001"])
@pytest.mark.parametrize(("legacy", "code"), [(False, -32602), (True, -32002)])
def test_missing_resource_returns_the_error_code_of_the_revision(uri, legacy, code):
    with connect(SERVER, legacy=legacy) as host, pytest.raises(MCPError) as error:
        host.run(host.client.read_resource, uri)
    assert error.value.code == code


@pytest.mark.parametrize(
    "reference",
    [types.PromptReference(name="missing"), types.ResourceTemplateReference(uri="missing:///{a}")],
)
def test_completion_for_an_unknown_reference_returns_invalid_params(host, reference):
    with pytest.raises(MCPError) as error:
        host.run(host.client.complete, reference, {"name": "name", "value": ""})
    assert error.value.code == -32602


def test_prompt_applies_defaults_and_names_a_missing_argument(host):
    filled = host.run(host.client.get_prompt, "review", {"name": "it", "tone": ""})
    assert filled.messages[0].content.text == "Review it kindly."
    with pytest.raises(MCPError, match="Missing argument name"):
        host.run(host.client.get_prompt, "review")


def test_completion_is_limited_to_100_values(host):
    reference = types.ResourceTemplateReference(uri="example:///{+name}")
    many = host.run(host.client.complete, reference, {"name": "name", "value": "item"}).completion
    assert (len(many.values), many.has_more) == (100, True)
    reference = types.PromptReference(name="review")
    few = host.run(host.client.complete, reference, {"name": "name", "value": "item44"}).completion
    assert (len(few.values), few.has_more) == (10, False)


def test_listener_is_notified_of_a_resource_change(host):
    async def wait_for_event():
        async with host.client.listen(resource_subscriptions=["example:///item001"]) as events:
            await host.client.call_tool("put", {"name": "item001", "text": "new"})
            with anyio.fail_after(30):
                return await anext(aiter(events))

    assert host.run(wait_for_event).uri == "example:///item001"


def test_legacy_subscriber_is_notified_of_a_resource_change():
    with Wire(COMMAND) as wire:
        wire.request("resources/subscribe", uri="example:///item001")
        wire.call("put", name="item001", text="new")
        while not wire.notifications:
            wire.call("count_concurrent")
    assert wire.notifications[0]["params"] == {"uri": "example:///item001"}
