"""Search. Queries are restricted to the allowlist, and results are filtered by it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from toolcrib_shared import Call, Effect, Piece, Quoted, ToolError, count, tool
from toolcrib_shared.upstream import Json

from ..api.pagination import DEFAULT_PAGE_SIZE, ItemFormatter, Paginator
from ..api.search_query import build_issue_query
from ..formatting import format_date, format_issue_row, format_row, get_repository_name
from ..state import GitHubState
from .arguments import Direction, OptionalPositiveInt, PageSize

_UNSUPPORTED_CODE_SYNTAX = re.compile(r"(?<!\S)(/\S.*/(?!\S)|(symbol|content):|path:\S*\*)")
_SCOPE_QUALIFIER = re.compile(r"(?<!\S)(repo|org|user):", re.IGNORECASE)
_NOUNS = {"code": "matching files", "issues": "results", "repositories": "repositories"}


@tool(Effect.READ, paged=True)
async def search_code(
    call: Call[GitHubState],
    q: Annotated[str, "Words and qualifiers, such as repo: path: language:"],
    order: Direction = None,
    page: OptionalPositiveInt = None,
    per_page: PageSize = DEFAULT_PAGE_SIZE,
) -> str:
    """Search code on default branches. Skips files over 384 KB, most forks and secret files such as
    .env.
    """
    if match := _UNSUPPORTED_CODE_SYNTAX.search(re.sub(r'"[^"]*"', "", q)):
        raise ToolError(
            f"q contains {match[0][:100]}, but GitHub's API has no regular expressions, globs, "
            "symbol: or content:. Use words, quoted text, path:DIRECTORY, filename: and extension:."
        )
    query = call.state.api.allowlist.scope_query(q)
    return await _run_search(call, "code", query, _format_code_match, page, per_page, order=order)


def _format_code_match(file: Json) -> Iterator[Piece]:
    yield Quoted(f"==> {get_repository_name(file)} {file['path']}")
    matches = (match for match in file["text_matches"] if match["property"] != "path")
    if fragments := "\n…\n".join(str(match["fragment"]) for match in matches):
        yield Quoted(fragments)


@tool(Effect.READ, paged=True)
async def search_repositories(
    call: Call[GitHubState],
    query: str,
    page: OptionalPositiveInt = None,
    perPage: PageSize = DEFAULT_PAGE_SIZE,
) -> str:
    """Search repositories. user:NAME lists an owner's."""
    query = call.state.api.allowlist.scope_query(query)
    return await _run_search(call, "repositories", query, _format_repository_row, page, perPage)


def _format_repository_row(item: Json) -> list[Piece]:
    return format_row(
        item["full_name"],
        *(flag for flag in ("private", "fork", "archived") if item[flag]),
        item["language"],
        f"★{int(item['stargazers_count'])}",
        format_date(item["pushed_at"]),
        item["description"],
    )


@tool(Effect.READ, paged=True)
async def search_issues(
    call: Call[GitHubState],
    q: Annotated[str, "Words and qualifiers, such as repo: is:open label: author:"],
    sort: Literal["created", "updated", "comments", "reactions", "interactions"] | None = None,
    order: Direction = None,
    page: OptionalPositiveInt = None,
    per_page: PageSize = DEFAULT_PAGE_SIZE,
) -> str:
    """Search issues, or pull requests with is:pr. Supports AND, OR and parentheses."""
    query = build_issue_query(q, call.state.api.allowlist)
    params = {"sort": sort, "order": order, "advanced_search": query.is_advanced or None}

    def format_item(issue: Json) -> list[Piece]:
        return format_issue_row(issue, repository=get_repository_name(issue))

    return await _run_search(call, "issues", query.text, format_item, page, per_page, **params)


async def _run_search(
    call: Call[GitHubState],
    kind: str,
    query: str,
    format_item: ItemFormatter,
    page: int | None,
    row_count: int,
    **params: Any,
) -> str:
    api = call.state.api
    allowlist = api.allowlist
    if not (query := query.strip()):
        raise ToolError("The query is empty. Pass keywords or qualifiers.")
    if kind == "repositories" and _SCOPE_QUALIFIER.search(query) and "fork:" not in query.lower():
        query += " fork:true"  # GitHub omits forks by default, even a named one.
    paginator = Paginator(api, f"/search/{kind}", {"q": query, **params}, "items", max_results=1000)
    # Even the name of a matching file would reveal a part of its content.
    paginator.predicate = lambda item: (
        allowlist.is_allowed(get_repository_name(item))
        and not (kind == "code" and api.path_rules.is_denied(str(item["path"])))
    )
    paginator.spans_repositories = True
    paginator.max_requests = 3  # Code search allows ten requests per minute.
    if kind == "code":
        paginator.accept = "application/vnd.github.text-match+json"

    def format_header(body: Json) -> Iterator[Piece]:
        # The total includes the matches that the predicate hides.
        if (total := int(body["total_count"])) and not allowlist.globs and kind != "code":
            limit_notice = "; GitHub lists the first 1,000" if total > 1000 else ""
            yield f"{count(total, 'result')}{limit_notice}."
        if body["incomplete_results"]:
            yield "[GitHub's search timed out, so results may be missing.]"

    noun = _NOUNS[kind]
    return await paginator.render_page(
        call.page, format_item, noun, row_count=row_count, number=page or 1, intro=format_header
    )


TOOLS = [search_code, search_repositories]
