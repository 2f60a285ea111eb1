"""Executables in a repository's config, and the lifetime of git's processes."""

import os
import time

import psutil
import pytest

from toolcrib_git import SERVER
from toolcrib_shared.testing import Wire, command_of, conda_prefix, connect

from .temp_repository import TempRepository

READ_CALLS = [
    ("git_status", {}),
    ("git_diff_unstaged", {}),
    ("git_diff_unstaged", {"stat": True}),
    ("git_diff_staged", {}),
    ("git_diff", {"target": "HEAD~1"}),
    ("git_show", {"revision": "HEAD"}),
    ("git_show", {"revision": "HEAD:app.py"}),
    ("git_log", {"changed_text": "one", "full": True}),
    ("git_log", {"paths": ["app.py"], "start_line": 1}),
    ("git_blame", {"path": "app.py"}),
    ("git_grep", {"pattern": "one"}),
    ("git_branch", {}),
    ("git_reflog", {}),
    *(("git_list", {"kind": kind}) for kind in ("tags", "stashes", "worktrees", "remotes")),
]


@pytest.fixture
def marker_script(tmp_path):
    """Create a script that writes the file `ran` in its directory."""
    return TempRepository(tmp_path).write_script("witness", f"touch {tmp_path}/ran")


def has_script_run(marker_script):
    return marker_script.with_name("ran").exists()


def test_read_tools_run_no_configured_executable(repo, host, marker_script):
    attributes = "app.py diff=x\nfiltered filter=a=b.c\n"
    repo.commit("More", {".gitattributes": attributes, "filtered": "1\n", "same": "s\n"})
    repo.write_file("app.py", "one\n"), repo.write_file("filtered", "2\n")
    os.utime(repo.path / "same", (1, 1))
    repo.write_script(".git/hooks/post-index-change", marker_script)
    repo.write_file(".git/included", f"[core]\nfsmonitor = {marker_script}\n")
    repo.git("config", "include.path", "included")
    repo.git("config", "hook.x.event", "post-index-change")
    keys = "diff.external diff.x.textconv diff.x.command filter.a=b.c.clean core.pager gpg.program"
    for key in [*keys.split(), "hook.x.command"]:
        repo.git("config", key, marker_script)
    for tool, arguments in READ_CALLS:
        host.call(tool, **arguments)
        assert not has_script_run(marker_script), tool
    repo.git("status")
    assert has_script_run(marker_script)


def test_submodule_executables_are_not_run(repo, host, marker_script):
    inner = TempRepository.create(repo.path / "lib")
    inner.commit("Inner", {".gitattributes": "* filter=x\n", "file": "1\n"})
    repo.commit("Add the library")
    inner.git("config", "filter.x.clean", marker_script)
    inner.write_file("file", "2\n")
    for tool, arguments in READ_CALLS:
        host.call(tool, repo_path="project", **arguments)
    assert "filter.x.clean" in host.refusal("git_add", repo_path="project", files=["."])
    assert not has_script_run(marker_script)
    repo.git("status")
    assert has_script_run(marker_script)


def test_partial_clone_does_not_fetch_with_configured_executable(repo, root, host, marker_script):
    repo.commit("Second", {"app.py": "2\n"})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", repo.path.as_uri(), root / "partial")
    partial, old = TempRepository(root / "partial"), {"repo_path": "partial", "revision": "HEAD~1"}
    partial.git("config", "remote.origin.uploadpack", marker_script)
    host.refusal("git_show", **old)
    assert not has_script_run(marker_script)
    partial.git("config", "--unset", "remote.origin.uploadpack")
    assert host.call("git_show", **old).endswith("+three")


def test_filtered_file_is_withheld_until_trusted(repo, root, host):
    for step in ("clean", "smudge"):
        repo.git("config", f"filter.crypt.{step}", "tr a-z n-za-m")
    repo.commit("Encrypt", {".gitattributes": "vault filter=crypt\n", "vault": "plain\n"})
    repo.write_file("vault", "plain\nmore\n")
    assert host.call("git_status").splitlines()[1].startswith("Not compared")
    assert host.call("git_diff_unstaged").startswith("[vault is not compared")
    assert host.call("git_diff_unstaged", stat=True).endswith("M vault (not compared)")
    assert "1:plain" not in host.call("git_grep", pattern="plain")
    assert "--trust" in host.refusal("git_blame", path="vault")
    with connect(SERVER, root, "--trust", repo.path) as trusted_host:
        assert trusted_host.call("git_diff_unstaged").endswith("+zber")
        trusted_host.call("git_add", files=["vault"])
    assert repo.git("show", ":vault") == "cynva\nzber"


