"""Expose notes as MCP resources."""

from collections.abc import Iterator
from sqlite3 import Connection
from urllib.parse import quote

from toolcrib_shared import Call, Listed, resource

from .note_paths import normalize_key
from .operations import lookup
from .operations.note_reader import read_note_text
from .operations.path_arguments import URI_PREFIX
from .state import NotesState


def _iter_note_versions(state: NotesState) -> Iterator[tuple[str, object]]:
    """Yield each note's display path and version."""

    def query_versions(db: Connection) -> list[tuple[str, int, int]]:
        return db.execute(
            "SELECT path, modified_ns, size FROM notes WHERE kind IN ('note', 'canvas') ORDER BY 1"
        ).fetchall()

    for vault in state.get_vaults():
        yield from (
            (vault.display_prefix + path, version)
            for path, *version in vault.query_index(query_versions)
        )


def _build_uri(path: str) -> str:
    return URI_PREFIX + quote(path)


def list_note_resources(state: NotesState) -> Iterator[Listed]:
    paths = [path for path, _ in _iter_note_versions(state)]
    return (Listed(_build_uri(path), path) for path in paths)


def get_resource_versions(state: NotesState) -> dict[str, object]:
    return {_build_uri(path): version for path, version in _iter_note_versions(state)}


def complete_path(state: NotesState, argument: str, prefix: str) -> list[str]:
    """List the paths that contain `prefix`, first those where it starts a name."""
    prefix_key = normalize_key(prefix)
    paths = [path for path, _ in _iter_note_versions(state) if prefix_key in normalize_key(path)]
    return sorted(paths, key=lambda path: f"/{prefix_key}" not in f"/{normalize_key(path)}")


@resource(
    URI_PREFIX + "{+path}",
    mime_type="text/markdown",
    listing=list_note_resources,
    complete=complete_path,
)
def note(call: Call[NotesState], path: str) -> str:
    """Read a note by its path."""
    file, _ = lookup.find_note(call.state.get_vaults(), path)
    call.page.write(read_note_text(file).document.text)
    return call.page.finish("the rest of the note")
