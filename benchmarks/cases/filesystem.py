"""The filesystem server beside the reference one, ripgrep and `mcp-server-git`.

The tree is a clone of sympy/sympy. It is searched as it is, and again with the reference server's
own node_modules added and ignored. The workload is four packages of Python's standard library, once
or ten times.
"""

import os
import random
import re
import shutil
import subprocess
import sysconfig
import time
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path

from PIL import Image

from toolcrib_filesystem import SERVER
from toolcrib_shared.files import Gate, Writer
from toolcrib_shared.testing import Wire, command_of, conda_prefix, node, npm_install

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

REFERENCE = "@modelcontextprotocol/server-filesystem"
PATTERNS = ["NotInvertible", r"class \w+Error\(", r"(?i)\w+_cache\b"]
OLD_NAME, NEW_NAME = "filldedent", "fill_dedented"


def install_reference():
    modules = npm_install(f"{REFERENCE}@2026.8.31")
    return modules, [node(), str(modules / REFERENCE / "dist/index.js")]


def iter_figures(directory):
    modules, reference = install_reference()
    tree = clone_repository("sympy/sympy", directory / "tree")
    with Wire(command_of(SERVER, tree)) as server, Wire([*reference, str(tree)]) as peer_server:
        size, peer = measure_tools_list(server), measure_tools_list(peer_server)
        target = "at most 10,000"
        yield Figure("`tools/list`", "bytes", size, target, size <= 10_000, peer, "reference")
        yield measure_find("Find `**/*.md`", server, peer_server, tree)
        yield from compare_with_ripgrep(server, tree)
        shutil.copytree(modules, tree / "node_modules", symlinks=True)
        with (tree / ".gitignore").open("a") as ignored:
            ignored.write("\nnode_modules/\n")
        yield measure_find("Find `**/*.md` beside `node_modules`", server, peer_server, tree)
        yield measure_small_read(server, peer_server, tree)
    yield measure_start_up(tree)
    yield measure_large_log(directory)
    yield from measure_paging(directory / "paging")
    yield from measure_writes(directory / "writes")


def measure_both(servers, tool, rounds, **arguments):
    runners = (partial(call_tool, server, tool, **arguments) for server in servers)
    return measure_medians(*runners, rounds=rounds)


def measure_find(label, server, peer_server, tree):
    servers = server, peer_server
    duration, peer = measure_both(servers, "search_files", 7, path=str(tree), pattern="**/*.md")
    return Figure(label, "ms", duration, "10×", peer / duration >= 10, peer, "reference")


def measure_small_read(server, peer_server, tree):
    (tree / "small.py").write_bytes((tree / "sympy/core/basic.py").read_bytes()[:3000])
    servers = server, peer_server
    duration, peer = measure_both(servers, "read_text_file", 500, path=str(tree / "small.py"))
    target = "within 3× its time"
    return Figure("Read 3 KB", "ms", duration, target, duration <= 3 * peer, peer, "reference")


def read_all_pages(server, tool, **arguments):
    text = call_tool(server, tool, **arguments)
    while text.endswith('"]'):
        text = call_tool(server, tool, cursor=text.split('"')[-2], **arguments)


def compare_with_ripgrep(server, tree):
    executable = shutil.which("rg") or conda_prefix("ripgrep") / "bin/rg"
    ripgrep = [executable, "-j1", "--hidden", "-g!.git"]
    files = subprocess.check_output([*ripgrep, "--files"], cwd=tree, text=True).splitlines()
    megabytes = sum((tree / name).stat().st_size for name in files) / 1e6
    for pattern in PATTERNS:
        duration, peer = measure_medians(
            partial(read_all_pages, server, "grep_files", pattern=pattern),
            partial(subprocess.check_output, [*ripgrep, "-n", pattern, "."], cwd=tree),
        )
        label, target = f"grep `{pattern}` in {megabytes:.0f} MB", "within 1.5× its time"
        yield Figure(label, "ms", duration, target, duration <= 1.5 * peer, peer, "`rg -j1`")


def measure_paging(directory):
    for scale in (1, 10):
        (directory / f"entries{scale}").mkdir(parents=True)
        for number in range(5000 * scale):
            (directory / f"entries{scale}/entry-{number:06}.txt").touch()
        lines = (f"ERROR request {number} failed\n" for number in range(5000 * scale))
        (directory / f"log{scale}").write_text("".join(lines))
    calls = [
        ("grep_files", "log", {"pattern": "ERROR"}),
        ("list_directory", "entries", {}),
        ("search_files", "entries", {"pattern": "*.txt"}),
    ]
    with Wire(command_of(SERVER, directory)) as server:
        for tool, name, arguments in calls:
            read_pages = partial(read_all_pages, server, tool, **arguments)
            runners = (partial(read_pages, path=f"{name}{scale}") for scale in (1, 10))
            small, large = measure_medians(*runners, rounds=3)
            label = f"All pages of `{tool}`: 50,000 lines over 5,000"
            yield Figure(label, "×", large / small, "at most 12", large / small <= 12)


