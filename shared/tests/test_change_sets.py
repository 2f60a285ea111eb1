"""Change sets: atomicity, crash recovery, undo, locks and the history."""

import errno
import os
import random
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from contextvars import copy_context

import pytest

from toolcrib_shared import CallCancelled, ToolError
from toolcrib_shared.cancellation import CallState, current_call
from toolcrib_shared.files import ChangeSet, Gate, Writer
from toolcrib_shared.files.changes import atomic_write, executor, locks
from toolcrib_shared.files.changes.directory_identity import Mount, compute_directory_id
from toolcrib_shared.files.changes.undo import history
from toolcrib_shared.files.directory_handle import DirectoryHandle

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
MUTATING_FUNCTIONS = ("replace", "fsync", "unlink", "mkdir", "rmdir")


class Project:
    def __init__(self, root, **rules):
        self.root, self.gate = root, Gate([str(root)], **rules)
        self.writer = Writer(self.gate)

    def resolve(self, name):
        return self.gate.resolve(name, write=True, follow=False)

    def create_file(self, name, content=b"old"):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content)

    def write_file(self, name, content):
        return self.writer.change(self.resolve(name), lambda old: content)

    def read_tree(self):
        paths = self.root.rglob("*")
        return {p.relative_to(self.root).as_posix(): p.is_file() and p.read_bytes() for p in paths}

    def build_mixed_set(self):
        for name in ("edited", "deleted", "dir/inner", "linked", "one", "two"):
            self.create_file(name, name.encode())
        os.link(self.root / "linked", self.root / "other-name")
        changes = ChangeSet("Mixed")
        for name in ("edited", "dir/inner", "linked", "one"):
            changes.write(self.resolve(name), b"new " * 50, expected=name.encode())
        changes.write(self.resolve("made/deep/file"), b"created", expected=None)
        changes.delete(self.resolve("deleted"))
        for source, destination in [("dir", "to/dir"), ("two", "deleted"), ("one", "two")]:
            changes.move(self.resolve(source), self.resolve(destination))
        return changes


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project")


@pytest.fixture
def separate_file_systems(monkeypatch):
    """Make a rename between two directories fail as it does between file systems."""
    rename = DirectoryHandle.rename

    def rename_within_directory(self, name, directory, new_name):
        if self.path != directory.path:
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        rename(self, name, directory, new_name)

    monkeypatch.setattr(DirectoryHandle, "rename", rename_within_directory)


def run_until_crash(function, fatal_call, function_names=MUTATING_FUNCTIONS):
    """Run `function` in a child that exits after its Nth mutation. Return whether it crashed."""
    if process_id := os.fork():
        exit_code = os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])
        assert exit_code in (0, 9)
        return exit_code == 9
    calls = iter(range(1, 10**6))

    def wrap_function(original):
        def call_then_exit(*arguments, **keywords):
            original(*arguments, **keywords)
            if next(calls) == fatal_call:
                os._exit(9)

        return call_then_exit

    for name in function_names:
        setattr(os, name, wrap_function(getattr(os, name)))
    try:
        function()
        os._exit(0)
    finally:
        os._exit(1)


def test_mixed_set_is_applied_and_undone_exactly(project):
    changes = project.build_mixed_set()
    before = project.read_tree()
    change_id = project.writer.apply(changes).change_id
    files = {name: content for name, content in project.read_tree().items() if content}
    assert files == {
        **dict.fromkeys(["edited", "to/dir/inner", "linked", "other-name", "two"], b"new " * 50),
        "made/deep/file": b"created",
        "deleted": b"two",
    }
    assert [change.change_id for change in project.writer.iter_changes()] == [change_id]
    project.writer.undo_change(change_id)
    assert project.read_tree() == before
    assert list(project.writer.iter_changes()) == []


