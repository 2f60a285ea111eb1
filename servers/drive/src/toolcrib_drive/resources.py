"""Files as resources."""

from toolcrib_shared import Call, Listed, Media, one_line, resource, reveal

from .api.credentials import MissingCredentialsError
from .content.reader import ReadRequest
from .operations.search_query import SearchQuery
from .state import DriveState


async def list_recent_files(state: DriveState) -> list[Listed]:
    """List one API page only, because hosts request resources without the user asking."""
    try:
        request = await state.lister.build_search_request(SearchQuery())
        rows = await state.paginator.list_first_rows(request)
    except MissingCredentialsError:
        return []
    return [Listed(f"gdrive:///{row.id}", reveal(one_line(row.name))) for row in rows]


@resource("gdrive:///{file_id}", listing=list_recent_files)
async def file(call: Call[DriveState], file_id: str) -> str | Media:
    """A Drive file's content, or a folder's listing. Recently modified files are listed."""
    return await call.state.read_file(call.page, file_id, ReadRequest())
