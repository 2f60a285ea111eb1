import os
import random
import shutil
import time
from contextlib import suppress

import filelock
import psutil
import pytest

from toolcrib_notes import SERVER
from toolcrib_notes.index import scanner
from toolcrib_shared.testing import Wire, command_of, connect

from .vault_files import write_file


def get_index_path(home):
    (path,) = (home / "toolcrib" / "cache" / "notes").glob("*.sqlite")
    return path


@pytest.mark.parametrize("delay_seconds", [0, 0.1])
def test_external_changes_appear_in_the_next_call(search_paths, add_file, vault, delay_seconds):
    def search_after_delay(query):
        time.sleep(delay_seconds)  # An older file is checked by its fingerprint.
        return search_paths(query)

    note = add_file("A/B/note.md", "otter")
    assert search_after_delay("otter") == ["A/B/note.md"]
    times = note.stat()
    note.write_text("stoat")
    if os.name != "nt":  # Windows has no change time that would reveal this.
        os.utime(note, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert search_after_delay("stoat") == ["A/B/note.md"] and search_paths("otter") == []
    (vault / "A").rename(vault / "C")
    assert search_after_delay("stoat") == ["C/B/note.md"]
    add_file("C/B/D/new.md", "stoat")
    assert len(search_after_delay("stoat")) == 2
    shutil.rmtree(vault / "C" / "B")
    assert search_after_delay("stoat") == []


@pytest.mark.parametrize("damage", ["garbage", "cut", "emptied", "removed", "zeroed", "format"])
def test_corrupt_index_is_rebuilt(search_paths, add_file, home, damage):
    for number in range(30):
        add_file(f"{number}.md", f"otter {number} " * 100)
    time.sleep(0.1)
    before, path = search_paths("otter"), get_index_path(home)
    original_bytes = path.read_bytes()
    path.write_bytes(
        {
            "garbage": random.Random(1).randbytes(9000),
            "cut": original_bytes[: len(original_bytes) // 2],
            "zeroed": original_bytes[:8192] + bytes(len(original_bytes) - 8192),
            "format": original_bytes[:60] + b"\0\0\0\1" + original_bytes[64:],
        }.get(damage, b"")
    )
    if damage == "removed":
        shutil.rmtree(path.parent)
    assert search_paths("otter") == before


@pytest.mark.linux
def test_index_file_is_readable_only_by_its_owner(search_paths, add_file, home):
    add_file("a.md")
    search_paths("text")
    assert get_index_path(home).stat().st_mode & 0o077 == 0


def test_unwritable_cache_error_names_the_setting(host, home):
    write_file(home, "toolcrib/cache", "a file")
    assert "TOOLCRIB_HOME" in host.refusal("list_notes")


def test_servers_share_the_index_when_one_is_killed(add_file, vault):
    for number in range(1500):
        add_file(f"{number % 10}/{number}.md", f"otter w{number} " * 50)
    search = {"name": "search_notes", "arguments": {"query": "otter"}}
    command = command_of(SERVER, vault)
    with Wire(command) as killed, Wire(command) as one, Wire(command) as other:
        for wire in (killed, one, other):
            wire.send_request("tools/call", **search)
        assert "tools" in killed.request("tools/list")["result"]
        killed.process.kill()
        for wire in (one, other):
            assert wire.read_response()["result"]["content"][0]["text"].startswith(
                "1,500 notes match"
            )
        one.call("write_note", path="new", content="stoat")
        assert other.call("search_notes", query="stoat")["content"][0]["text"].startswith("new.md")


def test_unmounted_vault_is_served_again_after_remount(host, add_file, vault):
    add_file("a.md")
    assert "a.md" in host.call("list_notes")
    away = vault.rename(vault.with_name("away"))
    assert "drive is mounted" in host.refusal("list_notes")
    away.rename(vault)
    assert "a.md" in host.call("list_notes")


def test_multiple_vaults_use_absolute_paths(tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    (
        write_file(one, "Same.md", "otter"),
        write_file(two, "Same.md", "otter"),
        write_file(two, "B.md", "[[Same]]"),
    )
    first, second = (one / "Same.md").as_posix(), (two / "Same.md").as_posix()
    with connect(SERVER, one, two, tmp_path / "gone") as host:
        result = host.call("search_notes", query="otter")
        assert first in result and second in result and "gone is missing" in result
        assert "could be 2 notes" in host.refusal("read_note", path="Same.md")
        assert "Same.md: 0" in host.call("get_links", path=first)
        assert "Same.md: 1" in host.call("get_links", path=second)
        assert host.call("list_notes", folder=one).startswith("1 note\n")
        assert "another vault" in host.refusal("move_note", path="B", new_path=one / "B.md")
        host.call("move_note", path=second, new_path="Moved")
        assert "Set vault" in host.refusal("daily_note")
        host.call("daily_note", date="2026-01-02", append="x", vault="one")
        uri = host.run(host.client.list_resources).resources[1].uri
        assert host.run(host.client.read_resource, uri).contents[0].text == "otter"
    assert (two / "B.md").read_text() == "[[Moved]]" and (one / "2026-01-02.md").exists()


def test_exact_path_works_while_the_index_is_locked(host, add_file, home):
    add_file("Work/plan.md", "old\n")
    host.call("list_tags")
    with filelock.FileLock(get_index_path(home).with_suffix(".lock")):
        host.call("edit_note", path="Work/plan.md", old_text="old", new_text="new")
        assert host.call("read_note", path="Work/plan.md") == "Work/plan.md\nnew\n"


@pytest.mark.linux
@pytest.mark.parametrize("ending", ["finished", "cancelled", "killed"])
def test_index_workers_exit_when_indexing_ends(vault, ending):
    for number in range(4500):
        write_file(vault, f"{number % 50}/{number}.md", f"otter{number}\n" * 100)
    write_file(vault, "hidden.md", "---\nprivate: true\n---\notter7")

    def list_workers():
        return [child for child in server.children() if "spawn_main" in " ".join(child.cmdline())]

    with Wire(command_of(SERVER, vault)) as wire:
        server = psutil.Process(wire.process.pid)
        call = wire.send_request("tools/call", name="list_tags")
        while not (started := list_workers()):
            time.sleep(0.01)
        if ending == "finished":
            wire.read_response()
        elif ending == "cancelled":
            wire.send({"method": "notifications/cancelled", "params": {"requestId": call}})
        else:
            wire.process.kill()
        while any(is_alive(worker) for worker in started):
            time.sleep(0.01)
    with connect(SERVER, vault) as host:
        assert host.call("search_notes", query="otter7").startswith("7/7.md\n")
        assert host.call("list_notes", limit=1).startswith("4,500 notes")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.linux
def test_watched_vault_sees_every_kind_of_change(
    search_paths, add_file, vault, tmp_path, monkeypatch
):
    def wait_until_watched():
        time.sleep(0.1)
        search_paths("otter"), search_paths("otter")

    monkeypatch.setattr(scanner, "MIN_WATCHED_NOTES", 1)
    note, linked_note = add_file("A/B/note.md", "otter"), add_file("C/linked.md", "otter")
    os.link(linked_note, hard_link := tmp_path / "outside.md")
    wait_until_watched()
    with note.open("r+b", buffering=0) as file:
        file.write(b"stoat")
        assert search_paths("stoat") == ["A/B/note.md"]
    wait_until_watched()
    hard_link.write_text("---\nprivate: true\n---\notter")
    assert search_paths("otter") == []
    write_file(tmp_path, "new/B/note.md", "mink")
    wait_until_watched()
    (vault / "A").rename(tmp_path / "old"), (tmp_path / "new").rename(vault / "A")
    assert search_paths("mink") == ["A/B/note.md"]
    wait_until_watched()
    note.write_text("vole")
    assert search_paths("vole") == ["A/B/note.md"]
