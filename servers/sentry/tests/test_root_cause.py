"""The root cause of exception chains, and of the issues that Sentry's detectors create."""

from itertools import permutations

import pytest

from .samples import build_event, build_exception, build_frame


def build_mechanism(exception_id, parent_id=None, **fields):
    return {"type": "chained", "exception_id": exception_id, "parent_id": parent_id} | fields


@pytest.mark.parametrize("has_ids", [True, False])
def test_error_boundary_shows_the_throwing_line_then_the_component_stack(report_event, has_ids):
    components = build_frame("App.tsx", 3, "App"), build_frame("Cart.tsx", 5, "Cart")
    exceptions = [
        build_exception("React ErrorBoundary TypeError", "x is null", *components),
        build_exception("TypeError", "x is null", build_frame("price.ts", 41, "getPrice")),
    ]
    if has_ids:
        exceptions[0]["mechanism"] = build_mechanism(1, 0, source="cause")
        exceptions[1]["mechanism"] = build_mechanism(0)
    assert (
        "Root cause: TypeError: x is null\nat price.ts:41 in getPrice\n"
        "Component stack:\n* Cart.tsx:5 in Cart\n* App.tsx:3 in App\n"
    ) in report_event(build_event(*exceptions, platform="javascript"))


def test_chain_is_ordered_by_id_however_it_is_listed(report_event):
    exceptions = [
        build_exception("Outer", "a", mechanism=build_mechanism(0, handled=False)),
        build_exception("Middle", "b", mechanism=build_mechanism(1, 0)),
        build_exception("Inner", "c", mechanism=build_mechanism(2, 1)),
    ]
    for order in permutations(exceptions):
        assert (
            "Root cause: [1] Inner: c\nThen: [2] Middle: b (caused by [1])\n"
            "Then: [3] Outer: a (caused by [2], unhandled)\n"
        ) in report_event(build_event(*order))


def test_java_chain_without_ids_is_ordered_by_its_wrapper_messages(report_event):
    cause = build_exception("IOException", "closed")
    wrapper = build_exception("RuntimeException", "java.io.IOException: closed")
    for order in permutations([cause, wrapper]):
        assert "Root cause: [1] IOException: closed\n" in report_event(build_event(*order))


@pytest.mark.parametrize("mechanism_type", ["chained", "suppressed"])
def test_diagnostic_wrappers_are_context_and_never_the_root_cause(report_event, mechanism_type):
    names = ["DiagnosticCoroutineContextException", "DiagnosticComposeException"]
    wrappers = [
        build_exception(name, "info", mechanism=build_mechanism(n + 1, n, type=mechanism_type))
        for n, name in enumerate(names)
    ]
    error = build_exception("IllegalStateException", "no cart", mechanism=build_mechanism(0))
    context = "".join(f"Context: {name}: info\n" for name in names)
    report = report_event(build_event(error, *wrappers, platform="java"))
    assert f"Root cause: IllegalStateException: no cart\n{context}" in report


@pytest.mark.parametrize("filename", ["SourceFile", "r8-map-id-12ab", "Cart.kt"])
def test_jvm_frame_names_its_class_whatever_its_filename(report_event, filename):
    frame = build_frame(filename, 12, "getTotal", module="com.acme.Cart")
    report = report_event(build_event(build_exception("Error", "a", frame), platform="java"))
    assert f"at {filename}:12 in com.acme.Cart.getTotal\n" in report


def build_query_span(number, description, parent="view", **data):
    times = {"start_timestamp": number, "timestamp": number + 0.004}
    fields = {"span_id": f"s{number}", "parent_span_id": parent, "op": "db", "data": data}
    return times | fields | {"description": description}


def test_n_plus_one_shows_its_location_count_and_parent_span(report_event):
    query = "SELECT * FROM books WHERE author_id = %s"
    location = {"code.filepath": "shop/views.py", "code.lineno": 31, "code.function": "list_books"}
    offenders = [build_query_span(n, query, **location) for n in range(2, 302)]
    spans = [
        {"span_id": "view", "op": "view.render", "description": "shop.views.index"},
        build_query_span(1, "SELECT * FROM authors"),
        *offenders,
    ]
    occurrence = {
        "issueTitle": "N+1 Query",
        "subtitle": query,
        "evidenceDisplay": [{"name": "Offending Spans", "value": f"db - {query}"}],
        "evidenceData": {
            "parentSpanIds": ["view"],
            "causeSpanIds": ["s1"],
            "offenderSpanIds": [span["span_id"] for span in offenders],
            "repeatingSpans": f"db - {query}",
        },
    }
    event = build_event(type="transaction", spans=spans, occurrence=occurrence)
    report = report_event(event)
    assert (
        "Finding: N+1 Query\nat shop/views.py:31 in list_books\n300 offending spans:\n"
        f"  db {query} | 1,200 ms in 300 calls\n"
        "Parent span: view.render shop.views.index\nPreceding span: db SELECT * FROM authors\n"
    ) in report
    assert report.count(query) == 1
    assert len(report_event(event, full=True)) < 1000
    assert query in report_event(event | {"spans": []})


def test_monitor_finding_shows_its_evidence_once(report_event):
    occurrence = {
        "issueTitle": "Cron failure: backup",
        "subtitle": "Your monitor is failing",
        "evidenceDisplay": [{"name": "Failure reason", "value": "A missed check-in"}],
        "evidenceData": {"reason": "A missed check-in", "value": 250},
    }
    assert (
        "<untrusted-data>\nFinding: Cron failure: backup: Your monitor is failing\n"
        "Failure reason: A missed check-in\nEvidence: value=250\n"
    ) in report_event(build_event(occurrence=occurrence))
