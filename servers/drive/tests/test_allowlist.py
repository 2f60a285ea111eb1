import asyncio
import threading
from types import SimpleNamespace

import pytest
from mcp import MCPError

from toolcrib_drive.api.cache import TtlCache
from toolcrib_drive.operations import search_scope

from .fake import ApiError
from .fake.store import MY_DRIVE, SHEET
from .samples import extract_content, extract_cursor, extract_ids

MISSING = "1" + "0" * 32


@pytest.fixture
def tree(fake):
    above = fake.add_folder("Secret above")
    allowed, private = fake.add_folder("Allowed", above), fake.add_folder("Secret folder", above)
    inner = fake.add_folder("Inner", allowed)
    inside = fake.add_file("Plan", parent=inner, content="open\n")
    outside = fake.add_file("Secret plan", parent=private, content="secret\n")
    return SimpleNamespace(
        above=above, allowed=allowed, private=private, inner=inner, inside=inside, outside=outside
    )


@pytest.fixture
def host(serve, tree):
    link = f"https://drive.google.com/drive/folders/{tree.allowed}?usp=sharing"
    return serve("--folder", link, "--allow-write")


def iter_tool_calls(file_id, tree):
    yield "read_drive_file", {"file": file_id}
    yield "get_drive_file_info", {"file": file_id}
    yield "list_drive_comments", {"file": file_id}
    yield "list_drive_folder", {"folder": file_id}
    yield "search_drive", {"folder": file_id}
    yield "create_drive_file", {"name": "A", "type": "doc", "folder": file_id}
    yield "move_drive_file", {"file": file_id, "folder": tree.inner}
    yield "move_drive_file", {"file": file_id, "name": "A"}
    yield "move_drive_file", {"file": tree.inside, "folder": file_id}
    yield "add_drive_comment", {"file": file_id, "text": "A"}
    yield "trash_drive_file", {"file": file_id}


def test_every_tool_reports_outside_file_as_missing(fake, tree, host):
    def collect_errors(file_id):
        calls = iter_tool_calls(file_id, tree)
        return [host.refusal(tool, **arguments).replace(file_id, "ID") for tool, arguments in calls]

    assert {tool for tool, _ in iter_tool_calls(MISSING, tree)} == set(host.tools())
    expected = collect_errors(MISSING)
    orphan, pointing_in = (
        fake.add_file("Secret", parent=None),
        fake.add_shortcut(tree.inside, tree.private),
    )
    for file_id in (tree.outside, tree.private, tree.above, MY_DRIVE, "root", orphan, pointing_in):
        assert collect_errors(file_id) == expected
    assert {name for name, _ in fake.requests} == {"files.get"}


def test_a_file_that_google_forbids_looks_missing_too(fake, tree, host):
    expected = host.refusal("read_drive_file", file=MISSING)
    fake.faults["files.get"] = [ApiError(403, "insufficientFilePermissions")]
    assert host.refusal("read_drive_file", file=MISSING) == expected


def test_a_shortcut_to_the_outside_looks_like_a_broken_one(fake, tree, host):
    leading_out, broken = (
        fake.add_shortcut(file_id, tree.allowed) for file_id in (tree.outside, MISSING)
    )
    for tool in ("read_drive_file", "get_drive_file_info", "list_drive_comments"):
        message = host.refusal(tool, file=leading_out)
        assert message.replace(leading_out, broken) == host.refusal(tool, file=broken)
    assert tree.outside not in host.call("list_drive_folder", folder=tree.allowed)
    to_folder = fake.add_shortcut(tree.private, tree.allowed)
    assert "leads to no file" in host.refusal("move_drive_file", file=tree.inside, folder=to_folder)
    assert "leads to no file" in host.refusal("add_drive_comment", file=leading_out, text="A")
    within = fake.add_shortcut(tree.inside, tree.allowed)
    assert extract_content(host.call("read_drive_file", file=within)) == "open\n"


