"""Server state, shared by all calls."""

import posixpath
from dataclasses import replace

from toolcrib_shared import Media, Page

from .allowlist import FolderAllowlist
from .api.client import DriveClient
from .api.identifiers import parse_link_anchor
from .api.pagination import Paginator
from .content.reader import ContentReader, ReadRequest
from .operations.file_lists import FileLister
from .operations.write import DriveWriter


class DriveState:
    def __init__(self, client: DriveClient, allowlist: FolderAllowlist) -> None:
        self.client, self.allowlist = client, allowlist
        self.paginator = Paginator(client)
        self.lister = FileLister(client, allowlist)
        self.reader = ContentReader(client)
        self.writer = DriveWriter(client, allowlist)

    async def read_file(self, page: Page, file: str, request: ReadRequest) -> str | Media:
        """Return a file's content or a folder's listing."""
        target = await self.allowlist.resolve_target(file)
        if target.is_folder:
            list_request = await self.lister.build_children_request(target)
            return await self.paginator.render_page(page, list_request)
        # The deny rules also apply to the name inside a container: `.env` in a zip, or `.env.gz`.
        member = (request.member or "").replace("\\", "/").lstrip("/")
        inner_path = posixpath.join(target.path, member) if member else target.path
        for path in (inner_path, inner_path.removesuffix(".gz")):
            self.allowlist.rules.require_accessible(path)
        return await self.reader.read_file(
            page, target, replace(request, anchor=parse_link_anchor(file))
        )

    async def close(self) -> None:
        await self.client.close()
