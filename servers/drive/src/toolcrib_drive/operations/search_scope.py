"""The folders that a search covers, as clauses of Drive's query.

`in parents` matches one level only, so the folder tree is listed first. It is listed for every
call: a cached tree would miss a new subfolder and include one that was moved out.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..allowlist import FolderAllowlist
from ..api.client import DriveClient
from ..api.models import FOLDER, DriveFile
from .search_query import quote_literal

MAX_SCOPE_FOLDERS = 5000
ALL_DRIVES_PARAMETERS: dict[str, Any] = {
    "supportsAllDrives": True,
    "includeItemsFromAllDrives": True,
}
# Google documents no limit on a query's length. rclone has long used groups of this size.
MAX_PARENTS_PER_QUERY = 50
_FOLDER_FIELDS = (
    "nextPageToken,incompleteSearch,files(id,name,mimeType,parents,driveId,resourceKey)"
)


async def select_corpus(allowlist: FolderAllowlist, drive_id: str | None) -> dict[str, Any]:
    """Return the smallest corpus with that drive. allDrives is slow and may be incomplete."""
    if drive_id is None:
        return {"corpora": "user"}
    if await allowlist.is_drive_member(drive_id):
        return {"corpora": "drive", "driveId": drive_id}
    return {"corpora": "allDrives"}


class SearchScope:
    def __init__(self, client: DriveClient, allowlist: FolderAllowlist) -> None:
        self._client, self._allowlist = client, allowlist
        self._folders: dict[str, DriveFile] = {}
        self._drives: dict[str, DriveFile] = {}
        self.is_incomplete = False

    async def add_trees(self, roots: Sequence[DriveFile]) -> None:
        """Add `roots` and their descendants. A whole shared drive needs no listing."""
        self._drives |= {root.id: root for root in roots if root.id == root.drive_id}
        level = [root for root in roots if root.drive_id not in self._drives]
        while level:
            capacity = MAX_SCOPE_FOLDERS - len(self._folders)
            self.is_incomplete |= len(level) > capacity
            level = level[:capacity]
            self._folders |= {folder.id: folder for folder in level}
            queries = await self._build_parent_queries(
                level, f"mimeType = '{FOLDER}' and trashed = false"
            )
            groups = await asyncio.gather(*map(self._list_subfolders, queries))
            subfolders = self.select_files([folder for group in groups for folder in group])
            new_folders = {f.id: f for f in subfolders if f.id not in self._folders}
            level = sorted(new_folders.values(), key=lambda folder: folder.id)

    async def build_queries(self, query: str) -> list[dict[str, Any]]:
        """Return the parameters of the list calls that together apply `query` to this scope."""
        drives = [{"q": query, "corpora": "drive", "driveId": id} for id in self._drives]
        return drives + await self._build_parent_queries(list(self._folders.values()), query)

    def select_files(self, files: Sequence[DriveFile]) -> list[DriveFile]:
        """Return the files that are in this scope, with their ancestors where those are known."""
        selected = []
        for file in files:
            if parent := self._folders.get(file.parent or ""):
                selected.append(replace(file, ancestors=(*parent.ancestors, parent)))
            elif file.drive_id in self._drives:
                selected.append(file)
        return selected

    async def _build_parent_queries(
        self, folders: Sequence[DriveFile], query: str
    ) -> list[dict[str, Any]]:
        queries = []
        for group in _iter_groups(folders):
            parents = " or ".join(f"{quote_literal(folder.id)} in parents" for folder in group)
            parameters = {
                "q": f"({parents}) and {query}",
                "folders": [folder.id for folder in group],
            }
            queries.append(parameters | await select_corpus(self._allowlist, group[0].drive_id))
        return queries

    async def _list_subfolders(self, query: dict[str, Any]) -> list[DriveFile]:
        folders: list[DriveFile] = []
        page_token = None
        while len(folders) <= MAX_SCOPE_FOLDERS:
            response = await self._client.call_method(
                "files.list",
                pageSize=1000,
                pageToken=page_token,
                fields=_FOLDER_FIELDS,
                **ALL_DRIVES_PARAMETERS | query,
            )
            self.is_incomplete |= bool(response["incompleteSearch"])
            folders += map(self._allowlist.parse_file, response["files"])
            if not (page_token := response["nextPageToken"].text):
                break
        return folders


def _iter_groups(folders: Sequence[DriveFile]) -> Iterator[list[DriveFile]]:
    for drive_id in dict.fromkeys(folder.drive_id for folder in folders):
        members = [folder for folder in folders if folder.drive_id == drive_id]
        for start in range(0, len(members), MAX_PARENTS_PER_QUERY):
            yield members[start : start + MAX_PARENTS_PER_QUERY]
