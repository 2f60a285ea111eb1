"""The audit log: one JSON line per call, with no contents."""

import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from ...errors import ToolError


class AuditLog:
    def __init__(self, path: str) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        try:
            self._descriptor = os.open(os.path.expanduser(path), flags, 0o600)
        except OSError as error:
            raise ToolError(f"Cannot open --audit-log {path}: {error.strerror}.") from None

    def record_call(
        self, caller: str, tool: str, target: Mapping[str, Any], outcome: str, seconds: float
    ) -> None:
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "caller": caller,
            "tool": tool,
            "target": target,
            "outcome": outcome,
            "duration_ms": round(seconds * 1000, 1),
        }
        # A single O_APPEND write, so lines from processes that share the file never interleave.
        os.write(self._descriptor, json.dumps(entry).encode() + b"\n")

    def close(self) -> None:
        os.close(self._descriptor)
