"""Tools that read a file's content, metadata and comments."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Media, Range, tool
from toolcrib_shared.documents import Selection
from toolcrib_shared.upstream import Refused

from ..api.errors import is_not_accessible
from ..content.reader import ReadRequest
from ..operations import metadata
from ..state import DriveState

File = Annotated[str, "Id or link."]


@tool(Effect.READ, paged=True)
async def read_drive_file(
    call: Call[DriveState],
    file: File,
    heading: Annotated[str | None, 'A Doc section or tab, or "last".'] = None,
    sheet: str | None = None,
    range: Annotated[str | None, "Cells: A1:D20."] = None,
    formulas: bool = False,
    pages: Annotated[str | None, "Pages or slides: 2-5."] = None,
    image: Annotated[int | None, "View this embedded image or PDF page.", Range(1)] = None,
    member: Annotated[str | None, "A file in an archive."] = None,
    encoding: str | None = None,
) -> str | Media:
    """Read a Google Doc, Sheet or Slides, a PDF, an Office or text file, or an image."""
    request = ReadRequest(
        selection=Selection(sheet=sheet, cell_range=range, pages=pages),
        heading=heading,
        image=image,
        member=member,
        formulas=formulas,
        encoding=encoding,
    )
    return await call.state.read_file(call.page, file, request)


@tool(Effect.READ, paged=True)
async def get_drive_file_info(call: Call[DriveState], file: File) -> str:
    """Get a file's or folder's metadata: location, dates, description and permissions."""
    state = call.state
    target = await state.allowlist.resolve_target(file)
    description = await metadata.describe_file(state.client, target)
    try:
        return await state.paginator.render_page(
            call.page, metadata.build_permissions_request(target), intro=description
        )
    except Refused as error:
        if not is_not_accessible(error.reply):
            raise
        # The description is already on the page.
        return call.page.fill(["This account cannot list the permissions."])


@tool(Effect.READ, paged=True)
async def list_drive_comments(
    call: Call[DriveState],
    file: File,
    open_only: Annotated[bool, "Omit resolved comments."] = False,
) -> str:
    """List a file's comments, with their quoted text and replies."""
    target = await call.state.allowlist.resolve_target(file)
    return await call.state.paginator.render_page(
        call.page, metadata.build_comments_request(target, open_only=open_only)
    )


TOOLS = [read_drive_file, get_drive_file_info, list_drive_comments]
