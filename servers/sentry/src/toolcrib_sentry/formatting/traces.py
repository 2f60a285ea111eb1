"""Formatting of a trace as a tree, with its errors inline and repeated spans collapsed."""

from collections.abc import Callable, Iterator
from itertools import groupby

from toolcrib_shared import count
from toolcrib_shared.upstream import Json

from .values import format_value, join_nonempty, prefix_if_present

_MAX_INDENT_DEPTH = 20


def iter_trace_lines(roots: Json, is_project_allowed: Callable[[str], bool]) -> Iterator[str]:
    pending = [(group, 0, "") for group in _group_similar_spans(list(roots))][::-1]
    while pending:
        group, depth, parent_project = pending.pop()
        item, indent = group[0], "  " * min(depth, _MAX_INDENT_DEPTH)
        project = item["project_slug"].text
        if is_project_allowed(project):
            project_label = (
                f"[{format_value(item['project_slug'])}]" if project != parent_project else ""
            )
            yield indent + join_nonempty(
                _format_error(item) if item["issue_id"] else format_span_group(group),
                project_label,
                separator=" ",
            )
            depth += 1
        elif project != parent_project or not depth:
            yield f"{indent}(in a project that is not allowed)"
            depth += 1
        pending += [
            (child_group, depth, project)
            for child_group in _group_similar_spans(_list_children(item))
        ][::-1]


def _list_children(span: Json) -> list[Json]:
    return [*span["errors"], *span["occurrences"], *span["children"]]


def _group_similar_spans(items: list[Json]) -> Iterator[list[Json]]:
    """Sort by start time and group consecutive identical leaf spans, as in N+1 queries."""

    def get_group_key(item: Json) -> object:
        if item["issue_id"] or _list_children(item):
            return id(item)
        return item["project_slug"].text, format_span_title(item)

    sorted_items = sorted(items, key=lambda item: _get_number(item["start_timestamp"]))
    return (list(group) for _, group in groupby(sorted_items, key=get_group_key))


def _get_number(value: Json) -> float:
    return value.value if isinstance(value.value, int | float) else 0


def format_span_title(span: Json, max_chars: int = 200) -> str:
    name = span["description"] or span["name"] or span["transaction"]
    return join_nonempty(format_value(span["op"]), format_value(name, max_chars), separator=" ")


def format_span_group(group: list[Json], max_chars: int = 200) -> str:
    duration_ms = sum(_get_number(span["duration"]) for span in group)
    call_count = f" in {count(len(group), 'call')}" if len(group) > 1 else ""
    decimals = 0 if duration_ms >= 10 else 1
    title = format_span_title(group[0], max_chars)
    return f"{title} | {duration_ms:,.{decimals}f} ms{call_count}"


def _format_error(error: Json) -> str:
    issue = prefix_if_present("issue ", format_value(error["short_id"] or error["issue_id"]))
    identifiers = join_nonempty(issue, prefix_if_present("event ", format_value(error["event_id"])))
    return f"! {format_value(error['description'] or error['title'])} | {identifiers}"
