"""Normalizing file names: case folding, Unicode forms and Windows paths."""

import ntpath
import re
import unicodedata
from collections.abc import Sequence

from ..output.untrusted import INVISIBLE_CHARACTERS

# macOS file systems skip these when they compare names.
_IGNORABLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_UNPRINTABLE = re.compile(f"[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff{INVISIBLE_CHARACTERS}]")
_NO_BREAK_SPACE = re.compile("[\u00a0\u2007\u202f]")
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.I)


def fold(name: str) -> str:
    """Normalize case and Unicode form, so that names equal on any file system compare equal."""
    if name.isascii():
        return name.lower()
    decomposed = unicodedata.normalize("NFD", _IGNORABLE.sub("", name))
    return unicodedata.normalize("NFC", decomposed.casefold())


def fold_names(names: list[str]) -> list[str]:
    joined = "/".join(names)
    return joined.lower().split("/") if names and joined.isascii() else list(map(fold, names))


def printable(name: str) -> str:
    """Escape control characters and undecodable bytes. `Gate.resolve` accepts the result."""
    if name.isascii() and name.isprintable():
        return name
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], name)


def normalize_for_display(name: str) -> str:
    """Normalize `name` so that names that are displayed identically compare equal."""
    return _NO_BREAK_SPACE.sub(" ", unicodedata.normalize("NFC", printable(name)))


def is_displayed_as(name: str, candidate: str) -> bool:
    if candidate.isascii() and candidate.isprintable() and name.isascii():
        return candidate == name
    return normalize_for_display(candidate) == normalize_for_display(name)


def shared_steps(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the leading components that two split paths have in common."""
    mismatches = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(mismatches, min(len(first), len(second)))


def normalize_windows_path(raw_path: str) -> str:
    """Remove the prefixes that do not change the file: `\\\\?\\`, and the slash of `/c:/`."""
    path = raw_path.replace("/", "\\")
    path = re.sub(r"^\\\\\?\\UNC\\", r"\\\\", path, flags=re.I)
    return re.sub(r"^(\\\\\?)?\\(?=[a-zA-Z]:)", "", path)


def get_windows_path_error(path: str) -> str | None:
    """Return the reason why Windows would open a different file than `path` appears to name."""
    drive, rest = ntpath.splitdrive(path)
    if drive.startswith(("\\\\.", "\\\\?")) or path.startswith("\\??\\"):
        return "it names a device"
    if drive.endswith(":") and not rest.startswith("\\"):
        return "it is relative to a drive's current directory"
    for part in rest.split("\\"):
        if character := re.search(r'[<>"|?*\x00-\x1f]', part):
            return f"Windows does not allow {character[0]!r} in a name"
        if ":" in part:
            return "Windows does not allow ':' in a name, where it selects an alternate data stream"
        if _DEVICE.fullmatch(part):
            return "it names a device"
        if part not in (".", "..") and part.endswith((".", " ")):
            return "Windows drops a dot or space at the end of a name"
    return None
