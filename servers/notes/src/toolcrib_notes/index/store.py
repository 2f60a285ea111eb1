"""The index file: a cache outside the vault, locked per caller and rebuilt if corrupt."""

import hashlib
import os
import sqlite3
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from toolcrib_shared import ToolError, checkpoint
from toolcrib_shared.folders import get_app_dir, private_folder

from .tokenizer import TOKENIZER

T = TypeVar("T")
_FORMAT_VERSION = 2
"""Increment when the same note would be indexed differently."""
_SINGLE_ROW_TABLES = ("texts", "metadata")
_MULTI_ROW_TABLES = ("names", "tags", "properties", "links", "tasks", "task_fields", "vectors")
DETAIL_TABLES = _SINGLE_ROW_TABLES + _MULTI_ROW_TABLES
TERM_TABLES = ("name_terms", "text_terms", "hidden_terms")
"""One table each, because FTS5 normalizes a column's score by the length of the whole row."""
_TERM_TABLE = (
    f"""CREATE VIRTUAL TABLE {{}} USING fts5(terms, content='', tokenize="{TOKENIZER}");"""
)
_SCHEMA = f"""
    CREATE TABLE state (revision, has_residue, must_scrub);
    INSERT INTO state VALUES (random(), 0, 0);
    CREATE TABLE notes (
        id INTEGER PRIMARY KEY, path TEXT UNIQUE, key TEXT, kind TEXT, title TEXT,
        fingerprint, modified_ns, size, is_name_only
    );
    CREATE TABLE texts (note INTEGER PRIMARY KEY, names TEXT, hidden_spans TEXT, text TEXT);
    CREATE TABLE metadata (note INTEGER PRIMARY KEY, properties TEXT, links TEXT, anchors TEXT);
    CREATE TABLE names (note INTEGER, key TEXT, words TEXT, name_kind);
    CREATE TABLE tags (note INTEGER, key TEXT, tag TEXT, is_declared);
    CREATE TABLE properties (note INTEGER, key TEXT, value TEXT);
    CREATE TABLE links (note INTEGER, key TEXT);
    CREATE TABLE tasks (note INTEGER, line, status TEXT, text TEXT);
    CREATE TABLE task_fields (note INTEGER, line, key TEXT, value TEXT);
    CREATE TABLE vectors (note INTEGER, model TEXT, vector BLOB);
    {"".join(f"CREATE INDEX {table}_of_note ON {table} (note);" for table in _MULTI_ROW_TABLES)}
    CREATE INDEX names_by_key ON names (key);
    CREATE INDEX names_by_words ON names (words);
    CREATE INDEX links_by_key ON links (key);
    {"".join(map(_TERM_TABLE.format, TERM_TABLES))}
"""
_VERSION = zlib.crc32(f"{_FORMAT_VERSION} {_SCHEMA} {unicodedata.unidata_version}".encode()) >> 1


class IndexStore:
    def __init__(self, vault: str) -> None:
        # Keyed by the vault path only, so that no older index survives a new --private rule.
        self._name = hashlib.sha256(os.fsencode(os.path.normcase(vault))).hexdigest()[:32]

    def run_locked(self, operation: Callable[[sqlite3.Connection], T]) -> T:
        try:
            path = private_folder("cache", "notes") / f"{self._name}.sqlite"
            with _hold_lock(path.with_suffix(".lock")):
                try:
                    return _run_on_database(path, operation)
                except sqlite3.DatabaseError:
                    _delete_database(path)
                    return _run_on_database(path, operation)
        except (OSError, sqlite3.OperationalError) as error:
            raise ToolError(
                f"The index cannot be stored in {get_app_dir('cache')}: "
                f"{getattr(error, 'strerror', error)}. Free some space there, or set "
                "TOOLCRIB_HOME to a writable directory."
            ) from None


def _run_on_database(path: Path, operation: Callable[[sqlite3.Connection], T]) -> T:
    os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    is_new = not path.stat().st_size
    with closing(sqlite3.connect(path)) as db:
        if is_new:
            db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_VERSION}; COMMIT;")
        if db.execute("PRAGMA user_version").fetchone() != (_VERSION,):
            raise sqlite3.DatabaseError("the index has another format")
        return operation(db)


def _delete_database(path: Path) -> None:
    path.unlink(missing_ok=True)
    Path(f"{path}-journal").unlink(missing_ok=True)


@contextmanager
def _hold_lock(path: Path) -> Iterator[None]:
    """Exclude other threads and processes. No timeout: a first index can take minutes."""
    import filelock

    lock = filelock.FileLock(path)
    while not lock.is_locked:
        checkpoint()
        with suppress(filelock.Timeout):
            lock.acquire(timeout=0.2, poll_interval=0.005)
    try:
        yield
    finally:
        lock.release()


def get_revision(db: sqlite3.Connection) -> int:
    """Return a number that changes whenever the indexed files do."""
    return int(db.execute("SELECT revision FROM state").fetchone()[0])
