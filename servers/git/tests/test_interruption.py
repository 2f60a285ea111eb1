"""A cancelled or timed-out write leaves the state from before it or from after it."""

import random
import shutil
import sys
import threading
import time
import traceback

import pytest

from toolcrib_git import SERVER, state
from toolcrib_git.process import runner
from toolcrib_git.repo import locks
from toolcrib_shared.testing import Wire, command_of, connect

from .temp_repository import TempRepository
from .test_executables import wait_until
from .write_scenarios import FIXED_DATES, SCENARIOS, create_scenario, read_state

pytestmark = pytest.mark.linux


@pytest.fixture(autouse=True)
def fixed_dates(git_program, monkeypatch):
    for name, value in FIXED_DATES.items():
        monkeypatch.setenv(name, value)


def install_hang(repo, tmp_path, trigger, call_number, action=""):
    """Make one call of a filter or a hook hang. Return the file that appears when it does."""
    counter, marker = tmp_path / "counter", tmp_path / "hanging"
    body = (
        f"echo >> {counter}\n"
        f'if [ "$(wc -l < {counter})" = {call_number} ]; then\n'
        f"{action}\ntouch {marker}; exec sleep 100\nfi\n"
    )
    if trigger in ("clean", "smudge"):
        script = TempRepository(tmp_path).write_script("filter", body + "exec cat")
        repo.git("config", "--global", f"filter.slow.{trigger}", script)
    else:
        repo.write_script(f".git/hooks/{trigger}", body)
    return marker


def cancel_when(host, tool, arguments, wait):
    """Cancel the call after `wait()`, then wait until the server has no git work left."""
    call = host.portal.start_task_soon(host.client.call_tool, tool, arguments)
    wait()
    call.cancel()
    wait_until(lambda: not is_any_tool_running())


def is_any_tool_running():
    stacks = map(traceback.extract_stack, sys._current_frames().values())
    return any("/toolcrib_git/" in frame.filename for stack in stacks for frame in stack)


@pytest.mark.parametrize(
    ("scenario", "trigger", "call_number"),
    [
        ("checkout", "smudge", 3),
        ("create_branch", "smudge", 3),
        ("merge", "smudge", 2),
        ("merge", "pre-merge-commit", 1),
        ("rebase", "prepare-commit-msg", 2),
        ("rebase", "post-rewrite", 1),
        ("rebase_autostash", "post-commit", 2),
        ("rebase_continue", "prepare-commit-msg", 3),
        ("rebase_skip", "post-commit", 2),
        ("rebase_abort", "smudge", 2),
        ("cherry_pick", "prepare-commit-msg", 3),
        ("revert", "post-commit", 2),
        ("reset_hard", "smudge", 3),
        ("reset_mixed", "reference-transaction", 3),
        ("restore", "smudge", 3),
        ("stash_push", "reference-transaction", 4),
        ("stash_pop", "smudge", 1),
        ("add", "clean", 1),
        ("worktree", "smudge", 2),
        ("clone", "smudge", 2),
    ],
)
def test_cancelled_write_is_rolled_back(
    root, tmp_path, monkeypatch, scenario, trigger, call_number
):
    repo, tool, arguments = create_scenario(root, scenario)
    before = read_state(repo)
    marker = install_hang(repo, tmp_path, trigger, call_number)
    monkeypatch.setattr(state, "WRITE_CANCEL_DELAY_SECONDS", 0.01)
    with connect(SERVER, root) as host:
        cancel_when(host, tool, arguments, lambda: wait_until(marker.exists))
        assert read_state(repo) == before
        host.call(tool, **arguments)


def test_timeout_reports_rollback_and_keeps_concurrent_edits(root, tmp_path):
    repo, tool, arguments = create_scenario(root, "rebase")
    head = repo.get_commit_id()
    edits = "echo typed > edited; echo typed > main0; echo typed > created"
    install_hang(repo, tmp_path, "post-commit", 2, edits)
    with connect(SERVER, root, "--timeout", "5") as host:
        assert "The previous state was restored." in host.refusal(tool, **arguments)
    assert repo.get_commit_id() == head
    assert repo.git("status", "-s") == " M edited\n?? created"
    backup = repo.git("for-each-ref", "--format=%(refname)", "refs/toolcrib/*rollback*")
    assert repo.git("show", f"{backup}:main0") == "typed"