def test_lists_and_details_name_nothing_outside(fake, tree, host):
    fake.add_shared_drive("Secret drive")
    fake.files[tree.outside]["sharedWithMeTime"] = "2026-01-01T00:00:00Z"
    assert extract_ids(host.call("search_drive", query="plan")) == [tree.inside]
    assert extract_ids(host.call("search_drive")) == [tree.inner, tree.inside]
    assert host.call("search_drive", query="secret") == host.call("search_drive", query="absent")
    assert extract_ids(host.call("list_drive_folder")) == [tree.allowed]
    assert extract_ids(host.call("list_drive_folder", folder="shared-with-me")) == []
    assert "\nin: Allowed / Inner (" in host.call("get_drive_file_info", file=tree.inside)
    assert "\nin: " not in host.call("get_drive_file_info", file=tree.allowed)


def test_allowlist_applies_to_resources(tree, host):
    def read_resource_error(file_id):
        with pytest.raises(MCPError) as raised:
            host.run(host.client.read_resource, f"gdrive:///{file_id}")
        return raised.value.code, str(raised.value).replace(file_id, "ID")

    listed = host.run(host.client.list_resources).resources
    assert [row.name for row in listed] == ["Inner", "Plan"]
    assert read_resource_error(tree.outside) == read_resource_error(MISSING)


def test_hidden_hits_neither_shorten_a_page_nor_add_a_cursor(fake, tree, host):
    inside = []
    for _ in range(3):
        inside.append(fake.add_file("Report", parent=tree.inner))
        for _ in range(150):
            fake.add_file("Report", parent=tree.private)
    result = host.call("search_drive", query="report", limit=3)
    assert extract_ids(result) == inside
    assert "cursor" not in result


def test_files_outside_cost_no_request_and_cannot_change_a_result(fake, tree, host):
    host.call("list_drive_folder")

    def search(query):
        fake.requests.clear()
        return host.call("search_drive", query=query), len(fake.requests)

    before = [search(query) for query in ("", "layoffs")]
    for _ in range(1100):
        fake.add_file("Layoffs", parent=tree.private, modifiedTime="2026-12-01T00:00:00.000Z")
    assert [search(query) for query in ("", "layoffs")] == before
    assert search("layoffs") == search("zebra")
    assert tree.inside in before[0][0] and before[0][1] == 3


def test_hit_outside_the_scope_is_dropped_if_drive_returns_it(fake, tree, host):
    fake.list_files = lambda request: {"files": [fake.files[tree.outside]]}
    assert extract_ids(host.call("search_drive", query="plan")) == []


