"""Tools that list notes, tags and tasks, and that evaluate Bases."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from sqlite3 import Connection
from typing import Annotated, Literal, TypeVar

from toolcrib_shared import Call, Effect, Range, count, tool
from toolcrib_shared.files import shared_steps

from ..dates import parse_day
from ..index import queries
from ..index.conditions import Condition, build_tag_condition, join_conditions
from ..index.queries import NoteRow
from ..note_paths import FileKind, normalize_key
from ..operations import base_queries, lookup
from ..operations.path_arguments import build_scope_condition, require_notes_in_folder
from ..operations.result_cache import ListResult, ResultLine
from ..operations.tables import format_row
from ..search.filters import TASK_STATUS_SQL, build_own_field_condition
from ..search.query import SearchQuery, parse_note_filters, parse_task_filters
from ..search.value_matching import parse_number
from ..state import NotesState
from ..vault import Vault
from .common import build_template_exclusion, list_template_notices

T = TypeVar("T")
_FOLDER_SUMMARY_THRESHOLD = 200


@tool(Effect.READ, paged=True)
def list_notes(
    call: Call[NotesState],
    folder: str | None = None,
    tag: str | None = None,
    where: Annotated[
        str, "Filters as in search_notes: [status:done] [date:>=2025-01-31] -tag:x."
    ] = "",
    since: Annotated[str | None, "Modified on or after this day."] = None,
    until: Annotated[str | None, "Modified on or before."] = None,
    sort: Annotated[str, "path, modified, size or a property. Start with - to reverse."] = "path",
    columns: Annotated[Sequence[str], "Properties to show; also modified, size, tags."] = (),
    limit: Annotated[int | None, Range(1)] = None,
    type: Annotated[FileKind | None, "Default: all but attachment."] = None,
) -> str:
    """List notes by folder, tag, property and date, with chosen properties as columns."""
    vaults, query = call.state.get_vaults(), parse_note_filters(where)
    query.conditions += queries.iter_modified_conditions(since, until)
    query.conditions += [build_tag_condition(tag)] if tag else []
    query.conditions.append(Condition(f"kind {'=' if type else '!='} ?", (type or "attachment",)))
    sort_column = sort.removeprefix("-")
    names = [name for name in dict.fromkeys([*columns, sort_column]) if name not in ("path", "")]

    def build_result() -> ListResult:
        rows, notices = _query_vaults(
            call.state,
            vaults,
            folder,
            query,
            lambda db, condition: queries.query_notes(db, condition, names),
            stat_attachments=type == "attachment",
        )
        if sort != "path":
            rows.sort(
                key=lambda item: _get_sort_key(item[1], sort_column), reverse=sort_column != sort
            )
            rows.sort(key=lambda item: not item[1].get_cell(sort_column))
        lines = [
            ResultLine(
                format_row(v.display_prefix + row.path, map(row.get_cell, names)), v, *row[:2]
            )
            for v, row in rows[:limit]
        ]
        if rows and (unknown := [n for n in names if not any(row.get_cell(n) for _, row in rows)]):
            notices.insert(0, f"[None of these notes has {' or '.join(unknown)}.]")
        header = count(len(rows), "file" if type not in (None, "note") else "note")
        header += f", the first {limit}" if len(lines) < len(rows) else ""
        header += f": {' | '.join(['path', *names])}" if names and rows else ""
        overview = _summarize_folders(rows) if len(lines) > _FOLDER_SUMMARY_THRESHOLD else ""
        return ListResult([*lines, *map(ResultLine, notices)], header, overview)

    key = ("notes", folder, tag, where, since, until, sort, names, limit, type)
    return call.state.result_cache.fill_page(call.page, key, build_result)


@tool(Effect.READ, paged=True)
def list_tags(call: Call[NotesState], folder: str | None = None) -> str:
    """List every tag with its note count, most frequent first."""
    rows, notices = _query_vaults(
        call.state, call.state.get_vaults(), folder, SearchQuery(), queries.query_tags, "tags"
    )
    counts: Counter[str] = Counter()
    display_forms: dict[str, str] = {}
    for _, (key, tag, note_count) in rows:
        counts[display_forms.setdefault(key, tag)] += note_count
    lines = [f"#{tag} {note_count}" for tag, note_count in counts.most_common()] or ["No tags."]
    return call.page.fill([*lines, *notices])


@tool(Effect.READ, paged=True)
def list_tasks(
    call: Call[NotesState],
    status: Literal["open", "done", "all"] = "open",
    folder: Annotated[str | None, "Or one note's path."] = None,
    where: Annotated[
        str,
        "Words in the task, #tag, [priority:high], [scheduled:<=today], [done:>=2025-01-31], "
        "path:x, or its note's [property:value].",
    ] = "",
    due_by: Annotated[str | None, "Only tasks with 📅 or due: on or before this day."] = None,
) -> str:
    """List checkbox tasks. Returns each note's path, then `line: [ ] task`."""
    vaults, query = call.state.get_vaults(), parse_task_filters(where)
    query.conditions.append(Condition(TASK_STATUS_SQL[status]))
    if due_by:
        query.conditions.append(
            build_own_field_condition("due", f"<={parse_day(due_by, 'due_by')}")
        )

    def iter_lines() -> Iterator[ResultLine]:
        rows, notices = _query_vaults(
            call.state, vaults, folder, query, queries.query_tasks, "tasks"
        )
        previous_file = None
        for vault, task in rows:
            if previous_file != (previous_file := (vault, task.path)):
                yield ResultLine(vault.display_prefix + task.path, vault, *task[:2])
            yield ResultLine(f" {task.line}: [{task.status}] {task.text}", vault, *task[:2])
        yield from map(ResultLine, notices if rows else ["No tasks.", *notices])

    key, cache = ("tasks", status, folder, where, due_by), call.state.result_cache
    return cache.fill_page(call.page, key, lambda: ListResult(list(iter_lines())))


