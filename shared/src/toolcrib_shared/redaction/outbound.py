"""Rejecting writes that would send a secret, or a mask, to an external service."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..errors import ToolError
from .detection import SecretSpan, find_secret_spans
from .masking import build_foreign_mask_error, get_scope, list_masks, restore_secrets

_AUTHENTICATION_FIELD = re.compile(r"(?:token|secret|key|password|assertion)\Z", re.IGNORECASE)


class SecretLocation(NamedTuple):
    kind: str
    line: int


def find_secrets(text: str) -> list[SecretLocation]:
    """Return the kind and 1-based line of each secret in `text`. A private key is listed once."""
    locations: list[SecretLocation] = []
    line, position, context_start = 1, 0, None
    for span in find_secret_spans(text, get_scope().redactor.list_credentials()):
        line, position = line + text.count("\n", position, span.start), span.start
        if span.context_start != context_start:
            locations.append(SecretLocation(span.kind, line))
        context_start = span.context_start
    return locations


def prepare_upload(new: str, old: str = "", *, name: str = "The content") -> str:
    """Restore the masks in `new` from `old`, the remote text, and reject any added secret.

    The secrets of `old` then pass `reject_outbound_secrets` for the rest of the call.
    """
    scope, restored = get_scope(), restore_secrets(new, old)
    scope.existing_values.update(scope.redactor.map_masks(old).values(), list_masks(old))
    _reject_added_secrets(restored, name, scope.existing_values)
    return restored


def reject_outbound_secrets(value: object, name: str = "The content") -> None:
    """Raise ToolError if a string or a JSON value contains a secret or a mask."""
    scope = get_scope()
    credentials = scope.redactor.list_credentials()
    for field, text in _iter_strings(value, ""):
        # Some APIs take the server's own credential in the request body.
        if not (text in credentials and _AUTHENTICATION_FIELD.search(field)):
            _reject_added_secrets(text, field or name, scope.existing_values)


def reject_outbound_body(body: bytes | str) -> None:
    """Check a raw request body, in which the server's own credential may be a form field."""
    scope = get_scope()
    text = body if isinstance(body, str) else body.decode(errors="replace")
    allowed_values = {*scope.existing_values, *scope.redactor.list_credentials()}
    _reject_added_secrets(text, "The content", allowed_values)


def _iter_strings(value: object, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _iter_strings(item, f"{field}.{key}" if field else str(key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _iter_strings(item, f"{field}[{index}]")


def _reject_added_secrets(text: str, name: str, allowed_values: set[str]) -> None:
    for mask in list_masks(text):
        if mask not in allowed_values:
            raise build_foreign_mask_error(mask)
    for span in get_scope().redactor.find_spans(text):
        if text[span.start : span.end] not in allowed_values:
            raise _build_outbound_error(text, name, span)


def _build_outbound_error(text: str, name: str, span: SecretSpan) -> ToolError:
    line = text.count("\n", 0, span.start) + 1
    return ToolError(
        f"{name} contains a secret ({span.kind}) on line {line}, so it was not sent. "
        "Remove it or replace it with a placeholder such as ${TOKEN}.",
        code="outbound_secret",
    )
