"""toolcrib-sentry beside @sentry/mcp-server, both on the tests' fake Sentry.

The crashes are real ones, reported by sentry-sdk. For the times, the fake delays each reply by 100
ms and both servers are warm. Our one call gives the breadcrumbs and the suspect commit. The peer
needs a second call for breadcrumbs and has none for suspect commits, so it is timed with and
without that call. The peer reports nowhere, since it gets no SENTRY_DSN. Ours waits for two replies
in turn, because suspect commits are asked for by the event's id; the peer waits for three, or four
with breadcrumbs. The workload has 20 issues, a stack of 40 frames and a trace of 100 spans, or ten
times as many.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from servers.sentry.tests import samples
from servers.sentry.tests.fake import TOKEN, FakeSentry, Response

from toolcrib_sentry import SERVER
from toolcrib_shared.testing import Wire, command_of, node, npm_install

from ..harness import (
    Figure,
    Job,
    Step,
    Workload,
    call_tool,
    measure_job,
    measure_medians,
    measure_tools_list,
)

PEER = "@sentry/mcp-server"


def start_peer(fake: FakeSentry) -> Wire:
    script = npm_install(f"{PEER}@0.39.0") / PEER / "dist" / "index.js"
    command = [node(), str(script), f"--host={fake.url.removeprefix('http://')}", "--insecure-http"]
    return Wire(command, env={"SENTRY_ACCESS_TOKEN": TOKEN})


def get_peer_issue(peer: Wire, issue: str) -> str:
    arguments = {"resourceType": "issue", "resourceId": issue, "organizationSlug": "acme"}
    return call_tool(peer, "get_sentry_resource", **arguments)


def get_peer_issue_with_breadcrumbs(peer: Wire, issue: str) -> str:
    arguments = {"organizationSlug": "acme", "issueId": issue}
    report = get_peer_issue(peer, issue)
    return report + call_tool(
        peer, "execute_sentry_tool", name="get_issue_breadcrumbs", arguments=arguments
    )


def iter_figures(directory: Path) -> Iterator[Figure]:
    with (
        FakeSentry() as fake,
        Wire(command_of(SERVER), env=fake.env) as server,
        start_peer(fake) as peer,
    ):
        samples.run_crash_samples(fake.dsn(), "raise_chain", "recurse_forever")
        fake.list_stored_issues()[0].committers = [
            {"author": {}, "commits": [samples.build_commit()]}
        ]

        size, peer_size = measure_tools_list(server), measure_tools_list(peer)
        yield Figure("`tools/list`", "bytes", size, "at most 7,500", size <= 7500, peer_size, PEER)

        size, peer_size = (
            len(call_tool(server, "get_issue", issue="SHOP-2")),
            len(get_peer_issue(peer, "SHOP-2")),
        )
        yield Figure("A RecursionError", "chars", size, "under 4,000", size < 4000, peer_size, PEER)

        yield from measure_result_sizes(fake, server, peer)

        fake.latency_seconds = 0.1
        our_issue = partial(call_tool, server, "get_issue", issue="SHOP-1")
        with_breadcrumbs = partial(get_peer_issue_with_breadcrumbs, peer, "SHOP-1")
        assert "Suspect commit" in our_issue()
        assert "added sku 7" in our_issue() and "added sku 7" in with_breadcrumbs()
        duration, peer_two_calls, peer_one_call = measure_medians(
            our_issue, with_breadcrumbs, partial(get_peer_issue, peer, "SHOP-1")
        )
        for label, peer_duration in (
            ("One issue in full, beside the peer's issue and breadcrumbs", peer_two_calls),
            ("One issue in full, beside the peer's issue alone", peer_one_call),
        ):
            yield Figure(
                label,
                "ms",
                duration,
                "2× as fast",
                peer_duration >= 2 * duration,
                peer_duration,
                PEER,
            )


def measure_result_sizes(fake: FakeSentry, server: Wire, peer: Wire) -> Iterator[Figure]:
    for number in range(23):
        fake.store.add_event(samples.build_error_event(f"failure number {number}"))
    org, fields = {"organizationSlug": "acme"}, ["timestamp", "issue", "id", "title"]
    change = {"status": "resolved"}
    # The peer validates a search with an endpoint that the fake lacks.
    validation = {name: [] for name in ("projects", "dataset", "environment", "field", "orderby")}
    validation |= {"valid": True, "query": {"valid": True, "error": None, "fields": []}}
    fake.faults["/events/validate/"] = [Response(200, validation)]
    results = {
        "A chained error, beside the peer's issue alone": (
            call_tool(server, "get_issue", issue="SHOP-1"),
            get_peer_issue(peer, "SHOP-1"),
        ),
        "A chained error, beside the peer's issue and breadcrumbs": (
            call_tool(server, "get_issue", issue="SHOP-1"),
            get_peer_issue_with_breadcrumbs(peer, "SHOP-1"),
        ),
        "25 issues": (
            call_tool(server, "list_issues"),
            call_tool(peer, "search_issues", **org, limit=25),
        ),
        "25 rows of an event search": (
            call_tool(server, "search_events", fields=fields),
            call_tool(
                peer,
                "search_events",
                **org,
                dataset="errors",
                fields=fields,
                sort="-timestamp",
                limit=25,
            ),
        ),
        "Resolving an issue": (
            call_tool(server, "update_issue", issue="SHOP-3", **change),
            call_tool(peer, "update_issue", **org, issueId="SHOP-4", **change),
        ),
    }
    for label, (result, peer_result) in results.items():
        size, peer_size = len(result), len(peer_result)
        yield Figure(label, "chars", size, "half the peer's", 2 * size < peer_size, peer_size, PEER)


def iter_jobs(directory: Path) -> Iterator[Job]:
    """The crash is a real chained error, reported by sentry-sdk to the fake.

    From its short id, the job is to find the root cause's line and the breadcrumbs before it.
    """
    with (
        FakeSentry() as fake,
        Wire(command_of(SERVER), env=fake.env) as server,
        start_peer(fake) as peer,
    ):
        samples.run_crash_samples(fake.dsn(), "raise_chain")

        def assert_diagnosis(text: str) -> None:
            assert all(part in text for part in ("KeyError", 'item["price"]', "added sku 7"))

        def diagnose_with_peer(call) -> None:
            org = {"organizationSlug": "acme"}
            report = call("get_sentry_resource", resourceType="issue", resourceId="SHOP-1", **org)
            arguments = org | {"issueId": "SHOP-1"}
            breadcrumbs = call(
                "execute_sentry_tool", name="get_issue_breadcrumbs", arguments=arguments
            )
            assert_diagnosis(report + breadcrumbs)

        cost = measure_job(server, lambda call: assert_diagnosis(call("get_issue", issue="SHOP-1")))
        yield Job("Diagnose a Sentry issue", cost, measure_job(peer, diagnose_with_peer), PEER)


def populate_fake(fake: FakeSentry, scale: int) -> str:
    """Add test data, and return the id of a SHOP-1 event whose size grows with `scale`."""
    store = fake.store
    source = {"context_line": "step()", "pre_context": ["# before"] * 5}
    frames = [
        samples.build_frame(f"app/m{n}.py", n + 9, "step", n % 3 == 0, vars={"n": str(n)}, **source)
        for n in range(40 * scale)
    ]
    breadcrumbs = [{"category": "query", "message": f"SELECT {n}"} for n in range(30 * scale)]
    deep_event = samples.build_event(
        samples.build_exception("Error", "deep", *frames), breadcrumbs=breadcrumbs, release="1.0"
    )
    for number in range(20 * scale):
        issue = store.add_event(deep_event | {"tags": {"tenant": f"tenant-{number}"}})
        store.add_event(samples.build_error_event(f"fault {number}", release=f"0.{number}"))
        store.add_project("acme", f"service-{number}")
    store.commits["1.0"] = [samples.build_commit(number) for number in range(20 * scale)]
    queries = [samples.build_span("db", f"SELECT {n}", n) for n in range(100 * scale)]
    store.traces[samples.TRACE_ID] = [samples.build_span("http.server", "GET /", 0, *queries)]
    return issue.events[0]["id"]


@contextmanager
def open_workload(directory: Path, scale: int) -> Iterator[Workload]:
    with FakeSentry() as fake:
        event, limit = populate_fake(fake, scale), 10 * scale
        numbers = count()
        steps = [
            Step("list_issues", {"limit": limit}),
            Step("get_issue", {"issue": "SHOP-1"}),
            Step("get_tag_values", {"issue": "SHOP-1", "key": "tenant"}),
            Step("get_event", {"event": event}),
            Step("list_events", {"issue": "SHOP-1", "limit": limit}),
            Step("search_events", {"limit": limit}),
            Step("get_trace", {"trace_id": samples.TRACE_ID}),
            Step("list_projects", {}),
            Step("list_releases", {"limit": limit}),
            Step("get_release", {"version": "1.0"}),
            Step("update_issue", {"issue": "SHOP-2", "priority": "low"}),
            Step("add_comment", lambda: {"issue": "SHOP-2", "text": f"Update {next(numbers)}"}),
            Step(
                "link_issue",
                lambda: {"issue": "SHOP-3", "url": f"https://x.example/{next(numbers)}"},
            ),
            Step("list_assignees", {"project": "shop"}),
        ]
        yield Workload([], steps, fake.env)
