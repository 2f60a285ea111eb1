"""Validation that SQL is read-only, before PostgreSQL plans or runs any of it."""

from .statement_type import StatementType
from .validator import ValidatedQuery, validate_index, validate_query
from .view_redaction import redact_statement_column

__all__ = [
    "StatementType",
    "ValidatedQuery",
    "redact_statement_column",
    "validate_index",
    "validate_query",
]
