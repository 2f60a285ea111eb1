"""Reading repository files and directories."""

import asyncio
import base64
import io
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote

from toolcrib_shared import (
    Mark,
    Media,
    Page,
    Piece,
    Quoted,
    StaleCursorError,
    ToolError,
    count,
    size,
)
from toolcrib_shared.text import Encoding, detect_encoding, get_encoding
from toolcrib_shared.upstream import Json

from ..api.client import Repo
from ..formatting import shorten_sha
from .refs import split_path, validate_ref
from .trees import TreeCache, read_blob

_MAX_DIRECTORY_ENTRIES = 1000
_MAX_MEDIA_BYTES = 10_000_000
_MAX_IMAGE_BYTES = 3_750_000
"""5 MB in base64. A model API that rejects a larger image does so on every later turn."""
_PRECEDING_LINES = 300
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class ContentRequest(NamedTuple):
    path: str
    ref: str | None = None
    start_line: int = 1
    end_line: int | None = None
    recursive: bool = False
    encoding: str | None = None
    include_binary: bool = False
    """Whether to return the bytes of a binary file that is not an image."""


async def read_contents(repo: Repo, request: ContentRequest, page: Page) -> str | Media:
    parts, ref = split_path(request.path), request.ref and validate_ref(request.ref)
    repo.api.path_rules.require_accessible("/".join(parts))
    media_type = "application/vnd.github.object+json"
    response = await repo.api.fetch_response(
        repo.build_path("contents", *parts), {"ref": ref or None}, media_type
    )
    item, path = Json(response.json()), "/".join(parts)
    if item["type"] == "dir" or isinstance(item.value, list):
        entries = list(item["entries"] or item)
        if request.recursive or len(entries) >= _MAX_DIRECTORY_ENTRIES:
            return page.fill(await _list_from_tree(repo, ref, parts, request.recursive))
        return page.fill(
            [Quoted(_format_entry(entry, "")) for entry in entries] or ["It is empty."]
        )
    if item["type"] == "symlink":
        return page.fill([f"{path} is a symbolic link to:", Quoted(str(item["target"]))])
    if item["submodule_git_url"] or item["type"] == "submodule":
        url = Quoted(str(item["submodule_git_url"]))
        return page.fill([f"{path} is a submodule, at commit {shorten_sha(item['sha'])} of:", url])
    path = str(item["path"]) or path  # GitHub resolves a symlink to a file.
    repo.api.path_rules.require_accessible(path)
    is_inline = item["encoding"] == "base64"
    data = base64.b64decode(str(item["content"])) if is_inline else await read_blob(repo, item)
    return await asyncio.to_thread(
        _render_file, page, repo, request._replace(path=path), data, item["sha"]
    )


def _render_file(
    page: Page, repo: Repo, request: ContentRequest, data: bytes, sha: Json
) -> str | Media:
    label = f"{request.path} ({size(len(data))}, sha {shorten_sha(sha)})"
    encoding, mime_type = detect_encoding(data)
    if encoding := get_encoding(request.encoding, data) if request.encoding else encoding:
        return _render_text(page, data, encoding, request, label, shorten_sha(sha))
    is_viewable = mime_type in _IMAGE_TYPES and len(data) <= _MAX_IMAGE_BYTES
    if is_viewable or (request.include_binary and len(data) <= _MAX_MEDIA_BYTES):
        return Media(data, mime_type, f"repo://{repo}/contents/{quote(request.path)}")
    return f"{label} is binary ({mime_type}), so it is not shown."


async def _list_from_tree(
    repo: Repo, ref: str | None, parts: list[str], recursive: bool
) -> list[Piece]:
    directory = await TreeCache(repo, ref or await repo.get_default_branch()).find_entry(parts)
    if directory is None:
        raise ToolError("The directory has just been removed.")
    tree = await repo.get_json(
        "git", "trees", str(directory["sha"]), recursive=1 if recursive else None
    )
    prefix = "".join(f"{part}/" for part in parts)
    entries = [entry for entry in tree["tree"] if not recursive or entry["type"] != "tree"]
    notice = "[GitHub lists no more than 100,000 entries or 7 MB. Pass a subdirectory as path.]"
    rows: list[Piece] = [Quoted(_format_entry(entry, prefix)) for entry in entries]
    return [*rows, notice] if tree["truncated"] else rows


def _format_entry(entry: Json, prefix: str) -> str:
    return f"{prefix}{entry['path']}" + ("/" if entry["type"] in ("dir", "tree") else "")


def _render_text(
    page: Page, data: bytes, encoding: Encoding, request: ContentRequest, label: str, sha: str
) -> str:
    if not data:
        return f"{label} is empty."
    first_sha, first = page.resume or (sha, request.start_line)
    if first_sha != sha or not isinstance(first, int) or first < 1:
        raise StaleCursorError
    line_count = sum(1 for _ in _iter_lines(data, encoding))
    if first > line_count:
        raise ToolError(f"{label} has only {count(line_count, 'line')}.")
    last = min(request.end_line or line_count, line_count)
    page.heading(f"{label}, from line {first} of {line_count}:")
    if encoding.notice:
        page.heading(encoding.notice)
    lines, number = _iter_lines(data, encoding), first
    # A private key that starts above the range is recognized by its first line.
    page.set_preceding_text("".join(deque(islice(lines, first - 1), _PRECEDING_LINES)))
    for number, line in enumerate(islice(lines, max(last - first + 1, 0)), first):
        if not (page.add(Mark(sha, number)) and page.write(line, quoted=True)):
            break
    return page.finish(f"lines {number}-{last}").removesuffix("\n")


def _iter_lines(data: bytes, encoding: Encoding) -> Iterator[str]:
    stream = io.BytesIO(data)
    stream.seek(len(encoding.bom))
    return io.TextIOWrapper(stream, encoding.codec, "replace", newline="\n")
