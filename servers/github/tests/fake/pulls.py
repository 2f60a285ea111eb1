"""Pull requests, their reviews and their merges."""

import re

from . import payloads
from .http import HttpError, Response, Router
from .issues import filter_and_sort
from .merges import get_mergeable_state
from .model import Comment, Review, Thread

route = Router()
_URLS = "comments commits diff issue patch review_comment review_comments statuses"
_LINKS = "comments commits statuses html issue review_comments review_comment self"
_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def _build_validation_error(message):
    return HttpError(422, "Validation Failed", errors=[{"code": "custom", "message": message}])


def _list_changed_files(repo, base, head):
    return repo.git.list_changed_files(repo.git.run_text("merge-base", base, head), head)


def _build_team(slug):
    fields = payloads.build_ids(1) | payloads.build_urls(
        "https://x.example/team", "html members repositories"
    )
    fields |= payloads.fill_fields("name slug", slug) | payloads.fill_fields(
        "description parent", None
    )
    return fields | {"permission": "pull", "type": "organization"}


def _build_auto_merge(repo, pull):
    fields = {"enabled_by": payloads.build_user(repo.github.user), "merge_method": pull.auto_merge}
    return fields | payloads.fill_fields("commit_title commit_message", "")


def _build_pull(repo, pull, shas):
    def build_branch(repository, branch, sha):
        names = {"label": f"{repository.owner}:{branch}", "ref": branch, "sha": sha}
        return names | {
            "repo": payloads.build_repository(repository),
            "user": payloads.build_user(repository.owner),
        }

    url = f"{repo.url}/pulls/{pull.number}"
    return {
        **payloads.build_urls(url, _URLS),
        **payloads.build_links(url, _LINKS),
        **payloads.build_issue_or_pull(repo, pull),
        **payloads.fill_fields("active_lock_reason", None),
        "merge_commit_sha": pull.merge_commit or "f" * 40,  # Until then, a test merge.
        "auto_merge": pull.auto_merge and _build_auto_merge(repo, pull),
        "base": build_branch(repo, pull.base, shas[0]),
        "head": build_branch(pull.head_repo, pull.head, shas[1]),
        "draft": pull.draft,
        "merged_at": pull.closed_at if pull.merged else None,
        "requested_reviewers": [payloads.build_user(name) for name in pull.reviewers],
        "requested_teams": [_build_team(slug) for slug in pull.teams],
    }


@route("GET ~/pulls/{pull_number}")
def get_pull(repo, request, number):
    pull = repo.get_issue(number, pull=True)
    base, head = shas = repo.get_base_and_head(pull)
    files, state = _list_changed_files(repo, *shas), get_mergeable_state(repo, pull)
    return _build_pull(repo, pull, shas) | {
        **{key: sum(file[key] for file in files) for key in ("additions", "deletions")},
        "changed_files": len(files),
        "commits": len(repo.git.list_commits(f"{base}..{head}")),
        "comments": len(pull.comments),
        "review_comments": sum(len(thread.comments) for thread in pull.threads),
        "mergeable": state != "dirty",
        "mergeable_state": state,
        "merged": bool(pull.merged),
        "merged_by": payloads.build_user(pull.closed_by) if pull.merged else None,
        "maintainer_can_modify": False,
    }


@route("GET ~/pulls")
def list_pulls(repo, request):
    query, tips = request.query, repo.git.list_refs("refs/heads")
    head = query.get("head") if ":" in query.get("head", "") else None
    matches = [
        pull
        for pull in filter_and_sort(repo.issues.values(), query)
        if pull.head
        and head in (None, f"{pull.head_repo.owner}:{pull.head}")
        and query.get("base") in (None, pull.base)
    ]

    def serialize_pull(pull):
        is_same_repository = pull.head_repo is repo
        return _build_pull(
            repo,
            pull,
            (tips[pull.base], tips[pull.head])
            if is_same_repository
            else repo.get_base_and_head(pull),
        )

    return request.paginate_items(matches, serialize=serialize_pull)


