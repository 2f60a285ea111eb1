"""Merging: directly, through a merge queue, and by auto-merge."""

import re

from .http import HttpError, Router

route = Router()


def get_mergeable_state(repo, pull):
    base, head = repo.get_base_and_head(pull)
    jobs = [job for run in repo.runs if run.sha == head for job in run.jobs]
    unpassed = {job.name for job in jobs if job.conclusion != "success"}
    if not repo.git.merge_trees(base, head):
        return "dirty"
    return "blocked" if unpassed & repo.required_checks else "unstable" if unpassed else "clean"


def list_closed_numbers(pull):
    return [int(n) for n in re.findall(r"(?i)\b(?:fixes|closes|resolves) #(\d+)", pull.body or "")]


@route("PUT ~/pulls/{pull_number}/merge")
def merge_pull(repo, request, number):
    pull, body = repo.get_issue(number, pull=True), request.body or {}
    base, head = repo.get_base_and_head(pull)
    if body.get("sha", head) != head:
        raise HttpError(409, "Head branch was modified. Review and try the merge again.")
    if repo.has_merge_queue:
        raise HttpError(405, "Changes must be made through the merge queue")
    if (
        pull.state != "open"
        or pull.draft
        or get_mergeable_state(repo, pull) in ("dirty", "blocked")
    ):
        raise HttpError(405, "Pull Request is not mergeable")
    parents = (base, head) if body.get("merge_method", "merge") == "merge" else (base,)
    message = body.get("commit_title", f"Merge pull request #{number}")
    commit = repo.git.write_commit(repo.git.merge_trees(base, head), message, *parents)
    pull.merge_commit, pull.merged = repo.git.update_branch(pull.base, commit), (base, head)
    pull.set_state("closed")
    for closed_number in list_closed_numbers(pull):
        repo.get_issue(closed_number).set_state("closed", "completed")
    repo.github.on_merge(repo, commit)
    return {"merged": True, "sha": commit, "message": "Pull Request successfully merged"}
