"""Formatting of what Sentry's detectors found: performance, cron, uptime and metric issues."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from toolcrib_shared import count
from toolcrib_shared.upstream import Json

from .traces import format_span_group, format_span_title, iter_trace_lines
from .values import Verbosity, format_value, get_entry, iter_pairs, join_nonempty

_SPAN_EVIDENCE_KEY = re.compile(
    r"op|transactionName|\w+SpanIds|parentSpan|repeatingSpans\w*|num(ber)?RepeatingSpans"
)


def iter_finding_lines(event: Json, verbosity: Verbosity) -> Iterator[str]:
    """Yield the finding, its spans, and the evidence that those do not already state."""
    if not (occurrence := event["occurrence"]):
        return
    evidence = occurrence["evidenceData"]
    span_lines = list(_iter_span_evidence(evidence, get_entry(event, "spans"), verbosity))
    displayed = "\n".join(span_lines)

    def is_new(value: Json) -> bool:
        text = format_value(value, 10**9).removesuffix("...").replace(" - ", " ", 1)
        return bool(text) and (len(text) < 12 or text[:100] not in displayed)

    subtitle = occurrence["subtitle"] if is_new(occurrence["subtitle"]) else Json()
    title = format_value(occurrence["issueTitle"] or event["title"])
    yield "Finding: " + join_nonempty(title, verbosity.format_value(subtitle, 500), separator=": ")
    yield from span_lines
    if evidence["transactionName"]:
        yield f"Transaction: {format_value(evidence['transactionName'])}"
    items = [item for item in occurrence["evidenceDisplay"] if is_new(item["value"])]
    for item in items[: verbosity.get_limit(10)]:
        yield f"{format_value(item['name'])}: {verbosity.format_value(item['value'], 500)}"
    item_values = [item["value"] for item in occurrence["evidenceDisplay"]]
    fields = [
        (name, value)
        for name, value in iter_pairs(evidence)
        if not _SPAN_EVIDENCE_KEY.fullmatch(name) and value not in item_values and is_new(value)
    ]
    if text := verbosity.format_fields(fields, 10):
        yield f"Evidence: {text}"


def _iter_span_evidence(evidence: Json, spans: Json, verbosity: Verbosity) -> Iterator[str]:
    spans_by_id = {span["span_id"].text: span for span in spans}

    def list_spans(key: str) -> list[Json]:
        return [spans_by_id[id.text] for id in evidence[key] if id.text in spans_by_id]

    offenders = list_spans("offenderSpanIds")
    if location := next(filter(None, map(_format_span_location, offenders)), ""):
        yield f"at {location}"
    if offender_count := len(list(evidence["offenderSpanIds"])):
        yield f"{count(offender_count, 'offending span')}:"
        yield from _iter_offender_lines(offenders, location, verbosity)
    if not offenders:  # Sentry trims the spans of a large event.
        repeating = evidence["repeatingSpans"]
        for description in list(repeating) or filter(None, [repeating]):
            yield f"  {verbosity.format_value(description, 500)}"
    parents = [_format_related_span(span) for span in list_spans("parentSpanIds")[:1]]
    for text in parents or filter(None, [format_value(evidence["parentSpan"])]):
        yield f"Parent span: {text}"
    for span in list_spans("causeSpanIds")[: verbosity.get_limit(2)]:
        yield f"Preceding span: {_format_related_span(span)}"


def _iter_offender_lines(
    offenders: Sequence[Json], first_location: str, verbosity: Verbosity
) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Json]] = {}
    for span in offenders:
        key = span["description"].text, _format_span_location(span)
        groups.setdefault(key, []).append(Json(_convert_span(span)))
    max_count = verbosity.get_limit(5)
    for (_, location), group in list(groups.items())[:max_count]:
        suffix = f" | at {location}" if location not in ("", first_location) else ""
        yield f"  {format_span_group(group, verbosity.get_limit(500))}{suffix}"
    if omitted_count := sum(map(len, list(groups.values())[max_count:])):
        yield f"  … {count(omitted_count, 'more span')}"


def _format_related_span(span: Json) -> str:
    return join_nonempty(format_span_title(span), _format_span_location(span), separator=" | at ")


def _format_span_location(span: Json) -> str:
    """Format OpenTelemetry's code attributes, under their old or new names."""
    data = span["data"]
    if not (path := format_value(data["code.filepath"] or data["code.file.path"], 300)):
        return ""
    line_number = format_value(data["code.lineno"] or data["code.line.number"])
    function = format_value(data["code.function"] or data["code.function.name"])
    return join_nonempty(
        join_nonempty(path, line_number, separator=":"), function, separator=" in "
    )


def _convert_span(span: Json) -> dict[str, Any]:
    """Convert an event's span to the format of the trace endpoint."""
    start, end = span["start_timestamp"].value, span["timestamp"].value
    has_times = isinstance(start, int | float) and isinstance(end, int | float)
    return {
        "op": span["op"].value,
        "description": span["description"].value,
        "start_timestamp": start,
        "duration": (end - start) * 1000 if has_times else None,
        "children": [],
    }


def iter_span_tree_lines(spans: Json) -> Iterator[str]:
    nodes = [(span, _convert_span(span)) for span in spans]
    nodes_by_id = {span["span_id"].text: node for span, node in nodes if span["span_id"]}
    roots: list[dict[str, Any]] = []
    for span, node in nodes:
        parent = nodes_by_id.get(span["parent_span_id"].text, node)
        (roots if parent is node else parent["children"]).append(node)
    return iter_trace_lines(Json(roots), lambda project: True)
