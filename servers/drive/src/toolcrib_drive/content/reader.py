"""Reads the requested part of a file, downloading it once for all pages of the result."""

import asyncio
import re
from dataclasses import dataclass, field, replace

from toolcrib_shared import (
    Mark,
    Media,
    Page,
    StaleCursorError,
    ToolError,
    compute_checksum,
    mask_secrets,
)
from toolcrib_shared.documents import (
    Document,
    DocumentView,
    Selection,
    get_document_format,
    is_document,
    load_image,
)
from toolcrib_shared.text import DETECTION_SAMPLE_BYTES, detect_encoding, get_encoding

from ..api.cache import TtlCache
from ..api.client import DriveClient
from ..api.identifiers import LinkAnchor
from ..api.models import DOC, EXTENSIONS, SHEET, SLIDES, DriveFile
from .download import EXPORT_TYPES, MAX_FILE_BYTES, ExportLimitError, download_file, export_file
from .markdown_export import MarkdownExport
from .structure import Tab, describe_open_comments, fetch_sheet_title, fetch_tabs

_CHUNK = re.compile(r".{1,4000}\n?|\n")
_IMAGE_EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".heic")
_IMAGE_HINT = "Pass image={} to view it."
_EMPTY_MESSAGE = "[The file is empty.]"


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    selection: Selection = field(default_factory=Selection)
    heading: str | None = None
    image: int | None = None
    member: str | None = None
    formulas: bool = False
    encoding: str | None = None
    anchor: LinkAnchor = field(default_factory=LinkAnchor)


@dataclass(frozen=True)
class _Content:
    """What the pages of one read are rendered from."""

    body: str | DocumentView
    intro: str = ""
    byte_count: int = 0