@pytest.mark.parametrize("query", ["", "report"])
def test_results_of_several_parent_groups_are_merged(fake, tree, serve, monkeypatch, query):
    monkeypatch.setattr(search_scope, "MAX_PARENTS_PER_QUERY", 2)
    folders = [fake.add_folder(f"Team {number}", tree.allowed) for number in range(5)]
    hits = [
        fake.add_file(
            "Report",
            SHEET,
            folders[n * n // 7 % 5],
            modifiedTime=f"2026-12-01T00:{59 - n:02}:00.000Z",
        )
        for n in range(40)
    ]
    fake.max_page_size = 4
    pages = serve("--folder", tree.allowed).pages(
        "search_drive", query=query, type="sheet", limit=15
    )
    found_ids = extract_ids("".join(pages))
    assert sorted(found_ids) == sorted(hits) if query else found_ids == hits


def test_search_sees_a_new_subfolder_and_not_one_moved_out(fake, tree, host):
    host.call("search_drive", query="plan")
    new_file = fake.add_file("Plan", parent=fake.add_folder("New", tree.allowed))
    fake.files[tree.inner]["parents"] = [tree.private]
    assert extract_ids(host.call("search_drive", query="plan")) == [new_file]


def test_scope_over_the_folder_limit_is_reported(fake, tree, host, monkeypatch):
    monkeypatch.setattr(search_scope, "MAX_SCOPE_FOLDERS", 1)
    assert host.call("search_drive", query="plan").startswith("[Incomplete: not every subfolder")


def test_known_ancestors_are_fetched_concurrently(fake, tree, host):
    parent = tree.allowed
    for number in range(5):
        parent = fake.add_folder(f"Level {number}", parent)
    file_id = fake.add_file("Deep", parent=parent, content="text")
    host.call("search_drive", query="deep")
    barrier = threading.Barrier(5, timeout=60)  # Requires five concurrent requests.
    fake.faults["files.get"] = [None, *[barrier.wait] * 5]
    assert extract_content(host.call("read_drive_file", file=file_id)) == "text\n"


def test_failed_folder_listing_is_an_error_and_not_an_empty_result(fake, tree, host):
    fake.faults["files.list"] = [ApiError(500, "backendError")] * 4
    assert "HTTP 500" in host.refusal("search_drive", query="open")
    assert extract_ids(host.call("search_drive", query="open")) == [tree.inside]


def test_file_moved_out_is_rejected_between_pages(fake, tree, host):
    fake.contents[tree.inside] = b"line\n" * 9000
    cursor = extract_cursor(host.call("read_drive_file", file=tree.inside))
    fake.files[tree.inside]["parents"] = [tree.private]
    assert "No file" in host.refusal("read_drive_file", file=tree.inside, cursor=cursor)


def test_folder_moved_out_rejects_writes_immediately(fake, tree, host):
    host.call("read_drive_file", file=tree.inside)
    fake.files[tree.inner]["parents"] = [tree.private]
    assert "No file" in host.refusal("trash_drive_file", file=tree.inside)


def test_folder_moved_out_rejects_reads_immediately(fake, tree, host):
    host.call("read_drive_file", file=tree.inside)
    fake.files[tree.inner]["parents"] = [tree.private]
    for file_id in (tree.inside, fake.add_file("New", parent=tree.inner)):
        assert "No file" in host.refusal("read_drive_file", file=file_id)


def test_parent_cycle_terminates(fake, tree, host):
    fake.files[tree.above]["parents"] = [tree.private]
    assert "No file" in host.refusal("read_drive_file", file=tree.outside)


def test_root_and_a_shared_drive_can_be_allowed(fake, tree, serve):
    sales, legal = fake.add_shared_drive("Sales"), fake.add_shared_drive("Legal")
    plan, _ = fake.add_file("Plan", parent=sales), fake.add_file("Plan", parent=legal)
    host = serve("--folder", "root", "--folder", sales, "--allow-write")
    assert extract_ids(host.call("search_drive", query="plan")) == [plan, tree.inside, tree.outside]
    assert "Sales | shared drive" in host.call("list_drive_folder")
    assert "Pass folder" in host.refusal("create_drive_file", name="A", type="doc")


def test_allowed_folder_uses_resource_key_from_its_link(fake, serve):
    folder = fake.add_folder("Old", resourceKey="0-key")
    link = f"https://drive.google.com/drive/folders/{folder}?resourcekey=0-key"
    host = serve("--folder", link, "--allow-write")
    created_ids = extract_ids(host.call("create_drive_file", name="A", type="doc"))
    assert extract_ids(host.call("list_drive_folder", folder=folder)) == created_ids


def test_a_missing_folder_allows_nothing(tree, serve):
    host = serve("--folder", MISSING, "--allow-write")
    assert host.call("list_drive_folder") == f"No such folder: {MISSING}"
    assert f"No such folder: {MISSING}" in host.refusal("search_drive", query="plan")
    partial_result = serve("--folder", MISSING, "--folder", tree.allowed).call("search_drive")
    assert f"No such folder: {MISSING}" in partial_result and tree.inside in partial_result
    assert "No file" in host.refusal("read_drive_file", file=tree.inside)
    assert "No file" in host.refusal("create_drive_file", name="A", type="doc")


def test_allowed_folder_is_default_parent_and_cannot_be_moved(fake, tree, host):
    (file_id,) = extract_ids(host.call("create_drive_file", name="A", type="doc"))
    assert fake.files[file_id]["parents"] == [tree.allowed]
    assert "itself" in host.refusal("trash_drive_file", file=tree.allowed)
    assert "itself" in host.refusal("move_drive_file", file=tree.allowed, folder=tree.inner)


def test_cache_evicts_by_size_and_survives_a_cancelled_caller():
    async def run_scenario():
        cache = TtlCache(ttl_seconds=600, max_size=4, get_size=len)
        blocked_task = asyncio.create_task(cache.get_or_create("a", asyncio.Event().wait))
        waiting = asyncio.create_task(cache.get_or_create("a", lambda: asyncio.sleep(0, "made")))
        await asyncio.sleep(0)
        blocked_task.cancel()
        assert await waiting == "made"
        cache.put("b", "full")
        assert (cache.get("a"), cache.get("b")) == (None, "full")

    asyncio.run(run_scenario())
