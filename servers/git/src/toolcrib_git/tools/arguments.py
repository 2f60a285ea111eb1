"""Validation of arguments that only some of a tool's actions require."""

from typing import Annotated

from toolcrib_shared import Range, ToolError


def require_argument(value: str | None, name: str) -> str:
    if not value:
        raise ToolError(f"Missing argument {name}.")
    return value


Positive = Annotated[int, Range(1)]


MAX_GIT_INTEGER = 10**9  # git reads counts and line numbers as 32-bit integers.


def build_line_range(start: int | None, end: int | None) -> tuple[int, int] | None:
    if start and end and end < start:
        raise ToolError(f"end_line ({end}) must not be less than start_line ({start}).")
    return (
        (min(start or 1, MAX_GIT_INTEGER), min(end or MAX_GIT_INTEGER, MAX_GIT_INTEGER))
        if start or end
        else None
    )
