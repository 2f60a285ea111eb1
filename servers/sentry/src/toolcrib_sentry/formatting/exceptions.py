"""Formatting of an event's exceptions, root cause first, or of its relevant thread."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from toolcrib_shared import clipped, count
from toolcrib_shared.upstream import Json

from .redaction import redact_text
from .stack_traces import StackFormatter
from .values import Verbosity, format_value, get_entry, join_nonempty, prefix_if_present

_GROUP_MEMBER_INDEX = re.compile(r"\[(\d{1,9})\]$")
_COMPONENT_STACK_PREFIX = "React ErrorBoundary "
_DIAGNOSTIC_TYPES = ("DiagnosticCoroutineContextException", "DiagnosticComposeException")


@dataclass(eq=False)
class _ExceptionNode:
    value: Json
    is_outermost: bool
    children: list["_ExceptionNode"] = field(default_factory=list)
    diagnostics: list[Json] = field(default_factory=list)
    """Entries that a framework attached to describe this exception. They were never thrown."""

    @property
    def is_diagnostic(self) -> bool:
        name = self.value["type"].text
        return name.startswith(_COMPONENT_STACK_PREFIX) or name.endswith(_DIAGNOSTIC_TYPES)

    @property
    def member_index(self) -> int | None:
        """The index in an exception group, parsed from a source such as `exceptions[2]`."""
        match = _GROUP_MEMBER_INDEX.search(self.value["mechanism"]["source"].text)
        return int(match[1]) if match else None

    @property
    def relation(self) -> str:
        """The relation of the parent exception to this one."""
        mechanism = self.value["mechanism"]
        if self.member_index is not None:
            return "groups"
        if mechanism["type"].text == "suppressed":
            return "suppressed"
        return "raised while handling" if mechanism["source"].text == "__context__" else "caused by"


def iter_exception_lines(event: Json, verbosity: Verbosity) -> Iterator[str]:
    threads = list(get_entry(event, "threads")["values"])
    message = get_entry(event, "message")["formatted"]
    if chain := _order_exceptions(list(get_entry(event, "exception")["values"])):
        rendered_threads = yield from _iter_chain_lines(event, chain, threads, verbosity)
        if message:
            yield f"Message: {_format_message(message, verbosity)}"
    else:
        # A detector's finding is its own headline.
        if text := message or (not event["occurrence"] and (event["message"] or event["title"])):
            yield f"Message: {_format_message(text, verbosity)}"
        yield from _iter_stack_lines(event, get_entry(event, "stacktrace"), verbosity, is_root=True)
        rendered_threads = [thread] if (thread := _select_relevant_thread(threads)) else []
        if thread:
            yield from _iter_thread_lines(event, thread, verbosity)
    other_threads = [thread for thread in threads if thread not in rendered_threads]
    if verbosity.full:
        for other_thread in other_threads:
            yield from _iter_thread_lines(event, other_thread, verbosity)
    elif other_threads:
        yield f"… {count(len(other_threads), 'other thread')}"


def _sort_outermost_first(values: list[Json]) -> list[Json]:
    """Sort by id, which counts from the outermost exception, or else infer the SDK's order.

    GlitchTip drops the ids, and older SDKs send none. Most SDKs list the outermost last.
    """
    ids = [value["mechanism"]["exception_id"].integer for value in values]
    if None not in ids and len(set(ids)) == len(ids):
        return sorted(values, key=lambda value: int(value["mechanism"]["exception_id"]))
    if len(values) > 1:
        # A Java wrapper's default message is its cause's type and message.
        is_wrapper = values[0]["value"].text.endswith(f"{values[1]['type']}: {values[1]['value']}")
        if ids[-1] != 0 and (ids[0] == 0 or is_wrapper):
            return values
    return values[::-1]


def _build_tree(values: list[Json]) -> list[_ExceptionNode]:
    """Return a list with the outermost exception as the tree's root, or an empty list."""
    nodes = [_ExceptionNode(value, False) for value in _sort_outermost_first(values)]
    if root := min(nodes, key=lambda node: node.is_diagnostic, default=None):
        nodes = [root, *(node for node in nodes if node is not root)]
        root.is_outermost = True
    by_id: dict[int | None, _ExceptionNode] = {}
    previous = None
    for index, node in enumerate(nodes):
        mechanism = node.value["mechanism"]
        if parent := by_id.get(mechanism["parent_id"].integer, previous):
            if node.is_diagnostic:
                parent.diagnostics.append(node.value)
                node = parent  # Its children become its parent's.
            else:
                parent.children.append(node)
        exception_id = mechanism["exception_id"].integer
        by_id[index if exception_id is None else exception_id] = previous = node
    return nodes[:1]


