"""Slack's mrkdwn text format: tokens in angle brackets, and three escaped characters."""

import html
import re
from collections.abc import Callable

NameResolver = Callable[[str], str]
"""Returns the name for the ID of a user, user group or channel."""

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}


def escape_text(text: str) -> str:
    return html.escape(text, quote=False)


def unescape_text(text: str) -> str:
    return re.sub("&(?:amp|lt|gt);", lambda match: _ENTITIES[match[0]], text)


def format_link(url: str, label: str) -> str:
    if not url or not label:
        return url or label
    return url if label == url else f"[{label}]({url})"


def render_mrkdwn(text: str, get_name: NameResolver) -> str:
    # Tokens are parsed first, so that an escaped "<" never starts one.
    parts = re.split(r"<([^<>\s][^<>\n]*)>", text)
    return "".join(
        _render_token(part, get_name) if index % 2 else unescape_text(part)
        for index, part in enumerate(parts)
    )


def _render_token(token: str, get_name: NameResolver) -> str:
    target, _, label = map(unescape_text, token.partition("|"))
    if re.fullmatch(r"@[UWB]\w+", target):
        return "@" + get_name(target[1:])
    if re.fullmatch(r"#[CGD]\w+", target):
        return "#" + (label or get_name(target[1:]))
    if target.startswith("!subteam^"):
        return "@" + (label.removeprefix("@") or get_name(target.removeprefix("!subteam^")))
    if target.startswith("!date^"):
        _, timestamp, *rest = target.split("^")
        return format_link(rest[1] if len(rest) > 1 else "", label or timestamp)
    if target in ("!here", "!channel", "!everyone"):
        return "@" + target[1:]
    if re.match(r"[a-zA-Z][\w+.-]*:", target):
        return label if target == f"mailto:{label}" else format_link(target, label)
    return f"<{unescape_text(token)}>"  # Apps often send "<" unescaped, as in List<String>.
