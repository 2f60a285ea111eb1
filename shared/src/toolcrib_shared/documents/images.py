"""Converts images and PDF pages to a format and size that model APIs accept."""

from __future__ import annotations

import io
from typing import IO, TYPE_CHECKING

from ..declaration import Media
from ..errors import ToolError
from ..output.formatting import count
from .document import read_bounded
from .formats import PROSE_FORMATS, get_document_format
from .worker_pool import run_in_worker

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_MEDIA_BYTES = 720_000
"""In base64, this keeps a message under 1 MB."""
MAX_EDGE_PIXELS = 2000
_MAX_PIXELS = 250_000_000
_MIME_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}
# An explicit list, because Pillow's EPS decoder would run Ghostscript on the file.
_DECODERS = (*_MIME_TYPES, "BMP", "TIFF", "ICO", "AVIF", "HEIF", "JPEG2000", "PPM")
_EXIF_ORIENTATION = 0x0112


def load_image(source: IO[bytes] | bytes, name: str, uri: str, *, page: int | None = None) -> Media:
    """Return a valid PNG, JPEG, GIF or WebP image that fits in a 1 MB message.

    `page`, counted from 1, selects a page of a PDF or TIFF, a frame of an animation, or the image
    that a document's text marks with that number.
    """
    data = read_bounded(source, name)
    data, mime_type, caption = run_in_worker(_convert_image, data, name, page or 1, name=name)
    return Media(data, mime_type, uri, caption)


def _convert_image(data: bytes, name: str, page: int) -> tuple[bytes, str, str]:
    from PIL import ImageOps

    if get_document_format(name) in PROSE_FORMATS:
        from .readers.prose import read_embedded_image

        data, name, page = read_embedded_image(data, page), f"image {page} of {name}", 1
    if b"%PDF-" in data[:1024]:
        from .readers.pdf import render_pdf_page

        image, page_count = render_pdf_page(data, page, MAX_EDGE_PIXELS)
        return *_encode_image(image, is_photo=False)[:2], f"[Page {page} of {page_count}]"
    image = _open_image(data, name)
    # A phone's JPEG (MPO) has a second frame for its depth or gain map, which is not a page.
    frame_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if page > frame_count:
        raise ToolError(f"page={page} is past the end: {name} has {count(frame_count, 'page')}.")
    if frame_count > 1:
        image.seek(page - 1)
    original_size, source_format = image.size, image.format or ""
    is_rotated = image.getexif().get(_EXIF_ORIENTATION, 1) != 1
    fits = len(data) <= MAX_MEDIA_BYTES and max(original_size) <= MAX_EDGE_PIXELS
    is_plain = frame_count == 1 and not is_rotated and image.mode not in ("CMYK", "I;16")
    if source_format in _MIME_TYPES and fits and is_plain:
        image.load()  # Raises for truncated data, which a model API would reject.
        return data, _MIME_TYPES[source_format], ""
    image.draft(None, (MAX_EDGE_PIXELS, MAX_EDGE_PIXELS))  # Decodes a JPEG at a reduced scale.
    is_photo = source_format in ("JPEG", "MPO", "HEIF", "AVIF")
    encoded, mime_type, new_size = _encode_image(ImageOps.exif_transpose(image), is_photo=is_photo)
    notes = [f"Page {page} of {frame_count}"] if frame_count > 1 else []
    if max(new_size) < max(original_size):
        notes.append("Downscaled from {}x{} to {}x{}".format(*original_size, *new_size))
    return encoded, mime_type, f"[{'. '.join(notes)}]" if notes else ""


def _open_image(data: bytes, name: str) -> Image:
    import pi_heif
    import PIL.Image

    pi_heif.register_heif_opener()
    PIL.Image.init()
    PIL.Image.MAX_IMAGE_PIXELS = _MAX_PIXELS // 2  # Pillow raises at twice this value.
    try:
        return PIL.Image.open(io.BytesIO(data), formats=_DECODERS)
    except PIL.Image.DecompressionBombError:
        message = f"{name} exceeds the limit of {_MAX_PIXELS:,} pixels for images."
        raise ToolError(message, code="too_large") from None
    except PIL.UnidentifiedImageError:
        if data.startswith(b"version https://git-lfs"):
            reason = "it is a Git LFS pointer. Run `git lfs pull` to fetch the image"
        else:
            reason = "it is not a PNG, JPEG, GIF, WebP, BMP, TIFF, HEIC or AVIF image"
        raise ToolError(f"Cannot show {name}: {reason}.", code="not_an_image") from None


def _convert_to_8_bit(image: Image) -> Image:
    if image.mode.startswith(("I", "F")):  # A plain conversion would clip values above 255.
        image = image.convert("F")
        maximum = float(image.getextrema()[1]) or 1.0  # type: ignore[arg-type]
        return image.point(lambda value: value * (255 / maximum)).convert("L")
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _encode_image(image: Image, *, is_photo: bool) -> tuple[bytes, str, tuple[int, int]]:
    """Encode losslessly if that fits, else lossily, reducing the size until it fits."""
    image, max_edge = _convert_to_8_bit(image), MAX_EDGE_PIXELS
    lossy_format = "WEBP" if image.mode == "RGBA" else "JPEG"
    attempts = [(lossy_format, 85), (lossy_format, 65)]
    image.info.clear()
    while True:
        image.thumbnail((max_edge, max_edge))
        for image_format, quality in attempts if is_photo else [("PNG", 0), *attempts]:
            image.save(output := io.BytesIO(), image_format, quality=quality)
            if output.tell() <= MAX_MEDIA_BYTES:
                return output.getvalue(), _MIME_TYPES[image_format], image.size
        max_edge, is_photo = max(image.size) * 3 // 4, True
