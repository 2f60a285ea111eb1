"""The notes server beside MCPVault 0.16.0, both over stdio.

The real vault is the repository obsidianmd/obsidian-help without its videos. A warm search is the
mean of six queries' medians, for ten notes, with the servers taking turns. The first index with
`--semantic` includes loading the model, but not its download. Each vault-wide change is one call,
and is checked to break no link and to be undone byte for byte. Growth compares 65,000 generated
notes with 6,500, by CPU time, its workers' included, and by the server's own peak memory. Ranking
is nDCG@10 on the Cranfield collection (oussbenk/cranfield-trec-dataset), one note per abstract, by
the collection's own labels taken as binary. The ranking weights were chosen on other data: the CISI
collection, and the English pages of obsidian-help with their descriptions and 30 model-written
paraphrases as queries. The workload is 500 or 5,000 generated notes.
"""

import hashlib
import itertools
import json
import math
import random
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from toolcrib_notes import SERVER
from toolcrib_shared.testing import Wire, command_of, node, npm_install

from ..harness import (
    Figure,
    Job,
    Step,
    Workload,
    call_tool,
    clone_repository,
    get_peak_megabytes,
    measure_job,
    measure_medians,
    measure_tools_list,
)

PEER = "MCPVault"
QUERIES = (
    "sync",
    "graph view",
    "how do I link to a heading in another note?",
    "end-to-end encryption",
    "Tastenkürzel",
    "同步",
)
CHANGES = {
    "Rename a tag": ("rename_tag", {"tag": "desktop", "new_tag": "platform/desktop"}),
    "Move a folder": ("move_note", {"path": "en/Plugins/", "new_path": "en/Core/Built-in"}),
    "Rename a heading": (
        "rename_heading",
        {
            "path": "en/Linking notes and files/Internal links.md",
            "heading": "Link to a heading in a note",
            "new_heading": "Heading links",
        },
    ),
    "Merge two notes": (
        "merge_notes",
        {
            "source": "en/Linking notes and files/Aliases.md",
            "target": "en/Linking notes and files/Internal links.md",
        },
    ),
}


def start_peer(vault: Path) -> Wire:
    modules = npm_install("@bitbonsai/mcpvault@0.16.0")
    return Wire([node(), str(modules / "@bitbonsai/mcpvault/dist/server.js"), str(vault)])


def iter_figures(directory: Path) -> Iterator[Figure]:
    yield from measure_ranking(directory)  # First, because it downloads the model.
    vault = clone_help_vault(directory / "help")
    yield from measure_real_vault(vault, clone_help_vault(directory / "help-semantic"))
    yield from measure_changes(vault)
    yield from measure_growth(directory)


def clone_help_vault(destination: Path) -> Path:
    return clone_repository("obsidianmd/obsidian-help", destination, exclude=["*.mp4"])


def measure_real_vault(vault: Path, vault_copy: Path) -> Iterator[Figure]:
    notes = f"{len(list(vault.rglob('*.md'))):,} real notes"
    with (
        Wire(command_of(SERVER, vault)) as server,
        Wire(command_of(SERVER, vault_copy, "--semantic")) as semantic_server,
        start_peer(vault) as peer,
    ):
        started, arguments = time.perf_counter(), {"query": QUERIES[0]}
        server.send_request(
            "tools/call", name="search_notes", arguments=arguments, _meta={"progressToken": 1}
        )
        time.sleep(0.5)
        list_started = time.perf_counter()
        assert "tools" in server.request("tools/list")["result"]
        list_ms = (time.perf_counter() - list_started) * 1000
        assert not server.read_response()["result"].get("isError")
        index_seconds = time.perf_counter() - started
        meets_target = index_seconds < 10 and bool(server.notifications)
        yield Figure(
            f"First index of {notes}", "s", index_seconds, "under 10 s, with progress", meets_target
        )
        yield Figure("`tools/list` during that index", "ms", list_ms, "under 100 ms", list_ms < 100)

        started = time.perf_counter()
        assert "keywords only" not in call_tool(semantic_server, "search_notes", **arguments)
        seconds = time.perf_counter() - started
        meets_target = seconds <= 1.5 * index_seconds
        yield Figure("First index with `--semantic`", "s", seconds, "within 1.5×", meets_target)

        def measure_query(query: str) -> list[float]:
            search = (partial(call_tool, s, "search_notes", query=query, limit=10) for s in servers)
            return measure_medians(*search, rounds=3)

        servers = (server, semantic_server, peer)
        *warm_times, peer_ms = map(statistics.mean, zip(*map(measure_query, QUERIES), strict=True))
        labels = (f"Warm search of {notes}, freshness check included", "The same with `--semantic`")
        for label, warm_ms in zip(labels, warm_times, strict=True):
            yield Figure(label, "ms", warm_ms, "30×", peer_ms >= 30 * warm_ms, peer_ms, PEER)
        size, peer_size = map(measure_tools_list, (server, peer))
        yield Figure("`tools/list`", "bytes", size, "at most 9,000", size <= 9000, peer_size, PEER)


