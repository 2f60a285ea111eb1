"""Secrets in events are masked in results, and other text is unchanged."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_sentry.formatting.redaction import is_secret_name, redact_text
from toolcrib_shared.testing import SAMPLE_SECRETS, SAMPLE_SECRETS_TEXT, assert_no_secret_leaks

from . import samples
from .samples import (
    TRACE_ID,
    build_commit,
    build_error_event,
    build_event,
    build_exception,
    build_frame,
    build_span,
    run_crash_samples,
)


def test_locals_not_scrubbed_by_the_sdk_are_masked(sentry, host):
    run_crash_samples(sentry.dsn(), "raise_with_secret")
    assert "hidden-one" in str(sentry.list_stored_issues()[0].events)
    result = host.call("get_issue", issue="SHOP-1", full=True)
    assert "hidden-one" not in result
    assert "stripe_api_key=[masked]" in result and "attempts=3" in result
    assert "{dbPassword: [masked], port: 5432}" in result


@pytest.mark.parametrize("full", [False, True])
def test_every_part_of_an_event_is_masked(sentry, host, report_event, full):
    scope = {"headers": [["b'authorization'", "b'Basic hunter2'"]]}
    local = {"scope": scope, "config": "Config(password='hunter2')", "token": "None"}
    payload = build_event(
        build_exception(
            "Error", "postgres://app:hunter2@db/shop", build_frame("a.py", 1, "f", vars=local)
        ),
        request={
            "url": "https://shop.test/?access_token=hunter2&page=2",
            "query_string": "api_key=hunter2&key=hunter2",
            "headers": {"Authorization": "hunter2", "Cookie": "a=hunter2", "X-Api-Key": "hunter2"},
            "cookies": {"theme": "hunter2"},
            "data": '{"user": "a", "password": "hunter2"}',
            "env": {"HTTP_COOKIE": "hunter2"},
        },
        breadcrumbs=[{"message": "GET /a?token=hunter2", "data": {"secret": "hunter2"}}],
        tags={"auth_token": "hunter2"},
        extra={"credentials": {"user": "hunter2"}, "argv": ["run", "--password", "hunter2"]},
        contexts={"stripe": {"apiKey": "hunter2"}},
        user={"id": "1", "data": {"session_id": "hunter2"}},
    )
    results = [
        report_event(payload, full=full),
        host.call("list_issues"),
        host.call("list_events", issue="SHOP-1"),
        host.call("get_tag_values", issue="SHOP-1"),
        host.call("get_tag_values", issue="SHOP-1", key="auth_token"),
        host.call("search_events"),
    ]
    assert not [line for result in results for line in result.split("\n") if "hunter2" in line]
    assert "token=None" in results[0] and "&page=2" in results[0]


def test_source_lines_are_not_masked(report_event):
    source = "connect(password=settings.password)"
    assert source in report_event(
        build_event(build_exception("E", "v", build_frame("a.py", 1, "f", context_line=source)))
    )


def test_secret_is_masked_before_truncation(report_event):
    assert "hunt" not in report_event(
        samples.build_error_event(extra={"url": "x" * 184 + " db://app:hunter2@db"})
    )


def test_is_secret_name_matches_only_secret_names():
    secret = (
        "password DB_PASSWD accessToken csrftoken X-Auth-Token oauth client_secret apikey pwd "
        "privateKey AWS_ACCESS_KEY_ID Set-Cookie sessionid JSESSIONID sentry_dsn Stripe-Signature"
    )
    ordinary = "key author max_tokens tokenizer passed bypass side sku"
    assert list(filter(is_secret_name, f"{secret} {ordinary}".split())) == secret.split()


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("redis://:p@ss@cache:6379/0", "redis://:[masked]@cache:6379/0"),
        ("user=a&password=b c", "user=a&password=[masked] c"),
        ("{'token': 'a \\' b', 'n': 1}", "{'token': [masked], 'n': 1}"),
        (r'"{\"token\": \"a b\"}"', r'"{\"token\": [masked]}"'),
        ("{ id: 1, password: 'a b' }", "{ id: 1, password: [masked] }"),
        ("[(b'cookie', b'a=1; b=2')]", "[(b'cookie', [masked])]"),
        ("Cookie: a=1; b=2\nHost: shop", "Cookie: [masked]\nHost: shop"),
        ("sent Bearer abc123def456 twice", "sent Bearer [masked] twice"),
        ("Db(auth=Login('a', 'b)'), n=1)", "Db(auth=[masked], n=1)"),
        ("User(password='cut off by the SD", "User(password=[masked]"),
        ("{'credentials': {'user': 'a', 'key': 'b'}, 'n': 1}", "{'credentials': [masked], 'n': 1}"),
    ],
)
def test_redact_text_masks_embedded_secrets(text, masked):
    assert redact_text(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Unexpected token: <",
        "KeyError: 'token'",
        "assert token==expected",
        "Bearer authentication failed",
        "https://shop.test:8443/users/a@example.test",
        "Client(token=None)",
        "SELECT 1 FROM users WHERE token = %s",
    ],
)
def test_redact_text_keeps_ordinary_text(text):
    assert redact_text(text) == text


@given(st.text(), st.sampled_from(["?token={}", " password='{}'", ' {{"apiKey": "{}"}}']))
def test_a_labelled_secret_is_masked_after_any_line(before, form):
    assert "hunter2" not in redact_text(f"{before}\n{form.format('hunter2')}")


def test_no_reading_tool_returns_a_recognized_secret(sentry, host):
    text, token = SAMPLE_SECRETS_TEXT, SAMPLE_SECRETS["github-token"]
    lines = text.splitlines()
    source = {"pre_context": lines[:-6], "context_line": lines[-6], "post_context": lines[-5:]}
    values = {f"v{n}": "x" * 185 + f" {value}" for n, value in enumerate(SAMPLE_SECRETS.values())}
    frame = build_frame("app.py", 500, "main", vars=values, **source)
    fields = {"extra": values, "tags": {"note": token}, "release": token, "message": text}
    issue = sentry.store.add_event(build_event(build_exception("Error", text, frame), **fields))
    sentry.store.traces[TRACE_ID] = [build_span("db", value, 0) for value in values.values()]
    sentry.store.releases["1.0"] = {"version": "1.0", "projects": []}
    sentry.store.commits["1.0"] = [build_commit() | {"message": token}]
    sentry.store.teams["4"] = token
    calls = [(tool, {"issue": "SHOP-1"}) for tool in ("get_issue", "get_tag_values", "list_events")]
    calls += [
        (tool, {}) for tool in ("list_issues", "search_events", "list_projects", "list_releases")
    ]
    calls += [
        ("get_event", {"event": issue.events[0]["id"], "full": True}),
        ("get_trace", {"trace_id": TRACE_ID}),
        ("get_release", {"version": "1.0"}),
        ("list_assignees", {"project": "shop"}),
    ]
    assert_no_secret_leaks(host, calls)


def test_comment_or_link_with_a_secret_is_not_sent(sentry, host):
    sentry.store.add_event(build_error_event())
    token = SAMPLE_SECRETS["github-token"]
    assert "(github-token) on line 2" in host.refusal(
        "add_comment", issue="SHOP-1", text=f"a\n{token}"
    )
    url = f"https://x.example/?t={token}"
    assert host.get_error_code("link_issue", issue="SHOP-1", url=url) == "outbound_secret"
    assert not sentry.writes
