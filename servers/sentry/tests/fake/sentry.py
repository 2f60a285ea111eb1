"""A fake Sentry that ingests SDK envelopes and serves their events through the web API."""

import re
import time
from collections import Counter
from urllib.parse import unquote

from .service import TOKEN, FakeService, Response, paginate
from .store import Store, count_tags
from .triage import TriageEndpoints

NOT_FOUND = Response(404, {"detail": "The requested resource does not exist"})
ORG = "/organizations/(?P<org>[^/]+)"
ISSUE = ORG + "/issues/(?P<issue>[^/]+)"
PROJECT = "/projects/[^/]+/(?P<slug>[^/]+)"
_SORT_KEYS = {
    "date": lambda record: record["lastSeen"],
    "new": lambda record: record["firstSeen"],
    "freq": lambda record: int(record["count"]),
    "user": lambda record: record["userCount"],
}


def has_tags(event, query):
    expected_tags = (term.split(":", 1) for term in query.split() if ":" in term)
    return all(
        {"key": key, "value": value} in event["tags"] for key, value in expected_tags if key != "is"
    )


def filter_events(request, issue):
    queries = [f"environment:{name}" for name in request.query.get("environment", [])] or [""]
    return [event for event in issue.events if any(has_tags(event, query) for query in queries)]


def matches_query(issue, query):
    statuses = re.findall(r"\bis:(\w+)", query)
    words = [term.lower() for term in query.split() if ":" not in term]
    return (
        all(status == issue.record["status"] for status in statuses)
        and all(word in issue.record["title"].lower() for word in words)
        and any(has_tags(event, query) for event in issue.events)
    )


