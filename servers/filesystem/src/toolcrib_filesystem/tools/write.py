"""Tools that change a file's content."""

import os
from collections.abc import Callable
from functools import partial
from typing import Annotated, BinaryIO, NotRequired, TypedDict

from toolcrib_shared import Call, Effect, ToolError, has_secret_masks, restore_secrets, size, tool
from toolcrib_shared.documents import edit_cell_sources, is_notebook, reject_document_write
from toolcrib_shared.edits import (
    TextNotFoundError,
    detect_line_ending,
    preserve_line_endings,
    replace,
    short_diff,
)
from toolcrib_shared.files import Gate, Place
from toolcrib_shared.text import (
    DETECTION_SAMPLE_BYTES,
    choose_encoding,
    decode,
    detect_encoding,
    get_encoding,
    read_detection_sample,
)

from ..state import FilesystemState

MAX_MASK_SEARCH_BYTES = 100_000_000
_PREFIX_BYTES = 4096


class Edit(TypedDict):
    oldText: str
    newText: str
    replace_all: NotRequired[bool]


@tool(Effect.DESTRUCTIVE)
def write_file(
    call: Call[FilesystemState],
    path: str,
    content: str,
    append: Annotated[bool, "Append instead of replacing."] = False,
    encoding: Annotated[str | None, "Default: the file's own, else UTF-8."] = None,
) -> str:
    """Create or replace a whole file, creating missing parents. To change part, use edit_file."""
    resolved_path = call.state.resolve_for_write(path)
    with call.state.writer.locked(resolved_path):
        exists = os.path.lexists(resolved_path.path)
        reject_document_write(
            resolved_path.name, _read_prefix(call.state.gate, resolved_path) if exists else b""
        )
        if append and exists:
            verb = "Appended to"
            call.state.writer.append(resolved_path, partial(_encode_suffix, content, encoding))
        else:
            verb = "Replaced" if exists else "Created"
            call.state.writer.change(resolved_path, partial(_encode_content, content, encoding))
    return f"{verb} {resolved_path} ({size(os.path.getsize(resolved_path.path))})."


def _read_prefix(gate: Gate, resolved_path: Place) -> bytes:
    with gate.open(resolved_path) as file:
        return file.read(_PREFIX_BYTES)


def _encode_content(content: str, encoding: str | None, old: bytes | None) -> bytes:
    old_text = decode(old or b"") or ""
    text = preserve_line_endings(old_text, restore_secrets(content, old_text))
    file_encoding = choose_encoding(old, encoding)
    return file_encoding.encode(text.removeprefix("\ufeff") if file_encoding.bom else text)


def _encode_suffix(content: str, encoding: str | None, file: BinaryIO) -> bytes:
    """Encode `content` like the rest of `file`, which is read only as far as necessary."""
    sample = file.read(DETECTION_SAMPLE_BYTES) if content.isascii() else read_detection_sample(file)
    if not sample:
        return _encode_content(content, encoding, b"")
    if not encoding and detect_encoding(sample).encoding is None:
        raise ToolError("This is a binary file, so text cannot be appended to it.")
    file_encoding = get_encoding(encoding, sample) if encoding else choose_encoding(sample)
    text = file_encoding.decode(sample)
    if has_secret_masks(content):
        file.seek(0)
        content = restore_secrets(content, file_encoding.decode(file.read(MAX_MASK_SEARCH_BYTES)))
    suffix = preserve_line_endings("", content, detect_line_ending(text))
    return file_encoding.encode(suffix).removeprefix(file_encoding.bom)


@tool(Effect.DESTRUCTIVE)
def edit_file(
    call: Call[FilesystemState],
    path: str,
    edits: list[Edit],
    dryRun: Annotated[bool, "Only show the diff."] = False,
    encoding: Annotated[str | None, "Overrides the detected encoding."] = None,
) -> str:
    """Replace exact text in a file and get a diff. Edits apply in order, all or none.
    Each oldText must match once, unless its replace_all is set.
    """
    if not edits:
        raise ToolError("edits is empty. Pass at least one oldText and newText.")
    resolved_path = call.state.resolve_for_write(path)
    reject_document_write(resolved_path.name, _read_prefix(call.state.gate, resolved_path))
    diff = ""

    def apply_edits(old: str) -> str:
        nonlocal diff
        new = old
        for number, edit in enumerate(edits, 1):
            try:
                replace_all = edit.get("replace_all", False)
                new = replace(new, edit["oldText"], edit["newText"], replace_all=replace_all)
            except ToolError as error:
                message = f"Nothing was changed. Edit {number}: {error}"
                raise ToolError(message, code=error.code) from None
        diff = short_diff(old, new)
        return new

    def transform(old: str | None) -> str:
        old = old or ""
        new = (
            _edit_notebook(old, apply_edits)
            if is_notebook(resolved_path.name)
            else apply_edits(old)
        )
        return old if dryRun else new

    call.state.writer.change_text(resolved_path, transform, encoding=encoding)
    if not diff:
        return f"These edits leave {resolved_path} unchanged."
    return f"{'Would edit' if dryRun else 'Edited'} {resolved_path}:\n{diff}"


def _edit_notebook(text: str, apply_edits: Callable[[str], str]) -> str:
    """Edit the cell sources, or else the JSON, which the caller may have read with `raw`."""
    try:
        return edit_cell_sources(text, apply_edits)
    except ToolError as error:
        if error.code != TextNotFoundError.code:
            raise
        try:
            return apply_edits(text)
        except ToolError:
            raise error from None


TOOLS = [write_file, edit_file]
