"""Renders Block Kit blocks as text."""

import textwrap
from collections.abc import Iterable

from toolcrib_shared.upstream import Json

from .mrkdwn import NameResolver, format_link, render_mrkdwn, unescape_text

_STYLE_MARKERS = {"code": "`", "bold": "*", "italic": "_", "strike": "~"}
_MENTION_FIELDS = {
    "user": ("@", "user_id"),
    "canvas_user_mention": ("@", "user_id"),
    "usergroup": ("@", "usergroup_id"),
    "channel": ("#", "channel_id"),
}
_URL_FIELDS = ("url", "title_url", "video_url", "image_url", "join_url", "slack_file.url")
# In a block of any other type, these fields contain text that Slack displays.
_TEXT_FIELDS = (
    "title",
    "caption",
    "label",
    "name",
    "text",
    "alt_text",
    "status",
    "level",
    "initial_date",
)
_HIDDEN_FIELDS = ("confirm", "fallback", "icon", "options", "option_groups", "placeholder")


def join_nonempty(separator: str, parts: Iterable[str]) -> str:
    return separator.join(part for part in parts if part)


class BlockRenderer:
    def __init__(self, get_name: NameResolver) -> None:
        self._get_name = get_name

    def render_mrkdwn(self, text: Json) -> str:
        return render_mrkdwn(text.text, self._get_name)

    def render_blocks(self, blocks: Json, separator: str = "\n") -> str:
        return join_nonempty(separator, map(self._render_block, blocks))

    def _render_block(self, block: Json) -> str:
        match block["type"].text:
            case "mrkdwn":
                return self.render_mrkdwn(block["text"])
            case "plain_text":
                return unescape_text(block["text"].text)
            case "section":
                text, fields = (
                    self._render_block(block["text"]),
                    self.render_blocks(block["fields"]),
                )
                return join_nonempty("\n", [text, fields, self._render_block(block["accessory"])])
            case "context" | "actions":
                return self.render_blocks(block["elements"], " | ")
            case "button":
                label = self._render_block(block["text"])
                return format_link(block["url"].text, label) if block["url"] else f"[{label}]"
            case "checkboxes" | "radio_buttons":
                selected = [*block["initial_options"], block["initial_option"]]
                return "\n".join(
                    f"[{'x' if option in selected else ' '}] {self._render_generic(option)}"
                    for option in block["options"]
                )
            case "table" | "data_table":
                rows = (" | ".join(map(self._render_block, row)) for row in block["rows"])
                return join_nonempty("\n", [block["caption"].text, *rows])
            case "rich_text":
                return "\n".join(map(self._render_paragraph, block["elements"]))
            case _:
                return self._render_generic(block)

    def _render_generic(self, node: Json) -> str:
        """Collect the text and URLs of any other block, including types that are added later."""
        if not isinstance(node.value, dict):
            return ""
        parts = [node[name].text for name in _TEXT_FIELDS]
        if isinstance(node["value"].value, int | float) and not node["text"]:
            parts.append(node["value"].text)
        parts = [join_nonempty(" ", parts)]
        for name, child in node.value.items():
            if name not in _HIDDEN_FIELDS:
                parts.append(self._render_child(Json(child)))
        parts += [node[name].text for name in _URL_FIELDS]
        if node["type"] == "overflow":
            parts += [self._render_generic(option) for option in node["options"] if option["url"]]
        return join_nonempty("\n", parts)

    def _render_child(self, child: Json) -> str:
        if isinstance(child.value, list):
            return join_nonempty("\n", map(self._render_child, child))
        return self._render_block(child)

    def _render_paragraph(self, paragraph: Json) -> str:
        if paragraph["type"] == "rich_text_list":
            return self._render_list(paragraph)
        text = "".join(map(self._render_inline, paragraph["elements"]))
        if paragraph["type"] == "rich_text_preformatted":
            return f"```{paragraph['language']}\n{text}\n```"
        # A line ending before the next paragraph is implied.
        text = text.removesuffix("\n")
        if paragraph["type"] == "rich_text_quote":
            return textwrap.indent(text, "> ", lambda line: True)
        return text

    def _render_list(self, rich_list: Json) -> str:
        indent, lines = "  " * min(int(rich_list["indent"]), 20), []
        for number, item in enumerate(rich_list["elements"], int(rich_list["offset"]) + 1):
            marker = f"{number}." if rich_list["style"] == "ordered" else "-"
            lines.append(f"{indent}{marker} {self._render_paragraph(item)}")
        return "\n".join(lines)

    def _render_inline(self, element: Json) -> str:
        kind = element["type"].text
        if kind in _MENTION_FIELDS:
            prefix, field = _MENTION_FIELDS[kind]
            text = prefix + self._get_name(element[field].text)
        elif kind == "text":
            text = element["text"].text
        elif kind == "emoji":
            text = f":{element['name']}:"
        elif kind == "broadcast":
            text = f"@{element['range']}"
        else:
            fields = ("text", "fallback", "label", "value", "timestamp", "file_id")
            label = next((element[name].text for name in fields if element[name]), "")
            text = format_link(element["url"].text, label) or f"[{kind}]"
        if text and (styles := element["style"]):
            for style, marker in _STYLE_MARKERS.items():
                text = marker + text + marker if styles[style] else text
        return text