def measure_writes(directory):
    directory.mkdir()
    for number in range(2000):
        (directory / f"module_{number}.py").write_text("value = old_name\n" + "pass\n" * 400)
    (directory / "large.log").write_text("request served\n" * 6_300_000)
    numbers = count()
    with Wire(command_of(SERVER, directory)) as server:

        def write_file():
            call_tool(server, "write_file", path="a.txt", content=str(next(numbers)))

        def replace_in_files():
            arguments = {"pattern": r"= \w+", "replacement": f"= name_{next(numbers)}"}
            assert "2,000 files" in call_tool(server, "replace_in_files", glob="*.py", **arguments)

        (empty_history,) = measure_medians(write_file)
        gate = Gate([str(directory)])
        writer, path = Writer(gate), gate.resolve("a.txt", write=True)
        for _ in range(2000):
            writer.change(path, lambda old: b"%d" % next(numbers))
        ratio = measure_medians(write_file)[0] / empty_history
        yield Figure("A write with 2,000 saved versions over none", "×", ratio, "1.5", ratio <= 1.5)
        arguments = {"path": "large.log", "content": "line\n", "append": True}
        (duration,) = measure_medians(partial(call_tool, server, "write_file", **arguments))
        yield Figure("Append to a 95 MB log", "ms", duration, "under 50", duration < 50)
        (duration,) = measure_medians(replace_in_files, rounds=2)
        yield Figure("Replace in 2,000 files", "ms", duration, "under 8,000", duration < 8000)


def iter_jobs(directory):
    """Rename a function in sympy, undo that, and sort 60 screenshots into monthly directories.

    The reference server has no content search, so it is given the list of files for free. It reads
    them in one call and edits each in one call; to undo, it applies the inverse edits. To sort, it
    reads each file's time, creates the directories and moves each file.
    """
    _, reference = install_reference()
    trees = [clone_repository("sympy/sympy", directory / name) for name in ("ours", "peer")]
    for tree in trees:
        create_screenshots(tree / "screenshots")
    command = ["git", "grep", "-l", OLD_NAME, "--", "*.py"]
    names = subprocess.check_output(command, cwd=trees[1], text=True).splitlines()
    paths = [trees[1] / name for name in names]
    results = []

    def rename_symbol(call):
        arguments = {"pattern": OLD_NAME, "replacement": NEW_NAME, "glob": "*.py"}
        results.append(call("replace_in_files", **arguments))

    def undo_rename(call):
        call("undo_edit", change_id=re.search(r'change_id="(\w+)"', results[0])[1])

    def rename_with_reference(call):
        call("read_multiple_files", paths=list(map(str, paths)))
        edit_with_reference(call, paths, OLD_NAME, NEW_NAME)

    jobs = [
        (f"Rename a symbol in {len(names)} files", rename_symbol, rename_with_reference),
        (
            "Undo that rename",
            undo_rename,
            lambda c: edit_with_reference(c, paths, NEW_NAME, OLD_NAME),
        ),
        (
            "Sort 60 files by month",
            sort_files,
            partial(sort_with_reference, trees[1] / "screenshots"),
        ),
    ]
    with Wire(command_of(SERVER, trees[0])) as server, Wire([*reference, str(trees[1])]) as peer:
        for label, job, peer_job in jobs:
            costs = measure_job(server, job), measure_job(peer, peer_job)
            status, peer_status = (
                subprocess.check_output(["git", "status", "-suall"], cwd=tree) for tree in trees
            )
            assert status == peer_status
            assert all((trees[0] / n).read_bytes() == (trees[1] / n).read_bytes() for n in names)
            yield Job(label, *costs, "reference")


def edit_with_reference(call, paths, old_name, new_name):
    """Each edit replaces the first remaining occurrence, so the bare name is enough context."""
    for path in paths:
        edits = [{"oldText": old_name, "newText": new_name}] * path.read_text().count(old_name)
        call("edit_file", path=str(path), edits=edits)


def create_screenshots(directory):
    directory.mkdir()
    rng = random.Random(0)
    for number in range(60):
        path = directory / f"Screenshot {number}.png"
        path.write_bytes(rng.randbytes(100_000))
        os.utime(path, (0, time.mktime((2026, rng.randint(1, 12), 15, 12, 0, 0, 0, 0, -1))))


