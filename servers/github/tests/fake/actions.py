"""Workflows, runs, jobs, logs and checks."""

from . import payloads
from .http import HttpError, Response, Router
from .model import Job

route = Router()
_RUN_URLS = "html jobs logs check_suite cancel rerun artifacts workflow"


def _build_status(conclusion):
    return {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}


def _wrap_with_count(key, items):
    return lambda page_items: {"total_count": len(items), key: page_items}


def _list_workflow_paths(repo):
    return [entry.path for entry in repo.git.list_entries("main", paths=[".github/workflows/"])]


@route("GET ~/actions/workflows")
def list_workflows(repo, request):
    common = (
        payloads.build_entity(repo)
        | payloads.build_urls(request.url, "html badge")
        | {"state": "active"}
    )
    matches = [common | {"path": path, "name": "CI"} for path in _list_workflow_paths(repo)]
    return request.paginate_items(matches, _wrap_with_count("workflows", matches))


def _get_conclusion(run):
    conclusions = {job.conclusion for job in run.jobs} or {"failure"}
    return next(end for end in (None, "failure", "cancelled", "success") if end in conclusions)


def _build_run(repo, run):
    return {
        **payloads.build_entity(run),
        **payloads.build_urls(f"{repo.url}/actions/runs/{run.id}", _RUN_URLS),
        **payloads.fill_fields("repository head_repository", payloads.build_repository(repo)),
        **payloads.fill_fields("run_number workflow_id", 1),
        **_build_status(_get_conclusion(run)),
        "head_branch": run.branch,
        "head_sha": run.sha,
        "head_commit": None,
        "event": run.event,
        "run_attempt": run.attempt,
        "pull_requests": [],
        "path": f".github/workflows/{run.workflow}",
        "display_title": "Change files",
    }


@route("GET ~/actions/runs")
@route("GET ~/actions/workflows/{workflow_id}/runs")
def list_runs(repo, request, workflow=None):
    query = request.query
    matches = [
        run
        for run in reversed(repo.runs)
        if workflow in (None, run.workflow)
        and query.get("branch") in (None, run.branch)
        and query.get("head_sha") in (None, run.sha)
        and query.get("event") in (None, run.event)
        and query.get("status")
        in (None, *filter(None, _build_status(_get_conclusion(run)).values()))
    ]
    return request.paginate_items(
        matches, _wrap_with_count("workflow_runs", matches), lambda run: _build_run(repo, run)
    )


def _get_first(items):
    if (item := next(items, None)) is None:
        raise HttpError(404)
    return item


def _find_run(repo, run_id):
    return _get_first(run for run in repo.runs if run.id == int(run_id))


def _find_job(repo, job_id):
    return _get_first((run, job) for run in repo.runs for job in run.jobs if job.id == int(job_id))


@route("GET ~/actions/runs/{run_id}")
def get_run(repo, request, run_id):
    return _build_run(repo, _find_run(repo, run_id))


def _build_job_base(repo, run, job):
    return {
        **payloads.build_entity(job),
        **payloads.build_urls(f"{repo.url}/actions/jobs/{job.id}", "run html check_run"),
        "details_url": f"{repo.html_url}/actions/runs/{run.id}/job/{job.id}",
        **_build_status(job.conclusion),
        **payloads.fill_fields("started_at completed_at", job.created_at),
        "name": job.name,
        "head_sha": run.sha,
    }


def _build_job(repo, run, job):
    steps = [
        {"number": number, "name": name, "started_at": started_at, "completed_at": completed_at}
        | _build_status(conclusion)
        for number, (name, conclusion, started_at, completed_at) in enumerate(job.steps, 1)
    ]
    runner = payloads.fill_fields("runner_id runner_name runner_group_id runner_group_name", None)
    fields = {"run_id": run.id, "workflow_name": "CI", "head_branch": run.branch, "labels": []}
    return _build_job_base(repo, run, job) | runner | fields | {"steps": steps}


@route("GET ~/actions/runs/{run_id}/jobs")
def list_jobs(repo, request, run_id):
    run = _find_run(repo, run_id)
    return request.paginate_items(
        run.jobs, _wrap_with_count("jobs", run.jobs), lambda job: _build_job(repo, run, job)
    )


@route("GET ~/actions/jobs/{job_id}")
def get_job(repo, request, job_id):
    return _build_job(repo, *_find_job(repo, job_id))


@route("GET ~/actions/jobs/{job_id}/logs")
def get_log(repo, request, job_id):
    _, job = _find_job(repo, job_id)
    if job.log is None or not job.conclusion:
        raise HttpError(404)
    repo.github.logs[job.id] = job.log
    return Response(302, None, {"Location": f"{repo.github.web_url}/logs/{job.id}?signature=x"})


@route("POST ~/actions/runs/{run_id}/rerun")
@route("POST ~/actions/runs/{run_id}/rerun-failed-jobs")
def rerun_workflow(repo, request, run_id):
    _find_run(repo, run_id).attempt += 1
    return Response(201, {})


@route("POST ~/actions/jobs/{job_id}/rerun")
def rerun_job(repo, request, job_id):
    _find_job(repo, job_id)[0].attempt += 1
    return Response(201, {})


@route("POST ~/actions/runs/{run_id}/cancel")
def cancel_run(repo, request, run_id):
    if _get_conclusion(run := _find_run(repo, run_id)):
        raise HttpError(409, "Cannot cancel a workflow run that is completed.")
    for job in run.jobs:
        job.conclusion = job.conclusion or "cancelled"
    return Response(202, {})


@route("POST ~/actions/workflows/{workflow_id}/dispatches")
def dispatch_workflow(repo, request, workflow):
    body = request.body
    if f".github/workflows/{workflow}" not in _list_workflow_paths(repo):
        raise HttpError(404)
    fields = {"workflow": workflow, "event": "workflow_dispatch", "inputs": body.get("inputs")}
    run = repo.add_run(Job("build", None), branch=body["ref"], **fields)
    if not body.get("return_run_details"):
        return Response(204)
    return {"workflow_run_id": run.id} | payloads.fill_fields("run_url html_url", request.url)


@route("GET ~/commits/{ref}/check-runs")
def list_checks(repo, request, sha):
    if repo.private and repo.github.token.startswith("github_pat_"):
        raise HttpError(403, "Resource not accessible by personal access token")
    app = payloads.build_entity(repo) | {
        "slug": "github-actions",
        "name": "GitHub Actions",
        "events": [],
    }
    app |= payloads.fill_fields("description external_url html_url", repo.url)
    app |= {"owner": payloads.build_user("github"), "permissions": {}}
    output = payloads.fill_fields("title summary text", None) | {"annotations_count": 0}
    fields = {"app": app, "output": output | {"annotations_url": repo.url}, "pull_requests": []}
    fields |= payloads.fill_fields("external_id check_suite", None)
    runs = (run for run in repo.runs if run.sha == sha)
    matches = [_build_job_base(repo, run, job) | fields for run in runs for job in run.jobs]
    return request.paginate_items(matches, _wrap_with_count("check_runs", matches))


@route("GET ~/commits/{ref}/status")
def get_combined_status(repo, request, sha):
    common = (
        payloads.build_entity(repo)
        | payloads.build_urls(repo.html_url, "target avatar")
        | {"description": None}
    )
    matches = [common | {"context": name, "state": state} for name, state in repo.statuses.items()]
    envelope = {"state": "pending", "sha": sha, "repository": payloads.build_repository(repo)}
    envelope |= payloads.build_urls(request.url, "commit")
    return request.paginate_items(
        matches, lambda page_items: envelope | _wrap_with_count("statuses", matches)(page_items)
    )