def _order_exceptions(values: list[Json]) -> list[_ExceptionNode]:
    """Order each exception after its group members and cause, and before those it suppressed."""
    ordered, pending = [], [(node, False) for node in _build_tree(values)]
    while pending:
        node, is_expanded = pending.pop()
        if is_expanded:
            ordered.append(node)
            continue
        node.children.sort(key=lambda child: (child.member_index is None, child.member_index))
        before = [(child, False) for child in node.children if child.relation != "suppressed"]
        after = [(child, False) for child in node.children if child.relation == "suppressed"]
        pending += reversed([*before, (node, True), *after])
    return ordered


def _iter_chain_lines(
    event: Json, chain: list[_ExceptionNode], threads: list[Json], verbosity: Verbosity
) -> Generator[str, None, list[Json]]:
    """Yield the lines for `chain`, and return the threads whose stacks were included."""
    numbers = {node: number for number, node in enumerate(chain, 1)}
    max_count, rendered_threads, has_source = verbosity.get_limit(6), [], False
    for node, number in numbers.items():
        if max_count <= number < len(chain):
            if number == max_count:
                yield f"… {count(len(chain) - max_count, 'more exception')}"
            continue
        label = "Root cause: " if number == 1 else "Then: " if node.children else "Also: "
        prefix = f"[{number}] " if len(chain) > 1 else ""
        yield label + prefix + _format_headline(node, numbers, verbosity)
        trace = node.value["stacktrace"]
        if node.is_outermost and (thread := _find_exception_thread(node.value, threads)):
            yield f"Thread: {_format_thread_name(thread)}"
            trace = trace if trace["frames"] else thread["stacktrace"]
            rendered_threads.append(thread)
        yield from _iter_stack_lines(event, trace, verbosity, is_root=not has_source)
        has_source = has_source or bool(trace["frames"])
        for diagnostic in node.diagnostics[: verbosity.get_limit(3)]:
            yield from _iter_diagnostic_lines(event, diagnostic, verbosity)
    if get_entry(event, "exception")["excOmitted"]:
        yield "(Sentry did not keep every exception of this chain.)"
    return rendered_threads


def _iter_diagnostic_lines(event: Json, diagnostic: Json, verbosity: Verbosity) -> Iterator[str]:
    if diagnostic["type"].text.startswith(_COMPONENT_STACK_PREFIX):
        yield "Component stack:"  # Its message repeats that of the exception.
    else:
        message = _format_message(diagnostic["value"], verbosity)
        yield f"Context: {join_nonempty(format_value(diagnostic['type']), message, separator=': ')}"
    formatter = StackFormatter(diagnostic["stacktrace"], event["platform"].text, verbosity)
    yield from formatter.iter_frame_lines()


def _format_headline(
    node: _ExceptionNode, numbers: dict[_ExceptionNode, int], verbosity: Verbosity
) -> str:
    related: dict[str, list[str]] = {}
    for child in node.children:
        related.setdefault(child.relation, []).append(f"[{numbers[child]}]")
    notes = [
        f"{relation} {' '.join(names if len(names) < 6 else [names[0], 'to', names[-1]])}"
        for relation, names in related.items()
    ]
    mechanism = node.value["mechanism"]
    notes.append(format_value(mechanism["meta"]["signal"]["name"]))
    # SDKs copy this flag to the causes, which were caught.
    notes.append("unhandled" if node.is_outermost and mechanism["handled"].value is False else "")
    title = join_nonempty(
        format_value(node.value["type"]),
        _format_message(node.value["value"], verbosity),
        separator=": ",
    )
    return (title or "An exception") + (f" ({join_nonempty(*notes)})" if any(notes) else "")


def _format_message(text: Json, verbosity: Verbosity) -> str:
    return "\n    ".join(clipped(redact_text(text.text), verbosity.get_limit(1000)).splitlines())


def _iter_stack_lines(
    event: Json, trace: Json, verbosity: Verbosity, *, is_root: bool
) -> Iterator[str]:
    return StackFormatter(trace, event["platform"].text, verbosity).iter_lines(is_root=is_root)


def _find_exception_thread(exception: Json, threads: list[Json]) -> Json | None:
    if thread_id := exception["threadId"].text or exception["thread_id"].text:
        return next((thread for thread in threads if thread["id"].text == thread_id), None)
    return None if exception["stacktrace"]["frames"] else _select_relevant_thread(threads)


def _select_relevant_thread(threads: list[Json]) -> Json | None:
    def rank_thread(thread: Json) -> list[bool]:
        flags = (thread["crashed"], thread["stacktrace"]["frames"], thread["current"])
        return [*map(bool, flags), bool(thread["main"]) or thread["name"].text == "main"]

    return max(threads, key=rank_thread, default=None)


def _format_thread_name(thread: Json) -> str:
    crashed = "crashed" if thread["crashed"] else ""
    return join_nonempty(
        format_value(thread["name"]),
        prefix_if_present("id ", format_value(thread["id"])),
        format_value(thread["state"]),
        crashed,
    )


def _iter_thread_lines(event: Json, thread: Json, verbosity: Verbosity) -> Iterator[str]:
    yield f"Thread: {_format_thread_name(thread)}"
    yield from _iter_stack_lines(event, thread["stacktrace"], verbosity, is_root=True)
