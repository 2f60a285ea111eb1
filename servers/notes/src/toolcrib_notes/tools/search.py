"""The search tool."""

from collections.abc import Callable, Iterator
from functools import partial
from sqlite3 import Connection
from typing import Annotated

from toolcrib_shared import Call, Effect, Range, ToolError, count, did_you_mean, tool

from ..index.conditions import Condition, join_conditions
from ..index.tokenizer import to_phrase
from ..operations.path_arguments import build_scope_condition, require_notes_in_folder
from ..search.embedding_model import EmbeddingModel, LoadedModel
from ..search.query import SearchQuery, parse_query
from ..search.query_parser import check_query_length
from ..search.ranking import SearchResults, list_name_words, search_substring, search_terms
from ..state import NotesState
from ..vault import Vault
from .common import build_template_exclusion, list_template_notices

_VaultResults = list[tuple[Vault, SearchResults]]


@tool(Effect.READ, paged=True)
def search_notes(
    call: Call[NotesState],
    query: Annotated[
        str,
        'Words or a plain question. Also "a phrase", -word, prefix*, /regex/, tag:x, path:x, '
        "file:x, task-todo:x, [property], [property:value], [due:<=today], AND, OR.",
    ],
    limit: Annotated[int, "Notes to show.", Range(1, 200)] = 10,
    folder: str | None = None,
    exact: Annotated[bool, "The whole query is a substring to find, ignoring case."] = False,
) -> str:
    """Search notes, canvases and PDFs, best first. Returns each path and title, then
    `line: matching text`. If nothing fits, retry with synonyms."""
    if not query.strip():
        raise ToolError("query is empty. To list all notes, use list_notes.")
    check_query_length(query)
    vaults, parsed = call.state.get_vaults(), parse_query("" if exact else query)
    model, notices = None, []
    if call.state.embedding_model and parsed.needs_term and parsed.terms:
        try:
            model = _load_model(call.state.embedding_model, vaults)
        except ToolError as error:
            notices.append(f"[Searched by keywords only. {error}]")

    def search_by_substring(db: Connection, vault: Vault, exclusion: Condition) -> SearchResults:
        condition = join_conditions([build_scope_condition(vault, folder), *parsed.conditions])
        return search_substring(db, query if exact else parsed.text, condition, exclusion, limit)

    def search_by_terms(db: Connection, vault: Vault, exclusion: Condition) -> SearchResults:
        scope = build_scope_condition(vault, folder)
        if not (parsed.needs_term or parsed.has_path_filter):
            scope = join_conditions([scope, Condition("kind != 'attachment'")])
        fuse = model and partial(vault.semantic_index.fuse_scores, db, model, parsed.text)
        return search_terms(db, parsed, scope, exclusion, limit, fuse)

    def search_vaults(search: Callable[..., SearchResults]) -> _VaultResults:
        exclusions = {
            v: build_template_exclusion(v, folder, parsed.has_path_filter) for v in vaults
        }
        return [
            (v, v.query_index(partial(search, vault=v, exclusion=exclusions[v]))) for v in vaults
        ]

    results, match_kind = search_vaults(search_by_substring if exact else search_by_terms), ""
    if not any(result.keyword_count for _, result in results):
        require_notes_in_folder(vaults, folder)
        match_kind = " by meaning only"
        if parsed.needs_term and parsed.text:
            substring_results = search_vaults(search_by_substring)
            if any(result.total for _, result in substring_results):
                results, match_kind = substring_results, " as a substring"
    lines = list(_iter_result_lines(results, limit, match_kind))
    lines = lines or [f"No note matches.{_suggest_spelling(vaults, parsed)}"]
    notices += list_template_notices(vaults, sum(result.excluded_count for _, result in results))
    notices += call.state.list_coverage_warnings(for_search=True)
    return call.page.fill([*lines, *notices], "further notes")


def _load_model(model: EmbeddingModel, vaults: list[Vault]) -> LoadedModel:
    if not model.start_loading().done():
        for vault in vaults:  # Build the index while the model loads.
            vault.query_index(lambda db: None)
    return model.wait_until_loaded()


def _suggest_spelling(vaults: list[Vault], query: SearchQuery) -> str:
    """For a single word, suggest the closest word in a note name."""
    if query.conditions or len(words := to_phrase(query.subject).split()) != 1:
        return ""
    known_words = set().union(*(vault.query_index(list_name_words) for vault in vaults))
    return "" if words[0] in known_words else did_you_mean(words[0], sorted(known_words))


def _iter_result_lines(results: _VaultResults, limit: int, match_kind: str) -> Iterator[str]:
    total = sum(result.total for _, result in results)
    if total > limit or (total and match_kind):
        matches = count(total, "note matches", "notes match")
        yield f"{matches}{match_kind}" + (f"; the best {limit}:" if total > limit else ":")
    hits = [(hit, vault.display_prefix) for vault, result in results for hit in result.hits]
    for hit, prefix in sorted(hits)[:limit]:
        yield prefix + hit.path + (f" | {hit.title}" if hit.title else "")
        yield from (f" {line}" for line in hit.lines)


TOOLS = [search_notes]
