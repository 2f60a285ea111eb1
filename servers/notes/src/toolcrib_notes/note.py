"""One file of a vault. A private note is indistinguishable from a missing one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from toolcrib_shared import NotFound, ToolError, mask_secrets, restore_secrets
from toolcrib_shared.files import HiddenPathError, Place, printable
from toolcrib_shared.text import choose_encoding, decode, decode_exactly

from .markdown.private_flag import is_private_file
from .note_paths import EDITABLE_KINDS, FileKind, get_file_kind
from .vault import Vault


class NoteEdit(NamedTuple):
    """The text before and after a write, with secrets masked."""

    old_text: str | None
    new_text: str


@dataclass(frozen=True)
class Note:
    """A path in a vault, which need not exist. Each read and write rechecks the private flag."""

    vault: Vault
    path: str
    """Relative to the vault root, with forward slashes."""

    def __str__(self) -> str:
        return self.vault.display_prefix + self.path

    @property
    def kind(self) -> FileKind:
        return get_file_kind(self.path)

    @property
    def full_path(self) -> str:
        return f"{printable(self.vault.root.path)}/{self.path}"

    def resolve_path(self, *, write: bool = False) -> Place:
        """Validate the path. A symlink is not followed, because its target may be private."""
        with self.suppress_name_suggestions():
            return self.vault.gate.resolve(self.full_path, write=write, follow=False)

    @contextmanager
    def suppress_name_suggestions(self) -> Iterator[None]:
        """Replace the gate's not-found error, whose suggestions could name a private note."""
        try:
            yield
        except NotFound:
            raise self.build_not_found_error() from None

    def build_not_found_error(self) -> NotFound:
        return NotFound(f"There is no note {self}.")

    def read_bytes(self) -> bytes:
        with self.suppress_name_suggestions():
            content = self.vault.writer.read(self.resolve_path()).content
        if content is None or self._is_private_content(content):
            raise self.build_not_found_error()
        return content

    def read_text(self) -> str:
        """Return the text, with secrets masked."""
        return mask_secrets(decode(self.read_bytes()) or "")

    def exists(self) -> bool:
        return os.path.lexists(self.resolve_path().path)

    def has_exact_path(self) -> bool:
        """Return whether a regular file exists under this spelling, without symlinks."""
        try:
            path = self.vault.root.path
            for name in self.path.split("/"):
                # On a case-insensitive file system, only a listing gives the actual case.
                if name.startswith(".") or name not in os.listdir(path):
                    return False
                path = os.path.join(path, name)
            return self.resolve_path().path == path and not os.path.islink(path)
        except (OSError, ToolError):
            return False

    def is_public_text(self) -> bool:
        try:
            return self.has_exact_path() and decode(self.read_bytes()) is not None
        except (OSError, ToolError):
            return False

    def is_private(self) -> bool:
        path = self.resolve_path()
        if self.kind not in EDITABLE_KINDS or not os.path.isfile(path.path):
            return False
        return self._is_private_content(self.vault.writer.read(path).content or b"")

    def write_text(
        self, transform: Callable[[str | None], str], encoding: str | None = None
    ) -> NoteEdit:
        """Create or modify the file, keeping its encoding. `transform` sees masked secrets."""
        if self.kind not in EDITABLE_KINDS:
            raise ToolError(f"{self} is an attachment, which cannot be edited as text.")
        edits: list[NoteEdit] = []

        def transform_bytes(content: bytes | None) -> bytes:
            if content is None:
                old, file_encoding = None, choose_encoding(None, encoding)
            elif self._is_private_content(content):
                raise HiddenPathError(str(self))
            else:
                old, file_encoding = decode_exactly(content, encoding)
            masked = None if old is None else mask_secrets(old)
            edits.append(NoteEdit(masked, transform(masked)))
            return file_encoding.encode(restore_secrets(edits[-1].new_text, old or ""))

        self.vault.writer.change(self.resolve_path(write=True), transform_bytes)
        return edits[-1]

    def edit_text(self, transform: Callable[[str], str], encoding: str | None = None) -> NoteEdit:
        """Call `write_text` on a file that must exist."""

        def transform_existing(old: str | None) -> str:
            if old is None:
                raise self.build_not_found_error()
            return transform(old)

        return self.write_text(transform_existing, encoding)

    def _is_private_content(self, content: bytes) -> bool:
        return self.kind in EDITABLE_KINDS and is_private_file(self.path, decode(content) or "")
