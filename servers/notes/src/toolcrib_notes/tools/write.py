"""Tools that modify the text of one note."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from toolcrib_shared import AllowEmpty, Call, Effect, NotFound, ToolError, tool
from toolcrib_shared.edits import preserve_line_endings, replace, short_diff

from ..bases.definition import BaseDefinition
from ..formats.canvas import parse_canvas
from ..markdown import frontmatter_editor, sections
from ..markdown.frontmatter import find_frontmatter
from ..markdown.private_flag import is_private_file
from ..note import Note, NoteEdit
from ..operations import lookup, templates, write_targets
from ..operations.link_graph import report_links_broken_by_edit
from ..operations.note_reader import read_note_text
from ..operations.path_arguments import select_vault
from ..operations.periodic_notes import PeriodicNote
from ..state import NotesState
from .common import VaultName

_VALIDATORS: dict[str, Callable[[str], object]] = {"canvas": parse_canvas, "base": BaseDefinition}


@tool(Effect.DESTRUCTIVE)
def write_note(
    call: Call[NotesState],
    path: Annotated[str, "As Folder/Name.md, .canvas or .base. Missing folders are created."],
    content: Annotated[str | None, AllowEmpty()] = None,
    mode: Literal["create", "append", "prepend", "overwrite"] = "create",
    template: Annotated[str | None, "A template's name; content follows it."] = None,
    encoding: str | None = None,
) -> str:
    """Create a note, add to one, or replace one. prepend goes after the front matter."""
    if content is None and not template:
        raise ToolError("Pass content or template.")
    vaults, is_insertion = call.state.get_vaults(), mode in ("append", "prepend")
    if is_insertion:
        note = write_targets.find_note_or_write_target(vaults, path)
    else:
        note = write_targets.resolve_write_target(vaults, path)
    text = (
        templates.render_named_template(note, template, content or "")
        if template
        else content or ""
    )

    def transform_text(old: str | None) -> str:
        if old is None:
            return text
        if mode == "create":
            raise ToolError(f"{note} already exists. Use edit_note, or another mode.")
        if mode == "overwrite":
            return preserve_line_endings(old, text)
        offset = len(old) if mode == "append" else find_frontmatter(old).body
        body_start = find_frontmatter(text).body if template else 0
        new = sections.splice_lines(old, offset, offset, text[body_start:])
        return frontmatter_editor.merge_properties(new, text)[0] if body_start else new

    old, new = note.write_text(lambda old: _validate_format(note, transform_text(old)), encoding)
    verb = "Created" if old is None else "Added to" if is_insertion else "Replaced"
    lines = [f"{verb} {note}.{_format_private_notice(note, new)}"]
    if old is None:
        lines += write_targets.list_name_warnings(note.path)
    elif not is_insertion:
        lines += report_links_broken_by_edit(note, old, new)
    return call.page.fill(lines)


@tool(Effect.DESTRUCTIVE)
def edit_note(
    call: Call[NotesState],
    path: str,
    new_text: str,
    old_text: Annotated[str | None, "Must match once, unless replace_all is set."] = None,
    heading: Annotated[str | None, "Work under this heading, or Parent#Child."] = None,
    mode: Annotated[
        sections.Position, "With heading and no old_text. replace takes subsections too."
    ] = "append",
    replace_all: bool = False,
    encoding: str | None = None,
) -> str:
    """Replace exact text in a note, or put text under a heading. Returns a diff."""
    note = lookup.find_note_for_write(call.state.get_vaults(), path)
    if heading:
        _require_markdown(note, "heading")

    def transform_text(text: str) -> str:
        if heading and old_text:
            return sections.replace_in_section(
                text, heading, old_text, new_text, replace_all=replace_all
            )
        if heading:
            return sections.insert_under_heading(text, heading, new_text, mode)
        if old_text:
            return _validate_format(
                note, replace(text, old_text, new_text, replace_all=replace_all)
            )
        raise ToolError("Pass old_text or heading. To add at the end, use write_note.")

    return _report_edit(call, note, note.edit_text(transform_text, encoding))


@tool(Effect.DESTRUCTIVE)
def set_properties(
    call: Call[NotesState],
    path: str,
    properties: Annotated[dict[str, Any], "Names and values. A list is replaced; null removes."],
    encoding: str | None = None,
) -> str:
    """Set front matter properties, such as tags. Nothing else in the note changes."""
    note = lookup.find_note_for_write(call.state.get_vaults(), path)
    _require_markdown(note, "set_properties")
    edit = note.edit_text(
        lambda text: frontmatter_editor.set_properties(text, properties), encoding
    )
    return _report_edit(call, note, edit)


@tool(Effect.WRITE)
def daily_note(
    call: Call[NotesState],
    date: Annotated[
        str, "YYYY-MM-DD, yesterday, tomorrow, 2027-W02, this week or 2027-01."
    ] = "today",
    append: Annotated[str, "Text to add."] = "",
    heading: Annotated[str | None, "Add it under this heading, created if missing."] = None,
    vault: VaultName = None,
    encoding: str | None = None,
) -> str:
    """Read or add to a daily, weekly or monthly note, creating it from the vault's template."""
    periodic_note = PeriodicNote(select_vault(call.state.get_vaults(), vault), date)
    note = periodic_note.resolve_note()
    exists = note.exists()
    if not (exists or append) and periodic_note.is_past:
        raise NotFound(f"There is no note {note}. Pass append to create it.")
    template = "" if exists else periodic_note.render_template(note)

    def transform_text(old: str | None) -> str:
        text = template if old is None else old
        if append and heading:
            text = sections.add_heading_if_missing(text, heading)
            return sections.insert_under_heading(text, heading, append, "append")
        return sections.splice_lines(text, len(text), len(text), append)

    if exists and not append:
        loaded = read_note_text(note, encoding)
        first_line, text = f"{note} {loaded.encoding_notice}".rstrip(), loaded.document.text
    elif (edit := note.write_text(transform_text, encoding)).old_text is None:
        first_line, text = f"Created {note}", edit.new_text
    else:
        return _report_edit(call, note, edit)
    call.page.heading(first_line)
    call.page.write(text)
    return call.page.finish("the rest, which read_note returns")


def _require_markdown(note: Note, feature: str) -> None:
    if note.kind != "note":
        raise ToolError(f"{feature} applies to Markdown notes only, not to {note}.")


def _validate_format(note: Note, text: str) -> str:
    """Reject text that would make a canvas or a Base unreadable."""
    if validate := _VALIDATORS.get(note.kind):
        try:
            validate(text)
        except ToolError as error:
            raise ToolError(f"{error} {note} was not modified.") from None
    return text


def _report_edit(call: Call[NotesState], note: Note, edit: NoteEdit) -> str:
    old, new = edit.old_text or "", edit.new_text
    lines = [f"{note} is unchanged."]
    if old != new:
        summary = f"Edited {note}.{_format_private_notice(note, new)}"
        lines = [summary, *report_links_broken_by_edit(note, old, new), short_diff(old, new)]
    return call.page.fill(lines)


def _format_private_notice(note: Note, text: str) -> str:
    return (
        " It is now private, so no tool can access it." if is_private_file(note.path, text) else ""
    )


TOOLS = [write_note, edit_note, set_properties, daily_note]
