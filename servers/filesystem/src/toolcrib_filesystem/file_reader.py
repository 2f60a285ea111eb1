"""Reading a file of any type as text, as extracted document text, or as a description."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from toolcrib_shared import Mark, Page, ToolError, size
from toolcrib_shared.documents import (
    Document,
    DocumentView,
    Selection,
    get_document_format,
    is_document,
)
from toolcrib_shared.files import Gate, Place
from toolcrib_shared.text import DETECTION_SAMPLE_BYTES, detect_encoding, get_encoding

from .documents import require_content_access
from .line_ranges import LineRange, TextFormat, iter_line_range

_TABLE_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".ndjson")
_IMAGE_HINT = "read_media_file with page={} shows it."


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    selection: Selection = field(default_factory=Selection)
    encoding: str | None = None
    member: str | None = None
    formulas: bool = False
    raw: bool = False


class FileReader:
    """The text of an open file."""

    def __init__(
        self, gate: Gate, file: BinaryIO, resolved_path: Place, request: ReadRequest | None = None
    ) -> None:
        request = request or ReadRequest()
        self._file, self._name, self._selection = file, resolved_path.name, request.selection
        self._size = os.fstat(file.fileno()).st_size
        sample = self._sample = file.read(DETECTION_SAMPLE_BYTES)
        self._view: DocumentView | None = None
        self._encoding, self._mime_type = None, ""
        # `encoding` applies to an archive's member, and makes any other file plain text.
        is_container = get_document_format(self._name) in ("zip", "tar", "gz")
        is_plain = request.raw or (request.encoding and not is_container)
        if not is_plain and is_document(self._name, sample[:4096]):
            require_content_access(gate, resolved_path, request.member)
            document = Document(
                file,
                self._name,
                member=request.member,
                formulas=request.formulas,
                encoding=request.encoding,
            )
            self._view = DocumentView(document, request.selection, image_hint=_IMAGE_HINT)
            return
        _reject_document_arguments(request, resolved_path)
        self._encoding, self._mime_type = detect_encoding(sample)
        if request.encoding:
            self._encoding = get_encoding(request.encoding, sample)

    @property
    def is_binary(self) -> bool:
        return self._encoding is None and self._view is None

    @property
    def heading(self) -> str:
        """The line to show above the text."""
        return self._encoding.notice if self._encoding else ""

    def iter_pieces(
        self, resume: tuple[Any, ...], set_preceding_text: Callable[[str], None] | None = None
    ) -> Iterator[str | Mark]:
        selection = self._selection
        if self._view:
            yield from self._view.iter_pieces(resume)
        elif self._encoding:
            yield from iter_line_range(
                self._file,
                TextFormat.detect(self._sample, self._encoding),
                LineRange(selection.first_line, selection.last_line, selection.tail),
                numbered=selection.numbered,
                resume=resume,
                set_preceding_text=set_preceding_text,
            )
        else:
            yield f"[Binary file: {self._mime_type}, {size(self._size)}; {self._get_hint()}.]"

    def render_page(self, page: Page) -> str:
        if self._view:
            return self._view.render_page(page)
        if self.heading:
            page.heading(self.heading)

        def describe_remaining() -> str:
            next_line = self._selection.first_line + page.line_count
            remainder = "the rest" if self._selection.tail else f"line {next_line} onward"
            is_table = page.is_first and self._name.lower().endswith(_TABLE_EXTENSIONS)
            hint = "; query_table can filter or total it in one call" if is_table else ""
            return f"{remainder} of this {size(self._size)} file{hint}"

        pieces = self.iter_pieces(page.resume, page.set_preceding_text)
        text = page.fill(pieces, describe_remaining, exact=True)
        if self._encoding and "\ufffd" in text:
            return (
                f"[\ufffd may replace bytes that are not valid {self._encoding.codec}; if the "
                f"file has another encoding, pass encoding.]\n{text}"
            )
        return text

    def _get_hint(self) -> str:
        if self._mime_type.startswith(("image/", "audio/")) or self._sample.startswith(b"%PDF"):
            return "read_media_file shows it"
        if self._sample.startswith(b"PAR1"):
            return "query_table reads it"
        return "if it is text, pass `encoding`"


def _reject_document_arguments(request: ReadRequest, resolved_path: Place) -> None:
    selection = request.selection
    arguments = {
        "sheet": (selection.sheet, "workbooks"),
        "range": (selection.cell_range, "workbooks"),
        "pages": (selection.pages, "PDFs, slides and notebooks"),
        "member": (request.member, "zip and tar archives"),
    }
    for name, (value, formats) in arguments.items():
        if value:
            raise ToolError(
                f"{name} is for {formats}, and {resolved_path} is not read as one. Use start_line "
                "and end_line, or query_table for a CSV."
            )
