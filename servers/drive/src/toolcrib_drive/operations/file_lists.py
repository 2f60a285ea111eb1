"""List requests for a search, a folder's children and the shared drives."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json

from ..allowlist import FolderAllowlist
from ..api.client import DriveClient
from ..api.models import FILE_FIELDS, FOLDER, DriveFile
from ..api.pagination import NEWEST_FIRST, ListRequest, Row
from .search_query import SearchQuery, quote_literal
from .search_scope import ALL_DRIVES_PARAMETERS, MAX_SCOPE_FOLDERS, SearchScope, select_corpus

SHARED_WITH_ME = "shared-with-me"
_LIST_PARAMETERS = ALL_DRIVES_PARAMETERS | {
    "fields": f"nextPageToken,incompleteSearch,files({FILE_FIELDS})"
}
_ORDER_BY_NAME = "folder,name_natural"
_INCOMPLETE_SCOPE_NOTICE = (
    f"[Incomplete: not every subfolder was searched (the limit is {MAX_SCOPE_FOLDERS:,}). "
    "Pass a smaller folder.]"
)


class FileLister:
    def __init__(self, client: DriveClient, allowlist: FolderAllowlist) -> None:
        self._client, self._allowlist = client, allowlist

    async def build_search_request(
        self, search: SearchQuery, within: DriveFile | None = None
    ) -> ListRequest:
        hint = " Files in shared drives have no owner." if search.owner else ""
        if search.is_ranked:
            hint += " Whole words are matched; name_only also matches the start of a word."
        if self._allowlist.allowed and not within:
            hint += " Only the contents of the allowed folders are searched."
        parameters = {"corpora": "allDrives", "orderBy": None if search.is_ranked else NEWEST_FIRST}
        request = await self._build_scoped_request(
            search.query, parameters, within, search.is_ranked
        )
        return replace(request, empty_message=f"No files match.{hint}")

    async def build_shared_with_me_request(self) -> ListRequest:
        query = "sharedWithMe = true and trashed = false"
        request = await self._build_scoped_request(query, {"orderBy": _ORDER_BY_NAME}, None, False)
        scope = " in the allowed folders" if self._allowlist.allowed else ""
        return replace(
            request, empty_message=f"Nothing{scope} is shared directly with this account."
        )

    async def build_children_request(self, folder: DriveFile) -> ListRequest:
        async def format_rows(records: list[Json]) -> list[Row]:
            ancestors = (*folder.ancestors, folder)
            files = [replace(self._allowlist.parse_file(r), ancestors=ancestors) for r in records]
            return _build_rows(await self._allowlist.filter_visible(files, by_content=False))

        _require_listable(folder)
        # The children of a trashed folder are trashed too.
        trash_clause = "" if folder.is_trashed else " and trashed = false"
        parameters = _LIST_PARAMETERS | {
            "q": f"{quote_literal(folder.id)} in parents{trash_clause}",
            "orderBy": _ORDER_BY_NAME,
            "folders": [folder.id],
        }
        parameters |= await select_corpus(self._allowlist, folder.drive_id)
        return ListRequest("files", [parameters], format_rows, "The folder is empty.")

    def build_drives_request(self) -> ListRequest:
        async def format_rows(records: list[Json]) -> list[Row]:
            drives = [
                DriveFile(r["id"].text, r["name"].text, FOLDER, drive_id=r["id"].text)
                for r in records
            ]
            return _build_rows(await self._allowlist.filter_visible(drives, by_content=False))

        parameters = {"fields": "nextPageToken,drives(id,name)"}
        return ListRequest("drives", [parameters], format_rows, "There are no shared drives.")

    async def _build_scoped_request(
        self, query: str, parameters: dict[str, Any], within: DriveFile | None, by_content: bool
    ) -> ListRequest:
        """Put the folders into the query, so that files outside them cannot affect the result."""
        scope, notices = await self._load_scope(within)

        async def format_rows(records: list[Json]) -> list[Row]:
            files = [self._allowlist.parse_file(record) for record in records]
            files = scope.select_files(files) if scope else files
            return _build_rows(await self._allowlist.filter_visible(files, by_content=by_content))

        queries = await scope.build_queries(query) if scope else [{"q": query}]
        queries = [_LIST_PARAMETERS | parameters | part for part in queries]
        return ListRequest("files", queries, format_rows, "", notices)

    async def _load_scope(self, within: DriveFile | None) -> tuple[SearchScope | None, list[str]]:
        if not within and not self._allowlist.allowed:
            return None, []
        missing_message = ""
        if within:
            _require_listable(within)
            roots = [within]
        else:
            roots = [root for root in await self._allowlist.get_roots() if root]
            missing_message = await self._allowlist.describe_missing_roots()
        if not roots:
            raise ToolError(missing_message)
        scope = SearchScope(self._client, self._allowlist)
        await scope.add_trees(roots)
        notices = [f"[{missing_message}]"] if missing_message else []
        return scope, notices + ([_INCOMPLETE_SCOPE_NOTICE] if scope.is_incomplete else [])


def _require_listable(folder: DriveFile) -> None:
    """Reject a limited-access folder, which Drive would list as empty."""
    if not folder.can_list:
        raise ToolError(
            f"This account sees the folder but cannot open it. Ask for access at {folder.link}"
        )


def _build_rows(files: Iterable[DriveFile]) -> list[Row]:
    return [Row(file.id, file.row, file.name) for file in files]
