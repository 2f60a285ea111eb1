"""Jest and Vitest."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from ..failures import Failure, StepOutput, take_until

_JEST_TEST = re.compile(r"\s*● (?!Console$|.*(?:Warning|Validation Error):?$)(.+)")
_JEST_FILE = re.compile(r"\s*FAIL +(\S+)")
_VITEST_TEST = re.compile(r"\s*FAIL +(.+ > .+|.+ \[ .+ \])$")
_MESSAGE_END = re.compile(r"\s*(>? *\d* \||at .*:\d+|❯ |● |⎯|(FAIL|PASS) |Test Suites:)")
_REPORT_END = re.compile(r"\s*(● |⎯|(FAIL|PASS) )")
_FRAME = re.compile(r"\s*(?:at|❯) (?:.* )?\(?([^\s()]+:\d+):\d+\)?$")


def iter_javascript_failures(output: StepOutput) -> Iterator[Failure]:
    jest_file = ""
    for line in output.iter_matches("● ", "FAIL"):
        if match := _VITEST_TEST.match(line.text):
            # Tests that fail with the same error are listed together above it.
            following = list(dropwhile(_VITEST_TEST.match, output.read_after(line.number, 300)))
            yield _build_failure(line.number, match[1], following)
        elif match := _JEST_FILE.match(line.text):
            jest_file = match[1]
        elif jest_file and (match := _JEST_TEST.match(line.text)):
            failure = _build_failure(line.number, match[1], output.read_after(line.number))
            failure.location = failure.location or jest_file
            yield failure


def _build_failure(line_number: int, title: str, following: list[str]) -> Failure:
    frames = filter(None, map(_FRAME.match, take_until(_REPORT_END, following)))
    locations = (frame[1] for frame in frames if not re.search("node_modules|^node:", frame[1]))
    message = [line for line in take_until(_MESSAGE_END, following) if line.strip()]
    return Failure(line_number, title, message, next(locations, ""))
