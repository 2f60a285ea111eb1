"""Git trees and blobs, read through the API."""

import asyncio
import base64
from collections.abc import Collection, Sequence

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json

from ..api.client import Repo

MAX_FILE_BYTES = 100 * 2**20
"""GitHub's own limit."""
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
"""A commit may reference this tree, but the trees API cannot read, extend or create it."""
_MAX_JSON_BLOB_BYTES = 2**20


class TreeCache:
    """The trees under one root. Each is fetched on demand, at most once."""

    def __init__(self, repo: Repo, root: str) -> None:
        self._repo, self._root = repo, root
        self._trees: dict[str, dict[str, Json]] = {EMPTY_TREE: {}}
        self._locks: dict[str, asyncio.Lock] = {}
        self._semaphore = asyncio.Semaphore(8)  # GitHub limits concurrent requests.

    async def find_entry(self, parts: Sequence[str]) -> Json | None:
        entry = Json({"type": "tree", "sha": self._root})
        for depth, name in enumerate(parts):
            if entry["type"] != "tree":
                raise ToolError(f"{'/'.join(parts[:depth])} is not a directory.")
            if (child := (await self._fetch_tree(str(entry["sha"]))).get(name)) is None:
                return None
            entry = child
        return entry

    async def read_file(self, entry: Json) -> bytes:
        async with self._semaphore:
            return await read_blob(self._repo, entry)

    def contains_only(self, paths: Collection[str]) -> bool:
        """Return whether `paths` are the only files. Call `find_entry` for each of them first."""

        def is_covered(sha: str, prefix: str) -> bool:
            return sha in self._trees and all(
                prefix + name in paths or is_covered(str(entry["sha"]), f"{prefix}{name}/")
                for name, entry in self._trees[sha].items()
            )

        return is_covered(self._root, "")

    async def _fetch_tree(self, sha: str) -> dict[str, Json]:
        async with self._locks.setdefault(sha, asyncio.Lock()), self._semaphore:
            if sha not in self._trees:
                tree = await self._repo.get_json("git", "trees", sha)
                if tree["truncated"]:
                    raise ToolError("A directory on that path is too large for GitHub to list.")
                self._trees[sha] = {str(entry["path"]): entry for entry in tree["tree"]}
        return self._trees[sha]


async def read_blob(repo: Repo, entry: Json) -> bytes:
    """Return the content of the file that a tree or directory entry describes."""
    if int(entry["size"]) > MAX_FILE_BYTES:
        raise ToolError("The file is over 100 MB, the limit of GitHub's API.")
    path = repo.build_path("git", "blobs", str(entry["sha"]))
    if int(entry["size"]) > _MAX_JSON_BLOB_BYTES:
        raw = "application/vnd.github.raw+json"
        return (await repo.api.fetch_response(path, accept=raw, max_bytes=MAX_FILE_BYTES)).body
    blob = await repo.api.get_json(path)
    if blob["encoding"] != "base64":
        raise ToolError("GitHub did not return the file's content. Try again.")
    return base64.b64decode(str(blob["content"]))
