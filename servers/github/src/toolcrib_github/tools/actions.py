"""GitHub Actions."""

import json
from typing import Annotated, Any, Literal

from toolcrib_shared import (
    Call,
    Effect,
    Piece,
    ToolError,
    count,
    tool,
)
from toolcrib_shared.upstream import Json

from ..actions.diagnosis import diagnose_jobs
from ..actions.jobs import (
    filter_failed,
    format_job_row,
    get_conclusion,
    paginate_jobs,
    read_log,
)
from ..api.client import Repo, gather_or_cancel
from ..api.pagination import MAX_PAGE_SIZE, Paginator
from ..api.write_verification import (
    build_change_verifier,
    build_new_item_verifier,
    build_state_verifier,
)
from ..formatting import format_datetime, format_row, shorten_sha
from ..repository.refs import validate_ref
from ..state import GitHubState
from .arguments import OptionalPositiveInt, OptionalString

Workflow = Annotated[str, "File name, such as ci.yml."]
RunStatus = Literal[
    "queued",
    "in_progress",
    "waiting",
    "pending",
    "requested",
    "completed",
    "success",
    "failure",
    "cancelled",
    "timed_out",
    "skipped",
    "neutral",
    "stale",
    "action_required",
]


@tool(Effect.READ, paged=True)
async def list_workflows(
    call: Call[GitHubState], owner: OptionalString = None, repo: OptionalString = None
) -> str:
    """List workflows."""
    target = call.state.resolve_repo(owner, repo)
    return await Paginator(
        target.api, target.build_path("actions", "workflows"), key="workflows"
    ).render_page(
        call.page,
        lambda item: format_row(item["path"], item["state"], item["name"]),
        "workflows",
        row_count=MAX_PAGE_SIZE,
    )


@tool(Effect.READ, paged=True)
async def list_workflow_runs(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    workflow_id: Workflow | None = None,
    branch: OptionalString = None,
    event: OptionalString = None,
    status: RunStatus | None = None,
) -> str:
    """List workflow runs, newest first."""
    params = {"branch": branch or None, "event": event or None, "status": status}
    paginator = _paginate_runs(call.state.resolve_repo(owner, repo), workflow_id, params)
    paginator.max_results = 1000 if any(params.values()) else None
    return await paginator.render_page(call.page, _format_run_row, "runs")


def _get_workflow_segments(workflow_id: str) -> tuple[str, str]:
    return "workflows", workflow_id.rpartition("/")[2]


def _paginate_runs(repo: Repo, workflow_id: str | None, params: dict[str, Any]) -> Paginator:
    path = repo.build_path(
        "actions", *(_get_workflow_segments(workflow_id) if workflow_id else ()), "runs"
    )
    return Paginator(repo.api, path, params | {"exclude_pull_requests": True}, "workflow_runs")


def _format_run_row(run: Json) -> list[Piece]:
    return format_row(
        f"run {run['id']}",
        get_conclusion(run),
        int(run["run_attempt"]) > 1 and f"(attempt {run['run_attempt']})",
        format_datetime(run["run_started_at"] or run["created_at"]),
        str(run["path"]).rpartition("/")[2],
        run["event"],
        run["head_branch"],
        shorten_sha(run["head_sha"]),
        run["display_title"],
    )


@tool(Effect.READ, paged=True)
async def get_workflow_run(
    call: Call[GitHubState],
    run_id: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
) -> str:
    """Get a workflow run and its jobs."""
    target, run_id = call.state.resolve_item(owner, repo, run_id=run_id)
    jobs = paginate_jobs(target, run_id)
    run, _ = await gather_or_cancel(
        target.get_json("actions", "runs", run_id), jobs.prefetch_page()
    )
    intro = [str(run["html_url"]), *_format_run_row(run)]
    return await jobs.render_page(
        call.page, lambda job: [format_job_row(job)], "jobs", row_count=None, intro=lambda _: intro
    )


@tool(Effect.READ, paged=True)
async def get_job_logs(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    run_id: Annotated[OptionalPositiveInt, "For all its failed jobs."] = None,
    job_id: OptionalPositiveInt = None,
    search: Annotated[OptionalString, "Show the job's lines containing this."] = None,
    start_line: Annotated[OptionalPositiveInt, "Read the job's log from here."] = None,
) -> str:
    """Get the failed tests, errors and log excerpts of a CI run or job."""
    target, reference = call.state.resolve_reference(owner, repo)
    run_id = reference.resolve_id("run_id", run_id)
    if job_id := reference.resolve_id("job_id", job_id):
        job = await target.get_json("actions", "jobs", job_id)
        if search or start_line:
            return await read_log(target, job, call.page, start_line or 1, search)
        return await diagnose_jobs(target, [job], call.page)
    if not run_id or search or start_line:
        raise ToolError("Pass run_id or job_id. search and start_line need job_id.")
    jobs, _ = await paginate_jobs(target, run_id).fetch_all()
    if failed_jobs := filter_failed(jobs):
        return await diagnose_jobs(target, failed_jobs, call.page)
    run = await target.get_json("actions", "runs", run_id)
    hint = "" if jobs else " If it failed to start, the workflow's file may be invalid."
    job_count = count(len(jobs), "job")
    return f"Run {run_id} ({get_conclusion(run)}) has {job_count}, and none failed.{hint}"


