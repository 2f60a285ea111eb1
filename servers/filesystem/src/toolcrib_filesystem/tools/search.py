"""Tools that find files by name and by content, and replace text in many files."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Range, clipped, one_line, tool
from toolcrib_shared import count as format_count
from toolcrib_shared.files import ChangeSet, Walk
from toolcrib_shared.regex import Regex

from ..search.grep import ContentSearch, OutputMode
from ..search.names import iter_name_matches
from ..search.replace import MultiFileReplacement
from ..search.selection import FileSelection, build_exclusion_predicate
from ..search.substitution import Substitution
from ..state import FilesystemState


@tool(Effect.READ, paged=True)
def search_files(
    call: Call[FilesystemState],
    path: str,
    pattern: Annotated[str, "A glob such as *.py or src/**/*.{ts,tsx}, or part of a name."],
    excludePatterns: Sequence[str] = (),
    include_ignored: bool = False,
    sortBy: Literal["name", "modified"] | None = None,
) -> str:
    """Find files and directories by name, recursively and ignoring case. Respects .gitignore."""
    gate = call.state.gate
    start = gate.resolve(path, content=False)

    def iter_lines() -> Iterator[str]:
        exclude = build_exclusion_predicate(excludePatterns)
        walk = Walk(gate, start, gitignore=not include_ignored, exclude=exclude)
        return iter_name_matches(gate, walk, pattern, newest_first=sortBy == "modified")

    key = ("search_files", start, pattern, tuple(excludePatterns), include_ignored, sortBy)
    return call.state.results.fill_page(call.page, key, iter_lines, "further matches")


@tool(Effect.READ, paged=True)
def grep_files(
    call: Call[FilesystemState],
    pattern: Annotated[str, r"An RE2 regex. With \n, it spans lines."],
    path: Annotated[str | None, "Default: all allowed directories."] = None,
    glob: Annotated[str | None, "Files to include, as *.py,*.md."] = None,
    exclude: Annotated[Sequence[str], "Globs."] = (),
    literal: bool = False,
    ignore_case: bool = False,
    context: Annotated[int, "Lines around each match.", Range(0, 50)] = 0,
    files_only: bool = False,
    count: Annotated[bool, "Only count matching lines."] = False,
    include_ignored: bool = False,
) -> str:
    """Search text files and documents. Returns paths and `number:line`. Respects .gitignore."""
    state = call.state
    starts = state.list_search_roots(path)
    mode: OutputMode = "counts" if count else "files" if files_only else "lines"

    def iter_lines() -> Iterator[str]:
        regex = Regex(pattern, literal=literal, ignore_case=ignore_case)
        selection = FileSelection(state.gate, starts, glob, exclude, gitignore=not include_ignored)
        return ContentSearch(state.gate, selection, regex).iter_results(mode, context)

    options = (glob, tuple(exclude), literal, ignore_case, context, mode, include_ignored)
    key = ("grep_files", tuple(starts), pattern, options)
    return state.results.fill_page(call.page, key, iter_lines, "further matches")


@tool(Effect.DESTRUCTIVE)
def replace_in_files(
    call: Call[FilesystemState],
    pattern: str,
    replacement: Annotated[str, r"$1 or \1 inserts a group, unless literal."],
    path: str | None = None,
    glob: str | None = None,
    exclude: Sequence[str] = (),
    literal: bool = False,
    ignore_case: bool = False,
    include_ignored: bool = False,
    dryRun: bool = False,
) -> str:
    """Replace every match that grep_files would find, in all files or none, e.g. to rename a
    symbol. Returns counts and a change_id for undo_edit.
    """
    state = call.state
    regex = Regex(pattern, literal=literal, ignore_case=ignore_case, groups=not literal)
    substitution = Substitution(regex, replacement, literal=literal)
    starts = state.list_search_roots(path)
    selection = FileSelection(state.gate, starts, glob, exclude, gitignore=not include_ignored)
    search = ContentSearch(state.gate, selection, regex)
    matching_paths = [path for path, _ in search.iter_matching_files(documents=False)]
    plan = MultiFileReplacement(state.gate, state.writer, substitution)
    paths = plan.select_writable(matching_paths)
    changes = ChangeSet(one_line(f"Replace {clipped(pattern, 60)} with {clipped(replacement, 60)}"))
    with state.writer.locked(*paths):
        plan.add_writes(changes, paths)
        change_id = None if dryRun else state.writer.apply(changes).change_id
    state.results.clear()
    match_count = format_count(sum(plan.counts.values()), "match", "matches")
    totals = f"{match_count} in {format_count(len(plan.counts), 'file')}"
    if change_id:
        heading = f'Replaced {totals}. Undo with change_id="{change_id}".'
    elif plan.counts:
        heading = f"Would replace {totals}."
    else:
        heading = "Nothing was changed." if matching_paths else selection.describe_empty_result()
    lines = [heading, *plan.iter_notices(), *search.iter_notices(), *plan.iter_summary_lines()]
    return "\n".join(lines)


TOOLS = [search_files, grep_files, replace_in_files]
