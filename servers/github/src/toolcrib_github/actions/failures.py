"""The failed tests and compiler errors of a step: the model, and what the parsers share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

from toolcrib_shared import clipped

from .job_log import JobLog, LogLine

MAX_MESSAGE_LINES = 8
_MAX_TITLE_CHARS = 300
_MAX_MESSAGE_LINE_CHARS = 240
_MAX_SUMMARY_CHARS = 100
# Added by problem matchers, `docker build`, and Turborepo or pnpm.
_LINE_PREFIX = re.compile(r"##\[(?:error|warning)\]|#\d+ \d+\.\d+ |[\w@/.-]+[: ](?:test|build): ?")


@dataclass
class Failure:
    line_number: int
    title: str
    """A test's name, or a compiler's error."""
    message: list[str] = field(default_factory=list)
    location: str = ""

    def format_text(self, extra_line_count: int) -> str:
        """Format the title, the start of the message, and `extra_line_count` further lines."""
        lines = [line.strip() for line in self.message if line.strip()][:MAX_MESSAGE_LINES]
        # Short lines belong together, such as "Not equal:", "expected: 1" and "actual: 2".
        line_count = 1
        while line_count < min(len(lines), 3) and len("".join(lines[:line_count])) < (
            _MAX_SUMMARY_CHARS
        ):
            line_count += 1
        title = clipped(self.title.strip(), _MAX_TITLE_CHARS)
        location = f" ({clipped(self.location, _MAX_TITLE_CHARS)})" if self.location else ""
        message = (
            f"\n  {clipped(line, _MAX_MESSAGE_LINE_CHARS)}"
            for line in lines[: line_count + extra_line_count]
        )
        return f"{self.line_number}: {title}{location}{''.join(message)}"


@dataclass(frozen=True)
class StepOutput:
    """A range of log lines, without the prefixes that build tools add."""

    log: JobLog
    first_line: int
    last_line: int

    def iter_matches(self, *keywords: str) -> Iterator[LogLine]:
        return self._iter_normalized(self.log.iter_matching_lines(keywords, self.first_line))

    def contains_any(self, *keywords: str) -> bool:
        return next(self.iter_matches(*keywords), None) is not None

    def iter_lines(self, first_line: int) -> Iterator[LogLine]:
        return self._iter_normalized(self.log.iter_lines(first_line))

    def read_after(self, line_number: int, line_count: int = 60) -> list[str]:
        return [line.text for line in islice(self.iter_lines(line_number + 1), line_count)]

    def _iter_normalized(self, lines: Iterator[LogLine]) -> Iterator[LogLine]:
        for line in takewhile(lambda line: line.number <= self.last_line, lines):
            prefix = _LINE_PREFIX.match(line.text)
            yield line._replace(text=line.text[prefix.end() :]) if prefix else line


def take_until(pattern: re.Pattern[str], lines: Sequence[str]) -> list[str]:
    """Return the lines before the first that starts with a match of `pattern`."""
    return list(takewhile(lambda line: not pattern.match(line), lines))
