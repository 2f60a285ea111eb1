"""String operations on vault-relative paths, which always use forward slashes."""

import posixpath
from functools import lru_cache
from typing import Literal

from toolcrib_shared.files import fold, normalize_for_display, shared_steps

FileKind = Literal["note", "canvas", "base", "pdf", "attachment"]
NOTE_SUFFIXES = (".md", ".markdown")
_KINDS_BY_SUFFIX: dict[str, FileKind] = {
    **dict.fromkeys(NOTE_SUFFIXES, "note"),
    ".canvas": "canvas",
    ".base": "base",
    ".pdf": "pdf",
}
INDEXED_SUFFIXES = tuple(_KINDS_BY_SUFFIX)
ATTACHMENT_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".jpeg", ".jpg", ".png", ".svg", ".tif", ".tiff", ".webp"),
    *(".3gp", ".flac", ".m4a", ".mkv", ".mov", ".mp3", ".mp4", ".ogg", ".ogv", ".wav", ".webm"),
    *(".csv", ".docx", ".html", ".json", ".pdf", ".pptx", ".txt", ".xlsx", ".yaml", ".yml", ".zip"),
)
"""Suffixes that denote a file type, unlike the `.js` of a note called `Node.js`."""
EDITABLE_KINDS = ("note", "canvas", "base")


def get_suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def get_file_kind(path: str) -> FileKind:
    return _KINDS_BY_SUFFIX.get(get_suffix(path), "attachment")


def is_note(path: str) -> bool:
    return path.lower().endswith(NOTE_SUFFIXES)


def strip_note_suffix(path: str) -> str:
    return path.rpartition(".")[0] if is_note(path) else path


def get_note_name(path: str) -> str:
    return strip_note_suffix(path.rpartition("/")[2])


@lru_cache(maxsize=8192)
def normalize_key(text: str) -> str:
    """Normalize a path, name or tag, ignoring case and Unicode form."""
    return fold(normalize_for_display(text))


def get_folder_prefix(path: str) -> str:
    return path[: path.rfind("/") + 1]


def get_relative_path(path: str, source: str) -> str:
    """Return `path` relative to the folder of the note `source`."""
    source_folders, segments = source.split("/")[:-1], path.split("/")
    shared_count = shared_steps(source_folders, segments[:-1])
    return "/".join([".."] * (len(source_folders) - shared_count) + segments[shared_count:])


def join_to_source_folder(source: str, target: str) -> str:
    return posixpath.normpath(get_folder_prefix(source) + target)
