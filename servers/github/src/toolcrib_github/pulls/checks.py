"""The checks and commit statuses of a commit."""

import re
from collections import Counter
from collections.abc import Awaitable, Sequence
from typing import NamedTuple

from toolcrib_shared import Piece, Quoted, ToolError, clipped
from toolcrib_shared.upstream import Json, Refused

from ..actions.jobs import get_conclusion
from ..api.client import Repo, gather_or_cancel
from ..api.pagination import Paginator
from ..formatting import format_field, join_nonempty

_PASSING_CONCLUSIONS = ("success", "skipped", "neutral")
_PENDING_STATES = ("queued", "in_progress", "waiting", "requested", "pending")


class Check(NamedTuple):
    conclusion: str
    name: str
    details: str = ""

    @property
    def is_passing(self) -> bool:
        return self.conclusion in _PASSING_CONCLUSIONS

    @property
    def is_pending(self) -> bool:
        return self.conclusion in _PENDING_STATES


class CheckGroup(NamedTuple):
    label: str
    checks: list[Check]
    has_more: bool
    notice: str = ""

    def format_lines(self) -> list[Piece]:
        """Format the counts, then each check that has not passed."""
        counts = Counter(check.conclusion for check in self.checks)
        summary = ", ".join(f"{number} {name}" for name, number in counts.items()) or "none"
        rows = (Quoted(join_nonempty(*check)) for check in self.checks if not check.is_passing)
        notices = (self.notice, "[Only the first 1,000 were read.]" if self.has_more else "")
        return [f"{self.label}: {summary}", *rows, *filter(None, notices)]


async def fetch_check_runs(repo: Repo, sha: str) -> CheckGroup:
    path = repo.build_path("commits", sha, "check-runs")
    try:
        runs, has_more = await Paginator(repo.api, path, key="check_runs").fetch_all()
    except Refused as error:
        if "not accessible by personal access token" not in str(error):
            raise
        return await _fetch_workflow_runs(repo, sha)
    return CheckGroup("Checks", [_parse_check_run(run) for run in runs], has_more)


def _parse_check_run(run: Json) -> Check:
    location = str(run["details_url"])
    if run["app.slug"] == "github-actions":
        # A workflow can also create checks that are not jobs, such as test reports.
        match = re.search(r"/actions/runs/(\d+)/jobs?/(\d+)", location)
        location = f"(run {match[1]} job {match[2]})" if match else location
    return Check(
        get_conclusion(run), str(run["name"]), join_nonempty(location, run["output.title"])
    )


async def _fetch_workflow_runs(repo: Repo, sha: str) -> CheckGroup:
    """List workflow runs instead of checks, which a fine-grained token cannot read."""
    path = repo.build_path("actions", "runs")
    runs, has_more = await Paginator(repo.api, path, {"head_sha": sha}, "workflow_runs").fetch_all()
    latest: dict[tuple[str, str], Json] = {}
    for run in runs:
        latest.setdefault((str(run["path"]), str(run["event"])), run)
    checks = [
        Check(get_conclusion(run), str(run["path"]).rpartition("/")[2], f"(run {run['id']})")
        for run in latest.values()
    ]
    notice = "[A fine-grained token cannot see the checks of other apps.]"
    return CheckGroup("Workflow runs", checks, has_more, notice)


async def fetch_commit_statuses(repo: Repo, sha: str) -> CheckGroup:
    path = repo.build_path("commits", sha, "status")
    statuses, has_more = await Paginator(repo.api, path, key="statuses").fetch_all()
    checks = [
        Check(
            str(status["state"]),
            str(status["context"]),
            join_nonempty(status["target_url"], status["description"]),
        )
        for status in statuses
    ]
    return CheckGroup("Commit statuses", checks, has_more)


async def describe_unpassed_checks(repo: Repo, sha: str) -> list[str]:
    """Return a line each for the failing checks, the pending ones and any that are unreadable."""

    async def fetch_group(request: Awaitable[CheckGroup]) -> list[Check] | None:
        try:
            return (await request).checks
        except ToolError:
            return None

    groups = await gather_or_cancel(
        fetch_group(fetch_check_runs(repo, sha)), fetch_group(fetch_commit_statuses(repo, sha))
    )
    unpassed = [check for group in groups for check in group or () if not check.is_passing]
    lines = [
        _format_names("Failing checks", [check for check in unpassed if not check.is_pending]),
        _format_names("Pending checks", [check for check in unpassed if check.is_pending]),
        "Some checks could not be read." if None in groups else "",
    ]
    return list(filter(None, lines))


def _format_names(label: str, checks: Sequence[Check]) -> str:
    # Sorted, so that a confirmation has the same text when the tool is re-run for its response.
    names = sorted({clipped(check.name, 60) for check in checks})
    return format_field(label, [*names[:10], f"and {len(names) - 10} more" if names[10:] else ""])
