"""The fake's storage, which converts SDK payloads to the formats that the web API returns."""

import json
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

_FRAME_NAMES = {
    "abs_path": "absPath",
    "lineno": "lineNo",
    "colno": "colNo",
    "in_app": "inApp",
    "instruction_addr": "instructionAddr",
}
_FRAME_FIELDS = ("filename", "module", "function", "package", "symbol", "vars")


def format_timestamp(timestamp=None):
    if isinstance(timestamp, str):
        return timestamp
    timestamp_value = datetime.fromtimestamp(timestamp, UTC) if timestamp else datetime.now(UTC)
    return timestamp_value.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def iter_envelope_items(body):
    """Yield each item's type and payload."""
    _, _, rest = body.partition(b"\n")
    while rest.strip():
        header, _, rest = rest.partition(b"\n")
        header = json.loads(header)
        length = header.get("length", len(rest.partition(b"\n")[0]))
        yield header["type"], rest[:length]
        rest = rest[length + 1 :]


def _convert_frame(payload):
    frame = {name: payload.get(name) for name in _FRAME_FIELDS}
    frame |= {api_name: payload.get(name) for name, api_name in _FRAME_NAMES.items()}
    frame["context"] = []
    if payload.get("context_line") and payload.get("lineno"):
        before = payload.get("pre_context") or []
        source = [*before, payload["context_line"], *(payload.get("post_context") or [])]
        frame["context"] = [
            list(pair) for pair in enumerate(source, payload["lineno"] - len(before))
        ]
    return frame


def _convert_stacktrace(trace):
    return trace and {
        "frames": [_convert_frame(frame) for frame in trace.get("frames") or () if frame],
        "framesOmitted": trace.get("frames_omitted"),
    }


def _convert_stack_owner(payload):
    rest = {name: value for name, value in payload.items() if name != "thread_id"}
    stacktrace = _convert_stacktrace(payload.get("stacktrace"))
    return rest | {"stacktrace": stacktrace, "threadId": payload.get("thread_id")}


def _list_pairs(value):
    if isinstance(value, str):
        return [part.split("=", 1) for part in value.split("&") if part]
    pairs = value.items() if isinstance(value, dict) else value or ()
    return [list(pair) for pair in pairs if pair]


def _get_values(payload, name):
    part = payload.get(name) or []
    return list(filter(None, part.get("values") or () if isinstance(part, dict) else part))


def _iter_entries(payload):
    logentry = payload.get("logentry") or {}
    if stacktrace := _convert_stacktrace(payload.get("stacktrace")):
        yield "stacktrace", stacktrace
    if message := payload.get("message") or logentry.get("formatted") or logentry.get("message"):
        yield "message", {"formatted": message}
    for name in ("exception", "threads"):
        if values := _get_values(payload, name):
            yield name, {"values": [_convert_stack_owner(value) for value in values]}
    if spans := payload.get("spans"):
        yield "spans", spans
    if breadcrumbs := _get_values(payload, "breadcrumbs"):
        dated = [
            breadcrumb | {"timestamp": format_timestamp(breadcrumb.get("timestamp"))}
            for breadcrumb in breadcrumbs
        ]
        yield "breadcrumbs", {"values": dated}
    if request := payload.get("request"):
        pairs = {name: _list_pairs(request.get(name)) for name in ("headers", "cookies")}
        yield "request", request | pairs | {"query": _list_pairs(request.get("query_string"))}


def convert_event(payload):
    entries = [{"type": item_type, "data": data} for item_type, data in _iter_entries(payload)]
    last = (_get_values(payload, "exception") or [None])[-1]
    message = next((e["data"]["formatted"] for e in entries if e["type"] == "message"), "")
    tags = {name: payload.get(name) for name in ("release", "environment", "server_name", "level")}
    tags["user"] = payload.get("user") and f"id:{payload['user'].get('id')}"
    tags |= dict(_list_pairs(payload.get("tags")))
    event_id = payload.get("event_id") or uuid.uuid4().hex
    return {
        "id": event_id,
        "eventID": event_id,
        "type": payload.get("type") or ("error" if last else "default"),
        "occurrence": payload.get("occurrence"),
        "title": f"{last.get('type')}: {last.get('value')}"[:200] if last else message,
        "message": message,
        "platform": payload.get("platform", "other"),
        "culprit": payload.get("transaction", ""),
        "dateCreated": format_timestamp(payload.get("timestamp")),
        "entries": entries,
        "tags": [{"key": key, "value": value} for key, value in tags.items() if value],
        "user": payload.get("user"),
        "contexts": {
            name: {"type": name, **context}
            for name, context in (payload.get("contexts") or {}).items()
            if context
        },
        "context": payload.get("extra", {}),
        "packages": payload.get("modules", {}),
        "errors": payload.get("errors", []),
    }


