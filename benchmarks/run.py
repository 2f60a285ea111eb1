"""Runs the cases in `cases/`, prints their tables, and with --write updates the pages.

A case module has `iter_figures(directory)`, which yields a Figure for each measurement, and a
docstring that states the method. One that is named after a server also has the context manager
`open_workload(directory, scale)`, for scale 1 and 10. An optional `iter_jobs(directory)` yields a
Job for each whole job.
"""

import argparse
import importlib
import inspect
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from types import ModuleType

from toolcrib_cli.discovery import load_server
from toolcrib_shared.testing import Wire, command_of, serve_http

from .chart import render_chart
from .harness import Figure, HttpCaller, Job, JobCost, Workload, call_tool, get_peak_megabytes

PAGES_DIRECTORY = Path(__file__).parent
ROUND_COUNT = 5


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@contextmanager
def use_temp_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TOOLCRIB_HOME"] = str(Path(directory, "toolcrib"))
        Path(directory, "work").mkdir()
        yield Path(directory, "work")


def iter_figures_table(case: ModuleType) -> Iterator[str]:
    yield f"{inspect.getdoc(case)}\n"
    yield from ("| | toolcrib | Peer | Ratio |", "|---|--:|--:|--:|")
    with use_temp_directory() as directory:
        yield from map(format_figure_row, case.iter_figures(directory))


def format_figure_row(figure: Figure) -> str:
    peer = ratio = ""
    if figure.peer_value:
        peer = f"{format_number(figure.peer_value)} {figure.unit} ({figure.peer_name})"
        ratio_value = (
            figure.value / figure.peer_value
            if figure.more_is_better
            else figure.peer_value / figure.value
        )
        ratio = f"{format_number(ratio_value)}×"
    if not figure.meets_target:
        print(f"Missed the target ({figure.target}): {figure.label}", file=sys.stderr)
    value = f"{format_number(figure.value)} {figure.unit}".strip()
    return f"| {figure.label} | {value} | {peer} | {ratio} |"


def time_steps(
    client: Wire | HttpCaller, process, workload: Workload
) -> dict[str, tuple[float, ...]]:
    """Return each tool's median ms, peak MB and result length."""
    samples: dict[str, list[tuple[float, float, int]]] = {}
    for _ in range(ROUND_COUNT):
        for tool, arguments in workload.steps:
            arguments = arguments() if callable(arguments) else arguments
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Resets the peak.
            started = time.perf_counter()
            text = call_tool(client, tool, **arguments)
            elapsed = (time.perf_counter() - started) * 1000
            samples.setdefault(tool, []).append((elapsed, get_peak_megabytes(process), len(text)))
    columns = {tool: list(zip(*rows, strict=True)) for tool, rows in samples.items()}
    return {tool: (statistics.median(t), max(m), max(c)) for tool, (t, m, c) in columns.items()}


def iter_timings_table(name: str, case: ModuleType) -> Iterator[str]:
    server, runs = load_server(name), []
    for scale in (1, 10):
        with (
            use_temp_directory() as directory,
            case.open_workload(directory, scale) as workload,
            Wire(command_of(server, *workload.arguments), env=workload.env) as wire,
        ):
            runs.append(time_steps(wire, wire.process, workload))
        with use_temp_directory() as directory, case.open_workload(directory, scale) as workload:
            env = {**workload.env, "TOOLCRIB_AUTH_TOKEN": "benchmark", "TOOLCRIB_RATE_LIMIT": "0"}
            with (
                serve_http(server, *workload.arguments, env=env) as http_server,
                closing(HttpCaller(http_server.url, "benchmark")) as caller,
            ):
                runs.append(time_steps(caller, http_server.process, workload))
    yield "| Tool | stdio ms | HTTP ms | Chars | 10× stdio ms | 10× HTTP ms | 10× chars | 10× MB |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    for tool in server.tools:
        small, small_http, large, large_http = (run[tool.name] for run in runs)
        cells = (small[0], small_http[0], small[2], large[0], large_http[0], large[2], large[1])
        yield f"| `{tool.name}` | {' | '.join(map(format_number, cells))} |"


def print_table(page: Path, name: str, lines: Iterator[str], write: bool) -> None:
    table = ""
    for line in lines:
        print(line, flush=True)
        table += line + "\n"
    if write:
        section = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.S)
        text, replaced = section.subn(lambda match: table, page.read_text("utf-8"), count=1)
        assert replaced == 1, f"{page} has no section for {name}"
        page.write_text(text, "utf-8")


def iter_jobs_table(jobs: Sequence[Job]) -> Iterator[str]:
    comparable = [job for job in jobs if job.peer_cost]
    total = Job(
        f"**The {len(comparable)} jobs that both can do**",
        JobCost(*map(sum, zip(*(job.cost for job in comparable), strict=True))),
        JobCost(*map(sum, zip(*(job.peer_cost for job in comparable), strict=True))),
        "",
    )
    yield "| Job | Calls | Peer's | Characters | Peer's | ms | Peer's | Peer |"
    yield "|---|--:|--:|--:|--:|--:|--:|---|"
    for job in (*jobs, total):
        peer_cells = map(format_number, job.peer_cost) if job.peer_cost else ("cannot", "", "")
        pairs = zip(map(format_number, job.cost), peer_cells, strict=True)
        yield f"| {job.label} | {' | '.join(chain.from_iterable(pairs))} | {job.peer_name} |"


def report_jobs(cases: Iterable[ModuleType], *, write: bool) -> None:
    jobs, methods = [], []
    for case in cases:
        if hasattr(case, "iter_jobs"):
            with use_temp_directory() as directory:
                jobs += case.iter_jobs(directory)
            method = " ".join(inspect.getdoc(case.iter_jobs).split())
            methods.append(f"- **{case.__name__.rpartition('.')[2]}:** {method}")
    if jobs:
        lines = chain(iter_jobs_table(jobs), [""], methods)
        print_table(PAGES_DIRECTORY / "README.md", "jobs", lines, write)
    if write:
        (PAGES_DIRECTORY / "chart.svg").write_text(render_chart(jobs), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--only", choices=["jobs", "figures", "timings"])
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    case_names = sorted(path.stem for path in Path(__file__).with_name("cases").glob("[a-z]*.py"))
    cases = {
        name: importlib.import_module(f".cases.{name}", __package__)
        for name in options.cases or case_names
    }
    if options.only in (None, "jobs"):
        # The totals and the chart cover every case, so a partial run only prints.
        report_jobs(cases.values(), write=options.write and not options.cases)
    for name, case in cases.items():
        print(f"\n## {name}")
        if options.only in (None, "figures"):
            print_table(
                PAGES_DIRECTORY / "README.md", name, iter_figures_table(case), options.write
            )
        if options.only in (None, "timings") and hasattr(case, "open_workload"):
            print_table(
                PAGES_DIRECTORY / "timings.md", name, iter_timings_table(name, case), options.write
            )


if __name__ == "__main__":
    main()
