"""Cursors: a position, and a checksum that ties it to one call. They grant no access."""

import base64
import json
import re
import zlib
from typing import Any, NamedTuple

from ..errors import ToolError

MAX_CURSOR_CHARS = 2000


class CursorState(NamedTuple):
    """The end of a page: `char_count` characters after the last mark that its source set."""

    mark: tuple[Any, ...] = ()
    char_count: int = 0
    checksum: int = 0
    """Covers those characters, so that a changed source is detected."""
    line_count: int = 0
    """The lines returned on all pages so far."""


class StaleCursorError(ToolError):
    """The source changed after the cursor was issued."""

    code = "stale_cursor"

    def __init__(self) -> None:
        super().__init__("The cursor is stale: the data has changed. Repeat the call without it.")


def compute_checksum(text: str, initial_value: int = 0) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"), initial_value)


def _compute_signature(payload: str, call_key: str) -> bytes:
    return compute_checksum(payload, compute_checksum(call_key)).to_bytes(4)


def encode_cursor(state: CursorState, call_key: str) -> str:
    payload = json.dumps([*state[1:], *state.mark], separators=(",", ":"))[1:-1]
    signed = _compute_signature(payload, call_key) + payload.encode()
    return base64.urlsafe_b64encode(signed).decode().rstrip("=")


def decode_cursor(cursor: str, call_key: str) -> CursorState:
    try:
        signed = base64.urlsafe_b64decode(re.sub(r"[^\w-]", "", cursor[:MAX_CURSOR_CHARS]) + "==")
        payload = signed[4:].decode()
        if _compute_signature(payload, call_key) == signed[:4]:
            char_count, checksum, line_count, *mark = json.loads(f"[{payload}]")
            if all(type(n) is int and n >= 0 for n in (char_count, checksum, line_count)):
                return CursorState(tuple(mark), char_count, checksum, line_count)
    except (ValueError, RecursionError):
        pass
    raise ToolError(
        "The cursor is damaged or belongs to another call. "
        "Pass it with the same arguments as the call that returned it, or omit it.",
        code="invalid_cursor",
    )
