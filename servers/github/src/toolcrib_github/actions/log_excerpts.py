"""The lines of a job log that best explain its failure, for any build tool."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from toolcrib_shared import clipped

from .job_log import JobLog, LogLine

_MAX_EXCERPT_LINE_CHARS = 400
_ERROR, _STEP, _CLEANUP = "##[error]", "##[group]Run ", "Post job cleanup."
# Substring search finds candidates quickly; the pattern then excludes test names.
_FAILURE_KEYWORDS = (
    *("FAIL", "ERR", "FATAL", "Traceback", "rror:", "rror[", "rror "),
    *("panic", "atal:", "Exception:", "not ok", "✕"),
)
_FAILURE_PATTERN = re.compile(
    r"\b(?:FAIL(?:ED|URE)?|ERROR|FATAL|Traceback)\b|\b(?:[Ee]rror|panic|[Ff]atal)(?::|\[| [A-Z]+\d)"
    r"|(?:Error|Exception):|\bpanicked at\b|^\s*not ok\b|npm ERR!|✕"
)
_MAX_MATCHES_PER_END = 5
_LINE_HEADER_CHARS = 16
StepInterval = tuple[str, str]
"""A step's start and end, as ISO timestamps."""


class ErrorMarkers(NamedTuple):
    """The line numbers of the runner's own annotations."""

    errors: list[int]
    step_start: int
    """The start of the step that contains the first error."""
    cleanup_start: int


def rank_excerpt_lines(
    log: JobLog, markers: ErrorMarkers, max_chars: int, *, scan_keywords: bool = True
) -> list[LogLine]:
    """Return about `max_chars` of lines, the most relevant first."""
    selected: dict[int, LogLine] = {}
    for span in _iter_ranked_spans(log, markers, scan_keywords):
        first = max(span.start, 1)
        # Reversed, so that a small limit keeps the end of a span, where its error is.
        for line in reversed(list(islice(log.iter_lines(first), max(span.stop - first, 0)))):
            if line.number not in selected:
                text = clipped(line.text, _MAX_EXCERPT_LINE_CHARS)
                selected[line.number] = line._replace(text=text)
                if (max_chars := max_chars - len(text) - 1) < 0:
                    return list(selected.values())
    return list(selected.values())


def select_excerpt(ranked_lines: Iterable[LogLine], max_chars: int) -> list[LogLine]:
    """Return the leading `ranked_lines` that fit in `max_chars`, in log order."""
    selected: dict[int, LogLine] = {}
    for line in ranked_lines:
        is_adjacent = line.number + 1 in selected or line.number - 1 in selected
        max_chars -= len(line.text) + (1 if is_adjacent else _LINE_HEADER_CHARS)
        if max_chars < 0 and selected:
            break
        selected[line.number] = line
    return sorted(selected.values())


def _iter_ranked_spans(log: JobLog, markers: ErrorMarkers, scan_keywords: bool) -> Iterator[range]:
    errors, step_start, cleanup_start = markers
    end = errors[-1] if errors else cleanup_start - 1

    def get_span_before(number: int, line_count: int) -> range:
        return range(
            max(number - line_count, step_start if number >= step_start else 1), number + 1
        )

    yield get_span_before(end, 0)
    yield range(step_start, step_start + 1) if errors else range(0)
    yield get_span_before(end, 5)
    if not scan_keywords:
        return
    yield from (get_span_before(number, 0) for number in errors)
    # The exit code is often far below the line that describes the failure.
    candidates = takewhile(
        lambda line: line.number < end, log.iter_matching_lines(_FAILURE_KEYWORDS, step_start)
    )
    numbers = (line.number for line in candidates if _FAILURE_PATTERN.search(line.text))
    failures = _take_first_and_last(numbers) if errors else []
    yield from (get_span_before(number, 0) for number in failures)
    yield get_span_before(end, 15)
    for before_count, after_count in ((1, 3), (3, 8)):
        for number in (*errors[:-1], *failures):
            start = get_span_before(number, before_count).start
            yield range(start, min(number + after_count, end) + 1)
    yield get_span_before(end, 40)


def find_error_markers(log: JobLog, failed_steps: Sequence[StepInterval]) -> ErrorMarkers:
    """Locate the errors, preferring those whose time is within `failed_steps`."""
    step, cleanup_start = 1, log.line_count + 1
    within: list[tuple[int, int]] = []
    others: list[tuple[int, int]] = []
    for line in log.iter_matching_lines([_ERROR, _STEP, _CLEANUP]):
        if line.text.startswith(_STEP):
            step = line.number
        elif line.text == _CLEANUP:
            cleanup_start = min(cleanup_start, line.number)
        elif _ERROR in line.text:
            # A step that is allowed to fail leaves errors too, so those in a failed step win.
            is_within = any(
                started_at[:19] <= line.time <= completed_at[:19]
                for started_at, completed_at in failed_steps
            )
            errors = within if is_within else others
            errors.append((line.number, step))
            del errors[_MAX_MATCHES_PER_END:-_MAX_MATCHES_PER_END]
    errors = within or [error for error in others if error[0] < cleanup_start] or others
    return ErrorMarkers(
        [number for number, _ in errors], errors[0][1] if errors else 1, cleanup_start
    )


def _take_first_and_last(numbers: Iterable[int]) -> list[int]:
    """Return the first and last `_MAX_MATCHES_PER_END` numbers."""
    rest = iter(numbers)
    return [*islice(rest, _MAX_MATCHES_PER_END), *deque(rest, _MAX_MATCHES_PER_END)]