@tool(Effect.READ, paged=True)
def query_base(
    call: Call[NotesState],
    path: Annotated[str, "A .base file, or a note with a base code block."],
    view: Annotated[str, "Default: the first."] = "",
    this: Annotated[str | None, "The note that embeds the Base."] = None,
) -> str:
    """Evaluate a view of an Obsidian Base: its filters, formulas, columns, sort and limit."""
    vaults = call.state.get_vaults()

    def build_result() -> ListResult:
        note, anchor = lookup.find_base(vaults, path)
        base, view_names = base_queries.load_base(note, view or anchor)
        this_note = lookup.find_note([note.vault], this)[0] if this else note
        result = base_queries.query_view(base, view or anchor, this_note)
        notices = [*result.warnings, *result.summaries]
        if result.uses_this and this_note.kind == "base":
            notices.append(
                "[This view depends on the note that embeds it. Pass that note as this.]"
            )
        if other_views := [name for name in view_names if name != result.view_name]:
            notices.append(f"[Other views: {', '.join(other_views)}]")
        vault = note.vault
        lines = [
            ResultLine(format_row(vault.display_prefix + row.path, row.cells), vault, *row[:2])
            for row in result.rows
        ]
        lines += map(ResultLine, [*notices, *call.state.list_coverage_warnings()])
        return ListResult(lines, base_queries.format_view_header(result))

    key = ("base", path, view, this)
    return call.state.result_cache.fill_page(call.page, key, build_result)


def _query_vaults(
    state: NotesState,
    vaults: list[Vault],
    folder: str | None,
    query: SearchQuery,
    query_rows: Callable[[Connection, Condition], Sequence[T]],
    table: Literal["notes", "tags", "tasks"] = "notes",
    *,
    stat_attachments: bool = False,
) -> tuple[list[tuple[Vault, T]], list[str]]:
    """Return the rows from outside the templates, and the notices that follow them."""
    rows, template_count = [], 0

    def query_vault(db: Connection, vault: Vault) -> tuple[Sequence[T], int]:
        condition = join_conditions([build_scope_condition(vault, folder), *query.conditions])
        exclusion = build_template_exclusion(vault, folder, query.has_path_filter)
        excluded_count = queries.count_notes(db, join_conditions([exclusion, condition]), table)
        return query_rows(db, join_conditions([condition, exclusion.negate()])), excluded_count

    for vault in vaults:
        vault_rows, excluded_count = vault.query_index(
            partial(query_vault, vault=vault), stat_attachments=stat_attachments
        )
        rows += [(vault, row) for row in vault_rows]
        template_count += excluded_count
    if not rows:
        require_notes_in_folder(vaults, folder)
    return rows, list_template_notices(vaults, template_count) + state.list_coverage_warnings()


def _get_sort_key(row: NoteRow, column: str) -> tuple[int, object]:
    """Sort numbers numerically and before text."""
    if column == "modified" and column not in row.properties:
        return 0, row.modified_ns
    number = parse_number(text := row.get_cell(column))
    return (1, normalize_key(text)) if number is None else (0, number)


def _summarize_folders(rows: Sequence[tuple[Vault, NoteRow]]) -> str:
    """Count notes per folder, to show the vault's layout without paging."""
    folders = [(vault.display_prefix + row.path).split("/")[:-1] for vault, row in rows]
    depth = shared_steps(min(folders), max(folders)) + 1
    counts = Counter("/".join(segments[:depth]) for segments in folders if len(segments) >= depth)
    summary = ", ".join(f"{folder} ({note_count})" for folder, note_count in sorted(counts.items()))
    return summary and f"By folder: {summary}"


TOOLS = [list_notes, list_tags, list_tasks, query_base]
