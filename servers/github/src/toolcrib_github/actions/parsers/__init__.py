"""Parsers for the output of test runners and compilers."""

from collections.abc import Iterable
from itertools import chain, islice

from ..failures import Failure, StepOutput
from .cargo import iter_cargo_failures
from .compilers import iter_compiler_errors
from .go import iter_go_failures
from .javascript import iter_javascript_failures
from .jvm import iter_jvm_failures
from .pytest import iter_pytest_failures

MAX_FAILURES = 2000
_TEST_PARSERS = (
    iter_pytest_failures,
    iter_go_failures,
    iter_javascript_failures,
    iter_cargo_failures,
    iter_jvm_failures,
)


def find_test_failures(output: StepOutput) -> list[Failure]:
    return _deduplicate_failures(chain.from_iterable(parse(output) for parse in _TEST_PARSERS))


def find_compiler_errors(output: StepOutput) -> list[Failure]:
    return _deduplicate_failures(iter_compiler_errors(output))


def _deduplicate_failures(failures: Iterable[Failure]) -> list[Failure]:
    """Drop the copies that runners print in their summaries."""
    unique: dict[tuple[str, ...], Failure] = {}
    for failure in islice(failures, 4 * MAX_FAILURES):
        unique.setdefault((failure.title, failure.location, *failure.message[:2]), failure)
    return sorted(unique.values(), key=lambda failure: failure.line_number)[:MAX_FAILURES]