@route("POST ~/pulls")
def create_pull(repo, request):
    body = request.body
    owner, colon, branch = body["head"].rpartition(":")
    if "head_repo" in body:
        repository = repo.github.get_repository(body["head_repo"])
    else:
        repository = repo.find_fork(owner) if colon and owner != repo.owner else repo
    head, base = (
        repository and repo.fetch_branch(repository, branch),
        repo.git.get_branch_sha(body["base"]),
    )
    if not (head and base):
        error = {"resource": "PullRequest", "field": "base" if head else "head", "code": "invalid"}
        raise HttpError(422, "Validation Failed", errors=[error])
    others = (p for p in repo.issues.values() if p.state == "open" and p.base == body["base"])
    if any((other.head_repo, other.head) == (repository, branch) for other in others):
        raise _build_validation_error(
            f"A pull request already exists for {repository.owner}:{branch}."
        )
    if not repo.git.list_commits(f"{base}..{head}"):
        raise _build_validation_error(f"No commits between {body['base']} and {branch}")
    fields = {name: body[name] for name in ("body", "base", "draft") if name in body}
    pull = repo.add_pull(body["title"], branch, head_repo=repository, **fields)
    return Response(201, get_pull(repo, request, pull.number))


@route("PATCH ~/pulls/{pull_number}")
def update_pull(repo, request, number):
    pull = repo.get_issue(number, pull=True)
    pull.set_state(request.body.get("state", pull.state))
    vars(pull).update(request.body)
    return get_pull(repo, request, number)


@route("GET ~/pulls/{pull_number}/files")
def list_files(repo, request, number):
    files = _list_changed_files(repo, *repo.get_base_and_head(repo.get_issue(number, pull=True)))
    return request.paginate_items(
        files[:3000], serialize=lambda file: payloads.build_changed_file(repo, file)
    )


@route("POST ~/pulls/{pull_number}/requested_reviewers")
def request_reviewers(repo, request, number):
    pull = repo.get_issue(number, pull=True)
    if "outsider" in request.body["reviewers"]:
        raise HttpError(422, "Reviews may only be requested from collaborators.")
    pull.reviewers += [name for name in request.body["reviewers"] if name != "nobody"]
    pull.teams += request.body["team_reviewers"]
    return Response(201, _build_pull(repo, pull, repo.get_base_and_head(pull)))


@route("DELETE ~/pulls/{pull_number}/requested_reviewers")
def remove_reviewers(repo, request, number):
    pull = repo.get_issue(number, pull=True)
    pull.reviewers = [name for name in pull.reviewers if name not in request.body["reviewers"]]
    pull.teams = [slug for slug in pull.teams if slug not in request.body["team_reviewers"]]
    return _build_pull(repo, pull, repo.get_base_and_head(pull))


def _build_review(repo, number, review):
    url = f"{repo.html_url}/pull/{number}#pullrequestreview-{review.id}"
    return {
        **payloads.build_authored(review),
        **payloads.fill_fields("html_url pull_request_url", url),
        **payloads.build_links(repo.url, "html pull_request"),
        "body": review.body,
        "state": review.state,
        "commit_id": review.commit_id,
        **({} if review.state == "PENDING" else {"submitted_at": review.created_at}),
    }


@route("GET ~/pulls/{pull_number}/reviews")
def list_reviews(repo, request, number):
    reviews = repo.get_issue(number, pull=True).reviews
    return request.paginate_items(
        reviews, serialize=lambda review: _build_review(repo, number, review)
    )


def _is_in_diff(comment, files):
    patch = next((f.get("patch", "") for f in files if f["filename"] == comment["path"]), "")
    sign = "-" if comment.get("side") == "LEFT" else r"\+"
    hunks = re.findall(rf"(?m)^@@[^@]*{sign}(\d+)(?:,(\d+))?", patch)
    last = comment["line"]
    first = comment.get("start_line", last)
    is_range_valid = first < last or "start_line" not in comment
    return is_range_valid and any(
        int(at) <= first <= last < int(at) + int(n or 1) for at, n in hunks
    )


