"""Masks private keys in excerpts, which may lack the BEGIN and END lines that identify one."""

import os
import re
from collections.abc import Iterable
from contextlib import closing, suppress

from toolcrib_shared import mask_secret_bytes

from ..process.runner import GitError
from ..repo.repository import Repository

_MAX_SCANNED_BYTES = 10_000_000
# Mixed case excludes commit ids and other hexadecimal digests.
BASE64_RUN = re.compile(rb"(?<![A-Za-z0-9+/])(?=[a-z0-9+/]*+[A-Z])[A-Za-z0-9+/]{40}")
_HUNK_HEADER = re.compile(rb"(@@+ [-+\d, ]+ @@+)(.*)", re.DOTALL)
_GIT_FUNCTION_NAME_BYTES = 80


class KeyLineMasker:
    """Replaces the lines of a file's private keys with their masked form."""

    def __init__(self, repo: Repository, name: str, sources: Iterable[str | None]) -> None:
        """Each of `sources` names a blob, or is None for the working file `name`."""
        self._masked_lines: dict[bytes, bytes] = {}
        for source in sources:
            if b"PRIVATE KEY" in (content := _read_prefix(repo, name, source)):
                pairs = zip(
                    content.split(b"\n"), mask_secret_bytes(content).split(b"\n"), strict=True
                )
                self._masked_lines |= {
                    line.rstrip(b"\r"): masked.rstrip(b"\r")
                    for line, masked in pairs
                    if line != masked
                }

    def mask_line(self, line: bytes) -> bytes:
        text = line.rstrip(b"\r\n")
        return self._masked_lines.get(text, text) + line[len(text) :]


def _read_prefix(repo: Repository, name: str, source: str | None) -> bytes:
    content = bytearray()
    with suppress(OSError, GitError):  # The file does not exist on that side.
        if source is None:
            path = os.path.join(repo.repo_root, name)
            if os.path.islink(path) or not os.path.isfile(path):
                return b""
            with open(path, "rb") as file:
                return file.read(_MAX_SCANNED_BYTES)
        with closing(repo.git.iter_blocks("cat-file", "blob", source)) as blocks:
            while len(content) < _MAX_SCANNED_BYTES and (block := next(blocks, b"")):
                content += block
    return bytes(content)


def sanitize_hunk_header(line: bytes) -> bytes:
    """Trim the function name, an earlier line that could be part of a key or a truncated token."""
    if not (match := _HUNK_HEADER.fullmatch(line.rstrip(b"\n"))):
        return line
    name = match[2]
    if len(name) >= _GIT_FUNCTION_NAME_BYTES:
        name = name.rpartition(b" ")[0]
    if re.fullmatch(rb"(?=.*[\d=+/]|.{40}) [A-Za-z0-9+/]{12,}=*", name):
        name = b""
    return match[1] + name + b"\n"
