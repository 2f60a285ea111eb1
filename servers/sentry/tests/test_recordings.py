"""Replay events that Sentry publishes, and compare the displayed fields with each payload.

TOOLCRIB_TEST_DATA must contain `sentry-source`, a checkout of getsentry/sentry, and `sentry-mcp`,
the directory packages/mcp-server-mocks/src/fixtures of getsentry/sentry-mcp.
"""

import json
import os
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from toolcrib_sentry import SERVER
from toolcrib_shared.testing import connect

from .fake import FakeSentry, Response
from .fake.store import convert_event
from .samples import build_error_event

DATA_DIRECTORY = Path(os.environ.get("TOOLCRIB_TEST_DATA", os.devnull))
SOURCE_GLOBS = (
    "src/sentry/data/samples/*.json",
    "tests/sentry/grouping/grouping_inputs/*.json",
    "fixtures/events/**/*.json",
)


def load_payloads(directory_name, *globs):
    directory = DATA_DIRECTORY / directory_name
    if not directory.is_dir():
        pytest.skip(f"TOOLCRIB_TEST_DATA has no {directory_name} directory")
    paths = sorted(path for glob in globs for path in directory.glob(glob))
    return {path.stem: json.loads(path.read_text("utf-8")) for path in paths}


@pytest.fixture
def sentry():
    """A fake without schema validation, which many of Sentry's own samples would fail."""
    with FakeSentry() as fake:
        fake.store.add_event(build_error_event(release="1.0"))
        yield fake


@pytest.fixture
def host(sentry):
    with connect(SERVER, "--max-chars", "2000000", env=sentry.env) as host:
        yield host


def get_entry_values(event, entry_type):
    entries = [entry["data"] for entry in event.get("entries", ()) if entry["type"] == entry_type]
    return entries[0].get("values") or [] if entries else []


def get_frames(owner):
    return (owner.get("stacktrace") or {}).get("frames") or []


def get_first_line(text):
    """Return the start of `text`, before any part that could be masked by name."""
    return re.split(r"[\x00-\x1f=:]", str(text or "").strip())[0][:100]


def format_location(frame):
    path = frame.get("filename") or frame.get("absPath")
    parts = [path, frame.get("lineNo"), frame.get("colNo")] if path else []
    return ":".join(str(part) for part in parts if part is not None)


def iter_root_cause_problems(event, report):
    exceptions = get_entry_values(event, "exception")
    mechanisms = [exception.get("mechanism") or {} for exception in exceptions]
    parent_ids = {
        m.get("parent_id") for m in mechanisms if m.get("parent_id") != m.get("exception_id")
    }
    leaves = [
        e
        for e, m in zip(exceptions, mechanisms, strict=True)
        if m.get("exception_id") not in parent_ids and not m.get("is_exception_group")
    ]
    has_ids = any(m.get("exception_id") is not None for m in mechanisms)
    candidates = (leaves or exceptions) if has_ids else exceptions[:1]
    if not has_ids and len(exceptions) > 1 and event["platform"] == "java":
        # A wrapper quotes its cause, and early Android SDKs list the outermost first.
        innermost = exceptions[-1]
        is_quoted = exceptions[0]["value"].endswith(f"Exception: {innermost['value']}")
        candidates = [innermost] if is_quoted else candidates
    for exception in candidates:
        frames = get_frames(exception)[::-1]
        frame = next((frame for frame in frames if frame.get("inApp")), frames[0] if frames else {})
        headline = rf"^Root cause: (\[1\] )?{re.escape(exception.get('type') or '')}"
        if re.search(headline, report, re.M) and (
            not frame or f"\nat {format_location(frame)}" in report
        ):
            return
    if candidates:
        yield "the root cause"


