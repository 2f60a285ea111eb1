"""The first validation step: exactly one statement, of a read-only type."""

import enum
from dataclasses import dataclass

from toolcrib_shared import ToolError

from .parser import Node, iter_fields, parse_sql, scan_sql

_WRITE_OPERATIONS = {
    "InsertStmt": "INSERT",
    "UpdateStmt": "UPDATE",
    "DeleteStmt": "DELETE",
    "MergeStmt": "MERGE",
    "intoClause": "SELECT INTO",
    "lockingClause": "FOR UPDATE or FOR SHARE",
}


class StatementType(enum.Enum):
    SELECT = "SelectStmt"
    EXPLAIN = "ExplainStmt"
    SHOW = "VariableShowStmt"


@dataclass(frozen=True)
class Statement:
    sql: str
    """The original text up to its semicolon, so that error positions stay valid."""
    tree: Node

    @property
    def type(self) -> StatementType:
        return StatementType(next(iter(self.tree)))

    def find_query_offset(self) -> int:
        """Return the byte offset of the query, after EXPLAIN and its options."""
        if self.type is not StatementType.EXPLAIN:
            return 0
        _, *tokens = scan_sql(self.sql)
        words = [token.word for token in tokens]
        if words[0] == "(" and self.tree["ExplainStmt"].get("options"):
            return tokens[words.index(")") + 1].start
        return next(t.start for t in tokens if t.word not in ("analyze", "analyse", "verbose"))


def parse_single_statement(sql: str) -> Statement:
    sql = sql.removeprefix("\ufeff")
    statements = parse_sql(sql)
    if len(statements) != 1:
        raise ToolError(f"Pass exactly one SQL statement per call, not {len(statements)}.")
    (parsed,) = statements
    encoded, start = sql.encode(), parsed.get("stmt_location", 0)
    end = start + parsed["stmt_len"] if "stmt_len" in parsed else len(encoded)
    prefix = encoded[:start].decode().replace(";", " ")  # Empty statements, or comments.
    return Statement(prefix + encoded[start:end].decode(), parsed["stmt"])


def parse_read_only_statement(sql: str) -> Statement:
    statement = parse_single_statement(sql)
    if operation := find_write_operation(statement.tree):
        raise ToolError(
            f"Rejected: this server is read-only and does not run {operation}. "
            "It accepts one SELECT, WITH, VALUES, TABLE, SHOW, or EXPLAIN of a query."
        )
    return statement


def find_write_operation(tree: Node) -> str | None:
    """Return the name of the statement type or clause that writes, if there is one."""
    inner = tree["ExplainStmt"]["query"] if "ExplainStmt" in tree else tree
    (node_type,) = inner
    if node_type not in (StatementType.SELECT.value, StatementType.SHOW.value):
        return _WRITE_OPERATIONS.get(node_type, "that type of statement")
    return next(
        (_WRITE_OPERATIONS[key] for key, _ in iter_fields(inner) if key in _WRITE_OPERATIONS), None
    )
