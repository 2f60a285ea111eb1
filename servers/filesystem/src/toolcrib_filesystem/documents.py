"""Documents in the allowed directories: opening, describing and extracting them for a search."""

import os
import time
from typing import BinaryIO

from toolcrib_shared import ToolError
from toolcrib_shared.documents import (
    Document,
    DocumentView,
    SectionText,
    get_document_format,
    is_document,
    iter_outline_lines,
)
from toolcrib_shared.files import Gate, Place, printable

EXTRACTION_TIMEOUT_SECONDS = 20.0
_FILE_TIMEOUT_SECONDS = 15.0
_PREFIX_BYTES = 4096
_CONTAINER_FORMATS = ("zip", "tar", "gz")
_SKIP_REASONS = {
    "timeout": "out of time to extract the text; repeat the call to continue",
    "encrypted": "encrypted",
    "too_large": "too large to extract",
    "binary": "binary",
}


class UnreadableDocumentError(Exception):
    """A document cannot be searched. The message is the reason that the result reports."""


def is_content_denied(gate: Gate, path: str, member: str | None = None) -> bool:
    """Apply the deny rules to the name inside a container: `.env` in a zip, or `.env.gz`."""
    inner_path = os.path.join(path, *member.replace("\\", "/").split("/")) if member else path
    if inner_path.lower().endswith(".gz") and gate.get_access_level(inner_path[:-3]).is_denied:
        return True
    return bool(member) and gate.get_access_level(inner_path).is_denied


def require_content_access(gate: Gate, resolved_path: Place, member: str | None = None) -> None:
    if is_content_denied(gate, resolved_path.path, member):
        name = printable(member) if member else "The content"
        raise ToolError(
            f"{name} in {resolved_path} matches a deny rule. The user can override a default "
            "rule with --allow."
        )


def describe_document(file: BinaryIO, resolved_path: Place) -> list[str]:
    """Return the page count, or the sheets with their sizes. Empty if `file` has neither."""
    name = resolved_path.name
    file.seek(0)
    if get_document_format(name) in _CONTAINER_FORMATS:
        return []
    if not is_document(name, file.read(_PREFIX_BYTES)):
        return []
    lines: list[str] = []
    try:
        document = Document(file, name, timeout_seconds=EXTRACTION_TIMEOUT_SECONDS)
        lines.extend(iter_outline_lines(document))
    except ToolError as error:
        lines.append(f"content: {error}")
    return lines


def is_searchable_document(name: str) -> bool:
    """Return whether grep searches the extracted text. Archive members are not searched."""
    return get_document_format(name) not in (None, "zip", "tar")


class DocumentExtractor:
    """Extracts documents for one search, within one time budget."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._remaining_seconds = EXTRACTION_TIMEOUT_SECONDS

    def extract_sections(self, descriptor: int, path: str) -> list[SectionText] | None:
        """Return the document's text, or None if the file is to be searched as plain text."""
        name, start_time = os.path.basename(path), time.monotonic()
        if is_content_denied(self._gate, path):
            raise UnreadableDocumentError("denied by default")
        try:
            with open(descriptor, "rb", closefd=False) as file:
                if not is_document(name, file.read(_PREFIX_BYTES)):
                    return None
                # A cached document needs no time, so it is searched even after the budget is spent.
                timeout_seconds = min(self._remaining_seconds, _FILE_TIMEOUT_SECONDS)
                document = Document(file, name, timeout_seconds=timeout_seconds)
                return list(DocumentView(document).iter_sections())
        except ToolError as error:
            if get_document_format(name) == "ipynb" and error.code == "damaged":
                return None
            reason = _SKIP_REASONS.get(error.code or "", "damaged document")
            raise UnreadableDocumentError(reason) from None
        finally:
            os.lseek(descriptor, 0, os.SEEK_SET)
            self._remaining_seconds -= time.monotonic() - start_time
