"""Calls every read tool on your own Sentry or GlitchTip account, without writing:

TOOLCRIB_TEST_SENTRY_LIVE=1 SENTRY_ACCESS_TOKEN=… pytest servers/sentry/tests/test_smoke.py -s
"""

import os
import re

import pytest

from toolcrib_sentry import SERVER
from toolcrib_shared.testing import connect

from .samples import build_error_event


def call_read_tools(env):
    with connect(SERVER, "--read-only", env=env) as host:

        def call_tool(tool, **arguments):
            result = host.call(tool, **arguments)
            print(f"{tool}: {len(result):,} characters")
            return result

        is_sentry = "(Sentry)" in call_tool("list_projects")
        listed = re.search(r">\n(\S+) ", call_tool("list_issues", query="", limit=3))
        assert listed, "The organization has no issue to read."
        issue = listed[1]
        report = call_tool("get_issue", issue=issue)
        assert re.search("^(Root cause|Message|Finding): ", report, re.M)
        assert call_tool("get_issue", issue=re.search(r"https?://\S+", report)[0]).startswith(issue)
        event = re.search("^[0-9a-f]{32}", call_tool("list_events", issue=issue, limit=3), re.M)[0]
        assert event in call_tool("get_event", event=event)
        if tag := re.search(r">\n(\S+): ", call_tool("get_tag_values", issue=issue)):
            assert " event" in call_tool("get_tag_values", issue=issue, key=tag[1])
        if release := re.search(r">\n(.+?) \| ", call_tool("list_releases", limit=3)):
            assert release[1] in call_tool("get_release", version=release[1])
        if is_sentry:
            assert "count()" in call_tool(
                "search_events", fields=["issue", "count()"], period="90d"
            )
            call_tool("list_assignees", project=re.search(r"^project ([\w-]+)", report, re.M)[1])
            if trace := re.search(r"^Trace: (\w+)", report, re.M):
                call_tool("get_trace", trace_id=trace[1])


@pytest.mark.skipif("TOOLCRIB_TEST_SENTRY_LIVE" not in os.environ, reason="needs a real account")
def test_read_tools_on_live_account():
    call_read_tools(
        {name: value for name, value in os.environ.items() if name.startswith("SENTRY")}
    )


def test_read_tools_on_fake(sentry):
    sentry.store.add_event(
        build_error_event(release="1.0", contexts={"trace": {"trace_id": "a" * 32}})
    )
    call_read_tools(sentry.env)
    assert any("/trace/" in request.path for request in sentry.requests) and not sentry.writes
