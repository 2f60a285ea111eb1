"""Filesystem, notes, git and Postgres in one `toolcrib serve` process, beside four peer processes.

The peers are the reference filesystem server, MCPVault, `mcp-server-git` and DBHub. CPU time and
resident memory are summed over each side's processes after `tools/list`, and again after one call
to each server: the median of 5 alternating rounds. Each call through `serve` is compared with the
same call to the standalone server over stdio: the median of 300 alternating rounds.
"""

import json
import statistics
import subprocess
from contextlib import ExitStack
from functools import partial

import psutil
from servers.postgres.tests.cluster import primary

from toolcrib_cli.discovery import load_server
from toolcrib_cli.serve import SERVER
from toolcrib_shared.testing import Wire, command_of, node, npm_install

from ..harness import Figure, call_tool, install_python_peer, measure_medians

CALLS = {
    "filesystem": ("read_text_file", {"path": "Plan.md"}),
    "notes": ("read_note", {"path": "Plan.md"}),
    "git": ("git_status", {}),
    "postgres": ("query", {"sql": "SELECT 1"}),
}


def iter_figures(directory):
    project = create_project(directory / "project")
    with primary(18) as cluster:
        arguments = dict.fromkeys(CALLS, str(project)) | {"postgres": cluster.url()}
        config = directory / "toolcrib.toml"
        config.write_text(
            "".join(f"[servers.{n}]\nargs = {json.dumps([arg])}\n" for n, arg in arguments.items())
        )
        command = [command_of(SERVER)[0].removesuffix("-serve"), "serve"]
        command += ["--config", str(config)]
        yield from compare_with_peers(command, project, cluster.url())
        yield from compare_with_standalone(command, arguments)


def create_project(root):
    root.mkdir()
    (root / "Plan.md").write_text("A line of an ordinary note.\n" * 100)
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.test"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Start"]):
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)
    return root


def get_served_name(server_name, tool):
    return tool if tool.startswith(f"{server_name}_") else f"{server_name}_{tool}"


def list_peers(project, url):
    """Return each peer's command and one call."""

    def build_node_command(package, version, script, *arguments):
        return [node(), str(npm_install(f"{package}@{version}") / package / script), *arguments]

    root, reference = str(project), "@modelcontextprotocol/server-filesystem"
    dbhub_arguments = ["--transport", "stdio", "--dsn", f"{url}?sslmode=disable"]
    commands = [
        build_node_command(reference, "2026.8.31", "dist/index.js", root),
        build_node_command("@bitbonsai/mcpvault", "0.16.0", "dist/server.js", root),
        [install_python_peer("mcp-server-git==2026.10.19", "mcp-server-git"), "-r", root],
        build_node_command("@bytebase/dbhub", "2.1.0", "dist/index.js", *dbhub_arguments),
    ]
    calls = [
        ("read_text_file", {"path": str(project / "Plan.md")}),
        ("read_note", {"path": "Plan.md"}),
        ("git_status", {"repo_path": root}),
        ("execute_sql", {"sql": "SELECT 1"}),
    ]
    return [(command, [call]) for command, call in zip(commands, calls, strict=True)]


def measure_processes(servers):
    """Return CPU seconds and megabytes after `tools/list`, then after the calls."""

    def sum_usage():
        processes = [psutil.Process(wire.process.pid) for wire in wires]
        return (
            sum(sum(process.cpu_times()[:4]) for process in processes),
            sum(process.memory_info().rss for process in processes) / 1e6,
        )

    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(command)) for command, _ in servers]
        assert all(wire.request("tools/list")["result"]["tools"] for wire in wires)
        started = sum_usage()
        for wire, (_, calls) in zip(wires, servers, strict=True):
            for tool, arguments in calls:
                call_tool(wire, tool, **arguments)
        return (*started, *sum_usage())


def compare_with_peers(command, project, url):
    calls = [(get_served_name(name, tool), arguments) for name, (tool, arguments) in CALLS.items()]
    sides = [[(command, calls)], list_peers(project, url)]
    rounds = [[measure_processes(side) for side in sides] for _ in range(6)][1:]
    labels = [
        ("CPU time to start", "s"),
        ("Memory after start-up", "MB"),
        ("CPU time to start and call each server", "s"),
        ("Memory after calling each server", "MB"),
    ]
    for index, (label, unit) in enumerate(labels):
        value, peer = (statistics.median(row[side][index] for row in rounds) for side in (0, 1))
        yield Figure(label, unit, value, "a third", 3 * value <= peer, peer, "four peers")


def compare_with_standalone(command, arguments):
    with Wire(command) as served:
        for name, (tool, tool_arguments) in CALLS.items():
            with Wire(command_of(load_server(name), arguments[name])) as standalone:
                duration, peer = measure_medians(
                    partial(call_tool, served, get_served_name(name, tool), **tool_arguments),
                    partial(call_tool, standalone, tool, **tool_arguments),
                    rounds=300,
                )
            is_met = duration <= 1.1 * peer
            yield Figure(f"`{tool}`", "ms", duration, "within 10%", is_met, peer, "standalone")
