"""A fake with GlitchTip's API differences, and a replay of responses recorded from a real one."""

from urllib.parse import parse_qs, urlsplit

from .sentry import ISSUE, ORG, FakeSentry
from .service import FakeService, Response, paginate

_BARE_ISSUE = r"/issues/(?P<issue>\d+)"
_SORTS = {"-last_seen": "date", "-first_seen": "new", "-count": "freq"}


class FakeGlitchTip(FakeSentry):
    routes = (
        *FakeSentry.routes[:4],
        ("PUT", ISSUE, "event:write", "update_issue"),
        ("GET", _BARE_ISSUE, "event:read", "get_issue"),
        ("GET", _BARE_ISSUE + "/events", "event:read", "list_events"),
        ("GET", _BARE_ISSUE + r"/events/(?P<event>\w+)", "event:read", "get_event"),
        ("GET", _BARE_ISSUE + "/tags", "event:read", "list_tags"),
        ("GET", _BARE_ISSUE + "/comments", "event:read", "list_comments"),
        ("POST", _BARE_ISSUE + "/comments", "event:write", "add_note"),
        (
            "GET",
            r"/projects/acme/(?P<slug>\w+)/events/(?P<event>\w+)",
            "event:read",
            "get_project_event",
        ),
        ("GET", ORG + "/releases", "project:read", "list_releases"),
        ("GET", ORG + "/releases/(?P<version>[^/]+)", "project:read", "get_release"),
    )

    def get_organization(self, request, org):
        return {"id": "1", "slug": org, "name": org, "isAcceptingEvents": True}

    def list_issues(self, request, org):
        if request.get_param("sort", "-last_seen") not in _SORTS:
            return Response(422, {"detail": [{"type": "literal_error"}]})
        if request.get_param("project") == "-1":
            return []
        request = request._replace(query={"query": [""]} | request.query)
        return self.search_issues(request, org, _SORTS[request.get_param("sort", "-last_seen")])

    def get_issue(self, request, issue, org=None):
        missing_fields = {"substatus": None, "priority": None, "activity": None, "userCount": 0}
        comments = {"numComments": len(issue.record["activity"])}
        return issue.record | missing_fields | comments | {"permalink": "Not implemented"}

    def list_events(self, request, issue):
        rows = [
            {
                "id": event["id"],
                "date_created": event["dateCreated"],
                "title": event["title"],
                "tags": event["tags"],
            }
            for event in issue.events[::-1]
        ]
        return paginate(request, rows, "limit")

    def list_comments(self, request, issue):
        return issue.record["activity"]

    def add_note(self, request, issue):
        issue.record["activity"].insert(0, {"type": "note", "data": request.parse_json()["data"]})
        return Response(201, {})

    def list_releases(self, request, org):
        return paginate(request, list(self.store.releases.values())[::-1], "limit")


class ReplayService(FakeService):
    """Replays the recorded exchange that matches most parameters and contradicts none."""

    def __init__(self, exchanges):
        super().__init__()
        self._recorded = exchanges

    def build_response(self, request):
        if self.writes and self.writes[-1].method == "PUT":
            self._recorded = self._recorded[-1:]  # The last one was recorded after the change.
        candidates = []
        for recorded in self._recorded:
            url = urlsplit(recorded["path"])
            query = parse_qs(url.query)
            if (
                (recorded["method"], url.path) == (request.method, request.path)
                and recorded["request"] == (request.parse_json() if request.body else None)
                and all(request.query.get(name) == value for name, value in query.items())
            ):
                candidates.append((len(query), recorded))
        if not candidates:
            return Response(400, {"detail": f"Not recorded: {request.method} {request.path}"})
        _, best = max(candidates, key=lambda pair: pair[0])
        return Response(best["status"], best["body"], best["headers"])
