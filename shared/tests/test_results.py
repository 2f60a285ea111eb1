"""Result types, MCP Apps, hooks, and the errors that a fork's author sees."""

import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from toolcrib_shared import App, Effect, Media, Result, tool
from toolcrib_shared.serving.extras import MODULES_BY_EXTRA
from toolcrib_shared.testing import SAMPLE_SECRETS, connect, find_leaked_fragments

from .example_server import SERVER

HTML = "<p>view</p>\n" * 5000
IMAGE = Media(b"\x89PNG", "image/png", "example:///chart.png")


@tool(Effect.READ, app=App("ui://example/table", lambda: HTML))
def chart(call):
    """Return text, an image and data for the view."""
    return Result("2 rows", IMAGE, {"rows": [[1, SAMPLE_SECRETS["npm-token"]], (None, "\udcff")]})


@tool(Effect.READ)
def photo(call):
    """Return an image with a caption."""
    return IMAGE._replace(caption="Downscaled.")


@tool(Effect.READ)
def lookup(call):
    """Return a value of an unsupported type."""
    return {"id": 1}


@tool(Effect.READ)
def download(call):
    """Import an optional dependency."""
    import httpx

    return httpx.__version__


@tool(Effect.READ, paged=True)
async def numbers(call):
    """Return many lines."""
    return call.page.fill(map(str, range(1000)))


FORK = replace(SERVER, tools=[chart, photo, lookup, download, numbers])


@pytest.mark.parametrize("legacy", [False, True])
def test_app_client_gets_the_view_and_masked_data(legacy):
    with connect(FORK, apps=True, legacy=legacy) as host:
        uri = host.tools()["chart"].meta["ui"]["resourceUri"]
        (view,) = host.run(host.client.read_resource, uri).contents
        result = host.result("chart")
    assert (view.text, view.mime_type) == (HTML, "text/html;profile=mcp-app")
    assert [part.type for part in result.content] == ["text", "image"]
    first, second = result.meta["toolcrib/app_data"]["rows"]
    assert first[1].startswith("[secret:npm-token:") and second == [None, "\ufffd"]
    assert not find_leaked_fragments(result.model_dump_json())


def test_other_clients_get_no_app_metadata():
    with connect(FORK, legacy=True) as host:
        assert not host.tools()["chart"].meta and not host.result("chart").meta


def test_media_caption_follows_the_image():
    with connect(FORK) as host:
        image, caption = host.result("photo").content
    assert (image.type, caption.text) == ("image", "Downscaled.")


def test_unsupported_return_type_is_named():
    with connect(FORK) as host:
        assert (
            "lookup returned dict, but it must return str" in host.result("lookup").content[0].text
        )


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx", None)
    with connect(FORK) as host:
        assert "Add toolcrib-shared[http]" in host.refusal("download")


def test_every_runtime_extra_has_its_modules_listed():
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())[
        "project"
    ]
    assert MODULES_BY_EXTRA.keys() == project["optional-dependencies"].keys() - {"testing"}


def test_awaitable_returned_by_stop_is_awaited():
    closed = []

    async def close_state(state):
        closed.append(state)

    with connect(replace(FORK, stop=lambda state: close_state(state))) as host:
        host.tools()
    assert len(closed) == 1


def test_before_call_notice_is_shown_once_within_the_size_limit():
    notices = [["Recovered a change. " * 12]]
    server = replace(FORK, before_call=lambda state: notices.pop() if notices else [])
    with connect(server, "--max-chars", "1000") as host:
        host.run(host.client.read_resource, "example:///item001")
        first, second = host.call("numbers"), host.call("numbers")
    assert first.startswith("Recovered") and second.startswith("0\n")
    assert "cursor=" in first and first.count("\n") < second.count("\n")
