"""The tool that reads shared files."""

import asyncio
from typing import Annotated

from toolcrib_shared import Call, Effect, Media, Page, Quoted, Range, ToolError, tool
from toolcrib_shared.documents import Document, DocumentView, is_document, load_image
from toolcrib_shared.text import detect_encoding, get_encoding

from ..api.identifiers import parse_file_id
from ..operations.files import SlackFile, fetch_file
from ..state import Workspace


@tool(Effect.READ, paged=True)
async def read_file(
    call: Call[Workspace],
    file: Annotated[str, "A file's ID, as a message shows it, or its link."],
    page: Annotated[int | None, "View this page of a PDF as an image.", Range(1)] = None,
    encoding: str | None = None,
) -> str | Media:
    """Read a file shared in Slack: a snippet, text file, document or image."""
    file_id = parse_file_id(file)
    download = await fetch_file(call.state, file_id)
    if page or (download.mime_type.startswith("image/") and "svg" not in download.mime_type):
        uri = f"slack://files/{file_id}"
        return await asyncio.to_thread(load_image, download.content, file_id, uri, page=page)
    text = await asyncio.to_thread(_render_text, call.page, download, encoding)
    return text.removesuffix("\n") or "[The file is empty.]"


def _render_text(page: Page, file: SlackFile, encoding_name: str | None) -> str:
    if is_document(file.name, file.content[:4096]):
        view = DocumentView(
            Document(file.content, file.name), image_hint="Pass page={} to view it."
        )
        return view.render_page(page, untrusted=True)
    if encoding_name:
        encoding = get_encoding(encoding_name, file.content)
    elif detected := detect_encoding(file.content).encoding:
        encoding = detected
    else:
        raise ToolError("The file is binary, and not a supported document or image.")
    if encoding.notice:
        page.heading(encoding.notice)
    text = encoding.decode(file.content).removesuffix("\n")
    return page.fill([Quoted(text)] if text else [], "the rest of the file")


TOOLS = [read_file]
