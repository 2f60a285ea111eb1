"""GraphQL operations, dispatched by name. Tests validate each response against GitHub's schema."""

import re
from itertools import starmap

from . import payloads
from .http import Router
from .merges import get_mergeable_state, list_closed_numbers

route = Router()


class _RejectedError(Exception):
    pass


@route("POST /graphql")
def execute_operation(github, request):
    operation = re.search(r"(?:query|mutation) (\w+)", request.body["query"])[1]
    try:
        return {"data": _OPERATIONS[operation](github, **request.body["variables"])}
    except _RejectedError as error:
        return {"data": None, "errors": [{"type": "UNPROCESSABLE", "message": str(error)}]}
    except (StopIteration, KeyError):
        error = {"type": "NOT_FOUND", "message": "Could not resolve to a node with that id."}
        return {"data": None, "errors": [error]}


def _iter_pulls(github):
    return ((repo, pull) for repo, pull in github.iter_issues() if pull.head)


def _find_node(github, id):
    pairs = github.iter_issues()
    return next(pair for pair in pairs if payloads.build_ids(pair[1].id)["node_id"] == id)


def _find_repository(github, owner, name):
    full_name = f"{owner}/{name}".lower()
    return github.renamed_repositories.get(full_name) or github.repositories[full_name]


def _find_thread(github, id):
    all_items = (
        (repo, pull, thread) for repo, pull in _iter_pulls(github) for thread in pull.threads
    )
    return next(item for item in all_items if item[2].node_id == id)


def _build_comment(comment):
    fields = {"body": comment.body, "created_at": comment.created_at}
    fields["author_association"] = payloads.build_authored(comment)["author_association"]
    return fields | {"user": comment.user and {"login": comment.user}}


def _query_threads(github, owner, name, number, after):
    repo = _find_repository(github, owner, name)
    threads, start = repo.issues[number].threads, int(after or 0)
    nodes = [
        {
            "id": thread.node_id,
            "isResolved": thread.is_resolved,
            "isOutdated": False,
            "path": thread.path,
            "line": thread.line,
            "originalLine": thread.line,
            "comments": {
                "totalCount": len(thread.comments),
                "nodes": [_build_comment(comment) for comment in thread.comments[:100]],
            },
        }
        for thread in threads[start : start + 100]
    ]
    page_info = {"hasNextPage": start + 100 < len(threads), "endCursor": str(start + 100)}
    pull = {"reviewThreads": {"pageInfo": page_info, "nodes": nodes}}
    is_queued = repo.issues[number].is_queued
    pull["mergeQueueEntry"] = {"position": 1, "state": "AWAITING_CHECKS"} if is_queued else None
    return {"repository": {"nameWithOwner": repo.full_name, "pullRequest": pull}}


def _query_thread(github, id):
    if any(payloads.build_ids(pull.id)["node_id"] == id for _, pull in _iter_pulls(github)):
        return {"node": {"__typename": "PullRequest"}}
    repo, pull, thread = _find_thread(github, id)
    node = {
        "__typename": "PullRequestReviewThread",
        "isResolved": thread.is_resolved,
        "repository": {"nameWithOwner": repo.full_name},
        "pullRequest": {"number": pull.number},
        "comments": {"nodes": [{"fullDatabaseId": str(thread.comments[0].id)}]},
    }
    return {"node": node}


def _build_resolve_mutation(field, is_resolved):
    def run_mutation(github, id):
        _find_thread(github, id)[2].is_resolved = is_resolved
        return {field: {"thread": {"isResolved": is_resolved}}}

    return run_mutation


def _build_draft_mutation(field, is_draft):
    def run_mutation(github, id):
        _find_node(github, id)[1].draft = is_draft
        return {field: {"pullRequest": {"isDraft": is_draft}}}

    return run_mutation


def _build_repository(repo):
    return {"repository": {"nameWithOwner": repo.full_name, "isPrivate": repo.private}}


def _build_related(repo, item):
    state = "MERGED" if item.merged else item.state.upper()
    return {"number": item.number, "title": item.title, "state": state} | _build_repository(repo)


def _query_relations(github, owner, name, number):
    repo = _find_repository(github, owner, name)
    if (issue := repo.issues[number]).head:
        return {"repository": {"issueOrPullRequest": {"__typename": "PullRequest"}}}
    parents = (pair for pair in github.iter_issues() if (repo, issue) in pair[1].children)
    originals = (pair for pair in github.iter_issues() if pair[1].id == issue.duplicate_issue_id)
    pulls = [p for p in repo.issues.values() if p.head and number in list_closed_numbers(p)]
    node = {
        "__typename": "Issue",
        "parent": next(starmap(_build_related, parents), None),
        "duplicateOf": next(starmap(_build_related, originals), None),
        "closedByPullRequestsReferences": {
            "pageInfo": {"hasNextPage": len(pulls) > 25},
            "nodes": [_build_related(repo, pull) for pull in pulls[:25]],
        },
    }
    return {"repository": {"issueOrPullRequest": node}}


def _query_repositories(github, ids):
    repos = [_find_node(github, id)[0] for id in ids]
    return {"nodes": [{"__typename": "Issue"} | _build_repository(repo) for repo in repos]}


def _query_merge_state(github, id):
    repo, pull = _find_node(github, id)
    node = {
        "__typename": "PullRequest",
        "isMergeQueueEnabled": repo.has_merge_queue,
        "isInMergeQueue": pull.is_queued,
        "autoMergeRequest": pull.auto_merge and {"mergeMethod": pull.auto_merge.upper()},
    }
    return {"node": node}


def _find_mergeable(github, id, head, states):
    repo, pull = _find_node(github, id)
    if head != repo.get_base_and_head(pull)[1]:
        raise _RejectedError("Head sha didn't match expected head sha")
    if (state := get_mergeable_state(repo, pull)) not in states:
        raise _RejectedError(f"Pull request is in {state} status")
    return pull


def _enqueue_pull(github, id, head):
    _find_mergeable(github, id, head, ("clean", "unstable")).is_queued = True
    return {"enqueuePullRequest": {"clientMutationId": None}}


def _enable_auto_merge(github, id, head, method="MERGE", title=None, message=None):
    _find_mergeable(github, id, head, ("blocked",)).auto_merge = method.lower()
    return {"enablePullRequestAutoMerge": {"clientMutationId": None}}


def _build_cancel_mutation(field, **changes):
    def run_mutation(github, id):
        vars(_find_node(github, id)[1]).update(changes)
        return {field: {"clientMutationId": None}}

    return run_mutation


_OPERATIONS = {
    "Threads": _query_threads,
    "Thread": _query_thread,
    "IssueRelations": _query_relations,
    "IssueRepositories": _query_repositories,
    "MergeState": _query_merge_state,
    "Enqueue": _enqueue_pull,
    "EnableAutoMerge": _enable_auto_merge,
    "Dequeue": _build_cancel_mutation("dequeuePullRequest", is_queued=False),
    "DisableAutoMerge": _build_cancel_mutation("disablePullRequestAutoMerge", auto_merge=None),
    "Resolve": _build_resolve_mutation("resolveReviewThread", True),
    "Unresolve": _build_resolve_mutation("unresolveReviewThread", False),
    "MarkReady": _build_draft_mutation("markPullRequestReadyForReview", False),
    "MarkDraft": _build_draft_mutation("convertPullRequestToDraft", True),
}
