"""Documents and tables through the filesystem server.

The workbook has 80,000 rows of 8 columns, with a date and two formatted amounts. The CSV has
200,000 rows of 6 columns; the 1 GB one repeats them. Each time is a first call on a new server,
so it includes starting the worker process. Memory is the peak of the server and its workers.
"""

import csv
import datetime
import io
import random
import re
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import openpyxl
import psutil
from openpyxl.cell import WriteOnlyCell

from toolcrib_filesystem import SERVER
from toolcrib_shared.testing import Wire, command_of, node, npm_install

from ..harness import Figure, Job, call_tool, clone_repository, measure_job

REFERENCE = "@modelcontextprotocol/server-filesystem"
GROUP_QUERY = "SELECT region, sum(amount) FROM data GROUP BY 1 ORDER BY 1"
REGIONS = ("East", "North", "South", "West")


def iter_orders(row_count: int) -> Iterator[list]:
    generator = random.Random(1)
    for number in range(1, row_count + 1):
        day = datetime.date(2026, 1, 1) + datetime.timedelta(generator.randrange(365))
        amount = Decimal(generator.randrange(1_000_000)) / 100
        customer, zip_code = f"Customer {generator.randrange(9000)}", generator.randrange(99999)
        yield [number, day, generator.choice(REGIONS), customer, f"{zip_code:05}", amount]


def write_workbook(path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Orders")
    sheet.append(["id", "day", "region", "customer", "zip", "amount", "discount", "units"])
    for *values, amount in iter_orders(80_000):
        cells = [WriteOnlyCell(sheet, value) for value in (amount, values[0] % 20 / 100)]
        cells[0].number_format, cells[1].number_format = '"$"#,##0.00', "0.0%"
        sheet.append([*values, *cells, values[0] % 50])
    book.save(path)


def measure_first_call(directory: Path, action: Callable[[Wire], object]) -> tuple[float, float]:
    """Return the seconds and the peak MB of `action` on a new server."""
    peaks, is_done = [0], threading.Event()

    def sample_memory(process: psutil.Process) -> None:
        while not is_done.wait(0.05):
            with suppress(psutil.Error):
                peaks.append(sum(p.memory_info().rss for p in (process, *process.children())))

    with Wire(command_of(SERVER, directory)) as wire:
        sampler = threading.Thread(target=sample_memory, args=[psutil.Process(wire.process.pid)])
        sampler.start()
        started = time.perf_counter()
        try:
            action(wire)
            return time.perf_counter() - started, max(peaks) / 1e6
        finally:
            is_done.set()
            sampler.join()


def measure_median_seconds(directory: Path, action: Callable[[Wire], object]) -> float:
    return statistics.median(measure_first_call(directory, action)[0] for _ in range(3))


def read_last_rows(wire: Wire) -> None:
    assert "\n80000," in call_tool(wire, "read_text_file", path="orders.xlsx", tail=10)


def read_all_pages(wire: Wire) -> None:
    arguments, row_count = {"path": "orders.xlsx"}, 0
    while True:
        text = call_tool(wire, "read_text_file", **arguments)
        row_count += len(re.findall(r"^\d+,", text, re.MULTILINE))
        if not (cursor := re.search(r'cursor="([\w-]+)"\]$', text)):
            break
        arguments["cursor"] = cursor[1]
    assert row_count == 80_000


def iter_figures(directory: Path) -> Iterator[Figure]:
    write_workbook(directory / "orders.xlsx")
    seconds = measure_median_seconds(directory, read_last_rows)
    yield Figure("An 80,000-row xlsx: the last rows", "s", seconds, "under 3", seconds < 3)
    seconds, _ = measure_first_call(directory, read_all_pages)
    yield Figure("An 80,000-row xlsx: all pages", "s", seconds, "under 30", seconds < 30)

    orders = list(iter_orders(200_000))
    csv.writer(body := io.StringIO()).writerows(orders)
    east_total = sum(order[5] for order in orders if order[2] == "East")

    def write_csv(repeat_count: int) -> Callable[[Wire], None]:
        with (directory / "orders.csv").open("w", newline="") as file:
            file.write("id,day,region,customer,zip,amount\r\n")
            file.writelines([body.getvalue()] * repeat_count)

        def total_by_region(wire: Wire) -> None:
            result = call_tool(wire, "query_table", path="orders.csv", sql=GROUP_QUERY)
            assert f"East\t{east_total * repeat_count:.2f}\n" in result

        return total_by_region

    seconds = measure_median_seconds(directory, write_csv(1))
    yield Figure("Group and total 200,000 CSV rows", "s", seconds, "under 1", seconds < 1)
    seconds, megabytes = measure_first_call(directory, write_csv(10**9 // body.tell() + 1))
    yield Figure("Group and total a 1 GB CSV: time", "s", seconds, "under 45", seconds < 45)
    yield Figure(
        "Group and total a 1 GB CSV: memory", "MB", megabytes, "under 500", megabytes < 500
    )


def iter_jobs(directory: Path) -> Iterator[Job]:
    """The document jobs use the test files of microsoft/markitdown, and the 1,000 earthquakes in
    tidyverse/readxl's datasets.xlsx, also saved as CSV. The reference server cannot read a docx or
    an xlsx. For the total it returns the whole CSV, and the model's addition is not counted.
    """
    tests = clone_repository("microsoft/markitdown", directory / "markitdown") / "packages"
    workbook = (
        clone_repository("tidyverse/readxl", directory / "readxl") / "inst/extdata/datasets.xlsx"
    )
    rows = list(openpyxl.load_workbook(workbook)["quakes"].values)
    with (table := directory / "quakes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    station_total = sum(row[4] for row in rows[1:])

    def find_document(call: Callable[..., str]) -> None:
        arguments = {"path": str(tests), "glob": "*.docx", "files_only": True}
        assert "test.docx" in call("grep_files", pattern="314b0a30-5b04", **arguments)

    def total_column(call: Callable[..., str]) -> None:
        sql = "SELECT sum(stations) FROM data"
        assert f"\n{station_total}\n" in call("query_table", path=str(table), sql=sql)

    def total_column_by_reading(call: Callable[..., str]) -> None:
        records = csv.DictReader(call("read_text_file", path=str(table)).splitlines())
        assert sum(int(record["stations"]) for record in records) == station_total

    def read_range(call: Callable[..., str]) -> None:
        text = call("read_text_file", path=str(workbook), range="quakes!A900:E910")
        assert text.endswith(",".join(map(str, rows[909])) + "\n")

    script = npm_install(f"{REFERENCE}@2026.8.31") / REFERENCE / "dist/index.js"
    with (
        Wire(command_of(SERVER, directory)) as server,
        Wire([node(), str(script), str(directory)]) as reference,
    ):
        label = "Find the Word document that mentions a term"
        yield Job(label, measure_job(server, find_document), None, "reference")
        peer_cost = measure_job(reference, total_column_by_reading)
        yield Job("Total a CSV column", measure_job(server, total_column), peer_cost, "reference")
        yield Job("Read 11 rows of a workbook", measure_job(server, read_range), None, "reference")
