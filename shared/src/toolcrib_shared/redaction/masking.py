"""Replacing secrets with masks, and restoring them when masked text is written back.

A mask is `[secret:KIND:DIGEST]`. The digest is keyed, so it reveals nothing of the value, and no
value is stored: restoring recomputes the masks of the text that is being replaced.
"""

import hmac
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from ..errors import ToolError
from ..folders import get_app_dir, private_folder
from .detection import (
    MAX_SECRET_LOOKAHEAD_CHARS,
    SECRET_KINDS,
    SecretSpan,
    find_secret_spans,
    has_candidate,
    iter_credential_spans,
    merge_spans,
)
from .private_keys import MAX_KEY_CHARS

_MASK = re.compile(rf"\[secret:(?:{'|'.join(sorted(SECRET_KINDS))})(?::\w*)?\]")
_KEY_FILE_NAME = "redaction.key"
_KEY_BYTES = 32


class Redactor:
    """Masks secrets under one key."""

    def __init__(
        self,
        list_credentials: Callable[[], Collection[str]] = tuple,
        *,
        show_secrets: bool = False,
        key: bytes | None = None,
    ) -> None:
        """Create a redactor. The values from `list_credentials` are masked even if shown."""
        self.list_credentials, self.show_secrets = list_credentials, show_secrets
        self._explicit_key = key

    @cached_property
    def _key(self) -> bytes:
        return self._explicit_key or _load_key(get_app_dir("state"))

    def find_spans(self, text: str) -> list[SecretSpan]:
        if self.show_secrets:
            return merge_spans(list(iter_credential_spans(text, self.list_credentials())))
        return find_secret_spans(text, self.list_credentials())

    def build_mask(self, kind: str, value: str) -> str:
        digest = hmac.digest(self._key, value.encode(errors="surrogatepass"), "sha256")
        return f"[secret:{kind}:{digest[:4].hex()}]"

    def mask_range(self, text: str, spans: Iterable[SecretSpan], start: int, end: int) -> str:
        """Return `text[start:end]` with `spans` masked."""
        parts = []
        for span in spans:
            if span.start < end and span.end > start:
                mask = self.build_mask(span.kind, text[span.start : span.end])
                parts += [text[start : span.start], mask]
                start = span.end
        return "".join(parts) + text[start:end]

    def mask_text(self, text: str) -> str:
        spans = self.find_spans(text)
        return self.mask_range(text, spans, 0, len(text)) if spans else text

    def map_masks(self, text: str) -> dict[str, str]:
        """Map the mask of each secret in `text` to its value."""
        spans = find_secret_spans(text, self.list_credentials())
        values = [(span.kind, text[span.start : span.end]) for span in spans]
        return {self.build_mask(kind, value): value for kind, value in values}

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the redactor of the current call and of the threads that it starts."""
        token = _current_scope.set(RedactionScope(self))
        try:
            yield
        finally:
            _current_scope.reset(token)


@dataclass
class RedactionScope:
    redactor: Redactor
    existing_values: set[str] = field(default_factory=set)
    """Secrets and masks that the destination of this call's write already contains."""


_current_scope: ContextVar[RedactionScope | None] = ContextVar("redaction_scope", default=None)


def get_scope() -> RedactionScope:
    """Return the current call's scope. Outside a call, masking is on."""
    return _current_scope.get() or RedactionScope(Redactor())


@cache
def _load_key(state_directory: Path) -> bytes:
    """Read or create the key. If it cannot be stored, masks are valid until the process exits."""
    from tempfile import NamedTemporaryFile

    path, key = state_directory / _KEY_FILE_NAME, os.urandom(_KEY_BYTES)
    with suppress(OSError):
        if not path.exists():
            with NamedTemporaryFile(dir=private_folder("state"), buffering=0) as file:
                file.write(key)
                os.fsync(file.fileno())
                os.link(file.name, path)  # Unlike a rename, this fails if another process won.
    with suppress(OSError):
        if len(stored_key := path.read_bytes()) == _KEY_BYTES:
            return stored_key
    return key


def mask_secrets(text: str) -> str:
    """Replace each secret in `text` with its mask. Call this before slicing or matching text."""
    return get_scope().redactor.mask_text(text)


def mask_secret_bytes(data: bytes) -> bytes:
    """Apply `mask_secrets` to UTF-8 bytes. Invalid bytes are preserved."""
    redactor = get_scope().redactor
    credentials = (value.encode(errors="replace") for value in redactor.list_credentials())
    if not has_candidate(data) and not any(value in data for value in credentials):
        return data
    text = redactor.mask_text(data.decode(errors="surrogateescape"))
    return text.encode(errors="surrogateescape")


def mask_excerpt_source(text: str, offset: int, width: int) -> tuple[str, int]:
    """Mask `text` if a secret is within `width` of `offset`. Return it and the shifted offset."""
    redactor, margin = get_scope().redactor, width + MAX_SECRET_LOOKAHEAD_CHARS
    if not redactor.find_spans(text[max(offset - margin - MAX_KEY_CHARS, 0) : offset + margin]):
        return text, offset
    spans = redactor.find_spans(text)
    offset = len(redactor.mask_range(text, spans, 0, offset))
    return redactor.mask_range(text, spans, 0, len(text)), offset


def list_masks(text: str) -> list[str]:
    return _MASK.findall(text)


def has_secret_masks(text: str) -> bool:
    """Return whether `text` contains a mask."""
    return _MASK.search(text) is not None


def unmask_secrets(text: str, source: str) -> str:
    """Replace each mask in `text` that stands for a secret in `source`. Others are unchanged."""
    if not has_secret_masks(text):
        return text
    values = get_scope().redactor.map_masks(source)
    return _MASK.sub(lambda match: values.get(match[0], match[0]), text)


def restore_secrets(new: str, old: str) -> str:
    """Restore the secrets of `old`, a file's current text, in `new`, its replacement.

    Raise ToolError if a mask does not belong to `old`, or if its value would no longer be masked.
    """
    if not (masks := Counter(list_masks(new))):
        return new
    redactor = get_scope().redactor
    values, literal_masks = redactor.map_masks(old), set(list_masks(old))
    for mask in masks.keys() - values.keys() - literal_masks:
        raise build_foreign_mask_error(mask)
    restored = _MASK.sub(lambda match: values.get(match[0], match[0]), new)
    if redactor.show_secrets:
        return restored
    for mask in masks - Counter(list_masks(redactor.mask_text(restored))):
        raise ToolError(
            f"{mask} was moved out of the text that identifies it as a secret, so the next read "
            "would reveal its value. Nothing was written. Keep its surrounding text, or ask the "
            "user to move the value.",
            code="secret_mask",
        )
    return restored


def build_foreign_mask_error(mask: str) -> ToolError:
    return ToolError(
        f"{mask} is a mask, not the secret's value, and can only be written back unchanged to the "
        "file that it was read from. Nothing was written. Read that file again if it has changed; "
        "otherwise use an environment variable or ask the user to copy the value.",
        code="secret_mask",
    )