class FakeSentry(TriageEndpoints, FakeService):
    routes = (
        ("GET", "/organizations", "org:read", "list_organizations"),
        ("GET", ORG, "org:read", "get_organization"),
        ("GET", ORG + "/projects", "org:read", "list_projects"),
        ("GET", ORG + "/issues", "event:read", "list_issues"),
        ("GET", ISSUE, "event:read", "get_issue"),
        ("PUT", ISSUE, "event:write", "update_issue"),
        ("GET", ISSUE + "/notes", "event:read", "list_notes"),
        ("POST", ISSUE + "/notes", "event:write", "add_note"),
        ("GET", ISSUE + "/integrations", "event:read", "list_integrations"),
        (
            "PUT",
            ISSUE + r"/integrations/(?P<integration>\d+)",
            "event:write",
            "link_external_issue",
        ),
        ("GET", ORG + "/repos", "org:read", "list_repositories"),
        ("GET", ORG + r"/repos/(?P<repository>\d+)/commits", "org:read", "list_repository_commits"),
        ("GET", PROJECT + "/commits", "project:read", "list_released_commits"),
        ("GET", PROJECT + "/teams", "project:read", "list_teams"),
        ("GET", PROJECT + "/members", "project:read", "list_members"),
        ("GET", PROJECT + r"/events/(?P<event>\w+)", "project:read", "get_project_event"),
        ("GET", ISSUE + "/events", "event:read", "list_events"),
        ("GET", ISSUE + "/events/(?P<event>[^/]+)", "event:read", "get_event"),
        ("GET", ISSUE + "/tags", "event:read", "list_tags"),
        ("GET", ISSUE + "/tags/(?P<key>[^/]+)/values", "event:read", "list_tag_values"),
        ("GET", ORG + r"/eventids/(?P<event>\w+)", "org:read", "get_event_by_id"),
        ("GET", ORG + "/events", "org:read", "search_events"),
        ("GET", ORG + r"/trace/(?P<trace>\w+)", "org:read", "get_trace"),
        ("GET", ORG + "/releases", "project:read", "list_releases"),
        ("GET", ORG + "/releases/(?P<version>[^/]+)", "project:read", "get_release"),
        ("GET", ORG + "/releases/(?P<version>[^/]+)/commits", "project:read", "list_commits"),
        (
            "GET",
            r"/projects/.+/events/(?P<event>\w+)/committers",
            "project:read",
            "list_committers",
        ),
    )

    def __init__(self):
        super().__init__()
        self.store = Store()
        self.regions = {"acme": ""}
        """Each organization's region URL."""
        self.scopes = {"org:read", "project:read", "event:read", "event:write"}
        self.limits_event_lookups = False
        """Whether `eventids` allows one request per second, as in Sentry."""
        self._last_lookup_second = 0
        for slug in ("shop", "billing"):
            self.store.add_project("acme", slug)

    def dsn(self, project="shop"):
        return f"{self.url.replace('//', '//public@')}/{self.store.get_project(project)['id']}"

    def build_response(self, request):
        if match := re.fullmatch(r"/api/(\d+)/envelope/", request.path):
            self.store.add_envelope(request.body, match[1])
            return Response(200, {})
        if request.token != TOKEN:
            return Response(401, {"detail": "Invalid token"})
        for method, pattern, scope, name in self.routes:
            match = re.fullmatch(f"/api/0{pattern}/", request.path)
            if match and method == request.method:
                if scope not in self.scopes:
                    return Response(403, {"detail": "You do not have permission to do this."})
                return self._dispatch_request(request, name, match.groupdict())
        return NOT_FOUND

    def _dispatch_request(self, request, name, path_params):
        path_params = {key: unquote(value) for key, value in path_params.items()}
        if path_params.get("org", "acme") not in self.regions:
            return NOT_FOUND
        if "issue" in path_params:
            issue_id = path_params["issue"]
            issues = self.list_stored_issues(path_params.get("org"))
            path_params["issue"] = next(
                (i for i in issues if issue_id in (i.record["id"], i.short_id)), None
            )
        result = (
            None if None in path_params.values() else getattr(self, name)(request, **path_params)
        )
        if result is None:
            return NOT_FOUND
        return result if isinstance(result, Response) else Response(200, result)

    def list_stored_issues(self, org=None):
        issues = self.store.issues.values()
        return [issue for issue in issues if org in (None, issue.record["project"]["org"])]

    def list_selected_slugs(self, request, org):
        ids = request.query.get("project", ["-1"])
        org_projects = [project for project in self.store.projects if project["org"] == org]
        return [project["slug"] for project in org_projects if "-1" in ids or project["id"] in ids]

    def find_event(self, event):
        pairs = (
            (issue, stored_event)
            for issue in self.list_stored_issues()
            for stored_event in issue.events
        )
        return next((pair for pair in pairs if pair[1]["id"] == event), (None, None))

    def list_organizations(self, request):
        local_orgs = [
            org for org, url in self.regions.items() if url in ("", f"https://{request.host}")
        ]
        return paginate(request, [self.get_organization(request, org) for org in local_orgs])

    def get_organization(self, request, org):
        return {"id": "1", "slug": org, "name": org, "links": {"regionUrl": self.regions[org]}}

    def list_projects(self, request, org):
        return paginate(request, [p for p in self.store.projects if p["org"] == org])

    def get_issue(self, request, issue, org=None):
        if self.is_unknown_environment(request):
            return NOT_FOUND
        path = f"organizations/{issue.record['project']['org']}/issues/{issue.record['id']}/"
        return issue.record | {
            "permalink": f"{self.url}/{path}",
            "activity": issue.record["activity"][:100],
            "numComments": len(issue.notes),
            **(
                {"count": str(len(filter_events(request, issue)))}
                if "environment" in request.query
                else {}
            ),
        }

    def search_issues(self, request, org, sort):
        query, slugs = (
            request.get_param("query", "is:unresolved"),
            self.list_selected_slugs(request, org),
        )
        # As in Sentry, a short id is found whichever projects are selected.
        hits = [issue for issue in self.list_stored_issues(org) if issue.short_id == query]
        query += "".join(f" environment:{name}" for name in request.query.get("environment", []))
        issues = (hits if request.get_param("shortIdLookup") else []) or [
            issue
            for issue in self.list_stored_issues(org)
            if issue.record["project"]["slug"] in slugs and matches_query(issue, query)
        ]
        records = [self.get_issue(request, issue) for issue in issues]
        return paginate(request, sorted(records, key=_SORT_KEYS[sort], reverse=True), "limit")

    def is_unknown_environment(self, request):
        events = [event for issue in self.list_stored_issues() for event in issue.events]
        name = request.get_param("environment")
        return name and not any(has_tags(event, f"environment:{name}") for event in events)

    def list_issues(self, request, org):
        if self.is_unknown_environment(request):
            return NOT_FOUND
        return self.search_issues(request, org, request.get_param("sort", "date"))

    def list_events(self, request, org, issue):
        events = [
            event
            for event in filter_events(request, issue)[::-1]
            if has_tags(event, request.get_param("query", ""))
        ]
        return paginate(request, [event | {"entries": []} for event in events])

    def get_event(self, request, issue, event, org=None):
        events = filter_events(request, issue)
        aliases = {"latest": events[-1:], "oldest": events, "recommended": events}
        return next(iter(aliases.get(event) or (e for e in issue.events if e["id"] == event)), None)

    def get_project_event(self, request, slug, event):
        issue, stored_event = self.find_event(event)
        return stored_event if issue and issue.record["project"]["slug"] == slug else None

    def list_tags(self, request, issue, org=None):
        return [
            {
                "key": key,
                "totalValues": sum(counts.values()),
                "topValues": self._format_counts(counts),
            }
            for key, counts in count_tags(filter_events(request, issue)).items()
        ]

    def list_tag_values(self, request, org, issue, key):
        counts = count_tags(filter_events(request, issue)).get(key)
        return counts and paginate(request, self._format_counts(counts)[:1000])

    def _format_counts(self, counts):
        return [{"value": value, "count": n} for value, n in Counter(counts).most_common()]

    def get_event_by_id(self, request, org, event):
        second = int(time.time())
        if self.limits_event_lookups and second == self._last_lookup_second:
            return Response(429, {}, {"X-Sentry-Rate-Limit-Reset": str(second + 1)})
        self._last_lookup_second = second
        issue, stored_event = self.find_event(event)
        if not issue or stored_event["type"] == "transaction":
            return NOT_FOUND
        return {
            "projectSlug": issue.record["project"]["slug"],
            "groupId": issue.record["id"],
            "event": stored_event,
        }

    def list_committers(self, request, event):
        issue, _ = self.find_event(event)
        return {"committers": issue.committers} if issue and issue.committers else None

    def search_events(self, request, org):
        if self.is_unknown_environment(request):
            return NOT_FOUND
        fields, sort = request.query["field"], request.get_param("sort")
        if len(fields) > 50:
            return Response(400, {"detail": "You can view up to 50 fields at a time."})
        if sort.removeprefix("-") not in fields:
            return Response(400, {"detail": "Cannot sort by a field that is not selected."})
        slugs, query = self.list_selected_slugs(request, org), request.get_param("query", "")
        rows = self.store.rows[request.get_param("dataset")]
        rows = [row for row in rows if row["project"] in slugs and query in str(row)]
        rows = [{name: row.get(name) for name in fields} for row in rows]
        if "count()" in fields:
            groups = Counter(tuple(row.items()) for row in rows)
            rows = [dict(group) | {"count()": n} for group, n in groups.items()]
        rows.sort(key=lambda row: row[sort.removeprefix("-")], reverse=sort.startswith("-"))
        return paginate(request, rows, wrap=lambda page: {"data": page, "meta": {"fields": {}}})

    def get_trace(self, request, org, trace):
        return self.store.traces.get(trace, [])

    def list_releases(self, request, org):
        slugs = self.list_selected_slugs(request, org)
        releases = [
            release
            for version, release in reversed(self.store.releases.items())
            if request.get_param("query", "") in version
            and any(project["slug"] in slugs for project in release["projects"])
        ]
        return paginate(request, releases)

    def get_release(self, request, org, version):
        return self.store.releases.get(version)

    def list_commits(self, request, org, version):
        return paginate(request, self.store.commits.get(version, []))
