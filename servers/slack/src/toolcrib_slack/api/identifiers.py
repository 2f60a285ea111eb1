"""Parses Slack's IDs, timestamps and links."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from toolcrib_shared import ToolError

_MESSAGE_LINK = re.compile(r"https?://[^/]+/(?:archives|client/\w+)/(\w+)(?:/p(\d+)(\d{6}))?\b")
_FILE_LINK = re.compile(r"https?://[^/]+/(?:files/\w+/|files-pri/\w+-|docs/\w+/)(F\w+)")


class MessageReference(NamedTuple):
    channel: str
    ts: str | None
    thread_ts: str | None = None


def is_id(value: str, prefixes: str) -> bool:
    """Return whether `value` is an ID that starts with one of the letters in `prefixes`."""
    return re.fullmatch(rf"[{prefixes}](?=.*\d)[A-Z0-9]{{5,}}", value) is not None


def parse_message_reference(channel: str, ts: str | None = None) -> MessageReference:
    """Parse a channel name, ID or permalink. An explicit `ts` overrides the permalink's."""
    channel = channel.strip()
    if ts and not re.fullmatch(r"\d{1,12}\.\d{6}", ts):
        raise ToolError(f"A message's ts has the form 1767225600.000100, not {ts[:50]!r}.")
    if match := _MESSAGE_LINK.match(channel):
        if ts or not match[2]:
            return MessageReference(match[1], ts)
        (thread_ts, *_) = parse_qs(urlsplit(channel).query).get("thread_ts", [""])
        return MessageReference(match[1], f"{match[2]}.{match[3]}", thread_ts or None)
    if match := re.fullmatch(r"<#(\w+)(?:\|[^>]*)?>", channel):
        return MessageReference(match[1], ts)
    return MessageReference(channel, ts)


def parse_file_id(file: str) -> str:
    match = _FILE_LINK.match(file.strip())
    file_id = match[1] if match else file.strip()
    if not is_id(file_id, "F"):
        raise ToolError(f"file must be an ID such as F0123ABCD or a file link, not {file[:100]!r}.")
    return file_id