@route("POST ~/pulls/{pull_number}/reviews")
def create_review(repo, request, number):
    pull, body = repo.get_issue(number, pull=True), request.body
    shas, comments = repo.get_base_and_head(pull), body.get("comments", [])
    if any(review.state == "PENDING" for review in pull.reviews):
        errors = ["User can only have one pending review per pull request"]
        raise HttpError(422, "Unprocessable Entity", errors=errors)
    if body["event"] != "COMMENT" and pull.user == repo.github.user:
        raise HttpError(
            422, "Unprocessable Entity", errors=["Can not approve your own pull request"]
        )
    if not all(_is_in_diff(comment, _list_changed_files(repo, *shas)) for comment in comments):
        raise HttpError(422, "Unprocessable Entity", errors=["Line could not be resolved"])
    review = Review(_STATES[body["event"]], body.get("body", ""), body.get("commit_id", shas[1]))
    pull.reviews.append(review)
    pull.threads += [Thread(c["path"], c["line"], [Comment(c["body"])]) for c in comments]
    return _build_review(repo, number, review)


def _find_review(repo, number, review_id, state=None):
    for review in repo.get_issue(number, pull=True).reviews:
        if review.id == int(review_id) and state in (None, review.state):
            return review
    raise HttpError(404)


@route("GET ~/pulls/{pull_number}/reviews/{review_id}")
def get_review(repo, request, number, review_id):
    return _build_review(repo, number, _find_review(repo, number, review_id))


@route("POST ~/pulls/{pull_number}/reviews/{review_id}/events")
def submit_review(repo, request, number, review_id):
    review = _find_review(repo, number, review_id, "PENDING")
    review.state, review.body = _STATES[request.body["event"]], request.body.get("body", "")
    return _build_review(repo, number, review)


@route("DELETE ~/pulls/{pull_number}/reviews/{review_id}")
def delete_review(repo, request, number, review_id):
    repo.get_issue(number).reviews.remove(
        review := _find_review(repo, number, review_id, "PENDING")
    )
    return _build_review(repo, number, review)


def _build_review_comment(repo, number, thread, comment):
    url = f"{repo.html_url}/pull/{number}#discussion_r{comment.id}"
    return {
        **payloads.build_authored(comment),
        **payloads.fill_fields("url html_url pull_request_url", url),
        **payloads.build_links(repo.url, "self html pull_request"),
        **payloads.fill_fields("position original_position", thread.line),
        **payloads.fill_fields("diff_hunk commit_id original_commit_id", ""),
        "pull_request_review_id": None,
        "path": thread.path,
        "body": comment.body,
        **({} if comment is thread.comments[0] else {"in_reply_to_id": thread.comments[0].id}),
    }


@route("GET ~/pulls/{pull_number}/comments")
def list_review_comments(repo, request, number):
    threads = repo.get_issue(number, pull=True).threads
    return request.paginate_items(
        [_build_review_comment(repo, number, t, c) for t in threads for c in t.comments]
    )


@route("POST ~/pulls/{pull_number}/comments/{comment_id}/replies")
def create_reply(repo, request, number, comment_id):
    pull = repo.get_issue(number, pull=True)
    thread = next((t for t in pull.threads if str(t.comments[0].id) == comment_id), None)
    if thread is None:
        raise HttpError(404)
    thread.comments.append(comment := Comment(request.body["body"]))
    pull.reviews.append(Review("COMMENTED"))
    return Response(201, _build_review_comment(repo, number, thread, comment))


@route("PUT ~/pulls/{pull_number}/update-branch")
def update_branch(repo, request, number):
    pull = repo.get_issue(number, pull=True)
    repository, head = pull.head_repo, repo.get_base_and_head(pull)[1]
    if request.body.get("expected_head_sha", head) != head:
        raise HttpError(422, "expected head sha didn't match current head ref.")
    base = repository.fetch_branch(repo, pull.base)
    if not (tree := repository.git.merge_trees(head, base)):
        raise HttpError(422, "merge conflict between base and head")
    repository.git.update_branch(
        pull.head, repository.git.write_commit(tree, f"Merge {pull.base}", head, base)
    )
    return Response(202, {"message": "Updating pull request branch.", "url": repo.html_url})
