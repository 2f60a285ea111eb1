"""Issues, with their comments, labels, assignees, sub-issues and milestones."""

from datetime import datetime, timedelta
from urllib.parse import urlencode

from . import payloads
from .http import HttpError, Response, Router
from .model import Comment, get_timestamp

route = Router()


def filter_and_sort(items, query):
    """Filter by state, and sort newest first unless `direction` is `asc`."""
    expected = [item for item in items if query.get("state", "open") in (item.state, "all")]
    return expected if query.get("direction") == "asc" else expected[::-1]


@route("GET ~/issues")
def list_issues(repo, request):
    query = request.query
    labels = set(query["labels"].split(",")) if "labels" in query else set()
    matches = [
        item
        for item in filter_and_sort(repo.issues.values(), query)
        if labels <= set(item.labels)
        and item.created_at >= query.get("since", "")
        and ("assignee" not in query or query["assignee"] in item.assignees)
        and query.get("milestone") in (None, str(item.milestone))
    ]
    size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
    start = (page - 1) * size
    if "after" in query:
        start = [f"at{item.id}" for item in matches].index(query["after"]) + 1
    elif start >= 1000:
        raise HttpError(
            422, "Pagination with the page parameter is not supported for large datasets"
        )
    page_items = matches[start : start + size]
    headers = {}
    if start + size < len(matches):  # A cursor beside the number, and no last page.
        next_query = urlencode(query | {"after": f"at{page_items[-1].id}", "page": page + 1})
        headers["Link"] = f'<{request.url}?{next_query}>; rel="next"'
    return Response(200, [payloads.build_issue(repo, item) for item in page_items], headers)


def _filter_assignable(names):
    return [name for name in names if name != "outsider"]


def _set_fields(repo, issue, body):
    issue.set_state(body.get("state", issue.state), body.get("state_reason"))
    for name, value in body.items():
        is_permitted = repo.can_push or name not in ("labels", "assignees", "milestone")
        if is_permitted and name != "state_reason":
            setattr(issue, name, _filter_assignable(value) if name == "assignees" else value)
    return payloads.build_issue(repo, issue)


@route("POST ~/issues")
def create_issue(repo, request):
    if not request.body["title"].strip():
        missing = {"resource": "Issue", "code": "missing_field", "field": "title"}
        raise HttpError(422, "Validation Failed", errors=[missing])
    return Response(201, _set_fields(repo, repo.add_issue(""), request.body))


@route("GET ~/issues/{issue_number}")
def get_issue(repo, request, number):
    return payloads.build_issue(repo, repo.get_issue(number))


@route("PATCH ~/issues/{issue_number}")
def update_issue(repo, request, number):
    return _set_fields(repo, repo.get_issue(number), request.body)


def _build_comment(repo, number, comment):
    url = f"{repo.html_url}/issues/{number}#issuecomment-{comment.id}"
    return (
        payloads.build_authored(comment)
        | payloads.fill_fields("url html_url issue_url", url)
        | {"body": comment.body}
    )


@route("GET ~/issues/{issue_number}/comments")
def list_comments(repo, request, number):
    since = request.query.get("since", "")
    matches = [
        comment for comment in repo.get_issue(number).comments if comment.created_at >= since
    ]
    return request.paginate_items(
        matches, serialize=lambda comment: _build_comment(repo, number, comment)
    )


@route("POST ~/issues/{issue_number}/comments")
def add_comment(repo, request, number):
    repo.get_issue(number).comments.append(comment := Comment(request.body["body"]))
    return Response(201, _build_comment(repo, number, comment))


@route("GET ~/issues/comments/{comment_id}")
@route("PATCH ~/issues/comments/{comment_id}")
def update_comment(repo, request, comment_id):
    for issue in repo.issues.values():
        for comment in issue.comments:
            if comment.id == int(comment_id):
                vars(comment).update(request.body or {})
                return _build_comment(repo, issue.number, comment)
    raise HttpError(404)


@route("GET ~/labels")
def list_labels(repo, request):
    labels = repo.labels.items()
    return request.paginate_items(
        [payloads.build_label(repo, name) | {"description": text} for name, text in labels]
    )


@route("POST ~/issues/{issue_number}/labels")
def add_labels(repo, request, number):
    issue = repo.get_issue(number)
    labels = list(dict.fromkeys(issue.labels + request.body["labels"]))
    return _set_fields(repo, issue, {"labels": labels})["labels"]


@route("DELETE ~/issues/{issue_number}/labels/{name}")
def remove_label(repo, request, number, name):
    issue = repo.get_issue(number)
    if name not in issue.labels:
        raise HttpError(404, "Label does not exist")
    return _set_fields(repo, issue, {"labels": [x for x in issue.labels if x != name]})["labels"]


@route("POST ~/issues/{issue_number}/assignees")
def add_assignees(repo, request, number):
    issue = repo.get_issue(number)
    assignees = list(dict.fromkeys(issue.assignees + request.body["assignees"]))
    return Response(201, _set_fields(repo, issue, {"assignees": assignees}))


@route("DELETE ~/issues/{issue_number}/assignees")
def remove_assignees(repo, request, number):
    issue = repo.get_issue(number)
    kept = [name for name in issue.assignees if name not in request.body["assignees"]]
    return _set_fields(repo, issue, {"assignees": kept})


@route("GET ~/issues/{issue_number}/sub_issues")
def list_sub_issues(repo, request, number):
    return request.paginate_items(
        [payloads.build_issue(*child) for child in repo.get_issue(number).children]
    )


def _find_child(repo, request):
    for repository, issue in repo.github.iter_issues():
        if issue.id == request.body["sub_issue_id"]:
            return repository, issue
    raise HttpError(404)


@route("POST ~/issues/{issue_number}/sub_issues")
def add_sub_issue(repo, request, number):
    repo.get_issue(number).children.append(_find_child(repo, request))
    return Response(201, get_issue(repo, request, number))


@route("DELETE ~/issues/{issue_number}/sub_issue")
def remove_sub_issue(repo, request, number):
    children, child = repo.get_issue(number).children, _find_child(repo, request)
    if child not in children:
        raise HttpError(404)
    children.remove(child)
    return get_issue(repo, request, number)


@route("GET ~/milestones")
def list_milestones(repo, request):
    all_items = [payloads.build_milestone(repo, index + 1) for index in range(len(repo.milestones))]
    expected = request.query.get("state", "open")
    return request.paginate_items(
        [item for item in all_items if expected in (item["state"], "all")]
    )


def _normalize_due_date(body):
    """GitHub stores only the date of `due_on`, in US Pacific time."""
    if "due_on" not in body:
        return body
    pacific_time = datetime.fromisoformat(body["due_on"]) - timedelta(hours=8)
    return body | {"due_on": f"{pacific_time:%Y-%m-%d}T08:00:00Z"}


@route("POST ~/milestones")
def create_milestone(repo, request):
    repo.milestones.append(
        _normalize_due_date(request.body)
        | payloads.fill_fields("created_at updated_at", get_timestamp())
    )
    return Response(201, payloads.build_milestone(repo, len(repo.milestones)))


@route("GET ~/milestones/{milestone_number}")
def get_milestone(repo, request, number):
    return payloads.build_milestone(repo, int(number))


@route("PATCH ~/milestones/{milestone_number}")
def update_milestone(repo, request, number):
    repo.milestones[int(number) - 1] |= _normalize_due_date(request.body)
    return get_milestone(repo, request, number)
