"""The mapping from file names to document formats."""

from ..errors import ToolError
from ..text import detect_encoding

_EXTENSIONS = {
    "pdf": "pdf",
    "docx": "docx docm dotx dotm",
    "pptx": "pptx pptm ppsx potx",
    "xlsx": "xlsx xlsm xltx xltm",
    "xls": "xls",
    "ods": "ods ots",
    "odt": "odt ott",
    "odp": "odp otp",
    "doc": "doc",
    "ppt": "ppt",
    "rtf": "rtf",
    "epub": "epub",
    "ipynb": "ipynb",
    "zip": "zip",
    "tar": "tar tgz",
    "gz": "gz",
}
_FORMATS = {extension: name for name, group in _EXTENSIONS.items() for extension in group.split()}
WORKBOOK_FORMATS = ("xlsx", "xls", "ods")
PROSE_FORMATS = ("docx", "pptx", "odt", "odp", "doc", "ppt", "rtf", "epub")
_TEXT_FORMATS = ("rtf", "ipynb")
_OTHER_BINARY_EXTENSIONS = ("xlsb", "parquet", "odg", "pages", "numbers")


def get_extension(name: str) -> str:
    _, dot, extension = name.lower().rpartition(".")
    return extension if dot else ""


def get_document_format(name: str) -> str | None:
    """Return the format that the extension of `name` selects, such as `docx` for `a.docm`."""
    return "tar" if name.lower().endswith(".tar.gz") else _FORMATS.get(get_extension(name))


def is_document(name: str, prefix: bytes | None = None) -> bool:
    """Return whether `name` has a document format.

    With `prefix`, the start of the content, return False for plain text under such a name, such as
    a CSV export named `.xls` or a Git LFS pointer.
    """
    document_format = get_document_format(name)
    if document_format is None or prefix is None:
        return document_format is not None
    if document_format == "ipynb":
        return b"{" in prefix[:64]
    if prefix.startswith((b"PK", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"{\\rtf")):
        return True
    return b"%PDF-" in prefix[:1024] or (bool(prefix) and not detect_encoding(prefix).encoding)


def is_notebook(name: str) -> bool:
    return get_document_format(name) == "ipynb"


def reject_document_write(name: str, existing_prefix: bytes = b"") -> None:
    """Raise ToolError if writing text to `name` would create or replace a binary document.

    `existing_prefix` is the start of the current content, or empty for a new file.
    """
    extension, document_format = get_extension(name), get_document_format(name)
    if document_format is None and extension not in _OTHER_BINARY_EXTENSIONS:
        return
    if document_format in _TEXT_FORMATS:
        return
    if existing_prefix and not is_document("file.pdf", existing_prefix):
        return  # The file is already plain text, whatever its extension.
    consequence = "destroy the document" if existing_prefix else "create an invalid file"
    is_table = document_format in WORKBOOK_FORMATS or extension in ("xlsb", "parquet", "numbers")
    raise ToolError(
        f".{extension} is a binary format, so writing text to {name} would {consequence}. "
        f"Nothing was written. Write a {'.csv' if is_table else '.md'} file instead.",
        code="binary_document",
    )