@pytest.mark.parametrize("is_undo", [False, True], ids=["apply", "undo"])
@pytest.mark.parametrize("is_cross_device", [False, True], ids=["rename", "copy"])
@pytest.mark.linux
def test_crash_after_any_mutation_leaves_all_old_or_all_new(
    tmp_path, request, is_undo, is_cross_device
):
    if is_cross_device:
        request.getfixturevalue("separate_file_systems")
    outcomes, notice_count = [], 0
    for fatal_call in range(1, 500):
        (tmp_path / str(fatal_call)).mkdir()
        project = Project(tmp_path / str(fatal_call))
        changes = project.build_mixed_set()
        change_id = project.writer.apply(changes).change_id if is_undo else None
        before = project.read_tree()

        def run_change(writer=project.writer, changes=changes, change_id=change_id):
            writer.undo_change(change_id) if is_undo else writer.apply(changes)

        has_crashed = run_until_crash(run_change, fatal_call)
        run_until_crash(Project(project.root).writer.recover, fatal_call % 7 + 1)
        notice_count += len(Project(project.root).writer.recover())
        outcomes.append(project.read_tree())
        if not has_crashed:
            break
    assert not has_crashed and notice_count > 5 and outcomes[-1] != before
    assert [n for n, tree in enumerate(outcomes, 1) if tree not in (before, outcomes[-1])] == []
    assert locks.list_operation_ids(locks.get_operations_directory()) == []


@pytest.mark.linux
def test_failure_of_any_rename_changes_nothing(project, monkeypatch):
    changes = project.build_mixed_set()
    before, rename = project.read_tree(), DirectoryHandle.rename
    for failing_call in range(8):
        calls = iter(range(100))

        def fail_once(*arguments, calls=calls, failing_call=failing_call):
            if next(calls) == failing_call:
                raise OSError(errno.EIO, "Input/output error")
            rename(*arguments)

        monkeypatch.setattr(DirectoryHandle, "rename", fail_once)
        with pytest.raises(ToolError, match="Nothing was"):
            project.writer.apply(changes)
        assert project.read_tree() == before
    assert list(project.writer.iter_changes()) == []


@pytest.mark.parametrize("seed", range(40))
def test_random_moves_agree_with_os_rename_and_undo_exactly(project, tmp_path, seed):
    rng = random.Random(seed)
    for name in ("a", "b", "d/a", "d/e/b", "f/c"):
        project.create_file(name, name.encode())
    model = Project(shutil.copytree(project.root, tmp_path / "model"))
    before, changes = project.read_tree(), ChangeSet("Random")
    changes.write(project.resolve("d/a"), b"new", expected=b"d/a")
    model.create_file("d/a", b"new")
    for _ in range(8):
        source = rng.choice(sorted(model.read_tree()))
        destination = "/".join(rng.choices("abdef", k=rng.randint(1, 3)))
        if not (model.root / destination).exists() and not f"{destination}/".startswith(
            source + "/"
        ):
            with suppress(NotADirectoryError, FileExistsError, FileNotFoundError):
                (model.root / destination).parent.mkdir(parents=True, exist_ok=True)
                (model.root / source).rename(model.root / destination)
                changes.move(project.resolve(source), project.resolve(destination))
    change_id = project.writer.apply(changes).change_id
    assert project.read_tree() == model.read_tree()
    project.writer.undo_change(change_id)
    assert project.read_tree() == before


def test_set_is_rejected_if_a_file_differs_from_the_expected_content(project):
    changes = project.build_mixed_set()
    project.create_file("one", b"theirs")
    before = project.read_tree()
    with pytest.raises(ToolError, match="changed one"):
        project.writer.apply(changes)
    assert project.read_tree() == before


def test_undo_names_every_changed_file_and_changes_nothing(project):
    change_id = project.writer.apply(project.build_mixed_set()).change_id
    for name in ("edited", "to/dir/inner", "deleted", "one"):
        project.create_file(name, b"theirs")
    before = project.read_tree()
    with pytest.raises(ToolError) as failure:
        project.writer.undo_change(change_id)
    assert all(name in str(failure.value) for name in ("edited", "to/dir/inner", "deleted", "one"))
    assert project.read_tree() == before


def test_one_file_of_a_set_can_be_undone_before_the_rest(project):
    project.write_file("edited", b"first")
    changes = project.build_mixed_set()
    before = project.read_tree()
    change_id = project.writer.apply(changes).change_id
    project.writer.undo(project.resolve("edited"))
    assert project.read_tree()["edited"] == b"edited" and "to/dir" in project.read_tree()
    assert project.writer.get_last_change(project.resolve("edited")).description == "Create"
    with pytest.raises(ToolError, match=change_id):
        project.writer.undo(project.resolve("two"))
    project.writer.undo_change(change_id)
    assert project.read_tree() == before


