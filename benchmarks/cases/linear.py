"""toolcrib-linear on the tests' fake Linear.

The peer, @tacticlaunch/mcp-linear, is only asked for its tools, since it selects fields that the
fake lacks. The 30 tickets have commit subjects of pallets/flask as titles, a description, an
assignee, a priority and a label. The workload has 100 tickets and 20 comments, or ten times that.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from servers.linear.tests.fake import FakeLinear

from toolcrib_linear import SERVER
from toolcrib_shared.testing import Wire, command_of, npm_install

from ..harness import (
    Figure,
    Step,
    Workload,
    build_redirected_command,
    call_tool,
    list_commit_subjects,
    measure_tools_list,
)

PEER = "@tacticlaunch/mcp-linear"
DESCRIPTION = "What happened, what was expected, and how to reproduce it. " * 10


def add_tickets(fake: FakeLinear, titles: list[str]) -> None:
    team = fake.add_team("ENG", "Engineering")
    fields = {"assignee": fake.add_user("Alice"), "labels": [fake.add_label("Bug")], "priority": 2}
    for title in titles:
        fake.add_ticket(team, title, "In Progress", description=DESCRIPTION, **fields)


def iter_figures(directory: Path) -> Iterator[Figure]:
    script = npm_install(f"{PEER}@1.4.3") / PEER / "dist" / "index.js"
    with (
        FakeLinear() as fake,
        Wire(command_of(SERVER, *fake.arguments), env=fake.env) as server,
        Wire(
            build_redirected_command(directory, script, "https://api.linear.app", fake.url),
            env=fake.env,
        ) as peer,
    ):
        size, peer_size = measure_tools_list(server), measure_tools_list(peer)
        yield Figure("`tools/list`", "bytes", size, "at most 7,000", size <= 7000, peer_size, PEER)

        add_tickets(fake, titles := list_commit_subjects(directory, 30))
        fake.requests.clear()
        result = call_tool(server, "search_tickets")
        assert all(title in result for title in titles)
        size, request_count = len(result.encode()), len(fake.requests)
        yield Figure("A list of 30 tickets", "bytes", size, "under 3,500", size < 3500)
        yield Figure("Requests for it", "", request_count, "1", request_count == 1)


@contextmanager
def open_workload(directory: Path, scale: int) -> Iterator[Workload]:
    with FakeLinear() as fake:
        add_tickets(fake, [f"Login fails for tenant {number}" for number in range(100 * scale)])
        for _ in range(20 * scale):
            fake.add_comment(fake.tickets[0], DESCRIPTION, user=fake.viewer)
        links = (f"https://sentry.example.test/issues/{n}/" for n in itertools.count())
        steps = [
            Step("list_teams", {}),
            Step("get_team", {}),
            Step("search_tickets", {"query": "login", "limit": 10 * scale}),
            Step("get_ticket", {"ticket": "ENG-1"}),
            Step(
                "create_ticket", lambda: {"title": "Crash", "labels": ["Bug"], "link": next(links)}
            ),
            Step("update_ticket", {"ticket": "ENG-2", "state": "Done"}),
            Step("assign_ticket", {"ticket": "ENG-2", "assignee": "alice"}),
            Step("add_comment", {"ticket": "ENG-2", "body": DESCRIPTION * scale}),
        ]
        yield Workload(fake.arguments, steps, fake.env)
