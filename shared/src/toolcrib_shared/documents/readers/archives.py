"""The listings and members of zip and tar archives, and gzip files."""

import gzip
import io
import tarfile
import zipfile
from typing import IO

from ...errors import NotFound, ToolError, did_you_mean
from ...output.formatting import count, one_line, size
from ...text import detect_encoding, get_encoding
from ..content import MAX_DOCUMENT_BYTES, Reader, Section, build_reader

_ZIP_ENCRYPTED_FLAG = 1


def _read_bounded(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    if len(data := stream.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
        message = f"The content exceeds {size(MAX_DOCUMENT_BYTES)} uncompressed. Extract it first."
        raise ToolError(message, code="too_large")
    return data


def decompress_gzip(data: bytes) -> bytes:
    return _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))


def _list_member_sizes(data: bytes, archive_format: str) -> dict[str, str]:
    if archive_format == "zip":
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        return {info.filename: size(info.file_size) for info in members if not info.is_dir()}
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {
            info.name: size(info.size) if info.isfile() else "link or special file"
            for info in archive
            if not info.isdir()
        }


def open_listing(data: bytes, archive_format: str) -> Reader:
    sizes = _list_member_sizes(data, archive_format)
    lines = [f"{one_line(name)} ({member_size})" for name, member_size in sizes.items()]
    notice = f"Archive of {count(len(lines), 'file')}. Pass member to read one."
    return build_reader("", [Section(lines)], notice)


def read_member(data: bytes, archive_format: str, member: str) -> bytes:
    if member not in (names := _list_member_sizes(data, archive_format)):
        hint = did_you_mean(member, names) or " Omit member to list them."
        raise NotFound(f"The archive has no member {member[:200]!r}.{hint}")
    if archive_format == "zip":
        archive = zipfile.ZipFile(io.BytesIO(data))
        if archive.getinfo(member).flag_bits & _ZIP_ENCRYPTED_FLAG:
            raise ToolError(f"{member} is encrypted. Extract it first.", code="encrypted")
        return _read_bounded(archive.open(member))
    with tarfile.open(fileobj=io.BytesIO(data)) as tar_archive:
        info = tar_archive.getmember(member)
        # A link is not followed: its target's name has not been checked against the deny rules.
        if not info.isfile() or not (stream := tar_archive.extractfile(info)):
            raise ToolError(f"{member} is a link or a special file. Pass a regular member.")
        return _read_bounded(stream)


def open_text(data: bytes, name: str, encoding_name: str | None) -> Reader:
    encoding = (
        get_encoding(encoding_name, data) if encoding_name else detect_encoding(data).encoding
    )
    if encoding is None:
        raise ToolError(f"{name} is a binary file of {size(len(data))}.", code="binary")
    text = encoding.decode(data)
    notice = encoding.notice.strip("[]")
    return build_reader("", [Section(text.removesuffix("\n").split("\n") if text else [])], notice)