def test_each_executable_key_blocks_writes(repo, host, marker_script):
    keys = """core.fsmonitor core.sshCommand core.askPass core.hooksPath credential.helper
        credential.https://example.com.helper gpg.program gpg.ssh.program filter.lfs.clean
        merge.x.driver hook.x.command remote.origin.receivepack diff.external
        lfs.extension.x.clean lfs.customtransfer.x.path trailer.x.cmd"""
    for key in keys.split():
        repo.git("config", key, marker_script)
        error_message = host.refusal("git_create_branch", branch_name="new")
        assert f"({key.lower()})" in error_message and "--trust" in error_message
        repo.git("config", "--unset", key)
    for setting in ("core.editor=vim", "credential.helper=store", "core.fsmonitor=false"):
        repo.git("config", *setting.split("="))
    repo.git("config", "--global", "gpg.program", marker_script)
    host.call("git_create_branch", branch_name="new")


def test_ext_transport_is_rejected(repo, host, marker_script):
    repo.git("config", "protocol.ext.allow", "always")
    repo.git("remote", "add", "origin", f"ext::{marker_script}")
    assert "not allowed" in host.refusal("git_fetch")
    assert not has_script_run(marker_script)


def test_standard_lfs_config_needs_no_trust(repo, root, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git-lfs").symlink_to(conda_prefix("git-lfs") / "bin" / "git-lfs")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    repo.write_file("model.bin", "weights\n")
    with connect(SERVER, root) as host:
        host.call("git_add", files=["."])
        host.call("git_commit", message="Add a model")
        assert host.call("git_status").endswith("Nothing to commit.")
    assert repo.git("show", "HEAD:model.bin").startswith("version https://git-lfs")


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_process_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def slow_hook(repo, tmp_path):
    """Make the next commit hang, and return a function that waits for the hook's pid."""
    record = tmp_path / "pid"
    repo.write_script(".git/hooks/pre-commit", f'rm "$0"; echo $$ > {record}; exec sleep 100')
    repo.write_file("app.py", "changed\n")
    repo.git("add", ".")

    def wait_for_pid():
        wait_until(lambda: record.exists() and record.read_text())
        return int(record.read_text())

    return wait_for_pid


@pytest.mark.linux
def test_cancellation_terminates_hook_and_next_call_succeeds(repo, root, slow_hook):
    with Wire(command_of(SERVER, root)) as wire:
        request = wire.send_request("tools/call", name="git_commit", arguments={"message": "Slow"})
        pid = slow_hook()
        wire.send({"method": "notifications/cancelled", "params": {"requestId": request}})
        wait_until(lambda: has_process_exited(pid))
        assert not wire.call("git_commit", message="Quick").get("isError")
    assert repo.git("log", "--format=%s") == "Quick\nStart"


@pytest.mark.linux
def test_timeout_terminates_command(root, slow_hook):
    with connect(SERVER, root, "--timeout", "2") as host:
        assert "timed out after 2 s" in host.refusal("git_commit", message="Slow")
    assert has_process_exited(slow_hook())


@pytest.mark.linux
def test_full_page_terminates_git(repo, host):
    repo.commit("Large", {"large": "a line of text\n" * 100_000})
    before = set(psutil.Process().children())
    for tool, arguments in [
        ("git_show", {"revision": "HEAD"}),
        ("git_show", {"revision": "HEAD:large"}),
        ("git_grep", {"pattern": "line"}),
        ("git_blame", {"path": "large"}),
    ]:
        assert "cursor=" in host.call(tool, **arguments)
        assert set(psutil.Process().children()) <= before


@pytest.mark.linux
def test_write_completes_after_server_is_killed(repo, root, slow_hook):
    repo.write_script(
        ".git/hooks/pre-commit",
        f"echo $$ > {root.parent}/pid; until [ -e go ]; do sleep 0.01; done",
    )
    with Wire(command_of(SERVER, root)) as wire:
        wire.send_request("tools/call", name="git_commit", arguments={"message": "Slow"})
        slow_hook()
        wire.process.kill()
    repo.write_file("go")
    wait_until(lambda: repo.git("log", "--format=%s") == "Slow\nStart")


def test_oversized_arguments_are_rejected(repo, host):
    assert "exceed" in host.refusal("git_log", author="a" * 1_000_000)
