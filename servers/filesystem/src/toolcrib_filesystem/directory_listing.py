"""Formatting directory listings and file metadata."""

import json
import os
import stat
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from toolcrib_shared import ToolError, count, size
from toolcrib_shared.files import Entry, Gate, Place, Walk, printable
from toolcrib_shared.text import detect_encoding, read_detection_sample

from .documents import describe_document
from .line_ranges import TextFormat, count_lines
from .search.selection import SkippedPaths

SortKey = Literal["name", "size", "modified"]


def _format_entry(gate: Gate, directory: str, entry: Entry) -> str:
    name = printable(entry.name)
    if entry.is_file or entry.is_folder:
        return name + ("/" if entry.is_folder else "")
    if not entry.dir_entry.is_symlink():
        return f"{name} (special)"
    try:
        return f"{name} -> {gate.resolve(os.path.join(directory, entry.name), content=False)}"
    except ToolError:
        return f"{name} (symlink, not accessible)"


def list_entries(gate: Gate, resolved_path: Place) -> list[str]:
    return [
        _format_entry(gate, directory.path, entry)
        for directory, _, entries in Walk(gate, resolved_path, gitignore=False, max_depth=1)
        for entry in entries
    ] or ["The directory is empty."]


def list_entry_details(gate: Gate, resolved_path: Place, sort_key: SortKey) -> list[str]:
    """List each entry with its size. Sorted by time, newest first, with the time too."""
    rows = [
        (_format_entry(gate, directory.path, entry), entry.is_file, info)
        for directory, _, entries in Walk(gate, resolved_path, gitignore=False, max_depth=1)
        for entry in entries
        if (info := stat_entry(entry))
    ]
    if sort_key == "size":
        rows.sort(key=lambda row: row[2].st_size if row[1] else -1, reverse=True)
    elif sort_key == "modified":
        rows.sort(key=lambda row: row[2].st_mtime_ns, reverse=True)
    sizes = [info.st_size for _, is_file, info in rows if is_file]
    directories = count(sum(row[0].endswith("/") for row in rows), "directory", "directories")
    lines = [f"{count(len(sizes), 'file')} ({size(sum(sizes))}), {directories}"]
    for label, is_file, info in rows:
        line = f"{label}\t{size(info.st_size)}" if is_file else label
        lines.append(f"{line}\t{format_modified_time(info)}" if sort_key == "modified" else line)
    return lines


def stat_entry(entry: Entry) -> os.stat_result | None:
    try:
        return entry.stat()
    except FileNotFoundError:
        return None


def format_modified_time(info: os.stat_result) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(info.st_mtime))
    except (OverflowError, OSError, ValueError):
        return "invalid time"


def iter_tree_lines(gate: Gate, walk: Walk) -> Iterator[str]:
    """Yield one line for each non-empty directory: `src/app/: main.py, views/`."""
    for directory, depth, entries in walk:
        if entries or depth == 0:
            labels = (_format_entry(gate, directory.path, entry) for entry in entries)
            quoted = (json.dumps(n, ensure_ascii=False) if ", " in n else n for n in labels)
            yield f"{gate.get_display_path(directory.path)}/: {', '.join(quoted) or '(empty)'}"
    skipped = SkippedPaths(gate)
    skipped.add_walk(walk)
    yield from skipped.iter_notices()


def iter_file_info(gate: Gate, resolved_path: Place) -> Iterator[str]:
    info = gate.stat(resolved_path)
    is_file = stat.S_ISREG(info.st_mode)
    yield f"path: {printable(resolved_path.path.replace(os.sep, '/'))}"
    yield f"type: {'file' if is_file else 'directory' if stat.S_ISDIR(info.st_mode) else 'special'}"
    if is_file:
        yield f"size: {info.st_size} bytes"
        yield from _iter_content_info(gate, resolved_path)
    for label, field in (("created", "st_birthtime"), ("modified", "st_mtime")):
        if (seconds := getattr(info, field, None)) is not None:
            timestamp = datetime.fromtimestamp(seconds).astimezone()
            yield f"{label}: {timestamp.isoformat(' ', 'seconds')}"
    yield f"permissions: {stat.S_IMODE(info.st_mode):o}"


def _iter_content_info(gate: Gate, resolved_path: Place) -> Iterator[str]:
    try:
        file = gate.open(resolved_path)
    except (ToolError, PermissionError):
        yield "content: not readable"
        return
    with file:
        if document_lines := describe_document(file, resolved_path):
            yield from document_lines
            return
        encoding, mime_type = detect_encoding(sample := read_detection_sample(file))
        if encoding is None:
            yield f"content: {mime_type}"
            return
        notes = [
            " with BOM" if encoding.bom else "",
            " (a guess)" if encoding.guess_reason else "",
            ", CRLF" if "\r\n" in encoding.decode(sample) else "",
        ]
        yield f"content: text, {encoding.codec}{''.join(notes)}"
        yield f"lines: {count_lines(file, TextFormat.detect(sample, encoding))}"
