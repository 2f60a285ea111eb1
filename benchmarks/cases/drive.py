"""toolcrib-drive on the tests' fake Drive; nothing here reaches Google.

The peers are not signed in, so they are only started and asked for their tools. Neither has a
folder allowlist. The search covers one allowed folder with one Doc, among 5,000 newer files outside
it, and is the first of its server. The Sheet has 20,000 rows, and the Doc 200 sections.
The workload has 100 files in 10 folders and a sheet of 2,000 rows, or ten times as many.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from servers.drive.tests import samples
from servers.drive.tests.fake import FakeDrive, serve_fake_drive
from servers.drive.tests.fake.store import COLLEAGUE, NOON, SHEET

from toolcrib_drive import SERVER
from toolcrib_shared.testing import Wire, command_of, node, npm_install
from toolcrib_shared.testing.document_samples import build_workbook

from ..harness import (
    Figure,
    Step,
    Workload,
    call_tool,
    install_python_peer,
    measure_medians,
    measure_tools_list,
)

NODE_PEER, PYTHON_PEER = "@piotr-agier/google-drive-mcp", "workspace-mcp"
AUDITED_SERVER = Path(samples.__file__).with_name("audited_server.py")


def build_peer_launchers(fake: FakeDrive, directory: Path) -> dict[str, partial[Wire]]:
    script = npm_install(f"{NODE_PEER}@2.10.0") / NODE_PEER / "dist" / "index.js"
    command = [install_python_peer(f"{PYTHON_PEER}==2.2.1", PYTHON_PEER), "--tools", "drive"]
    env = {
        "HOME": str(directory),
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        # It probes its callback port as it starts. This makes that the fake's, and no other.
        "GOOGLE_OAUTH_REDIRECT_URI": f"{fake.url}/oauth2callback",
        "WORKSPACE_MCP_PORT": fake.url.rpartition(":")[2],
        "WORKSPACE_MCP_PORT_FALLBACK_COUNT": "0",
    }
    return {
        PYTHON_PEER: partial(Wire, command, env=env, cwd=directory),
        NODE_PEER: partial(Wire, [node(), str(script)], env=env, cwd=directory),
    }


def start_and_list_tools(start: partial[Wire]) -> int:
    with start() as wire:
        return measure_tools_list(wire)


def iter_figures(directory: Path) -> Iterator[Figure]:
    with serve_fake_drive() as fake:
        login_arguments = fake.write_login(directory / "login.json")
        ours, others = (
            partial(Wire, command_of(SERVER, *login_arguments, "--allow-write")),
            build_peer_launchers(fake, directory),
        )
        size = start_and_list_tools(ours)
        for name, peer in others.items():
            peer_value = start_and_list_tools(peer)
            yield Figure(
                "`tools/list`", "bytes", size, "at most 5,000", size <= 5000, peer_value, name
            )

        runners = (partial(start_and_list_tools, start) for start in (ours, *others.values()))
        duration, *peer_durations = measure_medians(*runners, rounds=5)
        for name, peer_value in zip(others, peer_durations, strict=True):
            label = "Start, `tools/list` and exit"
            yield Figure(label, "ms", duration, "faster", duration < peer_value, peer_value, name)

        log, port = directory / "log", fake.url.rpartition(":")[2]
        start_and_list_tools(
            partial(
                Wire, list(map(str, [sys.executable, AUDITED_SERVER, log, port, *login_arguments]))
            )
        )
        loaded = log.read_text().count("import google")
        yield Figure("Google libraries imported by `tools/list`", "", loaded, "none", not loaded)
        yield from iter_scope_figures(fake, login_arguments)


def iter_scope_figures(fake: FakeDrive, login_arguments: list[str | Path]) -> Iterator[Figure]:
    allowed = fake.add_folder("Team")
    sections = "".join(f"# Section {n}\n\n{'Some text. ' * 100}\n\n" for n in range(200))
    doc = fake.add_file("Plan", parent=allowed, content=f"{sections}# Appendix\n\nThe end.\n")
    for number in range(5000):
        fake.add_file(f"Other {number}", modifiedTime="2026-12-01T00:00:00.000Z")
    with Wire(command_of(SERVER, *login_arguments, "--folder", allowed)) as wire:
        assert samples.extract_ids(call_tool(wire, "search_drive")) == [doc]
        request_count = len(fake.requests)
        label = "Search one allowed folder among 5,000 other files"
        yield Figure(label, "requests", request_count, "under 10", request_count < 10)

        rows = [[f"Part {row}", row, row * 0.25] for row in range(1, 20_001)]
        sheet = fake.add_file("Stock", SHEET, allowed, build_workbook({"Parts": rows}))
        for label, arguments, expected in [
            (
                "11 rows deep in a Sheet, in one call",
                {"file": sheet, "range": "A15000:C15010"},
                "Part 15010,",
            ),
            (
                "The last section of a Doc, in one call",
                {"file": doc, "heading": "last"},
                "The end.",
            ),
        ]:
            text = call_tool(wire, "read_drive_file", **arguments)
            yield Figure(
                label, "chars", len(text), "1 call", expected in text and "cursor=" not in text
            )


@contextmanager
def open_workload(directory: Path, scale: int) -> Iterator[Workload]:
    with serve_fake_drive() as fake:
        allowed = fake.add_folder("Allowed")
        teams = [fake.add_folder(f"Team {number}", allowed) for number in range(10 * scale)]
        for number in range(100 * scale):
            fake.add_file(
                f"Report {number}", parent=teams[0 if number % 2 else number % len(teams)]
            )
        rows = [[f"Part {row}", row, row * 0.25, "in stock"] for row in range(2000 * scale)]
        stock = fake.add_file("Stock", SHEET, teams[1], build_workbook({"Parts": rows}))
        comment = {"author": COLLEAGUE, "createdTime": NOON, "content": "Is this figure current?"}
        fake.comments[stock] = [comment | {"id": f"AAAB{n}"} for n in range(20 * scale)]
        fake.permissions[stock] = [
            {"id": str(n), "type": "user", "role": "reader", "emailAddress": f"{n}@example.com"}
            for n in range(1, 10 * scale)
        ]

        def add_draft(**arguments: str) -> dict[str, str]:
            with fake.lock:
                return {"file": fake.add_file("Draft", parent=teams[2])} | arguments

        plan = {"name": "Plan", "type": "doc", "content": "A line of the plan.\n" * 500 * scale}
        yield Workload(
            [*fake.write_login(directory / "login.json"), "--folder", allowed, "--allow-write"],
            [
                Step("search_drive", {"query": "report"}),
                Step("list_drive_folder", {"folder": teams[0]}),
                Step("read_drive_file", {"file": stock}),
                Step("get_drive_file_info", {"file": stock}),
                Step("list_drive_comments", {"file": stock}),
                Step("create_drive_file", plan),
                Step("move_drive_file", partial(add_draft, folder=teams[3])),
                Step("add_drive_comment", partial(add_draft, text="Please check the totals.")),
                Step("trash_drive_file", add_draft),
            ],
        )