class ContentReader:
    def __init__(self, client: DriveClient) -> None:
        self._client = client
        self._contents = TtlCache[_Content](
            ttl_seconds=900,
            max_size=3 * MAX_FILE_BYTES,
            get_size=lambda content: max(content.byte_count, MAX_FILE_BYTES // 50),
        )

    async def read_file(self, page: Page, file: DriveFile, request: ReadRequest) -> str | Media:
        if request.heading and file.mime_type != DOC:
            raise ToolError(f"heading is for Google Docs, and this is not one: {file.link}")
        if request.image or _is_image(file):
            return await self._read_image(file, request.image)
        # The first page always downloads. Later pages use that copy, even after an edit.
        latest_version = compute_checksum(file.modified)
        version = page.resume[0] if page.resume else latest_version
        key = (file.id, request, version)
        if not (content := self._contents.get(key) if page.resume else None):
            if version != latest_version:
                raise StaleCursorError
            content = await self._load_content(file, request, version, page.max_chars)
            self._contents.put(key, content)
        return await asyncio.to_thread(_render_page, page, content, version)

    async def _read_image(self, file: DriveFile, number: int | None) -> str | Media:
        if not (data := await download_file(self._client, file)):
            return _EMPTY_MESSAGE
        if file.mime_type == DOC:
            export = await asyncio.to_thread(MarkdownExport, _decode_export(data))
            data, number = export.get_image(number or 1), None
        name, uri = _get_document_name(file) or file.id, f"gdrive:///{file.id}"
        return await asyncio.to_thread(load_image, data, name, uri, page=number)

    async def _load_content(
        self, file: DriveFile, request: ReadRequest, version: int, max_chars: int
    ) -> _Content:
        intro = f"[{file.row}]"
        if name := _get_document_name(file):
            selection, notice = await self._apply_sheet_anchor(file, request)
            try:
                data = await download_file(self._client, file)
            except ExportLimitError:
                if file.mime_type != SLIDES or selection.pages:
                    raise
                text = _decode_export(await export_file(self._client, file, "text/plain"))
                return _Content(
                    text, f"{intro}\n[Too large to export with slide numbers.]", len(text)
                )
            if await asyncio.to_thread(is_document, name, data[:4096]):
                request, intro = replace(request, selection=selection), _join_lines(intro, notice)
                view = await asyncio.to_thread(_open_view, data, name, request, version, intro)
                return _Content(view, byte_count=len(data))
            _reject_document_arguments(file, request)
        else:
            _reject_document_arguments(file, request)
            if file.mime_type == DOC:
                return await self._load_doc(file, request, max_chars)
            # MIME types are unreliable, so test a large file's prefix before downloading it all.
            if (file.size or 0) > 5 * DETECTION_SAMPLE_BYTES and not file.is_workspace_file:
                sample = await download_file(self._client, file, DETECTION_SAMPLE_BYTES)
                await asyncio.to_thread(_decode_text, file, sample, request.encoding)
            data = await download_file(self._client, file)
        text, notice = await asyncio.to_thread(_decode_text, file, data, request.encoding)
        return _Content(text, _join_lines(intro, notice), len(data))

    async def _apply_sheet_anchor(
        self, file: DriveFile, request: ReadRequest
    ) -> tuple[Selection, str]:
        """Return the selection with the link's sheet and range, or a notice if they are ignored."""
        selection, anchor = request.selection, request.anchor
        if anchor.slide and not selection.pages:
            return selection, "[The link's slide cannot be identified. Pass pages to read one.]"
        if selection.sheet or "!" in (selection.cell_range or ""):
            return selection, ""
        sheet = None
        if anchor.sheet_id and file.mime_type == SHEET:
            sheet = await fetch_sheet_title(self._client, file, anchor.sheet_id)
        if anchor.sheet_id and not sheet:
            return selection, (
                f"[The link's gid={anchor.sheet_id} and range were ignored: the Google Sheets API "
                "is not enabled, or has no such sheet. Pass sheet and range.]"
            )
        return replace(
            selection, sheet=sheet, cell_range=selection.cell_range or anchor.cell_range
        ), ""

    async def _load_doc(self, file: DriveFile, request: ReadRequest, max_chars: int) -> _Content:
        data, anchor = await download_file(self._client, file), request.anchor
        export = await asyncio.to_thread(MarkdownExport, _decode_export(data))
        lines, path, tabs = [f"[{file.row}]"], request.heading, []
        is_long = len(export.text) > max_chars
        if is_long or path or anchor.tab_id or anchor.heading_id:
            tabs = await fetch_tabs(self._client, file, with_headings=bool(anchor.heading_id))
            await asyncio.to_thread(export.index_headings, [tab.title for tab in tabs])
        if path and not export.find_sections(path):
            raise export.build_missing_error(path, max_chars // 3)
        if not path and (anchor.heading_id or (anchor.tab_id and len(tabs) != 1)):
            path = _resolve_doc_anchor(anchor, tabs)
            if not (path and export.find_sections(path)):
                path = None
                lines.append(
                    "[The link's tab or heading was ignored: the Google Docs API is not enabled, "
                    "or does not have it. This is the whole Doc; pass heading to read a part.]"
                )
        if len(tabs) > 1:
            lines.append(f"[Tabs: {', '.join(tab.title for tab in tabs)[: max_chars // 10]}]")
        text = export.text
        if path:
            sections = export.find_sections(path)
            text = "".join(text[section.start : section.end] for section in sections)
            following = next((h.title for h in export.headings if h.start >= sections[-1].end), "")
            lines.append(f"[Next section: {following[:100]}]" if following else "[Last section.]")
        elif is_long:
            comments = await describe_open_comments(self._client, file)
            lines.append(f"[Length: {len(text):,} characters. {comments}.]")
            if outline := export.format_outline(max_chars // 4):
                lines.append(f"[Outline; pass heading to read one section:\n{outline}]")
        return _Content(text, "\n".join(lines), len(text))


def _join_lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def _resolve_doc_anchor(anchor: LinkAnchor, tabs: list[Tab]) -> str | None:
    """Return the `heading` argument that selects what the link points to."""
    for tab in tabs:
        if anchor.tab_id not in (None, tab.id):
            continue
        if not anchor.heading_id:
            return tab.title
        if title := tab.heading_titles.get(anchor.heading_id):
            return f"{tab.title} > {title}" if len(tabs) > 1 else title
    return None


def _is_image(file: DriveFile) -> bool:
    mime_type = EXPORT_TYPES.get(file.mime_type, file.mime_type)
    if mime_type == "application/octet-stream":
        return file.name.lower().endswith(_IMAGE_EXTENSIONS)
    return mime_type.startswith("image/") and mime_type != "image/svg+xml"


def _get_document_name(file: DriveFile) -> str | None:
    """Return a name whose extension selects the reader. It omits the name, which is untrusted."""
    extension = EXTENSIONS.get(EXPORT_TYPES.get(file.mime_type, file.mime_type))
    if not extension and not file.is_workspace_file and get_document_format(file.name):
        # Sync clients often upload documents as octet-stream or zip.
        suffix = re.search(r"(\.[a-z0-9]{1,5}(?=\.gz$))?\.\w+$", file.name.lower())
        return file.id + suffix[0] if suffix else None
    return f"{file.id}.{extension}" if extension else None


def _reject_document_arguments(file: DriveFile, request: ReadRequest) -> None:
    selection = request.selection
    if selection.sheet or selection.cell_range:
        raise ToolError(f"sheet and range are for spreadsheets, and this is not one: {file.link}")
    if selection.pages or request.member:
        name, formats = ("pages", "PDFs and slides") if selection.pages else ("member", "archives")
        raise ToolError(f"{name} is for {formats}, and this is not one: {file.link}")


def _open_view(
    data: bytes, name: str, request: ReadRequest, version: int, intro: str
) -> DocumentView:
    document = Document(
        data, name, member=request.member, formulas=request.formulas, encoding=request.encoding
    )
    document.fingerprint = version  # Two exports of one version can differ in their bytes.
    return DocumentView(document, request.selection, image_hint=_IMAGE_HINT, intro=intro)


def _decode_export(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\v", "\n")


def _decode_text(file: DriveFile, data: bytes, encoding_name: str | None) -> tuple[str, str]:
    """Return the text, and a notice about its encoding."""
    encoding = (
        get_encoding(encoding_name, data) if encoding_name else detect_encoding(data).encoding
    )
    if encoding is None:
        raise ToolError(
            "This is a binary file that cannot be shown. If it is text, pass encoding; otherwise "
            f"open it at {file.link}"
        )
    text = mask_secrets(encoding.decode(data))
    warning = (
        f"[\ufffd may replace bytes that are not valid {encoding.codec}; pass encoding if so.]"
    )
    return text, _join_lines(encoding.notice, warning if "\ufffd" in text else "")


def _render_page(page: Page, content: _Content, version: int) -> str:
    if isinstance(content.body, DocumentView):
        return content.body.render_page(page, untrusted=True).removesuffix("\n")
    if not page.resume:
        page.write(content.intro + "\n", quoted=True)
    for chunk in _CHUNK.finditer(
        content.body or _EMPTY_MESSAGE, page.resume[1] if page.resume else 0
    ):
        page.add(Mark(version, chunk.start()))
        if not page.write(chunk[0], quoted=True):
            break
    return page.finish("the rest of the file").removesuffix("\n")
