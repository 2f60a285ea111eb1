"""Files as image, audio or binary content."""

import mimetypes
from pathlib import Path
from typing import BinaryIO

from toolcrib_shared import Media, ToolError, size
from toolcrib_shared.documents import MAX_MEDIA_BYTES, is_document, load_image
from toolcrib_shared.files import Place
from toolcrib_shared.text import detect_encoding

MAX_BLOB_BYTES = 10_000_000
_PREFIX_BYTES = 4096


def read_media(file: BinaryIO, resolved_path: Place, page: int | None) -> Media:
    """Return an image that model APIs accept, or audio, in a message under 1 MB."""
    prefix, uri = file.read(_PREFIX_BYTES), Path(resolved_path.path).as_uri()
    encoding, mime_type = detect_encoding(prefix)
    if mime_type.startswith("audio/"):
        return Media(_read_bounded(file, resolved_path, MAX_MEDIA_BYTES), mime_type, uri)
    is_readable = not page if is_document(resolved_path.name, prefix) else encoding
    if is_readable and b"%PDF-" not in prefix[:1024] and not prefix.startswith(b"version https:"):
        raise ToolError(f"{resolved_path} is not an image or audio file. Use read_text_file.")
    return load_image(file, str(resolved_path), uri, page=page)


def read_blob(file: BinaryIO, resolved_path: Place) -> Media:
    """Return the file's unmodified bytes, for a resource."""
    data = _read_bounded(file, resolved_path, MAX_BLOB_BYTES)
    mime_type = detect_encoding(data).mime_type
    if not mime_type.startswith(("image/", "audio/")):
        mime_type = mimetypes.guess_type(resolved_path.name)[0] or mime_type
    return Media(data, mime_type, Path(resolved_path.path).as_uri())


def _read_bounded(file: BinaryIO, resolved_path: Place, max_bytes: int) -> bytes:
    file.seek(0)
    if len(data := file.read(max_bytes + 1)) > max_bytes:
        raise ToolError(f"{resolved_path} exceeds {size(max_bytes)}. Make a smaller copy of it.")
    return data
