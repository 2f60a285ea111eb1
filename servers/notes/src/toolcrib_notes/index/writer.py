"""Insert and remove index rows, and erase the residue of removed ones."""

from sqlite3 import Connection

from ..note_paths import get_file_kind, normalize_key
from .extractor import IndexRecord, build_terms
from .scanner import FileVersion
from .store import DETAIL_TABLES, TERM_TABLES


def upsert_note(db: Connection, path: str, file: FileVersion, record: IndexRecord) -> None:
    version = (file.fingerprint, file.modified_ns, file.size, record.is_name_only)
    select_unchanged = "SELECT id FROM notes JOIN texts ON note = id WHERE path = ? AND text = ?"
    if row := db.execute(select_unchanged, (path, record.text)).fetchone():
        assignments = "fingerprint = ?, modified_ns = ?, size = ?, is_name_only = ?"
        db.execute(f"UPDATE notes SET {assignments} WHERE id = ?", (*version, *row))
        return
    remove_note(db, path)
    note_id = db.execute(
        "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
        (path, normalize_key(path), get_file_kind(path), record.title, *version),
    ).lastrowid
    for table, rows in record.details.items():
        if rows:
            db.executemany(f"INSERT INTO {table} VALUES ({note_id}{', ?' * len(rows[0])})", rows)
    for table, terms in zip(TERM_TABLES, record.terms, strict=False):
        db.execute(f"INSERT INTO {table} (rowid, terms) VALUES (?, ?)", (note_id, terms))


def remove_note(db: Connection, path: str) -> None:
    for (note_id,) in db.execute("SELECT id FROM notes WHERE path = ?", (path,)).fetchall():
        select_text = "SELECT names, hidden_spans, text FROM texts WHERE note = ?"
        if text_row := db.execute(select_text, (note_id,)).fetchone():
            for table, terms in zip(TERM_TABLES, build_terms(*text_row), strict=True):
                delete_terms = (
                    f"INSERT INTO {table} ({table}, rowid, terms) VALUES ('delete', ?, ?)"
                )
                db.execute(delete_terms, (note_id, terms))
        for table in DETAIL_TABLES:
            db.execute(f"DELETE FROM {table} WHERE note = ?", (note_id,))
        db.execute("DELETE FROM notes WHERE id = ?", (note_id,))
        db.execute("UPDATE state SET has_residue = 1")


def require_scrub(db: Connection) -> None:
    db.execute("UPDATE state SET must_scrub = 1 WHERE has_residue")


def scrub_if_required(db: Connection) -> None:
    """Erase removed rows from SQLite's free pages and FTS5's older segments."""
    if db.execute("SELECT must_scrub FROM state").fetchone() == (1,):
        with db:
            for table in TERM_TABLES:
                db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        db.execute("VACUUM")
        with db:
            db.execute("UPDATE state SET has_residue = 0, must_scrub = 0")
