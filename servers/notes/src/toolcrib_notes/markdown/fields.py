"""Parse Dataview's inline fields and the Tasks plugin's dates and priorities."""

import re
from collections.abc import Iterator

_KEY = r"[*_]{0,2}(\w[\w /-]{0,60}?)[*_]{0,2}"
_LINE_FIELD = re.compile(rf"[ \t>]*+(?:(?:[-*+]|\d+[.)])[ \t]++)?{_KEY}::(?!:)[*_]{{0,2}}(.*)")
_BRACKETED_FIELD = re.compile(
    rf"[\[(]{_KEY}::(?!:)((?>(?:\[\[[^\[\]]*+\]\]|\([^()]*+\)|[^\[\]()])*))[\])]"
)
_DATE = r"\ufe0f? *(?:\[\[)?(\d{4}-\d\d-\d\d)"
_TASK_DATES = {
    "due": re.compile(rf"(?:[📅📆🗓]|\bdue::?){_DATE}"),
    "scheduled": re.compile(rf"(?:[⏳⌛]|\bscheduled::?){_DATE}"),
    "start": re.compile(rf"(?:🛫|\bstart::?){_DATE}"),
    "created": re.compile(rf"(?:➕|\bcreated::?){_DATE}"),
    "done": re.compile(rf"(?:✅|\b(?:done|completion)::?){_DATE}"),
    "cancelled": re.compile(rf"(?:❌|\bcancelled::?){_DATE}"),
}
_PRIORITIES = {"🔺": "highest", "⏫": "high", "🔼": "medium", "🔽": "low", "⏬": "lowest"}
TASK_FIELD_ALIASES = {"completion": "done", "completed": "done"}


def iter_inline_fields(line: str, masked_line: str) -> Iterator[tuple[str, str]]:
    """Yield `key:: value` pairs. `masked_line` is `line` with its code masked."""
    matches = list(_BRACKETED_FIELD.finditer(masked_line))
    if not matches and (match := _LINE_FIELD.match(masked_line)):
        matches = [match]
    for match in matches:
        yield match[1].strip(), line[match.start(2) : match.end(2)].strip()


def parse_task_fields(text: str) -> dict[str, str]:
    """Return a task's dates, priority and inline fields, by lowercase name."""
    inline_fields = iter_inline_fields(text, text) if "::" in text else ()
    fields = {TASK_FIELD_ALIASES.get(key.lower(), key.lower()): v for key, v in inline_fields}
    if "-" in text:
        for name, pattern in _TASK_DATES.items():
            if match := pattern.search(text):
                fields[name] = match[1]
    if priority := next((name for symbol, name in _PRIORITIES.items() if symbol in text), None):
        fields["priority"] = priority
    return fields
