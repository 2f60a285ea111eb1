"""The git server beside `mcp-server-git`.

Both serve one clone of PyGithub/PyGithub, with one file edited, using conda-forge's git. For a long
diff, ours returns the first page, and the peer all of it. The 200 MB diffs are generated, and git's
own memory is sampled while the call runs. The workload has 100 files and 100 commits, or ten times
as many.
"""

import itertools
import os
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from toolcrib_git import SERVER
from toolcrib_shared.testing import Wire, command_of, conda_prefix

from ..harness import (
    Figure,
    Job,
    Step,
    Workload,
    call_tool,
    clone_repository,
    get_peak_megabytes,
    install_python_peer,
    measure_job,
    measure_medians,
    measure_tools_list,
)

PEER = "`mcp-server-git`"


def run_git(repo, *arguments, stdin=None):
    command = ["git", "-C", repo, *arguments]
    return subprocess.run(command, input=stdin, check=True, capture_output=True).stdout


def create_repository(repo):
    repo.mkdir()
    run_git(repo, "init", "-b", "main")
    for setting in ("user.name=Maintainer", "user.email=m@example.com", "commit.gpgsign=false"):
        run_git(repo, "config", *setting.split("="))
    return repo


def build_server_env():
    """Give both servers conda-forge's git, since the peer's GitPython needs 2.42 or later."""
    return {"PATH": f"{conda_prefix('git') / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def start_server(repo):
    return Wire(command_of(SERVER, repo), env=build_server_env())


def start_peer(repo):
    command = install_python_peer("mcp-server-git==2026.10.19", "mcp-server-git")
    return Wire([command, "-r", str(repo)], env=build_server_env())


def read_all_pages(call, tool, **arguments):
    pages = [call(tool, **arguments)]
    while match := re.search(r'cursor="([\w-]+)"\]\Z', pages[-1]):
        pages.append(call(tool, **arguments, cursor=match[1]))
    return "\n".join(pages)


def iter_jobs(directory):
    """Each server has its own clone of PyGithub/PyGithub.

    The branch is the last five commits, reviewed without its tests. The peer has no path filter,
    so it returns the whole diff, and it cannot stage part of a file.
    """
    ours, theirs = (clone_repository("PyGithub/PyGithub", directory / name) for name in "ab")
    for repo in (ours, theirs):
        for setting in ("user.name=Maintainer", "user.email=m@example.com", "commit.gpgsign=false"):
            run_git(repo, "config", *setting.split("="))
    changed = run_git(ours, "diff", "--name-only", "HEAD~5", "--", ":!tests").decode().split()

    def review_with_ours(call):
        call("git_log", revision="HEAD~5..HEAD")
        diff = read_all_pages(call, "git_diff", target="HEAD~5...HEAD", paths=["!tests"])
        assert all(name in diff for name in changed) and " b/tests/" not in diff

    def review_with_peer(call):
        call("git_log", repo_path=str(theirs), max_count=5)
        diff = call("git_diff", repo_path=str(theirs), target="HEAD~5")
        assert all(name in diff for name in changed)

    def commit_edit(repo, call):
        readme = repo / "README.md"
        readme.write_text(readme.read_text() + "An edit.\n")
        assert "+An edit." in call("git_diff_unstaged", repo_path=str(repo))
        call("git_add", repo_path=str(repo), files=["README.md"])
        call("git_commit", repo_path=str(repo), message="Edit")
        assert not run_git(repo, "status", "--short")

    def split_into_commits(call):
        readme = ours / "README.md"
        readme.write_text(f"First.\n{readme.read_text()}Last.\n")
        call("git_diff_unstaged")
        call("git_add", files=["README.md"], start_line=1, end_line=1)
        call("git_commit", message="First")
        call("git_add", files=["README.md"])
        assert call("git_commit", message="Last").endswith("M README.md +1 -0")

    with start_server(ours) as our_wire, start_peer(theirs) as peer_wire:
        costs = measure_job(our_wire, review_with_ours), measure_job(peer_wire, review_with_peer)
        yield Job("Review a branch without its tests", *costs, PEER)
        pairs = ((our_wire, ours), (peer_wire, theirs))
        costs = [measure_job(wire, partial(commit_edit, repo)) for wire, repo in pairs]
        yield Job("Check and commit an edit", *costs, PEER)
        cost = measure_job(our_wire, split_into_commits)
        yield Job("Split one file's changes into two commits", cost, None, PEER)


def measure_log_paging_ratio(repo):
    """Return the time to page through 50,000 commits, divided by the time for 5,000."""
    commit = "commit refs/heads/main\ncommitter A <a@example.com> {0} +0000\ndata <<E\nN{0}\nE\n"
    stream = "".join(commit.format(1_700_000_000 + number) for number in range(50_000))
    run_git(create_repository(repo), "fast-import", stdin=stream.encode())
    with Wire(command_of(SERVER, repo)) as wire:
        read_log = partial(read_all_pages, partial(call_tool, wire), "git_log")
        runners = (partial(read_log, max_count=count) for count in (5_000, 50_000))
        short_time, long_time = measure_medians(*runners, rounds=3)
    return long_time / short_time


def iter_figures(directory):
    repo = clone_repository("PyGithub/PyGithub", directory / "repo")
    with (repo / "README.md").open("a") as readme:
        readme.write("An edit.\n")
    with start_server(repo) as ours, start_peer(repo) as theirs:

        def compare_tool(tool, rounds, **arguments):
            arguments["repo_path"] = str(repo)
            runners = (partial(call_tool, server, tool, **arguments) for server in (ours, theirs))
            return measure_medians(*runners, rounds=rounds)

        our_value, peer_value = compare_tool("git_log", 40, max_count=100)
        yield Figure(
            "Log of 100", "ms", our_value, "2×", peer_value / our_value >= 2, peer_value, PEER
        )
        our_value, peer_value = compare_tool("git_diff", 15, target="HEAD~100")
        label = "First result of a diff over 100 commits"
        yield Figure(label, "ms", our_value, "2×", peer_value / our_value >= 2, peer_value, PEER)
        our_value, peer_value = compare_tool("git_status", 100)
        yield Figure("Status", "ms", our_value, "1×", our_value <= peer_value, peer_value, PEER)
        size, peer_value = measure_tools_list(ours), measure_tools_list(theirs)
        label = f"`tools/list`, {len(SERVER.tools)} tools against 12"
        yield Figure(label, "bytes", size, "at most 16,000", size <= 16_000, peer_value, PEER)
    ratio = measure_log_paging_ratio(directory / "long")
    yield Figure("Paging a log of 10× the commits", "× the time", ratio, "at most 12", ratio <= 12)
    for files, shape in ((200, "200 files"), (1, "one file")):
        server, child = measure_huge_diff_memory(directory / f"huge{files}", files)
        for process_label, peak in (("the server", server), ("with git itself", server + child)):
            label = f"First page of a 200 MB diff of {shape}, {process_label}"
            yield Figure(label, "MB", peak, "under 150", peak < 150)


def measure_huge_diff_memory(repo, files):
    """Return the peak memory of the server and of its git process, in MB."""
    create_repository(repo)
    for number in range(files):
        with (repo / f"{number}.csv").open("w") as file:
            while (start := file.tell()) < 200e6 / files:
                file.writelines(f"{number},{start + n},{'value ' * 13}\n" for n in range(1000))
    run_git(repo, "add", "--intent-to-add", ".")
    with Wire(command_of(SERVER, repo)) as ours:
        server, has_result, child = psutil.Process(ours.process.pid), threading.Event(), 0

        def sample_memory():
            nonlocal child
            while not has_result.wait(0.001):
                with suppress(psutil.Error):  # Until it becomes git, a child is the server's twin.
                    running = [process for process in server.children() if process.name() == "git"]
                    child = max([child, *(process.memory_info().rss for process in running)])

        threading.Thread(target=sample_memory).start()
        try:
            assert "\n+0,0,value" in call_tool(ours, "git_diff_unstaged")
        finally:
            has_result.set()
        return get_peak_megabytes(ours.process), child / 1e6


def fill_history(repo, files):
    """Create one commit per file, each of which also appends a line to CHANGES."""
    stream = ""
    for number in range(files):
        code = "".join(f"def step_{number}_{n}():\n    return {n}\n" for n in range(50))
        changes = "".join(f"Change {n}\n" for n in range(number + 1))
        stream += "commit refs/heads/main\n"
        stream += f"committer Maintainer <m@example.com> {1_700_000_000 + number} +0000\n"
        stream += f"data <<END\nAdd module {number}\nEND\n"
        for name, text in ((f"src/module{number}.py", code), ("CHANGES", changes)):
            stream += f"M 644 inline {name}\ndata {len(text)}\n{text}\n"
    run_git(repo, "fast-import", stdin=stream.encode())
    run_git(repo, "reset", "--hard")


@contextmanager
def open_workload(directory, scale):
    repo, serial = create_repository(directory / "repo"), itertools.count()
    fill_history(repo, 100 * scale)
    run_git(repo, "tag", "start")
    run_git(directory, "clone", "--bare", repo, "remote.git")
    run_git(repo, "remote", "add", "origin", directory / "remote.git")

    def edit_modules():
        for number in range(10 * scale):
            with (repo / f"src/module{number}.py").open("a") as file:
                file.write(f"edit = {next(serial)}\n")

    def reset_repository():
        run_git(repo, "switch", "-C", "main", "start")
        run_git(directory / "remote.git", "update-ref", "-d", "refs/heads/work")
        for name in ("copy", "new", "linked"):
            shutil.rmtree(directory / name, ignore_errors=True)
        run_git(repo, "worktree", "prune")
        edit_modules()

    def build_step(tool, before=lambda: None, **arguments):
        return Step(tool, lambda: before() or {"repo_path": "repo", **arguments})

    steps = [
        build_step("git_status", reset_repository),
        build_step("git_diff_unstaged"),
        build_step("git_diff", target=f"HEAD~{50 * scale}"),
        build_step("git_log", max_count=20 * scale),
        build_step("git_blame", path="CHANGES"),
        build_step("git_grep", pattern=r"def step_\d+_7\b"),
        build_step("git_create_branch", branch_name="work", checkout=True),
        build_step("git_add", files=["src/module0.py"], start_line=101),
        build_step("git_add", files=["."]),
        build_step("git_diff_staged"),
        build_step("git_commit", message="Edit the modules"),
        build_step("git_show", revision="HEAD"),
        build_step("git_push"),
        build_step("git_fetch"),
        build_step("git_pull"),
        build_step("git_remote"),
        build_step("git_branch"),
        build_step("git_list", kind="tags"),
        build_step("git_reflog"),
        build_step("git_rebase", upstream="start", onto="start"),
        build_step("git_checkout", branch_name="main"),
        build_step("git_merge", branch="work", mode="no-ff"),
        build_step("git_revert", commits=["work"]),
        build_step("git_cherry_pick", commits=["work"]),
        build_step("git_restore", edit_modules, paths=["."]),
        build_step("git_stash", edit_modules, action="push"),
        build_step("git_reset", edit_modules, target="start", mode="hard"),
        build_step("git_rename_branch", branch_name="work", new_name="done"),
        build_step("git_delete_branch", branch_name="done"),
        Step(
            "git_tag", lambda: {"repo_path": "repo", "action": "create", "name": f"v{next(serial)}"}
        ),
        build_step("git_worktree", action="add", path="../linked"),
        build_step("git_clone", url="remote.git", repo_path="copy"),
        build_step("git_init", repo_path="new"),
    ]
    yield Workload([directory], steps)
