"""The Python functions that compiled filters call from SQL."""

import posixpath
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .text_matching import matches_text
from .value_matching import matches_value


@contextmanager
def register_sql_functions(db: sqlite3.Connection) -> Iterator[None]:
    """Register the functions, and re-raise their exceptions, which SQLite would replace."""
    errors: list[BaseException] = []

    def register_function(name: str, arity: int, function: Callable[..., object]) -> None:
        def call_function(*arguments: str) -> Any:
            try:
                return function(*arguments)
            except BaseException as error:
                errors.append(error)
                raise

        db.create_function(name, arity, call_function, deterministic=True)

    register_function("matches_value", 2, matches_value)
    register_function("matches_text", 2, matches_text)
    register_function("get_file_name", 1, posixpath.basename)
    try:
        yield
    except sqlite3.OperationalError as error:
        raise errors[0] if errors else error from None
