"""Compact formatting of a stack trace: innermost call first, with in-app frames marked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple

from toolcrib_shared import checkpoint, clipped, count, mask_secrets, one_line
from toolcrib_shared.upstream import Json

from .values import (
    Verbosity,
    format_field,
    format_value,
    iter_pairs,
    join_nonempty,
    prefix_if_present,
)

_MAX_CYCLE_FRAMES = 12
_MAX_FRAMES_WITH_LOCALS = 3
_JVM_EXTENSIONS = (".java", ".kt", ".scala")
_DEFINITION = re.compile(r"<(module|function|class|built-in) ")


class _StackRow(NamedTuple):
    text: str
    frame: Json | None = None


@dataclass(frozen=True)
class StackFormatter:
    trace: Json
    platform: str
    verbosity: Verbosity

    def iter_lines(self, *, is_root: bool) -> Iterator[str]:
        """Yield the failing line with its source context and locals, then the call stack."""
        frames = list(self.trace["frames"])[::-1]
        if not frames:
            return
        failing_frame = next((frame for frame in frames if frame["inApp"]), frames[0])
        location = _format_frame_location(failing_frame, self.platform)
        yield f"at {location}{_format_absolute_path(failing_frame)}"
        yield from self._iter_source_lines(
            failing_frame, self.verbosity.get_limit(3 if is_root else 1)
        )
        yield from self._iter_local_lines(failing_frame)
        if len(frames) > 1:
            yield "Stack:"
            yield from self._iter_call_lines(
                frames, failing_frame, _MAX_FRAMES_WITH_LOCALS if is_root else 1
            )
        if len(omitted := [int(bound) for bound in self.trace["framesOmitted"]]) == 2:
            yield f"  ({count(omitted[1] - omitted[0], 'frame')} in the middle not kept by Sentry)"

    def iter_frame_lines(self) -> Iterator[str]:
        """Yield only the frames, without source context or locals."""
        return self._iter_call_lines(list(self.trace["frames"])[::-1], Json(), 0)

    def _iter_call_lines(
        self, frames: list[Json], failing_frame: Json, remaining_locals: int
    ) -> Iterator[str]:
        rows = _collapse_cycles(self._build_rows(frames))
        if len(rows) > (max_count := self.verbosity.get_limit(30)):
            rows[max_count - 8 : -8] = [
                _StackRow(f"  … {count(len(rows) - max_count, 'more line')}")
            ]
        for text, frame in rows:
            # The failing frame's source line is already shown above.
            yield text.partition(" | ")[0] if frame is failing_frame else text
            is_caller = (
                frame and frame is not failing_frame and (frame["inApp"] or self.verbosity.full)
            )
            if frame and is_caller and self.verbosity.get_limit(remaining_locals) > 1:
                remaining_locals -= 1
                yield from (f"    {text}" for text in self._iter_local_lines(frame))

    def _build_rows(self, frames: list[Json]) -> list[_StackRow]:
        if self.verbosity.full or not any(frame["inApp"] for frame in frames):
            return [_build_frame_row(frame, self.platform) for frame in frames]
        rows = [_build_frame_row(frames[0], self.platform)]  # The raising frame, even in a library.
        for is_in_app, group in groupby(frames[1:], key=lambda frame: bool(frame["inApp"])):
            consecutive_frames = list(group)
            rows += (
                [_build_frame_row(frame, self.platform) for frame in consecutive_frames]
                if is_in_app or len(consecutive_frames) == 1
                else [_build_library_row(consecutive_frames)]
            )
        return rows

    def _iter_source_lines(self, frame: Json, context_line_count: int) -> Iterator[str]:
        line_number = frame["lineNo"].integer
        nearby_lines = {
            n: text
            for n, text in _iter_source_context(frame)
            if line_number is not None and abs(n - line_number) <= context_line_count
        }
        for number, text in zip(
            nearby_lines, dedent("\n".join(nearby_lines.values())).split("\n"), strict=False
        ):
            source_line = clipped(text, self.verbosity.get_limit(200))
            yield f"{'>' if number == line_number else ' '}{number:>4}| {source_line}".rstrip()

    def _iter_local_lines(self, frame: Json) -> Iterator[str]:
        variables = [
            (name, value)
            for name, value in iter_pairs(frame["vars"])
            if self.verbosity.full
            or not (name.startswith(("__", ".")) or _DEFINITION.match(value.text))
        ]
        # Python's SDK sends each value's repr, which has its own quotes.
        quote, max_count = self.platform != "python", self.verbosity.get_limit(15)
        fields = [
            format_field(*pair, self.verbosity.get_limit(200), quote=quote)
            for pair in variables[:max_count]
        ]
        if fields:
            suffix = f"… {len(variables) - max_count} more" if len(variables) > max_count else ""
            yield f"locals: {join_nonempty(*fields, suffix)}"


def _iter_source_context(frame: Json) -> Iterator[tuple[int, str]]:
    pairs = list(iter_pairs(frame["context"]))
    # Masked together, because a private key spans lines.
    texts = mask_secrets("\n".join(one_line(text.text.rstrip("\r\n")) for _, text in pairs))
    for (number, _), text in zip(pairs, texts.split("\n"), strict=False):
        if (line_number := Json(number).integer) is not None:
            yield line_number, text


def _format_frame_location(frame: Json, platform: str) -> str:
    path = format_value(frame["filename"] or frame["absPath"], 300)
    function, module = (
        format_value(frame["function"] or frame["symbol"]),
        format_value(frame["module"]),
    )
    # A JVM filename has no directory, and R8 replaces it with "SourceFile" or a map id.
    is_jvm = (frame["platform"].text or platform) == "java" or path.endswith(_JVM_EXTENSIONS)
    is_placeholder = not re.search(r"[./\\]", path)
    if module and (is_jvm or ("." in module and function and is_placeholder)):
        function = (
            function
            if function.startswith(f"{module}.")
            else join_nonempty(module, function, separator=".")
        )
    if path:
        location = join_nonempty(
            path, format_value(frame["lineNo"]), format_value(frame["colNo"]), separator=":"
        )
    else:
        location = join_nonempty(
            _get_binary_name(frame), format_value(frame["instructionAddr"]), separator=" "
        ) or prefix_if_present("line ", format_value(frame["lineNo"]))
    return join_nonempty(location, function, separator=" in ") or module or "an unknown frame"


def _get_binary_name(frame: Json) -> str:
    return re.split(r"[/\\]", format_value(frame["package"], 1000))[-1]


def _format_absolute_path(frame: Json) -> str:
    path, name = format_value(frame["absPath"], 300), format_value(frame["filename"], 300)
    return f" ({path})" if path and name and path != name else ""


def _build_frame_row(frame: Json, platform: str) -> _StackRow:
    line_number = frame["lineNo"].integer
    source = next(
        (text for number, text in _iter_source_context(frame) if number == line_number), ""
    ).strip()
    marker = "*" if frame["inApp"] else " "
    return _StackRow(
        join_nonempty(
            f"{marker} {_format_frame_location(frame, platform)}",
            clipped(source, 120),
            separator=" | ",
        ),
        frame,
    )


def _build_library_row(frames: Sequence[Json]) -> _StackRow:
    names = list(dict.fromkeys(filter(None, map(_get_library_name, frames))))
    name_list = join_nonempty(*names[:4], "…" if len(names) > 4 else "")
    return _StackRow(f"  … {len(frames)} library frames" + (f" ({name_list})" if name_list else ""))


def _get_library_name(frame: Json) -> str:
    path = frame["filename"].text or frame["absPath"].text
    if package := re.findall(r"node_modules/((?:@[^/]+/)?[^/]+)", path):
        return format_value(Json(package[-1]), 60)
    module = frame["module"].text
    if "/" not in module:
        parts = module.split(".")
        module = ".".join(parts[: 2 if parts[0] in ("com", "org", "io", "net") else 1])
    return format_value(Json(module), 60) or _get_binary_name(frame)[:60]


def _collapse_cycles(rows: list[_StackRow]) -> list[_StackRow]:
    """Collapse each sequence of frames that repeats three or more times in a row."""
    texts, collapsed, index = [row.text for row in rows], [], 0
    while index < len(rows):
        checkpoint()
        length, repeat_count = _find_cycle(texts, index)
        collapsed += rows[index : index + length]
        if repeat_count > 1:
            description = (
                "the line above repeats" if length == 1 else f"the {length} lines above repeat"
            )
            collapsed.append(_StackRow(f"  … {description} {repeat_count - 1:,} more times"))
        index += length * repeat_count
    return collapsed


def _find_cycle(texts: list[str], index: int) -> tuple[int, int]:
    for length in range(1, _MAX_CYCLE_FRAMES + 1):
        cycle, repeat_count = texts[index : index + length], 1
        while texts[index + repeat_count * length : index + (repeat_count + 1) * length] == cycle:
            repeat_count += 1
        if repeat_count >= 3:
            return length, repeat_count
    return 1, 1
