"""Reading the state of a file before it is changed."""

import os
import stat
from contextlib import suppress
from typing import NamedTuple

from ...errors import NotFound, ToolError
from ...output.formatting import size
from ..gate import Gate
from ..paths import Place
from .steps import compute_digest

MAX_FILE_BYTES = 100_000_000
_MAX_DIGESTED_BYTES = 1_000_000


class Snapshot(NamedTuple):
    content: bytes | None = None
    info: os.stat_result | None = None
    """Both are None if there is no file."""

    @property
    def mode(self) -> int | None:
        return stat.S_IMODE(self.info.st_mode) if self.info else None


def stat_if_exists(gate: Gate, path: Place) -> os.stat_result | None:
    # The error for a missing path is expensive to build, since it suggests similar names.
    with suppress(NotFound):
        return gate.stat(path) if os.path.lexists(path.path) else None
    return None


def read_snapshot(gate: Gate, path: Place) -> Snapshot:
    try:
        os.lstat(path.path)
    except FileNotFoundError:
        if os.path.isdir(path.root):
            return Snapshot()
    except OSError:
        pass  # `Gate.open` reports the cause.
    try:
        file = gate.open(path)
    except NotFound:
        return Snapshot()
    with file:
        if (info := os.fstat(file.fileno())).st_size > MAX_FILE_BYTES:
            raise ToolError(
                f"{path} is over {size(MAX_FILE_BYTES)}, too large to save before a change. "
                "Move it aside and write a new file."
            )
        return Snapshot(file.read(), info)


def identify_content(content: bytes) -> str | None:
    """Return what `identify_entry` will return for a file with `content`, if that is known."""
    return compute_digest(content) if len(content) <= _MAX_DIGESTED_BYTES else None


def identify_entry(gate: Gate, path: Place, info: os.stat_result) -> str | None:
    """Identify a regular file so that a change after its move is detected."""
    if not stat.S_ISREG(info.st_mode):
        return None
    if info.st_size > _MAX_DIGESTED_BYTES:
        return f"{info.st_size}:{info.st_mtime_ns // (2 * 10**9)}"  # FAT has 2 s resolution.
    with suppress(PermissionError):
        return compute_digest(read_snapshot(gate, path).content)
    return None
