"""The folder allowlist and the deny rules, which validate every id before a read or write.

Drive has no OAuth scope for one folder, so the check follows each file's parents to a root.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.files import RemotePathRules, Standing
from toolcrib_shared.upstream import Json, Refused

from .api.cache import TtlCache
from .api.client import DriveClient
from .api.errors import is_not_accessible
from .api.identifiers import FileReference, parse_reference
from .api.models import EXTENSIONS, FILE_FIELDS, DriveFile

FOLDER_TTL_SECONDS = 30
_PARENT_HINT_TTL_SECONDS = 3600
_MAX_FOLDER_DEPTH = 110  # Drive nests folders 100 deep at most.
_MAX_CONCURRENT_LOOKUPS = 16
_FIELDS = f"{FILE_FIELDS},capabilities(canListChildren)"


class FolderAllowlist:
    """Resolving an id fetches every ancestor again, so a folder that was moved out is rejected."""

    def __init__(
        self,
        client: DriveClient,
        allowed: Sequence[FileReference],
        *,
        deny: Sequence[str] = (),
        allow: Sequence[str] = (),
    ) -> None:
        self.allowed = allowed
        """If empty, every file that the account can see is allowed."""
        self.rules, self._has_deny_globs = RemotePathRules(deny=deny, allow=allow), bool(deny)
        self._client = client
        self._folders = TtlCache[DriveFile | None](FOLDER_TTL_SECONDS, max_size=20_000)
        self._parent_hints = TtlCache[str](_PARENT_HINT_TTL_SECONDS, max_size=50_000)
        self._lookup_slots = asyncio.Semaphore(_MAX_CONCURRENT_LOOKUPS)

    async def get_roots(self) -> list[DriveFile | None]:
        """Return each allowed folder, or None for one that does not exist."""
        return await asyncio.gather(*map(self._get_root, self.allowed))

    async def get_root_ids(self) -> set[str]:
        return {root.id for root in await self.get_roots() if root}

    async def describe_missing_roots(self) -> str:
        pairs = zip(self.allowed, await self.get_roots(), strict=True)
        if missing := ", ".join(reference.id for reference, root in pairs if not root):
            return f"No such folder: {missing}. The user must correct --folder, or share it."
        return ""

    async def resolve_file(self, value: str) -> DriveFile:
        """Return the file for an id or link, without following a shortcut."""
        reference = parse_reference(value)
        if file := await self._fetch_if_allowed(reference):
            return file
        raise NotFound(f"No file or folder has the id {reference.id}. {await self._get_hint()}")

    async def resolve_target(self, value: str) -> DriveFile:
        """Return the file for an id or link. A shortcut and its target must both be allowed."""
        file = await self.resolve_file(value)
        if not file.target:
            return file
        if target := await self._fetch_if_allowed(file.target):
            return target
        raise NotFound(f"The shortcut {file.id} leads to no file. {await self._get_hint()}")

    async def resolve_folder(self, value: str) -> DriveFile:
        file = await self.resolve_target(value)
        if not file.is_folder:
            raise ToolError(f"{file.id} is not a folder. read_drive_file reads it.")
        return file

    async def filter_visible(
        self, files: Sequence[DriveFile], *, by_content: bool
    ) -> list[DriveFile]:
        """Drop hidden files. With `by_content`, a match would also reveal a denied file's text."""

        async def add_path(file: DriveFile) -> DriveFile:
            # The default rules are about credential files, so a document needs no folder lookups.
            is_office_file = file.is_workspace_file or file.mime_type in EXTENSIONS
            needs_path = self._has_deny_globs or (by_content and not is_office_file)
            return await self._add_cached_ancestors(file) if needs_path else file

        files = await asyncio.gather(*map(add_path, files))
        levels = (self.rules.get_access_level(file.path) for file in files)
        return [
            file
            for file, level in zip(files, levels, strict=True)
            if not (level.is_denied if by_content else level is Standing.HIDDEN)
        ]

    async def is_drive_member(self, drive_id: str) -> bool:
        """Return False if only something inside the shared drive was shared with the account."""
        return await self._get_cached_folder(drive_id) is not None

    def parse_file(self, record: Json) -> DriveFile:
        file = DriveFile.parse_json(record)
        self._client.store_resource_key(file.id, file.resource_key)
        if file.is_folder and file.parent:
            self._parent_hints.put(file.id, file.parent)
        return file

    def invalidate_folder(self, file: DriveFile) -> None:
        self._folders.invalidate(file.id)

    async def _get_hint(self) -> str:
        if not self.allowed:
            return "Check that it is shared with this account, or find it with search_drive."
        hint = "Only the allowed folders are accessible: find it there with search_drive."
        return f"{hint} {await self.describe_missing_roots()}".rstrip()

    async def _fetch_if_allowed(self, reference: FileReference) -> DriveFile | None:
        self._client.store_resource_key(*reference)
        roots, file = await asyncio.gather(self.get_roots(), self._fetch_file(reference.id))
        roots_by_id = {root.id: root for root in roots if root}
        if file is None:
            return None
        if file.id not in roots_by_id:
            file = replace(file, ancestors=await self._fetch_ancestors(file.parent, roots_by_id))
            if self.allowed and not (file.ancestors and file.ancestors[0].id in roots_by_id):
                return None
        if self.rules.get_access_level(file.path) is Standing.HIDDEN:
            return None
        self.rules.require_accessible(file.path)
        return file

    async def _fetch_ancestors(
        self, folder_id: str | None, roots: dict[str, DriveFile]
    ) -> tuple[DriveFile, ...]:
        """Return the visible folders from a root, or from the drive, down to `folder_id`."""
        folders: dict[str, DriveFile | None] = dict(roots)
        ancestors: list[DriveFile] = []
        while folder_id and len(ancestors) < _MAX_FOLDER_DEPTH:
            if folder_id not in folders:
                # The last known chain is fetched at once. Only the responses decide the result.
                ids = self._predict_chain(folder_id, folders)
                folders.update(
                    zip(ids, await asyncio.gather(*map(self._fetch_file, ids)), strict=True)
                )
            if (folder := folders[folder_id]) is None:
                break
            ancestors.append(folder)
            folder_id = None if folder.id in roots else folder.parent
        return tuple(reversed(ancestors))

    def _predict_chain(self, folder_id: str | None, known_ids: Collection[str]) -> list[str]:
        ids: list[str] = []
        while folder_id and folder_id not in known_ids and folder_id not in ids:
            ids.append(folder_id)
            folder_id = self._parent_hints.get(folder_id)
        return ids

    async def _add_cached_ancestors(self, file: DriveFile) -> DriveFile:
        root_ids, ancestors = await self.get_root_ids(), list(file.ancestors)
        top = ancestors[0] if ancestors else file
        while top.parent and top.id not in root_ids and len(ancestors) < _MAX_FOLDER_DEPTH:
            if (folder := await self._get_cached_folder(top.parent)) is None:
                break
            ancestors.insert(0, top := folder)
        return replace(file, ancestors=tuple(ancestors))

    async def _get_root(self, reference: FileReference) -> DriveFile | None:
        self._client.store_resource_key(*reference)
        file = await self._get_cached_folder(reference.id)
        return file if file and file.is_folder else None

    async def _get_cached_folder(self, folder_id: str) -> DriveFile | None:
        return await self._folders.get_or_create(folder_id, lambda: self._fetch_file(folder_id))

    async def _fetch_file(self, file_id: str) -> DriveFile | None:
        try:
            async with self._lookup_slots:
                record = await self._client.call_method(
                    "files.get", fileId=file_id, supportsAllDrives=True, fields=_FIELDS
                )
            if (file := self.parse_file(record)).id != file.drive_id:
                return file
            # As a file, every shared drive is named "Drive".
            drive = await self._client.call_method("drives.get", driveId=file.id, fields="name")
            return replace(file, name=drive["name"].text)
        except Refused as error:
            if is_not_accessible(error.reply):
                return None
            raise
