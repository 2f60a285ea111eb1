"""The errors that domain code raises, and suggestions for misspelt names."""

import difflib
from collections.abc import Iterable


class ToolError(Exception):
    """A failure that the model or the operator can fix. State the cause and the next step."""

    code = "failed"
    """Identifies the kind of failure, so that programs and tests need not match the message."""

    def __init__(self, *args: object, code: str | None = None) -> None:
        super().__init__(*args)
        if code:
            self.code = code


class NotFound(ToolError):
    """The requested object does not exist, or must appear not to exist."""

    code = "not_found"


class ReadOnlyError(ToolError):
    """A write was attempted under `--read-only`."""

    code = "read_only"

    def __init__(self) -> None:
        super().__init__("This server is read-only.")


def _normalize_name(name: str) -> str:
    return name.casefold().replace("_", "")


def find_closest_match(value: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate most similar to `value`, ignoring case and underscores, if any."""
    by_key = {_normalize_name(candidate): candidate for candidate in candidates}
    matches = difflib.get_close_matches(_normalize_name(value[:200]), by_key, n=1, cutoff=0.66)
    return by_key[matches[0]] if matches else None


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """Return a suggestion to append to an error, with a leading space, or an empty string."""
    match = find_closest_match(typed, known)
    return f" Did you mean {match}?" if match else ""
