"""Replacing the matches of a pattern in one file's text, preserving its line endings."""

import re
from bisect import bisect_left
from itertools import chain
from typing import NamedTuple

from toolcrib_shared import ToolError, mask_secrets, restore_secrets
from toolcrib_shared.edits import detect_line_ending, preserve_line_endings
from toolcrib_shared.regex import Regex

MAX_GROWTH_BYTES = 100_000_000
_TEMPLATE_ITEM = re.compile(r"\\([\\nrt])|\$(\$)|[\\$]([0-9])|\\g<(\w+)>|\$\{(\w+)\}")
_MASK = re.compile(rb"\[secret:[\w-]+:\w+\]")
_ESCAPES = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t", "$": "$"}


class SubstitutionResult(NamedTuple):
    text: str
    replacement_count: int


class Substitution:
    def __init__(self, regex: Regex, replacement: str, *, literal: bool) -> None:
        self._regex = regex
        self._template = [replacement.encode()] if literal else _parse_template(replacement, regex)

    def replace_matches(self, text: str) -> SubstitutionResult:
        """Match as `grep_files` does: with secrets masked and every line ending as LF."""
        masked_text = mask_secrets(text)
        original = normalized = masked_text.encode()
        crlf_offsets: list[int] = []
        has_normalization = b"\r" in original and not self._regex.has_carriage_return
        if has_normalization:
            matches = enumerate(re.finditer(b"\r\n", original))
            crlf_offsets = [match.start() - index for index, match in matches]
            normalized = original.replace(b"\r\n" if b"\n" in original else b"\r", b"\n")
        line_ending = detect_line_ending(masked_text)
        parts, position, growth, replacement_count = [], 0, 0, 0
        masks = _MASK.finditer(normalized) if masked_text != text else ()
        mask_offsets = {offset for mask in masks for offset in range(mask.start() + 1, mask.end())}
        for spans in self._regex.iter_matches(normalized):
            if mask_offsets and not mask_offsets.isdisjoint(chain.from_iterable(spans)):
                continue  # Changing part of a mask would destroy the secret that it stands for.
            start, end = (offset + bisect_left(crlf_offsets, offset) for offset in spans[0])
            new = b"".join(
                item if isinstance(item, bytes) else normalized[slice(*spans[item])]
                for item in self._template
            )
            if has_normalization and b"\n" in new:
                old_text = original[start:end].decode()
                new = preserve_line_endings(old_text, new.decode(), line_ending).encode()
            if (growth := growth + len(new) - (end - start)) > MAX_GROWTH_BYTES:
                raise ToolError("the replacements would add over 100 MB")
            parts += [original[position:start], new]
            position, replacement_count = end, replacement_count + (new != original[start:end])
        new_text = (b"".join(parts) + original[position:]).decode()
        return SubstitutionResult(restore_secrets(new_text, text), replacement_count)


def _parse_template(replacement: str, regex: Regex) -> list[bytes | int]:
    """Split `replacement` into literal bytes and group indexes."""
    items: list[bytes | int] = []
    position = 0
    for match in _TEMPLATE_ITEM.finditer(replacement):
        items.append(replacement[position : match.start()].encode())
        position, value = match.end(), match[match.lastindex or 0]
        index = int(value) if value.isdecimal() else regex.group_indexes.get(value)
        if match[1] or match[2]:
            items.append(_ESCAPES[value].encode())
        elif index is not None and index <= regex.group_count:
            items.append(index)
        elif match[5] and index is None and not regex.group_indexes:
            items.append(match[0].encode())  # `${HOME}` is meant as text.
        else:
            raise ToolError(
                f"replacement refers to {match[0]}, but pattern has no such group. Nothing was "
                r"changed. Write $$ for a dollar sign and \\ for a backslash, or pass literal=true."
            )
    return [*items, replacement[position:].encode()]
