"""Downloads of uploaded files, and exports of Google Workspace files."""

from toolcrib_shared import ToolError, size
from toolcrib_shared.upstream import Refused

from ..api.client import DriveClient
from ..api.errors import parse_error_details
from ..api.models import DOC, DRAWING, GOOGLE_MIME_PREFIX, PPTX, SHEET, SLIDES, XLSX, DriveFile

MAX_FILE_BYTES = 100_000_000
EXPORT_TYPES = {
    DOC: "text/markdown",
    SHEET: XLSX,  # CSV would contain only the first sheet.
    SLIDES: PPTX,  # Plain text would have no slide boundaries.
    DRAWING: "image/png",
    f"{GOOGLE_MIME_PREFIX}script": f"{GOOGLE_MIME_PREFIX}script+json",
}


class ExportLimitError(ToolError):
    """The file is too large for Google to export."""


async def download_file(
    client: DriveClient, file: DriveFile, byte_count: int | None = None
) -> bytes:
    """Return the file's content. `byte_count` limits an uploaded file to a prefix."""
    if file.is_workspace_file:
        if file.mime_type not in EXPORT_TYPES:
            raise ToolError(f"Google offers no text for this kind of file. Open it at {file.link}")
        return await export_file(client, file, EXPORT_TYPES[file.mime_type])
    if (file.size or 0) > MAX_FILE_BYTES:
        raise ToolError(f"This file exceeds {size(MAX_FILE_BYTES)}. Open it at {file.link}")
    return await client.download_content(
        "files.get_media",
        max_bytes=MAX_FILE_BYTES,
        byte_count=byte_count,
        fileId=file.id,
        supportsAllDrives=True,
    )


async def export_file(client: DriveClient, file: DriveFile, mime_type: str) -> bytes:
    try:
        return await client.download_content(
            "files.export_media", max_bytes=MAX_FILE_BYTES, fileId=file.id, mimeType=mime_type
        )
    except Refused as error:
        if parse_error_details(error.reply).reason != "exportSizeLimitExceeded":
            raise
    record = await client.call_method(
        "files.get", fileId=file.id, supportsAllDrives=True, fields="exportLinks"
    )
    try:
        data = await client.download_link(record["exportLinks"][mime_type].text, MAX_FILE_BYTES)
    except Refused:
        data = None
    if data is None:
        raise ExportLimitError(
            "This file exceeds Google's export limit of 10 MB, and its download link failed. "
            f"Copy the part that you need into a smaller file: {file.link}"
        )
    return data
