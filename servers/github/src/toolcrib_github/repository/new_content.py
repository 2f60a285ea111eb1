"""The bytes that a change commits: encodings are kept, masks restored and new secrets rejected."""

import base64
from collections.abc import Sequence
from typing import Annotated, NotRequired, TypedDict

from toolcrib_shared import AllowEmpty, ToolError, fence, prepare_upload
from toolcrib_shared.edits import TextNotFoundError, replace
from toolcrib_shared.text import choose_encoding, decode, decode_exactly


class TextEdit(TypedDict):
    old_text: str
    new_text: str
    replace_all: NotRequired[bool]


class FileChange(TypedDict):
    path: str
    content: NotRequired[Annotated[str, AllowEmpty()]]
    encoding: NotRequired[Annotated[str, "base64 for binary content, or a text encoding."]]
    edits: NotRequired[list[TextEdit]]
    delete: NotRequired[bool]
    executable: NotRequired[bool]
    sha: NotRequired[str]


def build_content(change: FileChange, old_data: bytes | None) -> bytes:
    """Return the new bytes of a file, given a change with `content` or `edits`."""
    encoding_name = change.get("encoding") or None
    if "content" not in change:
        return _apply_edits(old_data or b"", change["edits"], encoding_name)
    old_text = (decode(old_data) or "") if old_data else ""
    if encoding_name == "base64":
        return _decode_base64(change["content"], old_text)
    text = prepare_upload(change["content"], old_text, name="content")
    encoding = choose_encoding(old_data, encoding_name)
    return encoding.encode(text.removeprefix("\ufeff") if encoding.bom else text)


def _decode_base64(content: str, old_text: str) -> bytes:
    try:
        data = base64.b64decode("".join(content.split()), validate=True)
    except ValueError:
        raise ToolError("content is not valid base64.") from None
    text = decode(data) or data.decode("latin-1")
    if prepare_upload(text, old_text, name="content") != text:
        raise ToolError("base64 content cannot contain a mask. Pass text.", code="secret_mask")
    return data


def _apply_edits(data: bytes, edits: Sequence[TextEdit], encoding_name: str | None) -> bytes:
    old_text, encoding = decode_exactly(data, encoding_name)
    text = old_text
    for number, edit in enumerate(edits, 1):
        try:
            replace_all = edit.get("replace_all", False)
            text = replace(text, edit["old_text"], edit["new_text"], replace_all=replace_all)
        except TextNotFoundError as error:
            nearest = f"\n{fence(error.nearest_text)}" if error.nearest_text else ""
            raise ToolError(f"Edit {number}: {error.summary}{nearest}", code=error.code) from None
        except ToolError as error:
            raise ToolError(f"Edit {number}: {error}", code=error.code) from None
    return encoding.encode(prepare_upload(text, old_text, name="The edited file"))
