"""The report on why jobs failed: their failed tests, then an excerpt of each log."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from toolcrib_shared import Mark, More, Page, Piece, Quoted, StaleCursorError, ToolError, count
from toolcrib_shared.upstream import Json

from ..api.client import Repo, gather_or_cancel
from .failures import MAX_MESSAGE_LINES, Failure, StepOutput
from .job_log import JobLog, LogLine
from .jobs import download_log, filter_failed, format_job_row
from .log_excerpts import find_error_markers, rank_excerpt_lines, select_excerpt
from .parsers import MAX_FAILURES, find_compiler_errors, find_test_failures

_MAX_RESULT_CHARS = 6000
_MAX_JOBS_PER_RESULT = 4
_JOB_OVERHEAD_CHARS = 300
_MIN_EXCERPT_CHARS = 1000
_MIN_EXCERPT_CHARS_WITH_FAILURES = 250


@dataclass
class _JobReport:
    job: Json
    failures: list[Failure] = field(default_factory=list)
    ranked_lines: list[LogLine] = field(default_factory=list)
    line_count: int = 0
    error: str = ""
    first_index: int = 0
    """The number of failures that earlier pages listed."""
    duplicate_of: int = 0
    """An earlier job with the same failures, as is common in a matrix."""

    @property
    def pending_failures(self) -> list[Failure]:
        return [] if self.duplicate_of else self.failures[self.first_index :]

    @property
    def min_excerpt_chars(self) -> int:
        return _MIN_EXCERPT_CHARS_WITH_FAILURES if self.failures else _MIN_EXCERPT_CHARS

    @property
    def min_chars(self) -> int:
        failure_chars = _count_chars(self.pending_failures, 0)
        return _JOB_OVERHEAD_CHARS + failure_chars + self.min_excerpt_chars


async def diagnose_jobs(repo: Repo, jobs: Sequence[Json], page: Page) -> str:
    """Render as many jobs and failures as fit. The cursor continues with the others."""
    job_ids = [int(job["id"]) for job in jobs]
    first_id, first_index = page.resume or (job_ids[0], 0)
    if first_id not in job_ids or not isinstance(first_index, int):
        raise StaleCursorError
    jobs = jobs[job_ids.index(first_id) :]
    reports = await gather_or_cancel(
        *(_fetch_report(repo, job) for job in jobs[:_MAX_JOBS_PER_RESULT])
    )
    if len(job_ids) == 1 and reports[0].error:
        raise ToolError(reports[0].error)
    reports[0].first_index = first_index
    _mark_duplicates(reports)
    max_chars = page.max_chars * 3 // 4
    max_chars = min(max_chars, _MAX_RESULT_CHARS) if page.is_first else max_chars
    while len(reports) > 1 and sum(report.min_chars for report in reports) > max_chars:
        reports.pop()
    spare_chars = (max_chars - sum(report.min_chars for report in reports)) // len(reports)
    pieces = [
        piece
        for report in reports
        for piece in _iter_report(report, report.min_chars + spare_chars)
    ]
    if len(jobs) > len(reports):
        pieces.append(More(int(jobs[len(reports)]["id"]), 0))
    return page.fill(pieces, f"more failures of {count(len(job_ids), 'failed job')}")


async def _fetch_report(repo: Repo, job: Json) -> _JobReport:
    try:
        async with download_log(repo, job) as log:
            return await asyncio.to_thread(_analyze_log, job, log)
    except ToolError as error:
        return _JobReport(job, error=str(error))


def _analyze_log(job: Json, log: JobLog) -> _JobReport:
    steps = filter_failed(job["steps"])
    intervals = [(str(step["started_at"]), str(step["completed_at"])) for step in steps]
    markers = find_error_markers(log, intervals)
    output = StepOutput(log, markers.step_start, markers.errors[-1] if markers.errors else 0)
    # Passing tests often print errors, so other lines are searched only if no test failed.
    test_failures = find_test_failures(output)
    lines = rank_excerpt_lines(log, markers, _MAX_RESULT_CHARS, scan_keywords=not test_failures)
    failures = test_failures or find_compiler_errors(output)
    listed_numbers = {failure.line_number for failure in failures}
    lines = [line for line in lines if line.number not in listed_numbers]
    return _JobReport(job, failures, lines, log.line_count)


def _mark_duplicates(reports: Sequence[_JobReport]) -> None:
    first_jobs: dict[frozenset[tuple[str, ...]], int] = {}
    for report in reports:
        key = frozenset((failure.title, *failure.message) for failure in report.failures)
        if key:
            report.duplicate_of = first_jobs.get(key, 0)
            first_jobs.setdefault(key, int(report.job["id"]))


def _count_chars(failures: Sequence[Failure], extra_line_count: int) -> int:
    return sum(len(failure.format_text(extra_line_count)) + 1 for failure in failures)


def _iter_report(report: _JobReport, max_chars: int) -> Iterator[Piece]:
    job_id, failures = int(report.job["id"]), report.pending_failures
    yield Mark(job_id, report.first_index)
    yield format_job_row(report.job, with_run=True)
    if report.error:
        yield f"[{report.error}]"
        return
    if report.duplicate_of:
        yield f"The same failures as job {report.duplicate_of}."
    elif failures:
        limit_notice = " or more" if len(report.failures) == MAX_FAILURES else ""
        yield f"{count(len(report.failures), 'failure')}{limit_notice}, by log line:"
    remaining_chars = max_chars - _JOB_OVERHEAD_CHARS - report.min_excerpt_chars
    extra_line_count = next(
        (n for n in (MAX_MESSAGE_LINES, 2) if _count_chars(failures, n) <= remaining_chars), 0
    )
    for index, failure in enumerate(failures, report.first_index):
        text = failure.format_text(extra_line_count)
        remaining_chars -= len(text) + 1
        if remaining_chars < 0 and index > report.first_index:
            yield More(job_id, index)
            return
        yield Quoted(text)
    lines = select_excerpt(report.ranked_lines, remaining_chars + report.min_excerpt_chars)
    expected_number = None
    for line in lines:
        if line.number != expected_number:
            yield Quoted(f"@@ line {line.number}")
        yield Quoted(line.text)
        expected_number = line.number + 1
    total = count(report.line_count, "line")
    yield f"[{len(lines):,} of {total}. search or start_line shows others.]"