def iter_expected_texts(event):
    """Yield what the report with full=true must contain."""
    exceptions = get_entry_values(event, "exception")
    for exception in exceptions:
        yield from (get_first_line(exception.get("type")), get_first_line(exception.get("value")))
    stacks = [
        {"stacktrace": e["data"]} for e in event.get("entries", ()) if e["type"] == "stacktrace"
    ]
    for owner in (*exceptions, *get_entry_values(event, "threads"), *stacks):
        for frame in get_frames(owner):
            yield from (format_location(frame)[:300], get_first_line(frame.get("function")))
    for breadcrumb in get_entry_values(event, "breadcrumbs"):
        yield get_first_line(breadcrumb.get("message"))
    for entry in event.get("entries", ()):
        if entry["type"] == "message":
            yield get_first_line(entry["data"].get("formatted"))
        elif entry["type"] == "request":
            yield get_first_line(entry["data"].get("url"))
        elif entry["type"] == "spans":
            yield from (get_first_line(span.get("description")) for span in entry["data"] if span)
    tags = {tag["key"]: tag["value"] for tag in event.get("tags") or ()}
    yield from (f"{key.title()}: {tags[key]}" for key in ("release", "environment") if key in tags)
    occurrence = event.get("occurrence") or {}
    yield from (occurrence.get("issueTitle"), occurrence.get("subtitle"))
    yield from (item["value"] for item in occurrence.get("evidenceDisplay", ()))


def list_problems(sentry, host, events):
    problems, field_count = [], 0
    for name, event in events.items():
        sentry.faults["/events/latest/"] = [Response(200, event)] * 2
        report = host.call("get_issue", issue="SHOP-1")
        full_report = "".join(host.pages("get_issue", issue="SHOP-1", full=True))
        expected = set(filter(None, iter_expected_texts(event)))
        problems += [(name, text) for text in expected if text not in full_report]
        problems += [(name, problem) for problem in iter_root_cause_problems(event, report)]
        field_count += len(expected)
    print(f"{len(events)} events, {field_count} fields")
    return problems


def add_occurrence(payload):
    """Mark the most repeated span as an offender, in the format of Sentry's N+1 detector."""
    spans = payload["spans"]
    (description, _), *_ = Counter(span.get("description") for span in spans).most_common()
    offenders = [span for span in spans if span.get("description") == description]
    evidence = {
        "offenderSpanIds": [span["span_id"] for span in offenders],
        "parentSpanIds": [offenders[0].get("parent_span_id")],
    }
    return payload | {"occurrence": {"issueTitle": "N+1 Query", "evidenceData": evidence}}


def test_sample_and_grouping_events_of_every_platform(sentry, host):
    events = {}
    for name, payload in load_payloads("sentry-source", *SOURCE_GLOBS).items():
        if isinstance(payload, dict):
            payload = {
                key.removeprefix("sentry.interfaces.").lower(): v for key, v in payload.items()
            }
            events[name] = convert_event(
                add_occurrence(payload) if payload.get("spans") else payload
            )
    assert len(events) > 100 and not list_problems(sentry, host, events)


def test_events_of_sentry_mcp(sentry, host):
    events = load_payloads("sentry-mcp", "event.json", "*[!e]-event.json", "performance-event.json")
    assert len(events) > 5 and not list_problems(sentry, host, events)


def test_issues_of_sentry_mcp(sentry, host):
    issues = load_payloads("sentry-mcp", "issue.json", "*-issue.json", "issue-null-culprit.json")
    for issue in issues.values():
        sentry.faults["/issues/"] = [Response(200, [issue])]
        first_seen, last_seen = (
            f"{datetime.fromisoformat(issue[key]).astimezone(UTC):%Y-%m-%d %H:%MZ}"
            for key in ("firstSeen", "lastSeen")
        )
        row = host.call("list_issues")
        expected = [issue["shortId"], issue["title"][:200], (issue["culprit"] or "")[:100]]
        expected += [f"{int(issue['count']):,} event", f"first {first_seen}, last {last_seen}"]
        assert all(
            text in row for text in [*expected, issue.get("substatus") or issue["status"]]
        ), row
    assert len(issues) > 5
