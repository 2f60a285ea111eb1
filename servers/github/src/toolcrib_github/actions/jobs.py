"""The jobs of a workflow run, and their logs."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager

from toolcrib_shared import (
    Mark,
    NotFound,
    Page,
    Piece,
    Quoted,
    StaleCursorError,
    ToolError,
)
from toolcrib_shared.upstream import Json, Refused

from ..api.client import Repo
from ..api.pagination import Paginator
from ..formatting import join_nonempty
from .job_log import JobLog

MAX_LOG_BYTES = 1_000_000_000
_FAILED_CONCLUSIONS = ("failure", "timed_out", "startup_failure")


def get_conclusion(item: Json) -> str:
    """Return the conclusion of a run, job, step or check, or its status if unfinished."""
    return str(item["conclusion"] or item["status"])


def paginate_jobs(repo: Repo, run_id: int) -> Paginator:
    return Paginator(repo.api, repo.build_path("actions", "runs", run_id, "jobs"), key="jobs")


def filter_failed(items: Iterable[Json]) -> list[Json]:
    """Return the failed jobs or steps, or else the cancelled ones, which may have timed out."""
    items = list(items)
    failed = [item for item in items if get_conclusion(item) in _FAILED_CONCLUSIONS]
    return failed or [item for item in items if get_conclusion(item) == "cancelled"]


def format_job_row(job: Json, *, with_run: bool = False) -> Quoted:
    steps = join_nonempty(*(step["name"] for step in filter_failed(job["steps"])), separator="; ")
    return Quoted(
        join_nonempty(
            f"job {job['id']}",
            with_run and f"(run {job['run_id']})",
            get_conclusion(job),
            job["name"],
            steps and f"at step: {steps}",
        )
    )


async def read_log(repo: Repo, job: Json, page: Page, first_line: int, search: str | None) -> str:
    """Render the log from `first_line`: every line, or those that contain `search`."""
    (first_line,) = page.resume or (first_line,)
    if not isinstance(first_line, int):
        raise StaleCursorError

    def iter_pieces(log: JobLog) -> Iterator[Piece]:
        for line in (
            log.iter_matching_lines([search], first_line, ignore_case=True)
            if search
            else log.iter_lines(first_line)
        ):
            yield Mark(line.number)
            yield Quoted(f"{line.number}:{line.text}")

    async with download_log(repo, job) as log:
        text = await asyncio.to_thread(
            page.fill, iter_pieces(log), f"more of {log.line_count:,} lines"
        )
    return text or f"No such line among the log's {log.line_count:,}."


@asynccontextmanager
async def download_log(repo: Repo, job: Json) -> AsyncIterator[JobLog]:
    path = repo.build_path("actions", "jobs", int(job["id"]), "logs")
    with tempfile.TemporaryFile() as file:
        try:
            await repo.api.fetch_response(path, into=file, max_bytes=MAX_LOG_BYTES)
        except NotFound:
            reason = (
                "it never ran, or the log was deleted" if job["conclusion"] else "it has not ended"
            )
            raise ToolError(f"Job {job['id']} has no log: {reason}.") from None
        except Refused as error:
            if error.reply.status != 410:  # Its message is only "Server Error".
                raise
            raise ToolError(f"Job {job['id']} has no log: it has expired.") from None
        yield await asyncio.to_thread(JobLog, file)
