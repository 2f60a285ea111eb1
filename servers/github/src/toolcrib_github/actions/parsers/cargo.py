"""`cargo test` and cargo-nextest."""

import re
from collections.abc import Iterator

from ..failures import Failure, StepOutput, take_until

_FAILED = re.compile(
    r"test (.+?)(?: - should panic)? \.\.\. FAILED|\s*FAIL \[.*?\] (?:\(.*?\) )?\S+ (\S+)$"
)
_SECTION = re.compile(r"---- (.+) stdout ----")
_PANIC = re.compile(r"\s*thread '(.+?)' (?:\(\d+\) )?panicked at (.*)")
_MESSAGE_END = re.compile(r"\s*($|note: run with|stack backtrace:|test .* \.\.\. |---- )")


def iter_cargo_failures(output: StepOutput) -> Iterator[Failure]:
    if not output.contains_any("... FAILED", "test result: FAILED"):
        return
    failed: dict[str, int] = {}
    causes: dict[str, Failure] = {}
    section, last_error = "", Failure(0, "")
    keywords = ("FAIL", " stdout ----", "panicked at", "Error: ", "failures:", "test result:")
    for line in output.iter_matches(*keywords):
        if match := _FAILED.match(line.text):
            failed.setdefault(name := match[1] or match[2], line.number)
            if last_error.line_number == line.number - 1:  # An Err result, with --nocapture.
                causes.setdefault(name, last_error)
        elif match := _SECTION.match(line.text):
            failed.setdefault(section := match[1], line.number)
            causes[section] = _read_cause(output, line.number)
        elif match := _PANIC.match(line.text):
            causes[section or match[1]] = _read_panic(output, line.number, match[2])
        elif line.text.startswith("Error: "):
            last_error = Failure(line.number, "", [line.text])
            causes |= {section: last_error} if section else {}
        elif line.text == "failures:":
            section = ""
            # With --nocapture, output can split a test's status line, but not this list.
            for text in take_until(re.compile(r"(?!    \S)"), output.read_after(line.number, 2000)):
                failed.setdefault(text.strip(), line.number)
        elif line.text.startswith("test result:"):  # The next binary may reuse a name.
            yield from _iter_with_causes(failed, causes)
            failed, causes, section = {}, {}, ""
    yield from _iter_with_causes(failed, causes)


def _iter_with_causes(failed: dict[str, int], causes: dict[str, Failure]) -> Iterator[Failure]:
    for name, line_number in failed.items():
        cause = causes.get(name, Failure(line_number, name))
        yield Failure(cause.line_number, name, cause.message, cause.location)


def _read_cause(output: StepOutput, line_number: int) -> Failure:
    return Failure(line_number, "", take_until(_MESSAGE_END, output.read_after(line_number, 10)))


def _read_panic(output: StepOutput, line_number: int, detail: str) -> Failure:
    if not detail.endswith(":"):  # Before Rust 1.73, the message is on the same line.
        return Failure(line_number, "", [detail])
    cause = _read_cause(output, line_number)
    cause.location = detail.removesuffix(":")
    return cause