@pytest.mark.parametrize("scenario", ["checkout", "merge", "rebase", "reset_hard"])
def test_failed_filter_does_not_leave_a_partial_checkout(root, scenario):
    repo, tool, arguments = create_scenario(root, scenario)
    before = read_state(repo)
    for key, value in (("smudge", "grep -v side"), ("clean", "cat"), ("required", "true")):
        repo.git("config", "--global", f"filter.slow.{key}", value)
    with connect(SERVER, root) as host:
        assert "The previous state was restored." in host.refusal(tool, **arguments)
    assert read_state(repo) == before


def test_cancelled_write_finishes_within_the_delay(root, tmp_path, monkeypatch):
    repo, tool, arguments = create_scenario(root, "rebase")
    marker = tmp_path / "started"
    repo.write_script(".git/hooks/post-checkout", f"touch {marker}; sleep 0.5")
    monkeypatch.setattr(state, "WRITE_CANCEL_DELAY_SECONDS", 60)
    with connect(SERVER, root) as host:
        cancel_when(host, tool, arguments, lambda: wait_until(marker.exists))
    assert repo.get_commit_id("main~4") == repo.get_commit_id("side")


def test_write_waits_for_another_process_to_unlock_the_index(repo, host, monkeypatch):
    repo.write_file("new")
    lock = repo.write_file(".git/index.lock", "")
    threading.Timer(0.5, lock.unlink).start()
    assert host.call("git_add", files=["new"]) == "Staged 1 file: new"
    lock.touch()
    for module in (runner, locks):
        monkeypatch.setattr(module, "INDEX_LOCK_TIMEOUT_SECONDS", 0.1)
    assert host.get_error_code("git_commit", message="Blocked") == "index_locked"
    assert host.get_error_code("git_stash", action="push") == "index_locked"
    assert lock.exists()


def test_two_servers_write_to_one_repository(repo, root):
    names = [repo.write_file(f"file{index}").name for index in range(20)]
    with Wire(command_of(SERVER, root)) as first, Wire(command_of(SERVER, root)) as second:
        for pair in zip(names[::2], names[1::2], strict=True):
            for wire, name in zip((first, second), pair, strict=True):
                wire.send_request("tools/call", name="git_add", arguments={"files": [name]})
            for wire in (first, second):
                assert not wire.read_response()["result"].get("isError")
    assert set(repo.git("ls-files").split()) == {"app.py", *names}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_cancellation_at_random_moments_is_atomic(root, tmp_path, monkeypatch, scenario):
    """Alternate between letting git finish and terminating it, with slowed filters and hooks."""
    repo, tool, arguments = create_scenario(root, scenario)
    repo.git("config", "--global", "filter.slow.smudge", "sleep 0.05; cat")
    for hook in ("prepare-commit-msg", "post-commit"):
        repo.write_script(f".git/hooks/{hook}", "sleep 0.05")
    template = shutil.copytree(root, tmp_path / "template", symlinks=True)
    before, generator = read_state(repo), random.Random(scenario)
    with connect(SERVER, root) as host:
        start_time = time.monotonic()
        host.call(tool, **arguments)
        duration, after = time.monotonic() - start_time, read_state(repo)
        assert after != before
        for trial in range(30):
            shutil.rmtree(root)
            shutil.copytree(template, root, symlinks=True)
            monkeypatch.setattr(state, "WRITE_CANCEL_DELAY_SECONDS", 0.01 if trial % 3 else 2)
            cancel_when(
                host, tool, arguments, lambda: time.sleep(generator.uniform(0.01, duration))
            )
            actual = read_state(repo)
            assert actual in (before, after)