def sort_files(call):
    listing = call("list_directory_with_sizes", path="screenshots", sortBy="modified")
    moves = [
        {"source": f"screenshots/{name}", "destination": f"screenshots/{month}/"}
        for name, month in re.findall(r"^(.*)\t.*\t(\d+-\d+)", listing, re.M)
    ]
    call("move_files", moves=moves)


def sort_with_reference(directory, call):
    for name in re.findall(r"\[FILE\] (.*)", call("list_directory", path=str(directory))):
        info = call("get_file_info", path=str(directory / name))
        date = datetime.strptime(re.search(r"modified: (\w+ \w+ \d+ \d+)", info)[1], "%a %b %d %Y")
        if not (month := directory / f"{date:%Y-%m}").exists():
            call("create_directory", path=str(month))
        call("move_file", source=str(directory / name), destination=str(month / name))


def measure_start_up(tree):
    def list_tools(command):
        with Wire(command) as wire:
            assert wire.request("tools/list")["result"]["tools"]
            wire.process.kill()  # Its exit is no part of the start.

    git_server = install_python_peer("mcp-server-git==2026.10.19", "mcp-server-git")
    commands = command_of(SERVER, tree), [git_server, "--repository", str(tree)]
    duration, peer = measure_medians(*(partial(list_tools, command) for command in commands))
    label = "Start to first `tools/list`"
    return Figure(label, "ms", duration, "1.2×", peer / duration >= 1.2, peer, "`mcp-server-git`")


def measure_large_log(directory):
    block = "".join(f"2026-03-01 12:00:00 INFO request {n} served\n" for n in range(25_000))
    with (directory / "huge.log").open("w") as log:
        while log.tell() < 1e9:
            log.write(block)
        log.write("ERROR the last line\n")
    with Wire(command_of(SERVER, directory)) as server:
        assert "request 0" in call_tool(server, "read_text_file", path="huge.log")
        assert "ERROR" in call_tool(server, "read_text_file", path="huge.log", tail=20)
        assert "last line" in call_tool(server, "grep_files", path="huge.log", pattern="^ERROR")
        peak = get_peak_megabytes(server.process)
    return Figure(
        "First page, last lines and grep of a 1 GB log", "MB", peak, "under 150", peak < 150
    )


@contextmanager
def open_workload(directory, scale):
    source, root = Path(sysconfig.get_path("stdlib")), directory / "served"
    (root / "flat").mkdir(parents=True)
    for number in range(scale):
        for package in ("asyncio", "email", "encodings", "xml"):
            copy = root / f"copy{number}" / package
            shutil.copytree(source / package, copy, ignore=shutil.ignore_patterns("__pycache__"))
        for path in source.glob("asyncio/*.py"):
            shutil.copy(path, root / "flat" / f"{number}_{path.name}")
    text = (source / "asyncio/base_events.py").read_text() * scale + "the last line\n"
    Image.effect_noise((400 * scale, 400), 20).save(root / "image.png")
    (root / "a.csv").write_text("region,amount\n" + "East,1.25\nWest,2.50\n" * 5000 * scale)
    sql = "SELECT region, sum(amount) FROM data GROUP BY 1"
    numbers = count()
    moves = [
        {"source": f"new/moved/{path.name}", "destination": f"new/{path.name[0]}/"}
        for path in (root / "flat").iterdir()
    ]
    edit = {"oldText": "the last line", "newText": "the very last line"}
    yield Workload(
        [root],
        [
            Step("write_file", {"path": "a.py", "content": text}),
            Step("edit_file", {"path": "a.py", "edits": [edit]}),
            Step("undo_edit", {"path": "a.py"}),
            Step("read_text_file", {"path": "a.py"}),
            Step("read_media_file", {"path": "image.png"}),
            Step("read_multiple_files", {"paths": ["copy0/asyncio/log.py"] * 5 * scale}),
            Step("query_table", {"path": "a.csv", "sql": sql}),
            Step("get_file_info", {"path": "a.py"}),
            Step("list_directory", {"path": "flat"}),
            Step("list_directory_with_sizes", {"path": "flat"}),
            Step("list_allowed_directories", {}),
            Step("directory_tree", {"path": "."}),
            Step("search_files", {"path": ".", "pattern": "*events*"}),
            Step("grep_files", {"pattern": r"class \w+Error\("}),
            Step(
                "replace_in_files",
                lambda: {
                    "pattern": r"^import (\w+).*",
                    "replacement": f"import $1  # {next(numbers)}",
                    "path": "flat",
                },
            ),
            Step("list_changes", {}),
            Step("create_directory", {"path": "new/directory"}),
            Step("copy_file", {"source": "flat", "destination": "new/copy"}),
            Step("move_file", {"source": "new/copy", "destination": "new/moved"}),
            Step("move_files", {"moves": moves}),
            Step("delete_file", {"path": "new", "recursive": True}),
        ],
    )