def test_change_with_an_inaccessible_path_is_neither_listed_nor_undone(project):
    change_id = project.writer.apply(project.build_mixed_set()).change_id
    for other in (Project(project.root, deny=["edited"]), Project(project.root / "to")):
        assert list(other.writer.iter_changes()) == []
        with pytest.raises(ToolError, match="no change"):
            other.writer.undo_change(change_id)


@pytest.mark.linux
def test_records_and_journals_do_not_apply_to_another_directory_at_the_same_path(project, tmp_path):
    project.create_file("notes.txt")
    project.writer.delete(project.resolve("notes.txt"))
    changes = project.build_mixed_set()
    before = project.read_tree()
    assert run_until_crash(lambda: project.writer.apply(changes), 6, ["replace"])
    assert project.read_tree() != before
    project.root.rename(tmp_path / "first")
    second = Project(shutil.copytree(tmp_path / "first", project.root))
    second_tree = second.read_tree()
    assert second.writer.recover() == [] and list(second.writer.iter_changes()) == []
    with pytest.raises(ToolError, match="no saved version"):
        second.writer.undo(second.resolve("notes.txt"))
    assert second.read_tree() == second_tree
    project.root.rename(tmp_path / "second")
    (tmp_path / "first").rename(project.root)
    assert "rolled back" in project.writer.recover()[0]
    project.writer.undo(project.resolve("notes.txt"))
    assert project.read_tree() == before | {"notes.txt": b"old"}


@pytest.mark.linux
def test_directory_id_uses_the_host_path_where_inodes_are_unstable(tmp_path):
    def compute_id(source_path):
        return compute_directory_id(str(tmp_path), [Mount(source_path, str(tmp_path), "fakeowner")])

    first_id = compute_id("/Users/me/a")
    assert compute_id("/Users/me/b") != first_id == compute_id("/Users/me/a")


@pytest.mark.linux
def test_read_only_server_reports_an_interrupted_change_without_writing(project):
    changes = project.build_mixed_set()
    assert run_until_crash(lambda: project.writer.apply(changes), 6, ["replace"])
    tree = project.read_tree()
    assert "--read-only" in Project(project.root, read_only=True).writer.recover()[0]
    assert project.read_tree() == tree


@pytest.mark.linux
def test_recovery_keeps_and_names_a_file_that_was_edited_after_the_crash(project):
    changes = project.build_mixed_set()
    before = project.read_tree()
    assert run_until_crash(lambda: project.writer.apply(changes), 6, ["replace"])
    project.create_file("edited", b"theirs")
    assert "changed since (edited)" in project.writer.recover()[0]
    assert project.read_tree() == before | {"edited": b"theirs"}


def test_cancellation_while_staging_changes_nothing(project, monkeypatch):
    changes = project.build_mixed_set()
    before, call = project.read_tree(), CallState(lambda *progress: None)
    stage_replacement = atomic_write.stage_replacement

    def stage_then_cancel(*arguments):
        call.cancelled = True
        return stage_replacement(*arguments)

    def apply_changes():
        current_call.set(call)
        project.writer.apply(changes)

    monkeypatch.setattr(atomic_write, "stage_replacement", stage_then_cancel)
    with pytest.raises(CallCancelled):
        copy_context().run(apply_changes)
    assert project.read_tree() == before


@pytest.mark.linux
def test_temporary_files_of_a_killed_copy_are_removed(project):
    project.create_file("source/sub/a")
    before = project.read_tree()
    source, destination = project.resolve("source"), project.resolve("copy")
    project.write_file("source/sub/a", b"new"), project.writer.undo(project.resolve("source/sub/a"))
    assert run_until_crash(lambda: project.writer.copy(source, destination), 2)
    assert any(name.startswith(".toolcrib-") for name in project.read_tree())
    project.writer.recover()
    assert project.read_tree() == before


