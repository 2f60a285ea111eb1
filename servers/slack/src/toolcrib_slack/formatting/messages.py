"""Renders a message with its author, attachments, files and reactions."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from toolcrib_shared import count, one_line, size
from toolcrib_shared.upstream import Json

from .blocks import BlockRenderer, join_nonempty
from .mrkdwn import NameResolver, format_link

# A body line of this form would look like the start of another user's message.
_HEADER_LOOKALIKE = re.compile(r"(?<=[\r\n])(?=[^\S\n]{0,20}(?:[#@]\S{1,100} )?\d{9,12}\.\d{6}\b)")


def get_message_time(message: Json) -> datetime:
    seconds = int(Json(message["ts"].text.partition(".")[0][:11]))
    return datetime.fromtimestamp(seconds, UTC).astimezone()


class MessageRenderer:
    def __init__(self, get_name: NameResolver) -> None:
        self._get_name, self._blocks = get_name, BlockRenderer(get_name)

    def render_message(self, message: Json) -> str:
        header = f"{message['ts']} {get_message_time(message):%H:%M} {self._get_author(message)}"
        if notes := ", ".join(_iter_notes(message)):
            header += f" ({notes})"
        return f"{one_line(header)}: " + _HEADER_LOOKALIKE.sub(r"\\", self.render_body(message))

    def render_body(self, message: Json) -> str:
        # With blocks, `text` is only the notification's fallback.
        text = self._blocks.render_blocks(message["blocks"]) or self._blocks.render_mrkdwn(
            message["text"]
        )
        attachments = map(self._render_attachment, message["attachments"])
        return join_nonempty("\n", [text, *attachments, *map(_render_file, message["files"])])

    def _get_author(self, message: Json) -> str:
        if message["bot_id"] and (name := message["username"] or message["bot_profile.name"]):
            return f"{name} (app)"
        if message["user"]:
            return self._get_name(message["user"].text)
        return f"{message['username'] or message['bot_id'] or 'unknown'} (app)"

    def _render_attachment(self, attachment: Json) -> str:
        render = self._blocks.render_mrkdwn
        lines = [
            render(attachment["pretext"]),
            format_link(attachment["author_link"].text, render(attachment["author_name"])),
            format_link(attachment["title_link"].text, render(attachment["title"])),
            render(attachment["text"]),
            *(
                join_nonempty(": ", [render(field["title"]), render(field["value"])])
                for field in attachment["fields"]
            ),
            self._blocks.render_blocks(attachment["blocks"]),
        ]
        if not any(lines):
            lines = [render(attachment["fallback"])]
        lines += [
            format_link(action["url"].text, action["text"].text)
            for action in attachment["actions"]
            if action["url"]
        ]
        lines += [*map(_render_file, attachment["files"]), attachment["image_url"].text]
        return join_nonempty("\n", [*lines, render(attachment["footer"])])


def _iter_notes(message: Json) -> Iterator[str]:
    if reply_count := int(message["reply_count"]):
        yield count(reply_count, "reply", "replies")
    if message["edited"]:
        yield "edited"
    for reaction in message["reactions"]:
        yield f":{reaction['name']}: {int(reaction['count'])}"


def _render_file(file: Json) -> str:
    if file["mode"].text in ("tombstone", "hidden_by_limit"):
        return "[file: deleted, or hidden by the workspace's plan]"
    details = [
        (file["name"] or file["title"]).text,
        size(int(file["size"])) if file["size"] else "",
    ]
    return one_line(f"[file {file['id']}: {join_nonempty(', ', details)}]")