def iter_pages(wire: Wire, tool: str, **arguments: str) -> Iterator[str]:
    yield (page := call_tool(wire, tool, **arguments))
    while match := re.search(r'cursor="(.*?)"\]\Z', page):
        yield (page := call_tool(wire, tool, cursor=match[1], **arguments))


def count_broken_links(wire: Wire) -> int:
    return sum(len(re.findall(r"^ \d+: ", page, re.M)) for page in iter_pages(wire, "get_links"))


def hash_files(vault: Path) -> dict[Path, bytes]:
    files = (path for path in vault.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def measure_changes(vault: Path) -> Iterator[Figure]:
    with Wire(command_of(SERVER, vault)) as wire:
        broken_count, hashes = count_broken_links(wire), hash_files(vault)
        for label, (tool, arguments) in CHANGES.items():
            started = time.perf_counter()
            result = call_tool(wire, tool, **arguments)
            seconds = time.perf_counter() - started
            is_correct = count_broken_links(wire) <= broken_count
            change_id, file_count = re.findall(r'(?s)change_id="(.*?)".* in ([\d,]+) file', result)[
                0
            ]
            call_tool(wire, "undo_edit", change_id=change_id)
            is_correct &= hash_files(vault) == hashes
            target = "1 call; no link broken; exact undo"
            yield Figure(f"{label}, rewriting {file_count} files", "s", seconds, target, is_correct)


def measure_growth(directory: Path, note_count: int = 6500) -> Iterator[Figure]:
    def measure_costs(notes: int) -> tuple[float, ...]:
        with Wire(command_of(SERVER, generate_vault(directory / str(notes), notes))) as wire:
            process = psutil.Process(wire.process.pid)

            def measure_cpu_seconds(search_count: int) -> float:
                before = sum(process.cpu_times()[:4])
                for _ in range(search_count):
                    call_tool(wire, "search_notes", query="w20 w300")
                return (sum(process.cpu_times()[:4]) - before) / search_count

            costs = (
                measure_cpu_seconds(1),
                measure_cpu_seconds(10),
                get_peak_megabytes(wire.process),
            )
            before = sum(process.cpu_times()[:2])
            assert sum(page.count(".md") for page in iter_pages(wire, "list_notes")) == notes
            return *costs, sum(process.cpu_times()[:2]) - before

    measures = (
        ("First index", "s", 1),
        ("Warm search", "ms", 1000),
        ("Peak memory", "MB", 1),
        ("`list_notes` to the last page", "s", 1),
    )
    for (label, unit, factor), small, large in zip(
        measures, measure_costs(note_count), measure_costs(10 * note_count), strict=True
    ):
        target = f"linear: about 10× the {small * factor:.3g} {unit} of {note_count:,}, at most 12×"
        yield Figure(
            f"{label}, {10 * note_count:,} notes", unit, large * factor, target, large <= 12 * small
        )


def measure_ranking(directory: Path) -> Iterator[Figure]:
    source, vault = (
        clone_repository("oussbenk/cranfield-trec-dataset", directory / "cranfield"),
        directory / "cv",
    )
    vault.mkdir()
    abstract = r"<docno>(\d+)</docno>\s*<title>(.*?)</title>.*?<text>(.*?)</text>"
    for number, title, text in re.findall(
        abstract, (source / "cran.all.1400.xml").read_text(), re.S
    ):
        (vault / f"d{number}.md").write_text(f"# {' '.join(title.split())}\n\n{text}\n")
    relevant: dict[int, set[str]] = {}
    for line in (source / "cranqrel.trec.txt").read_text().strip().splitlines():
        position, _, number, label = line.split()
        if int(label) > 0:
            relevant.setdefault(int(position), set()).add(number)
    queries = re.findall(r"<title>(.*?)</title>", (source / "cran.qry.xml").read_text(), re.S)

    def compute_ndcg(wire: Wire, position: int, query: str) -> float:
        text = call_tool(wire, "search_notes", query=" ".join(query.split()), limit=10)
        gains = [number in relevant[position] for number in re.findall(r"^d(\d+)\.md", text, re.M)]
        ideal = [True] * min(len(relevant[position]), 10)
        actual, best = (sum(g / math.log2(i) for i, g in enumerate(x, 2)) for x in (gains, ideal))
        return actual / best

    subprocess.run(
        command_of(SERVER, vault, "--semantic", "--check"), check=True, capture_output=True
    )
    for flags, min_score in (((), 0.39), (("--semantic",), 0.415)):
        with Wire(command_of(SERVER, vault, *flags)) as wire:
            score = statistics.mean(compute_ndcg(wire, *query) for query in enumerate(queries, 1))
        label = f"Ranking of {len(queries)} Cranfield queries" + (
            " with `--semantic`" if flags else ""
        )
        target = f"{min_score} or more"
        yield Figure(label, "nDCG@10", score, target, score >= min_score, more_is_better=True)


def iter_jobs(directory: Path) -> Iterator[Job]:
    """Run three jobs on the English pages and release notes of obsidian-help.

    The peer for changes is obsidian-mcp 2.0.1, which rewrites links and has a tag rename. It moves
    one note at a time, so it first lists the folder. Each side gets its own copy of the vault.
    """
    source = clone_help_vault(directory / "jobs")
    vault, peer_vault = directory / "job-vault", directory / "job-peer-vault"
    for destination in (vault, peer_vault):
        shutil.copytree(source / "en", destination)
        shutil.copytree(source / "Release notes", destination / "Release notes")
        (destination / ".obsidian").mkdir(exist_ok=True)
    script = npm_install("obsidian-mcp@2.0.1") / "obsidian-mcp/dist/main.js"
    with (
        Wire(command_of(SERVER, vault)) as server,
        Wire([node(), str(script), "serve", "--vault", f"v={peer_vault}"]) as writer_peer,
        start_peer(peer_vault) as search_peer,
    ):
        costs = (
            measure_job(server, find_and_read),
            measure_job(search_peer, find_and_read_with_peer),
        )
        yield Job("Find and read a note", *costs, PEER)

        tags = {"new_tag": "pc"}
        cost = measure_job(server, lambda call: call("rename_tag", tag="desktop", **tags))
        peer_cost = measure_job(
            writer_peer,
            lambda call: call("obsidian_rename_tag", vault="v", old_tag="desktop", **tags),
        )
        for root in (vault, peer_vault):
            text = "".join(
                path.read_text("utf-8") for path in (root / "Release notes").rglob("*.md")
            )
            assert "- pc\n" in text and "- desktop\n" not in text
        yield Job("Rename a tag", cost, peer_cost, "obsidian-mcp")

        note_count = len(list((vault / "Plugins").rglob("*.md")))
        cost = measure_job(server, lambda call: call("move_note", path="Plugins/", new_path="Core"))
        peer_cost = measure_job(writer_peer, move_folder_with_peer)
        assert all(len(list((r / "Core").rglob("*.md"))) == note_count for r in (vault, peer_vault))
        yield Job(f"Move a folder of {note_count} notes", cost, peer_cost, "obsidian-mcp")


def find_and_read(call: Callable[..., str]) -> None:
    path = (
        call("search_notes", query="keyboard hotkeys", limit=5).split("\n")[1].partition(" | ")[0]
    )
    assert "Set a hotkey" in call("read_note", path=path)


def find_and_read_with_peer(call: Callable[..., str]) -> None:
    matches = json.loads(call("search_notes", query="keyboard hotkeys", limit=5))
    path = next(match["p"] for match in matches if match["p"].endswith("Hotkeys.md"))
    assert "Set a hotkey" in call("read_note", path=path)


def move_folder_with_peer(call: Callable[..., str]) -> None:
    listing = call("obsidian_search_vault", vault="v", query="Plugins/", mode="filename")
    for name in re.findall(r'"path": "Plugins/(.*?)"', listing):
        call("obsidian_move_note", vault="v", source=f"Plugins/{name}", destination=f"Core/{name}")


def generate_vault(vault: Path, notes: int) -> Path:
    """Notes of 150 words in Zipf's proportions, each with properties, links, a tag and a task."""
    generator = random.Random(notes)
    words = [f"w{rank}" for rank in range(1, 20_001)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, 20_001)))
    for number in range(notes):
        path = vault / f"Folder {number // 100}" / f"Note {number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (" ".join(generator.choices(words, cum_weights=weights, k=30)) for _ in range(5))
        path.write_text(
            f"---\nstatus: s{number % 5}\nrating: {number % 10}\n---\n# Note {number}\n\n"
            + "\n\n".join(lines)
            + f"\n\n## Next\n\n- [ ] See [[Note {(number + 1) % notes}]] #topic{number % 50}\n"
            + f"- [x] See [[Note {generator.randrange(notes)}#Next|the list]]\n"
        )
    return vault


