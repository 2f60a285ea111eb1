"""Query the index for lists of notes, tags and tasks."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from sqlite3 import Connection
from typing import NamedTuple

from ..dates import parse_day
from ..note_paths import normalize_key
from .conditions import Condition


class NoteRow(NamedTuple):
    path: str
    fingerprint: int
    title: str
    modified_ns: int
    size: int
    properties: dict[str, list[str]]
    """The requested properties, by normalized name."""

    def get_cell(self, column: str) -> str:
        """Return a property's value, or else the file attribute named `column`."""
        if values := self.properties.get(normalize_key(column)):
            return ", ".join(values)
        if column == "modified":
            return f"{datetime.fromtimestamp(self.modified_ns / 1e9):%Y-%m-%d %H:%M}"
        return {"path": self.path, "size": str(self.size), "title": self.title}.get(column, "")


class TaskRow(NamedTuple):
    path: str
    fingerprint: int
    line: int
    status: str
    text: str


def iter_modified_conditions(since: str | None, until: str | None) -> Iterator[Condition]:
    """Yield inclusive bounds on the modification date, in local time."""

    def get_midnight_ns(day: date) -> int:
        return int(datetime(day.year, day.month, day.day).timestamp()) * 10**9

    if since:
        yield Condition("modified_ns >= ?", (get_midnight_ns(parse_day(since, "since")),))
    if until:
        next_day = parse_day(until, "until") + timedelta(days=1)
        yield Condition("modified_ns < ?", (get_midnight_ns(next_day),))


def query_paths(db: Connection, condition: Condition) -> list[str]:
    sql = f"SELECT path FROM notes WHERE {condition.sql} ORDER BY path"
    return [path for (path,) in db.execute(sql, condition.parameters)]


def count_notes(db: Connection, condition: Condition, table: str) -> int:
    """Count the notes that have a row in `table` which meets `condition`."""
    source = "notes" if table == "notes" else f"notes JOIN {table} ON id = note"
    sql = f"SELECT count(DISTINCT id) FROM {source} WHERE {condition.sql}"
    return int(db.execute(sql, condition.parameters).fetchone()[0])


def query_text(db: Connection, path: str) -> str:
    """Return a file's indexed text, which has masked secrets and `\\n` line endings."""
    row = db.execute("SELECT text FROM texts JOIN notes ON id = note WHERE path = ?", (path,))
    return str(next(row, ("",))[0])


def query_notes(db: Connection, condition: Condition, columns: Sequence[str]) -> list[NoteRow]:
    fields = "id, path, fingerprint, title, modified_ns, size"
    sql = f"SELECT {fields} FROM notes WHERE {condition.sql} ORDER BY key, path"
    rows = {
        note_id: NoteRow._make([*row, {}])
        for note_id, *row in db.execute(sql, condition.parameters)
    }
    for column in set(map(normalize_key, columns)):
        sql = "SELECT note, value FROM properties WHERE key = ? AND value != '' ORDER BY rowid"
        if column == "tags":
            sql = "SELECT note, tag FROM tags WHERE ? = 'tags' ORDER BY rowid"
        for note_id, value in db.execute(sql, (column,)):
            if note_id in rows:
                rows[note_id].properties.setdefault(column, []).append(value)
    return list(rows.values())


def query_tags(db: Connection, condition: Condition) -> list[tuple[str, str, int]]:
    """Return each tag's key, display form and note count."""
    sql = (
        "SELECT tags.key, max(tag), count(*) FROM tags JOIN notes ON id = note "
        f"WHERE {condition.sql} GROUP BY tags.key"
    )
    return db.execute(sql, condition.parameters).fetchall()


def query_tasks(db: Connection, condition: Condition) -> list[TaskRow]:
    sql = (
        "SELECT path, fingerprint, line, status, text FROM tasks JOIN notes ON id = note "
        f"WHERE {condition.sql} ORDER BY key, path, line"
    )
    return list(map(TaskRow._make, db.execute(sql, condition.parameters)))