# A workflow may deploy or delete anything.
@tool(Effect.DESTRUCTIVE)
async def rerun_workflow_run(
    call: Call[GitHubState],
    run_id: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
    job_id: Annotated[OptionalPositiveInt, "Only this job and its dependents."] = None,
    failed_only: bool = True,
) -> str:
    """Rerun a completed workflow run or one job."""
    target, reference = call.state.resolve_reference(owner, repo)
    if job_id := reference.resolve_id("job_id", job_id):
        job_run_id = int((await target.get_json("actions", "jobs", job_id))["run_id"])
        if run_id and run_id != job_run_id:
            raise ToolError(f"Job {job_id} belongs to run {job_run_id}, not {run_id}.")
        run_id, subject = job_run_id, f"job {job_id}"
        path = target.build_path("actions", "jobs", job_id, "rerun")
    else:
        run_id = reference.require_id("run_id", run_id)
        subject = "the failed jobs" if failed_only else "all jobs"
        endpoint = "rerun-failed-jobs" if failed_only else "rerun"
        path = target.build_path("actions", "runs", run_id, endpoint)
    run_path = target.build_path("actions", "runs", run_id)
    attempt = str((await target.api.get_json(run_path))["run_attempt"])
    verify_write = build_change_verifier(target.api, run_path, "run_attempt", attempt)
    _, note = await target.api.write_verified("POST", path, verify=verify_write)
    return f"Restarted {subject} of run {run_id}. get_workflow_run shows the new job ids.{note}"


@tool(Effect.DESTRUCTIVE)
async def cancel_workflow_run(
    call: Call[GitHubState],
    run_id: OptionalPositiveInt = None,
    owner: OptionalString = None,
    repo: OptionalString = None,
) -> str:
    """Cancel a workflow run."""
    target, run_id = call.state.resolve_item(owner, repo, run_id=run_id)
    path = target.build_path("actions", "runs", run_id)
    if (run := await target.api.get_json(path))["status"] == "completed":
        return f"Run {run_id} has already completed ({get_conclusion(run)}). Nothing was cancelled."
    verify_write = build_state_verifier(target.api, path, {"conclusion": "cancelled"})
    _, note = await target.api.write_verified("POST", f"{path}/cancel", verify=verify_write)
    return f"GitHub is cancelling run {run_id}. get_workflow_run shows when it has stopped.{note}"


@tool(Effect.DESTRUCTIVE)
async def run_workflow(
    call: Call[GitHubState],
    workflow_id: Workflow,
    owner: OptionalString = None,
    repo: OptionalString = None,
    ref: Annotated[OptionalString, "Default: the default branch."] = None,
    inputs: dict[str, Any] | None = None,
) -> str:
    """Start a workflow that has a workflow_dispatch trigger."""
    target = call.state.resolve_repo(owner, repo)
    ref = validate_ref(ref or await target.get_default_branch())
    string_inputs = {
        k: v if isinstance(v, str) else json.dumps(v) for k, v in (inputs or {}).items()
    }
    body: dict[str, Any] = {"ref": ref, "inputs": string_inputs}
    if not target.api.is_enterprise_server:  # Older versions reject unknown fields.
        body["return_run_details"] = True
    recent_runs = _paginate_runs(target, workflow_id, {"event": "workflow_dispatch"})
    recent_runs.max_requests = 1
    verify_write = build_new_item_verifier(
        recent_runs, {"head_branch": ref.removeprefix("refs/heads/")}
    )
    path = target.build_path("actions", *_get_workflow_segments(workflow_id), "dispatches")
    started, note = await target.api.write_verified("POST", path, body, verify=verify_write)
    run_id = started["workflow_run_id"] or started["id"]
    run = f"as run {run_id}" if run_id else "and list_workflow_runs will soon show it"
    return f"Started {workflow_id} on {ref}, {run}.{note}"


TOOLS = [
    list_workflows,
    list_workflow_runs,
    get_workflow_run,
    get_job_logs,
    rerun_workflow_run,
    cancel_workflow_run,
    run_workflow,
]
