"""The GitHub server, on the tests' fake GitHub on loopback. The real one is never called.

The peer is @modelcontextprotocol/server-github, whose fixed address is rewritten to the fake's.
It has no tool for job logs, and needs five calls for what get_pull_request gives; they are made
at once. Titles are the latest commit subjects of pallets/flask. Round trips are the longest chain
of requests in which each began after the one before had ended. Request counts omit
the concurrent lookup of a repository's visibility, once a minute. The workload is the tests'
scenario of every tool, on a repository seeded once or ten times over.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from servers.github.tests.all_tools_scenario import seed_scenario
from servers.github.tests.fake import Comment, FakeGitHub, Review, Thread
from servers.github.tests.fake import Job as WorkflowJob
from servers.github.tests.job_logs import EXIT_LINE, build_job, generate_passing_lines

from toolcrib_github import SERVER
from toolcrib_shared.testing import Wire, command_of, npm_install

from ..harness import (
    Figure,
    Job,
    Step,
    Workload,
    build_redirected_command,
    call_tool,
    clone_repository,
    get_peak_megabytes,
    list_commit_subjects,
    measure_job,
    measure_medians,
    measure_tools_list,
)

PEER = "server-github"
REPOSITORY = {"owner": "acme", "repo": "site"}
DELAY_SECONDS = 0.1


def start_peer(directory: Path, github: FakeGitHub) -> Wire:
    packages = npm_install(f"@modelcontextprotocol/{PEER}@2025.4.8")
    script = packages / "@modelcontextprotocol" / PEER / "dist" / "index.js"
    command = build_redirected_command(directory, script, "https://api.github.com", github.url)
    return Wire(command, env=github.env)


def iter_figures(directory: Path) -> Iterator[Figure]:
    with (
        FakeGitHub() as github,
        Wire(command_of(SERVER, *github.arguments), env=github.env) as ours,
        start_peer(directory, github) as peer,
    ):
        size, tools = measure_tools_list(ours), len(ours.request("tools/list")["result"]["tools"])
        label = f"Default `tools/list`: {tools} tools with Actions, against the peer's 26 without"
        yield Figure(
            label, "bytes", size, "≤ 20,000", size <= 20_000, measure_tools_list(peer), PEER
        )
        site = github.add_repository("acme/site", {"README.md": "Site\n"})
        yield from measure_lists(github, site, list_commit_subjects(directory, 60), ours, peer)
        yield from measure_pull_request(github, site, ours, peer)
        yield from measure_job_log(github, site)


def measure_lists(github, site, subjects: list[str], ours: Wire, peer: Wire) -> Iterator[Figure]:
    body = "What happened, what was expected, and how to make it happen again. " * 8
    fields = {"body": body, "labels": ["bug", "needs triage"], "user": "contributor"}
    for subject in subjects[:30]:
        site.add_issue(subject, comments=[Comment("Seen too.")], assignees=["developer"], **fields)

    def measure_list(tool: str, noun: str) -> Iterator[Figure]:
        github.exchanges.clear()
        text = call_tool(ours, tool, **REPOSITORY)
        requests, size = len(github.content_exchanges), len(text.encode())
        assert len(re.findall(r"(?m)^#\d+ ", text)) == 30
        peer_size = len(call_tool(peer, tool, **REPOSITORY).encode())
        yield Figure(f"A list of 30 {noun}", "bytes", size, "< 5,000", size < 5000, peer_size, PEER)
        yield Figure(f"Requests for 30 {noun}", "", requests, "1", requests == 1)

    yield from measure_list("list_issues", "issues")
    for number, subject in enumerate(subjects[30:]):
        branch = re.sub(r"\W+", "-", f"fix-{number}-{subject[:20]}").strip("-")
        site.add_pull(subject, branch, {"README.md": subject}, **fields)
    yield from measure_list("list_pull_requests", "pull requests")


def measure_pull_request(github, site, ours: Wire, peer: Wire) -> Iterator[Figure]:
    files = {f"src/part{n}.py": "value = 1\n" * 20 for n in range(12)}
    pull = site.add_pull("Add the parts", "parts", files, body="Why they are needed.")
    pull.reviews += [
        Review("APPROVED", "Good.", site.git.get_branch_sha("parts")) for _ in range(2)
    ]
    pull.threads += [Thread("src/part0.py", 1, [Comment("Why one?")]) for _ in range(3)]
    site.add_run(*(WorkflowJob(f"test {n}") for n in range(8)), branch="parts")
    arguments = REPOSITORY | {"pull_number": pull.number}
    parts = ("", "_files", "_status", "_reviews", "_comments")

    def call_server() -> str:
        return call_tool(ours, "get_pull_request", **arguments)

    def call_peer() -> str:
        for part in parts:
            peer.send_request("tools/call", name=f"get_pull_request{part}", arguments=arguments)
        responses = [peer.read_response() for _ in parts]
        assert all("result" in reply for reply in responses), responses
        return "".join(reply["result"]["content"][0]["text"] for reply in responses)

    size, peer_size = len(call_server()), len(call_peer())
    label = "A pull request with its checks, files, reviews and threads"
    yield Figure(label, "chars", size, "half the peer's", 2 * size <= peer_size, peer_size, PEER)
    github.delay = DELAY_SECONDS
    github.exchanges.clear()
    call_server()
    trips = count_round_trips(github.exchanges)
    yield Figure("Round trips of waiting for it", "", trips, "≤ 2", trips <= 2)
    ms, peer_ms = measure_medians(call_server, call_peer, rounds=7)
    label = "Its time, with 100 ms of delay on each request"
    yield Figure(label, "ms", ms, "under 3 delays", ms < 3000 * DELAY_SECONDS, peer_ms, PEER)
    github.delay = 0


def count_round_trips(exchanges) -> int:
    trips, free_at = 0, 0.0
    for exchange in sorted(exchanges, key=lambda exchange: exchange.ended_at):
        if exchange.started_at >= free_at:
            trips, free_at = trips + 1, exchange.ended_at
    return trips


def measure_job_log(github, site) -> Iterator[Figure]:
    error = "TestTotal"
    job = build_job(
        (
            "go test ./...",
            "failure",
            [
                *generate_passing_lines(320_000),
                f"--- FAIL: {error} (0.00s)",
                *generate_passing_lines(320_000),
                EXIT_LINE,
            ],
        )
    )
    assert len(job.log) >= 50_000_000
    run = site.add_run(job)
    with Wire(command_of(SERVER, *github.arguments), env=github.env) as wire:

        def diagnose_run() -> str:
            return call_tool(wire, "get_job_logs", **REPOSITORY, run_id=run.id)

        is_found = error in diagnose_run()
        (ms,), peak = measure_medians(diagnose_run, rounds=3), get_peak_megabytes(wire.process)
    label = f"Memory to find the error in the middle of a 50 MB log (it takes {ms:,.0f} ms)"
    yield Figure(label, "MB", peak, "< 150, in the first answer", is_found and peak < 150)


def iter_jobs(directory: Path) -> Iterator[Job]:
    """The pull request is the last three commits of pallets/flask, served by the fake.

    Reading it needs the description, diff, checks, reviews and review comments. The peer's file
    list contains the patches, and it can read commit statuses but no checks or logs. The CI log is
    real pytest output, in which 5 of 200 tests fail.
    """
    clone = clone_repository("pallets/flask", directory / "flask-pull")
    with (
        FakeGitHub() as github,
        Wire(command_of(SERVER, *github.arguments), env=github.env) as ours,
        start_peer(directory, github) as peer,
    ):
        site = github.add_repository("acme/site")
        site.git.run_command("fetch", "-q", clone, "HEAD:refs/heads/change")
        site.git.update_branch("main", site.git.resolve_revision("change~3"))
        pull = site.add_pull("Latest changes", "change", body="Why they are needed.")
        pull.reviews.append(
            Review("CHANGES_REQUESTED", "Not yet.", site.git.get_branch_sha("change"))
        )
        pull.threads.append(Thread("README.md", 1, [Comment("Why this?")]))
        site.statuses = {"coverage": "success"}
        changed = site.git.run_text("diff", "--name-only", "main...change").split()
        arguments = REPOSITORY | {"pull_number": pull.number}

        def read_pull_request(suffixes: list[str], call) -> None:
            text = ""
            for suffix in suffixes:
                text += (page := call(f"get_pull_request{suffix}", **arguments))
                while cursor := re.search(r'cursor="([^"]+)"\]$', page):
                    text += (
                        page := call(f"get_pull_request{suffix}", **arguments, cursor=cursor[1])
                    )
            assert all(
                part in text for part in [*changed, "@@ -", "Not yet.", "Why this?", "success"]
            )

        peer_suffixes = ["", "_files", "_status", "_reviews", "_comments"]
        cost = measure_job(ours, partial(read_pull_request, ["", "_diff"]))
        peer_cost = measure_job(peer, partial(read_pull_request, peer_suffixes))
        yield Job("Read a pull request", cost, peer_cost, PEER)

        lines = [*run_failing_tests(directory), EXIT_LINE]
        run = site.add_run(build_job(("pytest", "failure", lines)), branch="change")

        def diagnose_run(call) -> None:
            result = call("get_job_logs", **REPOSITORY, run_id=run.id)
            assert all(f"mismatch {n}" in result for n in range(0, 200, 40))

        yield Job("Find why a CI run failed", measure_job(ours, diagnose_run), None, PEER)


def run_failing_tests(directory: Path) -> list[str]:
    (directory / "test_cart.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', range(200))\n"
        "def test_total(n):\n    assert n % 40, f'mismatch {n}'\n"
    )
    command = [sys.executable, "-m", "pytest", "-v", "test_cart.py"]
    return subprocess.run(
        command, cwd=directory, capture_output=True, text=True
    ).stdout.splitlines()


@contextmanager
def open_workload(directory: Path, scale: int) -> Iterator[Workload]:
    with FakeGitHub() as github:
        steps = [Step(*call) for call in seed_scenario(github, scale).items()]
        yield Workload([*github.arguments, "--toolsets", "all"], steps, github.env)