@pytest.mark.linux
def test_cross_device_move_keeps_concurrent_writes_and_metadata(
    project, separate_file_systems, monkeypatch
):
    for name in ("a/kept", "a/edited", "a/sub/x"):
        project.create_file(name)
    os.link(project.root / "a/kept", project.root / "a/sub/link")
    for name in ("a/kept", "a/sub"):
        os.utime(project.root / name, (10**9, 10**9))
    copy_tree = executor.TreeCopier.copy_tree

    def copy_then_write(*arguments):
        copy_tree(*arguments)
        project.create_file("a/edited", b"new"), project.create_file("a/added", b"new")

    monkeypatch.setattr(executor.TreeCopier, "copy_tree", copy_then_write)
    result = project.writer.move(project.resolve("a"), project.resolve("to/a"))
    assert "a still exists" in result.notices[0]
    remaining = {name: data for name, data in project.read_tree().items() if name[:2] == "a/"}
    assert remaining == {"a/edited": b"new", "a/added": b"new"}
    assert (project.root / "to/a/kept").samefile(project.root / "to/a/sub/link")
    assert {(project.root / "to/a" / name).stat().st_mtime for name in ("kept", "sub")} == {10**9}


@pytest.mark.linux
def test_tree_with_an_unremovable_directory_is_not_partly_deleted(
    project, separate_file_systems, monkeypatch
):
    project.create_file("a/x"), project.create_file("a/locked/y")
    before, access = project.read_tree(), os.access
    monkeypatch.setattr(
        os, "access", lambda path, mode: "locked" not in path and access(path, mode)
    )
    with pytest.raises(ToolError, match="write-protected"):
        project.writer.delete(project.resolve("a"), recursive=True)
    assert project.read_tree() == before


@contextmanager
def hold_lock(project, name):
    is_locked, is_finished = threading.Event(), threading.Event()

    def wait_while_locked():
        with Writer(project.gate).locked(project.resolve(name)):
            is_locked.set(), is_finished.wait()

    thread = threading.Thread(target=wait_while_locked)
    thread.start(), is_locked.wait()
    try:
        yield
    finally:
        is_finished.set(), thread.join()


def test_lock_blocks_only_its_path_and_its_ancestors_and_descendants(project, monkeypatch):
    monkeypatch.setattr(locks, "LOCK_TIMEOUT_SECONDS", 0)
    with hold_lock(project, "a/b"):
        with project.writer.locked(*(project.resolve(f"a/b{n}") for n in range(500))):
            pass
        for name in ("a", "a/b", "A/B", "a/b/c"):
            with pytest.raises(ToolError, match="in progress"):
                project.write_file(name, b"x")


def test_append_saves_only_its_suffix_and_can_be_undone(project, home):
    project.create_file("log", b"x" * 10**6)
    project.writer.append(project.resolve("log"), lambda file: b"line\n")
    assert sum(path.stat().st_size for path in home.glob("toolcrib/state/changes/*")) < 1000
    project.writer.undo(project.resolve("log"))
    assert project.read_tree() == {"log": b"x" * 10**6}


def test_repeated_versions_do_not_evict_the_only_version_of_another_file(project, monkeypatch):
    monkeypatch.setattr(history, "MAX_TOTAL_BYTES", 50_000)
    monkeypatch.setattr(history, "_PRUNE_INTERVAL_BYTES", 0)
    monkeypatch.setattr(history, "_RECENT_SECONDS", 0)
    project.create_file("thesis", b"thesis" * 500)
    project.write_file("thesis", b"oops")
    for number in range(12):
        project.write_file("log", bytes([65 + number]) * 10_000)
    assert len(list(project.writer.iter_changes())) <= 6
    project.writer.undo(project.resolve("thesis")), project.writer.undo(project.resolve("log"))
    assert project.read_tree() == {"thesis": b"thesis" * 500, "log": b"K" * 10_000}


def test_versions_stay_ordered_when_the_clock_is_set_back(project, monkeypatch):
    project.write_file("a", b"one")
    now = time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now - 10**12)
    project.write_file("a", b"two")
    project.writer.undo(project.resolve("a"))
    assert project.read_tree() == {"a": b"one"}


def test_file_is_written_in_place_where_a_rename_would_lose_metadata(project, monkeypatch):
    def reject_attributes(source, destination):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    project.create_file("a")
    info = (project.root / "a").stat()
    assert not atomic_write.can_replace_by_rename(info, "win32")
    monkeypatch.setattr(atomic_write, "copy_owner_and_attributes", reject_attributes)
    project.write_file("a", b"new")
    assert project.read_tree() == {"a": b"new"}
    assert os.path.samestat((project.root / "a").stat(), info)
