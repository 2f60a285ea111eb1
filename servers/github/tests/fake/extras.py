"""Releases, security alerts and notifications."""

from . import payloads
from .http import HttpError, Response, Router
from .model import generate_id, get_timestamp

route = Router()
LEAKED_SECRET = "leaked-secret-value"


@route("POST ~/releases")
def create_release(repo, request):
    body = request.body
    target = body.get("target_commitish", "main")
    if not body["draft"]:
        repo.git.run_command("tag", body["tag_name"], target)
    release = {
        **payloads.build_ids(generate_id()),
        **payloads.build_urls(f"{repo.url}/releases/1", "assets upload tarball zipball html"),
        **{name: body.get(name) for name in ("tag_name", "name", "body", "draft", "prerelease")},
        "target_commitish": target,
        "author": payloads.build_user(repo.github.user),
        "assets": [],
        "created_at": get_timestamp(),
        "published_at": None if body["draft"] else get_timestamp(),
    }
    repo.releases.insert(0, release)
    return Response(201, release)


@route("GET ~/releases")
def list_releases(repo, request):
    return request.paginate_items(repo.releases)


@route("GET ~/releases/latest")
@route("GET ~/releases/tags/{tag}")
def get_release(repo, request, tag=None):
    for release in repo.releases:
        if not release["draft"] and tag in (None, release["tag_name"]):
            return release
    raise HttpError(404)


def _build_alerts(repo, fields):
    common = payloads.build_urls(repo.url, "html instances") | {"state": "open"}
    common |= payloads.fill_fields("created_at updated_at", repo.created_at)
    common |= payloads.fill_fields(
        "dismissed_at dismissed_by dismissed_reason dismissed_comment fixed_at", None
    )
    return [common | fields | {"number": number + 1} for number in range(repo.alerts)]


@route("GET ~/dependabot/alerts")
def list_dependabot_alerts(repo, request):
    package = {"ecosystem": "pip", "name": "parser"}
    vulnerability = {"package": package, "severity": "high", "vulnerable_version_range": "< 2.1"}
    vulnerability["first_patched_version"] = {"identifier": "2.1"}
    advisory = {
        **payloads.fill_fields("summary description", "Endless loop on crafted input"),
        **payloads.fill_fields("cwes identifiers references", []),
        **payloads.fill_fields("published_at updated_at", repo.created_at),
        **payloads.fill_fields("cve_id withdrawn_at", None),
        "ghsa_id": "GHSA-xxxx-xxxx-xxxx",
        "severity": "high",
        "vulnerabilities": [vulnerability],
        "cvss": {"score": 7.5, "vector_string": None},
    }
    fields = {"security_advisory": advisory, "security_vulnerability": vulnerability}
    fields["dependency"] = {"package": package, "manifest_path": "requirements.txt"}
    # This list is paged by cursor, not by number.
    start = int(request.query.get("after", "at0").removeprefix("at"))
    end = start + int(request.query["per_page"])
    link = {"Link": f'<{request.url}?after=at{end}>; rel="next"'} if end < repo.alerts else {}
    alerts = _build_alerts(repo, fields)[start:end]
    return Response(
        200, [{k: v for k, v in a.items() if k != "instances_url"} for a in alerts], link
    )


@route("GET ~/code-scanning/alerts")
def list_code_alerts(repo, request):
    instance = {"location": {"path": "app.py", "start_line": 3}, "message": {"text": "Unchecked."}}
    rule = {"id": "py/sql-injection", "severity": "error", "security_severity_level": "high"}
    return request.paginate_items(
        _build_alerts(repo, {"rule": rule, "tool": {}, "most_recent_instance": instance})
    )


@route("GET ~/secret-scanning/alerts")
def list_secret_alerts(repo, request):
    # Like an Enterprise Server that does not support `hide_secret`.
    return request.paginate_items(
        _build_alerts(repo, {"secret_type_display_name": "API key", "secret": LEAKED_SECRET})
    )


@route("GET /notifications/threads/{thread_id}")
def get_notification(github, request, number):
    if int(number) not in github.notifications:
        raise HttpError(404)
    repo, issue, is_unread = github.notifications[int(number)]
    subject = payloads.build_urls(f"{repo.url}/issues/{issue.number}", "latest_comment")
    return {
        **payloads.build_urls(request.url, "subscription"),
        "id": str(number),
        "unread": is_unread,
        "reason": "mention",
        "last_read_at": None,
        "updated_at": issue.created_at,
        "repository": payloads.build_repository(repo),
        "subject": subject | {"title": issue.title, "type": "Issue"},
    }


@route("GET /notifications")
def list_notifications(github, request):
    all_items = [get_notification(github, request, number) for number in github.notifications]
    return request.paginate_items(
        [n for n in all_items if n["unread"] or request.query["all"] == "true"], max_size=50
    )


@route("PATCH /notifications/threads/{thread_id}")
def mark_read(github, request, number):
    github.notifications[int(number)][2] = False
    return Response(205)
