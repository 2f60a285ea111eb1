"""`go test`, with or without -v and -json."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from toolcrib_shared.upstream import Json

from ..failures import Failure, StepOutput, take_until

_STATUS = re.compile(r"\s*(?:=== (RUN|CONT|NAME) +|--- (FAIL|PASS|SKIP): )(\S+)")
_LOG_ENTRY = re.compile(r"( +)\S+\.go:\d+: ?")
_BUILD_ERROR = re.compile(r"(?:vet: )?\S+\.go:\d+:\d+: ")
_TEST_FRAME = re.compile(r"\s+(\S+_test\.go:\d+)")
_FAILURE_WORDS = re.compile(r"(?i)\b(got|want|expect|unexpect|err|fail|mismatch|should|race)|!=")
_MAX_ENTRIES_PER_TEST = 200
_MAX_PANIC_DISTANCE_LINES = 20
_LogEntry = tuple[int, str]


def iter_go_failures(output: StepOutput) -> Iterator[Failure]:
    if not output.contains_any("--- FAIL: ", "panic: test timed out", " [build failed]"):
        return
    # With -v a test's messages precede its status line, and otherwise they follow it.
    entries: dict[str, deque[_LogEntry]] = defaultdict(lambda: deque(maxlen=_MAX_ENTRIES_PER_TEST))
    failed: list[tuple[Failure, deque[_LogEntry]]] = []
    current_test = ""
    for line in output.iter_matches("=== ", "--- ", ".go:", "panic: ", "FAIL\t"):
        text, json_test = _decode_line(line.text)
        if match := _STATUS.match(text):
            current_test, status = match[3], match[1] or match[2]
            if status == "FAIL":
                failed.append((Failure(line.number, current_test), entries[current_test]))
            elif status in ("RUN", "PASS", "SKIP"):
                entries.pop(current_test, None)
        elif text.startswith("FAIL\t"):  # The next package may reuse a name.
            entries.clear()
        elif _LOG_ENTRY.match(text):
            entries[json_test or current_test].append((line.number, text))
        elif _BUILD_ERROR.match(text):
            yield Failure(line.number, text)
        elif text.startswith("panic: "):
            yield from _record_panic(output, line.number, text, failed[-1][0] if failed else None)
    parents = {failure.title.rpartition("/")[0] for failure, _ in failed}
    for failure, test_entries in failed:
        ranked = _rank_entries(output, test_entries, is_parent=failure.title in parents)
        failure.message += ranked
        if failure.message or failure.title not in parents:
            yield failure


def _decode_line(text: str) -> tuple[str, str]:
    """Return the output and the test name of a -json event, or else `text` itself."""
    if text.startswith('{"'):
        with suppress(ValueError, RecursionError):
            event = Json(json.loads(text))
            return event["Output"].text.rstrip("\n"), event["Test"].text
    return text, ""


def _read_output(output: StepOutput, line_number: int) -> list[str]:
    return [_decode_line(text)[0] for text in output.read_after(line_number, 40)]


def _record_panic(
    output: StepOutput, line_number: int, text: str, last_failure: Failure | None
) -> Iterator[Failure]:
    """Attach a panic to the test that it ended, or yield it as a failure of its own."""
    following = _read_output(output, line_number)
    is_timeout = "test timed out" in text
    if (
        last_failure
        and not is_timeout
        and line_number - last_failure.line_number <= _MAX_PANIC_DISTANCE_LINES
    ):
        last_failure.message.append(text)
        frames = filter(None, map(_TEST_FRAME.match, following))
        last_failure.location = next((frame[1] for frame in frames), "")
    elif is_timeout or any(line.startswith("goroutine ") for line in following[:5]):
        yield Failure(line_number, text, list(takewhile(bool, following)))


def _rank_entries(output: StepOutput, entries: deque[_LogEntry], *, is_parent: bool) -> list[str]:
    """Return the likely errors, else the last entries: t.Log and t.Error print the same way."""
    errors = [
        entry
        for entry in entries
        # testify starts its message on the next line.
        if _FAILURE_WORDS.search(message := _LOG_ENTRY.sub("", entry[1])) or not message
    ]
    lines = []
    for line_number, text in (errors or ([] if is_parent else [*entries][-2:]))[-3:]:
        indent = len(text) - len(text.lstrip())
        entry_end = re.compile(rf"(?! {{{indent}}}\s)|\s*--- ")
        continuation = take_until(entry_end, _read_output(output, line_number))
        lines += [text, *(" ".join(x.split()) for x in continuation if "Error Trace:" not in x)]
    return lines
