"""Jupyter notebooks: cells as text, and edits that change only cell sources."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import ToolError
from .content import Reader, Section, build_reader

_ANSI_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_DATA_URI = re.compile(r"(data:[\w/+.-]+;base64,)[A-Za-z0-9+/=]{100,}")
_JSON_GAP = re.compile(r"[\s,:\ufeff]*")
_TEXT_TYPES = ("text/markdown", "text/plain", "text/latex")
_CELL_SEPARATOR = "\n\ufdd0\n"


def _join_text(value: Any) -> str:
    return "".join(value) if isinstance(value, list) else str(value or "")


def open_notebook(data: bytes) -> Reader:
    try:
        cells = json.loads(data)["cells"]
    except (ValueError, KeyError, TypeError) as error:
        raise ToolError(
            f"This is not a valid notebook of format 4 ({error}). Read it with raw=true.",
            code="damaged",
        ) from None
    return build_reader("cell", [_convert_cell(cell) for cell in cells])


def _convert_cell(cell: dict[str, Any]) -> Section:
    parts = [_DATA_URI.sub(r"\1[omitted]", _join_text(cell.get("source")))]
    parts += [f"[Attachment: {name}]" for name in cell.get("attachments") or ()]
    for output in cell.get("outputs") or ():
        parts += _iter_output_parts(output)
    lines = [line for part in parts if part for line in part.removesuffix("\n").split("\n")]
    return Section(lines, [str(cell.get("cell_type"))])


def _iter_output_parts(output: dict[str, Any]) -> Iterator[str]:
    bundle = output.get("data") or {}
    text_type = next((mime_type for mime_type in _TEXT_TYPES if mime_type in bundle), None)
    if output.get("output_type") == "error":
        label = "Error"
        text = "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    else:
        label = "Output: stderr" if output.get("name") == "stderr" else "Output"
        text = _join_text(bundle[text_type] if text_type else output.get("text"))
    omitted_types = [mime_type for mime_type in bundle if mime_type not in _TEXT_TYPES]
    yield f"[{label}; not shown: {', '.join(omitted_types)}]" if omitted_types else f"[{label}]"
    # A progress bar redraws its line after each carriage return; a notebook shows the last state.
    lines = _ANSI_ESCAPE.sub("", text).split("\n")
    yield "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _skip_gap(text: str, offset: int) -> int:
    gap = _JSON_GAP.match(text, offset)
    return gap.end() if gap else offset


def _iter_members(text: str, offset: int) -> Iterator[tuple[str | None, Any, int, int]]:
    """Yield the key, value and span of each member of the JSON object or array at `offset`."""
    decoder, is_object = json.JSONDecoder(), text[offset] == "{"
    offset = _skip_gap(text, offset + 1)
    while text[offset] not in "]}":
        key = None
        if is_object:
            key, offset = decoder.raw_decode(text, offset)
        start = _skip_gap(text, offset)
        value, end = decoder.raw_decode(text, start)
        yield key, value, start, end
        offset = _skip_gap(text, end)


def _iter_sources(text: str) -> Iterator[tuple[str, int, int]]:
    for key, _, cells_offset, _ in _iter_members(text, _skip_gap(text, 0)):
        for _, _, cell_offset, _ in _iter_members(text, cells_offset) if key == "cells" else ():
            for cell_key, value, start, end in _iter_members(text, cell_offset):
                if cell_key == "source":
                    yield _join_text(value), start, end


def _serialize_source(source: str, text: str, start: int, end: int) -> str:
    """Serialize `source` with the layout of the JSON value that it replaces."""
    original = text[start:end]
    ensure_ascii = original.isascii() and not _join_text(json.loads(original)).isascii()
    if original.startswith('"'):
        return json.dumps(source, ensure_ascii=ensure_ascii)
    lines = re.findall(r"[^\n]*\n|[^\n]+", source)
    items = [json.dumps(line, ensure_ascii=ensure_ascii) for line in lines]
    if items and (layout := re.fullmatch(r'\[(\s*)".*"(\s*)\]', original, re.DOTALL)):
        separator = "," + (layout[1] or " ")
        return f"[{layout[1]}{separator.join(items)}{layout[2]}]"
    return f"[{', '.join(items)}]"


def edit_cell_sources(text: str, transform: Callable[[str], str]) -> str:
    """Apply `transform` to all cell sources as one string, and keep the other JSON text as it is.

    If `text` is not a valid notebook, `transform` is applied to `text`, so that it can be repaired.
    """
    try:
        sources = list(_iter_sources(text))
    except (ValueError, IndexError, TypeError, RecursionError):
        sources = []
    if not sources:
        return transform(text)
    edited = transform(_CELL_SEPARATOR.join(source for source, _, _ in sources))
    new_sources = edited.split(_CELL_SEPARATOR)
    if len(new_sources) != len(sources):
        raise ToolError("An edit spans more than one cell. Pass one edit for each cell.")
    parts, offset = [], 0
    for (source, start, end), new_source in zip(sources, new_sources, strict=True):
        if new_source != source:
            parts += [text[offset:start], _serialize_source(new_source, text, start, end)]
            offset = end
    return "".join(parts) + text[offset:]
