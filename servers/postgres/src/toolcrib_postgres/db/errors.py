"""Database errors, formatted as psql formats them."""

import re
from dataclasses import dataclass

from toolcrib_shared import ToolError, mask_secrets
from toolcrib_shared.result_table import truncate_row

RECOVERY_CONFLICT = "40001"
_CONTEXT_CHARS = 60
MAX_FIELD_CHARS = 1000
MAX_FIELD_BYTES = 16_000
"""How much of a field is decoded: enough to mask a secret that spans `MAX_FIELD_CHARS`."""
_TYPOGRAPHIC_CHARACTER = re.compile("[\u00a0\u200b\u202f\u2018\u2019\u201c\u201d\ufeff]")


class ConnectionLostError(ToolError):
    def __init__(self) -> None:
        super().__init__("The connection to the database was lost. The next call reconnects.")


@dataclass(eq=False)
class SqlError(ToolError):
    sqlstate: str
    message: str
    detail: str = ""
    hint: str = ""
    context: str = ""
    position: int = 0
    """The 1-based character offset in `sql`, or 0 if there is none."""
    sql: str = ""
    """The caller's SQL, if `position` refers to it."""

    def __str__(self) -> str:
        lines = [f"ERROR {self.sqlstate}: {_truncate_field(self.message)}"]
        if self.sql and self.position:
            lines += _format_error_position(self.sql, self.position)
        fields = {"DETAIL": self.detail, "HINT": self.hint.strip(), "CONTEXT": self.context}
        lines += [f"{label}: {_truncate_field(text)}" for label, text in fields.items() if text]
        return "\n".join(lines)


def _truncate_field(text: str) -> str:
    return truncate_row([text], MAX_FIELD_CHARS)[0] or ""


def _format_error_position(sql: str, position: int) -> list[str]:
    before, after = mask_secrets(sql[: position - 1]), mask_secrets(sql[position - 1 :])
    line_number = before.count("\n") + 1
    left = f"LINE {line_number}: " + before.rpartition("\n")[2][-_CONTEXT_CHARS:].replace("\t", " ")
    line = left + after.partition("\n")[0][:_CONTEXT_CHARS].rstrip()
    lines = [line, " " * len(left) + f"^ position {position}"]
    if match := _TYPOGRAPHIC_CHARACTER.search(line):
        lines.append(f"This line has U+{ord(match[0]):04X}, which is not a plain space or quote.")
    return lines
