"""Selects the reader for a document and extracts its sections. Runs in the worker process."""

import time

from ..errors import ToolError
from .content import Outline, Reader, ReadOptions, Section
from .formats import WORKBOOK_FORMATS, get_document_format, is_document

_BATCH_SECONDS = 0.5
_MAX_SMALL_WORKBOOK_BYTES = 200_000
_MAX_ARCHIVE_DEPTH = 3


def extract_batch(
    data: bytes, name: str, options: ReadOptions, start_index: int | None
) -> tuple[Outline, dict[int, Section]]:
    """Return the outline, and as many sections from `start_index` as take a short time.

    With `start_index=None` the caller needs only the outline, so no large sheet is read on a guess.
    """
    start_time = time.monotonic()
    outline, read_section = open_reader(data, name, options)
    # A batch that lasts longer than opening keeps the total time linear in the document's size.
    deadline = time.monotonic() + max(_BATCH_SECONDS, 2 * (time.monotonic() - start_time))
    is_large_workbook = outline.unit == "sheet" and len(data) > _MAX_SMALL_WORKBOOK_BYTES
    if start_index is None and is_large_workbook and len(outline.names) > 1:
        return outline, {}
    sections: dict[int, Section] = {}
    for index in range(start_index or 0, len(outline.names)):
        try:
            sections[index] = read_section(index)
        except Exception:
            if index == start_index:
                raise
            break  # The error is reported when a caller asks for that section.
        if is_large_workbook or time.monotonic() > deadline:
            break
    return outline, sections


def open_reader(data: bytes, name: str, options: ReadOptions) -> Reader:
    from .readers import archives

    for _ in range(_MAX_ARCHIVE_DEPTH):
        document_format = get_document_format(name)
        if document_format == "gz":
            data, name = archives.decompress_gzip(data), name[: -len(".gz")]
        elif document_format in ("zip", "tar") and options.member:
            data, name = archives.read_member(data, document_format, options.member), options.member
            options = options._replace(member=None)
        else:
            break
        if not is_document(name, data[:4096]):
            return archives.open_text(data, name, options.encoding)
    if options.member:
        raise ToolError(f"member applies to zip and tar archives, and {name} is not one.")
    return _open_format(data, get_document_format(name) or "", options)


def _open_format(data: bytes, document_format: str, options: ReadOptions) -> Reader:
    if document_format == "pdf":
        from .readers.pdf import open_pdf

        return open_pdf(data)
    if document_format in WORKBOOK_FORMATS:
        from .sheets.workbook import open_workbook

        return open_workbook(data, formulas=options.formulas)
    if document_format == "ipynb":
        from .notebooks import open_notebook

        return open_notebook(data)
    if document_format in ("zip", "tar"):
        from .readers.archives import open_listing

        return open_listing(data, document_format)
    from .readers.prose import open_prose

    return open_prose(data)
