"""Formatting shared by the results of several tools."""

from collections.abc import Iterable

from toolcrib_shared.files import printable


def join_lines(*lines: str) -> str:
    """Join the non-empty `lines` with newlines."""
    return "\n".join(line for line in lines if line)


def format_name_list(names: Iterable[str], max_count: int = 20) -> str:
    """Join the first `max_count` names with commas and append the number omitted."""
    formatted = [printable(name) for name in names]
    suffix = f" and {len(formatted) - max_count:,} more" if len(formatted) > max_count else ""
    return ", ".join(formatted[:max_count]) + suffix


def format_name_notice(label: str, names: Iterable[str]) -> str:
    """Return `label: a, b`, or an empty string if there are no `names`."""
    name_list = format_name_list(names)
    return f"{label}: {name_list}" if name_list else ""
