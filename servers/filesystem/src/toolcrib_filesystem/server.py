"""The server declaration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from toolcrib_shared import FromRoots, Option, Server
from toolcrib_shared.files import Gate, PathSettings, Writer

from . import resources
from .state import FilesystemState
from .tools import directories, history, manage, read, search, tables, write


@dataclass(frozen=True, kw_only=True)
class FilesystemSettings(PathSettings):
    dirs: Annotated[
        Sequence[str],
        Option(
            "A directory to serve. Default: the client's roots.",
            "DIR",
            positional=True,
            is_path=True,
        ),
    ] = ()
    read_only_dir: Annotated[
        Sequence[str], Option("A directory to serve read-only.", "DIR", is_path=True, mount="ro")
    ] = ()


def start_server(settings: FilesystemSettings) -> FilesystemState | FromRoots[FilesystemState]:
    def create_state(roots: Sequence[str]) -> FilesystemState:
        gate = Gate.from_settings(roots, settings, read_only_roots=settings.read_only_dir)
        return FilesystemState(gate, Writer(gate))

    if settings.dirs or settings.read_only_dir:
        return create_state(settings.dirs)
    return FromRoots(create_state)


def check_roots(state: FilesystemState) -> list[str]:
    state.gate.require_roots_exist()
    state.writer.require_writable()
    return state.describe_roots()


SERVER = Server(
    name="filesystem",
    summary="Read, search and edit files inside allowed directories.",
    instructions=(
        "Access files inside the allowed directories. Paths may be absolute, relative to an "
        "allowed directory, or start with ~. Use grep_files and search_files before reading, and "
        "edit_file to change a file. replace_in_files and move_files change many files in one "
        "call. undo_edit reverts a write, an edit, a move or a file's deletion."
    ),
    settings=FilesystemSettings,
    start=start_server,
    check=check_roots,
    before_call=lambda state: state.writer.recover(),
    tools=[
        *read.TOOLS,
        *tables.TOOLS,
        *directories.TOOLS,
        *search.TOOLS,
        *write.TOOLS,
        *manage.TOOLS,
        *history.TOOLS,
    ],
    resources=[resources.file],
    targets=["path", "paths", "source", "destination", "moves", "change_id"],
)
