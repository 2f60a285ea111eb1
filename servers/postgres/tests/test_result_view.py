"""The MCP App: its data in `_meta`, and its rendering in headless Chromium."""

import json
import os
import queue
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import FakeResponse, connect, get_text, serve_fake

from .response_parsers import require_package

APP_DATA = "toolcrib/app_data"
MARKUP = "<b>bold</b><img src=x onerror=alert(1)></script>"
GRID_SQL = f"""SELECT * FROM (VALUES (9007199254740993, '{MARKUP}', (-2)::money),
  (-10, 'NULL', 1000::money), (NULL, NULL, 3::money), (9007199254740992, 'item 10', NULL),
  (9, 'item 9', (-30)::money)) t(n, "<b>label</b>", price)"""
CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
  --disable-background-networking --disable-component-update --disable-dev-shm-usage"""


@pytest.fixture(scope="module")
def host(get_cluster):
    url = get_cluster(18).url("shop")
    with connect(SERVER, url, "--deny", "customers.email", apps=True) as host:
        yield host


def test_grid_has_rows_beyond_the_character_limit(host):
    result = host.result("query", sql="SELECT id, repeat('x', 300) FROM orders ORDER BY id")
    data = result.meta[APP_DATA]
    assert "only the first 64 rows" in get_text(result)
    assert (len(data["rows"]), data["rows"][-1][0], data["is_partial"]) == (200, "200", True)
    assert result.structured_content is None


def test_grid_size_is_bounded(host):
    result = host.result("query", sql="SELECT repeat('x', 5000) FROM orders", limit=1900)
    data = result.meta[APP_DATA]
    assert data["is_partial"]
    assert data["rows"][0] == ["x" * 2000 + "…"]
    assert len(json.dumps(data)) < 600_000


def test_grid_obeys_deny(host):
    result = host.result("query", sql="TABLE customers")
    assert result.is_error
    assert "example.com" not in result.model_dump_json()


def test_host_without_apps_gets_no_grid(get_cluster):
    with connect(SERVER, get_cluster(18).url("shop")) as host:
        assert APP_DATA not in (host.result("query", sql="SELECT 1").meta or {})


def render_in_chromium(html, results, profile_directory):
    def to_script_json(value):
        return json.dumps(value).replace("<", "\\u003c")

    def handle_request(request):
        if request.method == "POST":
            reports.put(request.parse_json())
        return FakeResponse(200, page.encode(), {"Content-Type": "text/html"})

    page = Path(__file__).with_name("app_host.html").read_text("utf-8")
    page = page.replace("= VIEW_HTML", f"= {to_script_json(html)}")
    page, reports = page.replace("= RESULTS", f"= {to_script_json(results)}"), queue.Queue()
    flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={profile_directory}"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    with serve_fake(handle_request) as url:
        argv = [shutil.which("chromium"), *flags, url]
        with subprocess.Popen(argv, stderr=subprocess.DEVNULL, start_new_session=True) as browser:
            try:
                return reports.get(timeout=200)
            finally:
                os.killpg(browser.pid, signal.SIGKILL)


@pytest.mark.linux
def test_view_renders_and_sorts_in_chromium(host, tmp_path):
    require_package(shutil.which("chromium"), "chromium on PATH")
    (uri,) = {host.tools()[name].meta["ui"]["resourceUri"] for name in ("query", "chart_query")}
    (view,) = host.run(host.client.read_resource, uri).contents
    assert view.mime_type == "text/html;profile=mcp-app"
    results = [
        host.result("query", sql=GRID_SQL),
        host.result("chart_query", sql="VALUES ('a', 1), ('b', 2)"),
        host.result("query", sql=f"SELECT '{MARKUP}'::int"),
        host.result("query", sql="TABLE orders", limit=2),
    ]
    messages = [result.model_dump(mode="json", by_alias=True) for result in results]
    grid, chart, error, partial = reports = render_in_chromium(view.text, messages, tmp_path)

    def get_sorted_values(column):
        return [[row[column] for row in rows] for rows in grid["sorted"][column]]

    assert [report["injected_count"] for report in reports] == [0] * 4
    assert grid["headers"] == ["n", "<b>label</b>", "price"]
    assert [row[1] for row in grid["rows"]] == [MARKUP, "NULL", None, "item 10", "item 9"]
    numbers = ["-10", "9", "9007199254740992", "9007199254740993"]
    assert get_sorted_values(0) == [[*numbers, None], [*reversed(numbers), None]]
    assert get_sorted_values(1)[0] == [MARKUP, "item 9", "item 10", "NULL", None]
    assert get_sorted_values(2)[0] == ["-$30.00", "-$2.00", "$3.00", "$1,000.00", None]
    assert (grid["status"], grid["image_width"]) == ("5 rows.", None)
    assert (chart["image_width"], chart["rows"]) == (1045, [["a", "1"], ["b", "2"]])
    assert MARKUP in error["status"]
    assert partial["status"].startswith("Only the first 2 rows")
