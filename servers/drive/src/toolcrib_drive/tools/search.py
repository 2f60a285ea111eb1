"""Tools that search and list files."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Quoted, Range, tool

from ..api.identifiers import is_link
from ..operations.file_lists import SHARED_WITH_ME
from ..operations.search_query import FileType, SearchQuery
from ..state import DriveState


@tool(Effect.READ, paged=True)
async def search_drive(
    call: Call[DriveState],
    query: Annotated[
        str, 'Words, "a phrase", a OR b, -word, title:word or a link. Empty for any file.'
    ] = "",
    name_only: Annotated[bool, "Match only names, by the start of each word."] = False,
    type: FileType | None = None,
    folder: Annotated[str | None, "Id or link. Search only under it, at any depth."] = None,
    owner: Annotated[str | None, 'An email address or "me".'] = None,
    modified_after: Annotated[str | None, "ISO date or time, UTC by default."] = None,
    modified_before: str | None = None,
    limit: Annotated[int, Range(1, 100)] = 20,
) -> str:
    """Search names and contents in Google Drive, shared drives included. Returns each file's name,
    type, modified time, owner and link. Best match first; newest first with name_only or no query.
    """
    allowlist = call.state.allowlist
    if is_link(query.strip()) and len(query.split()) == 1:
        return call.page.fill([Quoted((await allowlist.resolve_file(query)).row)])
    search = SearchQuery(query, name_only, type, owner, modified_after, modified_before)
    within = await allowlist.resolve_folder(folder) if folder else None
    request = await call.state.lister.build_search_request(search, within)
    return await call.state.paginator.render_page(call.page, request, limit=limit)


@tool(Effect.READ, paged=True)
async def list_drive_folder(
    call: Call[DriveState],
    folder: Annotated[str | None, 'Id or link, "root" for My Drive, or "shared-with-me".'] = None,
) -> str:
    """List one folder or shared drive. With no folder, list the drives or the allowed folders."""
    allowlist, lister, paginator = call.state.allowlist, call.state.lister, call.state.paginator
    if folder == SHARED_WITH_ME:
        return await paginator.render_page(call.page, await lister.build_shared_with_me_request())
    if folder:
        request = await lister.build_children_request(await allowlist.resolve_folder(folder))
        return await paginator.render_page(call.page, request)
    if not allowlist.allowed:
        call.page.heading(f'Besides shared drives, list "root" and "{SHARED_WITH_ME}".')
        return await paginator.render_page(call.page, lister.build_drives_request())
    roots = zip(allowlist.allowed, await allowlist.get_roots(), strict=True)
    return call.page.fill(
        [
            Quoted(root.row) if root else f"No such folder: {reference.id}"
            for reference, root in roots
        ]
    )


TOOLS = [search_drive, list_drive_folder]
