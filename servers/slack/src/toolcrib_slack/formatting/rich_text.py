"""Converts text to rich text elements, which Slack displays literally.

mrkdwn and Markdown would reinterpret `__init__`, `2*3*4` and `List<String>`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

Element = dict[str, Any]

_CODE_BLOCK = re.compile(r"(?:\A|\n)```([\w+#-]{0,30})\n(.+?)\n```(?=\n|\Z)", re.DOTALL)
_INLINE_TOKEN = re.compile(
    r"(?<!`)`(?P<code>[^`\n]+)`(?!`)"
    r"|(?P<url>https?://(?:[^\s<>`\"()]|\([^\s<>`\"()]*\))+(?<![.,;:!?'*\]]))"
    r"|<@(?P<user>[^<>\n]{1,100})>"
    r"|(?:<!|(?<![\w@./-])@)(?P<broadcast>here|channel|everyone)(?:>|(?![\w./-]\w|\w))"
)


def list_tokens(text: str, kind: str) -> list[str]:
    """List the `user` or `broadcast` mentions that are outside code."""
    prose = _CODE_BLOCK.split(text)[::3]
    return [match[kind] for part in prose for match in _INLINE_TOKEN.finditer(part) if match[kind]]


def build_paragraphs(text: str, user_ids: Mapping[str, str]) -> list[Element]:
    """Convert `text`. `user_ids` has the ID for the name in each `<@name>`."""
    parts, paragraphs = _CODE_BLOCK.split(text), []
    for index in range(0, len(parts), 3):
        prose = parts[index]
        if prose and index + 1 < len(parts):
            prose += "\n"
        if prose := prose.removeprefix("\n") if index else prose:
            elements = list(_iter_elements(prose, user_ids))
            paragraphs.append({"type": "rich_text_section", "elements": elements})
        if index + 1 < len(parts):
            language, code = parts[index + 1 : index + 3]
            code_block = {"type": "rich_text_preformatted", "elements": [_build_text(code)]}
            paragraphs.append(code_block | {"language": language} if language else code_block)
    return paragraphs


def _build_text(text: str) -> Element:
    return {"type": "text", "text": text}


def _iter_elements(text: str, user_ids: Mapping[str, str]) -> Iterator[Element]:
    position = 0
    for match in _INLINE_TOKEN.finditer(text):
        if match.start() > position:
            yield _build_text(text[position : match.start()])
        if match["code"]:
            yield _build_text(match["code"]) | {"style": {"code": True}}
        elif match["url"]:
            yield {"type": "link", "url": match["url"]}
        elif match["user"]:
            yield {"type": "user", "user_id": user_ids[match["user"]]}
        else:
            yield {"type": "broadcast", "range": match["broadcast"]}
        position = match.end()
    if position < len(text):
        yield _build_text(text[position:])