def count_tags(events):
    counts = {}
    for tag in (tag for event in events for tag in event["tags"]):
        values = counts.setdefault(tag["key"], {})
        values[tag["value"]] = values.get(tag["value"], 0) + 1
    return counts


@dataclass
class Issue:
    record: dict
    events: list = field(default_factory=list)
    """Oldest first."""
    committers: list = field(default_factory=list)

    @property
    def short_id(self):
        return self.record["shortId"]

    @property
    def notes(self):
        return [entry for entry in self.record["activity"] if entry["type"] == "note"]


@dataclass
class Store:
    """Projects are numbered from 1 across organizations, as in a DSN."""

    projects: list = field(default_factory=list)
    issues: dict = field(default_factory=dict)
    releases: dict = field(default_factory=dict)
    commits: dict = field(default_factory=dict)
    repositories: dict = field(default_factory=dict)
    """The SHAs of each repository, oldest first."""
    github_url: str = ""
    """The URL of the organization where the GitHub integration is installed, if any."""
    teams: dict = field(default_factory=lambda: {"3": "backend"})
    members: dict = field(default_factory=lambda: {"5": "maintainer@example.test"})
    traces: dict = field(default_factory=dict)
    rows: dict = field(default_factory=lambda: {"errors": [], "spans": [], "logs": []})

    def add_project(self, org, slug):
        number = str(len(self.projects) + 1)
        self.projects.append({"id": number, "slug": slug, "name": slug, "org": org})

    def get_project(self, name):
        return next(p for p in self.projects if name in (p["slug"], p["id"]))

    def add_envelope(self, body, project):
        for item_type, payload in iter_envelope_items(body):
            if item_type == "event":
                self.add_event(json.loads(payload), project)

    def add_event(self, payload, project="shop"):
        """Add an event in SDK format to the issue with the same title, and return the issue."""
        project, event = self.get_project(project), convert_event(payload)
        issue = self.issues.get((project["id"], event["title"])) or self._create_issue(
            project, event
        )
        issue.events.append(event | {"groupID": issue.record["id"], "projectID": project["id"]})
        users = {
            stored_event["user"].get("id") for stored_event in issue.events if stored_event["user"]
        }
        issue.record |= {"count": str(len(issue.events)), "userCount": len(users)}
        issue.record |= {"lastSeen": event["dateCreated"], "level": payload.get("level", "error")}
        if issue.record["status"] == "resolved":
            issue.record |= {"status": "unresolved", "substatus": "regressed", "statusDetails": {}}
        if version := payload.get("release"):
            release = {"version": version, "dateCreated": event["dateCreated"], "projects": []}
            projects = self.releases.setdefault(version, release)["projects"]
            if (
                project_summary := {"id": int(project["id"]), "slug": project["slug"]}
            ) not in projects:
                projects.append(project_summary)
        row = {"id": event["id"], "issue": issue.short_id, "title": event["title"]}
        self.rows["errors"].append(
            row | {"timestamp": format_timestamp(), "project": project["slug"]}
        )
        return issue

    def _create_issue(self, project, event):
        issue_count = sum(owner == project["id"] for owner, _ in self.issues)
        record = {
            "id": str(1001 + len(self.issues)),
            "shortId": f"{project['slug'].upper()}-{issue_count + 1}",
            "title": event["title"],
            "culprit": event["culprit"],
            "project": project,
            "type": event["type"],
            "status": "unresolved",
            "substatus": "new",
            "statusDetails": {},
            "priority": "high",
            "assignedTo": None,
            "firstSeen": event["dateCreated"],
            "activity": [],
            "annotations": [],
        }
        return self.issues.setdefault((project["id"], event["title"]), Issue(record))
