"""Declare the server's settings, tools, resources and prompts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from toolcrib_shared import Option, Server, count
from toolcrib_shared.files import Gate, PathSettings, Writer

from . import prompts, resources
from .index.conditions import Condition
from .index.queries import count_notes
from .private_paths import PrivatePaths, build_deny_globs
from .search.embedding_model import DEFAULT_MODEL, EmbeddingModel
from .state import NotesState
from .tools import lists, manage, read, search, write
from .vault import Vault


@dataclass(frozen=True, kw_only=True)
class NotesSettings(PathSettings):
    vaults: Annotated[
        Sequence[str],
        Option("A directory of Markdown notes.", "VAULT", positional=True, is_path=True),
    ] = ()
    private: Annotated[
        Sequence[str],
        Option("Hide this folder, note or glob, relative to the vault root.", "PATH"),
    ] = ()
    semantic: Annotated[
        bool,
        Option("Also search by meaning, with a local model. Needs the `semantic` extra."),
    ] = False
    embedding_model: Annotated[
        str | None,
        Option(
            "A Model2Vec model's Hugging Face name or absolute directory, instead of "
            f"{DEFAULT_MODEL}. Implies --semantic.",
            "MODEL",
        ),
    ] = None


def list_private_globs(settings: NotesSettings) -> list[str]:
    return [glob for rule in settings.private for glob in build_deny_globs(rule)]


def create_state(settings: NotesSettings) -> NotesState:
    gate = Gate.from_settings(settings.vaults, settings, extra_deny=list_private_globs(settings))
    private = PrivatePaths(
        gate, settings.vaults, settings.private, has_deny_rules=bool(settings.deny)
    )
    writer = Writer(gate)
    vaults = [Vault(gate, writer, root, private) for root in gate.top_level_roots]
    model_name = settings.embedding_model or (DEFAULT_MODEL if settings.semantic else None)
    return NotesState(
        gate, writer, vaults, private, EmbeddingModel(model_name) if model_name else None
    )


def check_vaults(state: NotesState) -> Iterator[str]:
    state.gate.require_roots_exist("VAULT")
    state.writer.require_writable()
    for vault in state.get_vaults():
        condition = Condition("kind = 'note'")
        note_count = vault.query_index(partial(count_notes, condition=condition, table="notes"))
        yield f"{vault.root.path}: {count(note_count, 'note')} served"
        yield from (f"Cannot be read: {path}" for path in vault.list_unreadable_paths())
    yield from (f"Private: {rule}" for rule in state.private.rules)
    if model := state.embedding_model:
        model.wait_until_loaded(math.inf)
        yield f"Embedding model: {model.name}"


SERVER = Server(
    name="notes",
    summary="Search, read and edit a Markdown or Obsidian vault.",
    instructions=(
        "The user's Markdown notes. Start with search_notes, which takes plain questions, or "
        "list_notes. A note is named by its path, or by a unique title. Change part of a note "
        "with edit_note or set_properties. Rename only with move_note, rename_heading or "
        "rename_tag, which update the whole vault in one call. undo_edit reverts any change."
    ),
    settings=NotesSettings,
    start=create_state,
    check=lambda state: list(check_vaults(state)),
    tools=[*search.TOOLS, *read.TOOLS, *lists.TOOLS, *write.TOOLS, *manage.TOOLS],
    resources=[resources.note],
    before_call=lambda state: state.writer.recover(),
    prompts=prompts.PROMPTS,
    watch=resources.get_resource_versions,
    targets=["path", "new_path", "folder", "date", "source", "target", "tag", "change_id"],
    private_source="your notes",
    hidden_paths=list_private_globs,
)