@contextmanager
def open_workload(directory: Path, scale: int) -> Iterator[Workload]:
    vault = generate_vault(directory / "vault", 500 * scale)
    (vault / "Meetings").mkdir()
    (vault / "Rated.base").write_text(
        'filters: status == "s1" && rating > 4\nviews:\n'
        "  - {order: [rating, file.tags], sort: [{property: rating, direction: DESC}], limit: 50}\n"
    )
    serial = itertools.count()
    tags = itertools.cycle([("topic8", "eight"), ("eight", "topic8")])
    headings = itertools.cycle([("Next", "Later"), ("Later", "Next")])

    def create_merge_arguments() -> dict[str, str]:
        for name in ("Part", "Whole"):
            (vault / f"{name}.md").write_text(f"---\ntags: [{name}]\n---\nSee [[Part]].\n")
        return {"source": "Part", "target": "Whole"}

    names = itertools.cycle([("Note 7", "Folder 0/Seven"), ("Seven", "Folder 0/Note 7")])
    yield Workload(
        [vault, "--private", "Meetings"],
        [
            Step("search_notes", {"query": "w20 w300"}),
            Step("read_note", {"path": "Note 12"}),
            Step("get_links", {"path": "Note 12"}),
            Step("list_notes", {"where": "[status:s1]", "sort": "-rating", "limit": 50}),
            Step("list_tags", {}),
            Step("list_tasks", {"where": "tag:topic7"}),
            Step("write_note", {"path": "Draft", "content": "## Plan\n", "mode": "overwrite"}),
            Step("edit_note", {"path": "Draft", "heading": "Plan", "new_text": "- [ ] Start"}),
            Step("set_properties", lambda: {"path": "Draft", "properties": {"n": next(serial)}}),
            Step("daily_note", {"append": "- A line"}),
            Step("move_note", lambda: dict(zip(("path", "new_path"), next(names), strict=True))),
            Step("query_base", {"path": "Rated.base"}),
            Step("rename_tag", lambda: dict(zip(("tag", "new_tag"), next(tags), strict=True))),
            Step(
                "rename_heading",
                lambda: dict(
                    zip(
                        ("path", "heading", "new_heading"),
                        ("Note 12", *next(headings)),
                        strict=True,
                    )
                ),
            ),
            Step("merge_notes", create_merge_arguments),
            Step("delete_note", {"path": "Draft"}),
            Step("undo_edit", {"path": "Draft"}),
        ],
    )
