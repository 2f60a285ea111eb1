"""pytest's tracebacks, joined with the node ids of its summary."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from ..failures import MAX_MESSAGE_LINES, Failure, StepOutput

_REPORT_END = re.compile(
    r"=+ (warnings summary|short test summary info|PASSES|XFAILURES|XPASSES|slowest|tests coverage)"
    r"|=* ?\d+ (failed|passed|errors?)\b.* in [\d.]+s"
)
_SECTION = re.compile(r"_+ (?:ERROR at \w+ of |ERROR collecting )?([^\s_].*|_\S.*?) _+$")
_CAPTURED_OUTPUT = re.compile(r"-+ Captured ")
_LOCATION = re.compile(r'(\S+\.py):(\d+): (?:in \S+|\w*)$|  File "(.+)", line (\d+)')
_EXCEPTION = re.compile(r"(?:[\w.]+\.)?[A-Z]\w*(?:: |$)")
_SUMMARY = re.compile(
    r"(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(?:FAILED|ERROR) "
    r"(?P<id>\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - (?P<message>.*)| *)$"
)
_PROGRESS = re.compile(r"(?P<id>\S+\.py::.+?) (?:FAILED|ERROR) *(?:\[ *\d+%\])?$")


def iter_pytest_failures(output: StepOutput) -> Iterator[Failure]:
    sections: dict[str, deque[Failure]] = defaultdict(deque)
    for section in _iter_sections(output):
        sections[section.title].append(section)
    summaries: dict[str, Failure] = {}
    for line in output.iter_matches("FAILED", "ERROR "):
        # A run that is killed has only progress lines.
        if match := _SUMMARY.match(line.text) or _PROGRESS.match(line.text):
            message = match.groupdict().get("message") or ""
            summaries[match["id"]] = Failure(line.number, match["id"], [message])
    for node_id, summary in sorted(summaries.items(), key=lambda item: item[1].line_number):
        name, bracket, parameters = (node_id.partition("::")[2] or node_id).partition("[")
        if candidates := sections.get(name.replace("::", ".") + bracket + parameters):
            section = candidates.popleft()
            message = section.message or summary.message
            yield Failure(section.line_number, node_id, message, section.location)
        else:
            yield summary
    for candidates in sections.values():
        yield from candidates


def _iter_sections(output: StepOutput) -> Iterator[Failure]:
    report_end = 0
    for header in output.iter_matches("= FAILURES =", "= ERRORS ="):
        if header.number < report_end:
            continue
        parser: _TracebackParser | None = None
        for line in output.iter_lines(header.number + 1):
            report_end = line.number
            if _REPORT_END.match(line.text):
                break
            if match := _SECTION.match(line.text):
                parser = _TracebackParser(Failure(line.number, match[1]))
                yield parser.failure
            elif _CAPTURED_OUTPUT.match(line.text):
                parser = None
            elif parser:
                parser.add_line(line.text)


class _TracebackParser:
    """Fills `failure` with the last exception and the last frame outside a library."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure
        self._previous = ""

    def add_line(self, text: str) -> None:
        failure = self.failure
        if text.startswith("E "):
            if not self._previous.startswith("E"):
                failure.message = []
            if len(failure.message) < MAX_MESSAGE_LINES:
                failure.message.append(text[1:])
        elif match := _LOCATION.match(text):
            path, number = filter(None, match.groups())
            if "-packages" not in path and "/lib/python" not in path:
                failure.location = f"{path}:{number}"
        elif self._previous.startswith("  ") and _EXCEPTION.match(text):  # --tb=native
            failure.message = [text]
        self._previous = text
