"""Write operations. Each validates its files and its text, and is sent once."""

import mimetypes
import posixpath
from typing import Any, Literal

from toolcrib_shared import ToolError, reject_outbound_secrets, size

from ..allowlist import FolderAllowlist
from ..api.client import DriveClient
from ..api.identifiers import is_id
from ..api.models import DOC, FILE_FIELDS, FOLDER, DriveFile

NewFileType = Literal["doc", "file", "folder"]
MAX_UPLOAD_BYTES = 5_000_000  # Google's limit for a multipart upload.
_TEXT_MIME_SUFFIXES = ("json", "xml", "javascript", "yaml")


class DriveWriter:
    def __init__(self, client: DriveClient, allowlist: FolderAllowlist) -> None:
        self._client, self._allowlist = client, allowlist

    async def create_file(
        self, name: str, file_type: NewFileType, content: str, folder: str | None
    ) -> DriveFile:
        if file_type == "folder" and content:
            raise ToolError("A folder has no content. Omit content, or choose another type.")
        reject_outbound_secrets(content, "content")
        source_type = "text/markdown" if file_type == "doc" else _guess_text_mime_type(name)
        upload = _build_upload(content, source_type) if content else None
        mime_type = {"doc": DOC, "folder": FOLDER}.get(file_type, source_type)
        body: dict[str, Any] = {"name": _validate_name(name), "mimeType": mime_type}
        folder = folder or self._get_default_folder()
        parent = await self._resolve_destination(folder) if folder else None
        self._require_writable_path(parent.path if parent else "My Drive", name)
        parent_ids = [parent.id] if parent else []
        body |= {"parents": parent_ids} if parent else {}
        return await self._send_write(
            "files.create", body=body, media_body=upload, folders=parent_ids
        )

    async def move_file(
        self, file: str, folder: str | None, name: str | None
    ) -> tuple[DriveFile, DriveFile]:
        """Move or rename `file`, and return its state before and after."""
        if not folder and name is None:
            raise ToolError("Pass folder to move it, name to rename it, or both.")
        body = {} if name is None else {"name": _validate_name(name)}
        drive_file = await self._resolve_modifiable_file(file)
        if drive_file.is_folder:
            self._allowlist.rules.require_movable_directory(drive_file.path)
        parent = await self._resolve_destination(folder) if folder else None
        parent_path = parent.path if parent else posixpath.dirname(drive_file.path)
        self._require_writable_path(parent_path, name or drive_file.name)
        parents: dict[str, Any] = {}
        if parent and parent.id != drive_file.parent:
            parents = {
                "addParents": parent.id,
                "removeParents": drive_file.parent,
                "folders": [parent.id],
            }
        return drive_file, await self._send_write(
            "files.update", fileId=drive_file.id, body=body, **parents
        )

    async def trash_file(self, file: str) -> DriveFile:
        drive_file = await self._resolve_modifiable_file(file)
        return await self._send_write("files.update", fileId=drive_file.id, body={"trashed": True})

    async def add_comment(self, file: str, text: str, reply_to: str | None) -> str:
        """Add a comment or reply, and return the id of its thread."""
        if not text.strip():
            raise ToolError("text is empty.")
        reject_outbound_secrets(text, "text")
        if reply_to and not is_id(reply_to):
            raise ToolError("reply_to must be the id of a comment, from list_drive_comments.")
        drive_file = await self._allowlist.resolve_target(file)
        parameters: dict[str, Any] = {
            "fileId": drive_file.id,
            "body": {"content": text},
            "fields": "id",
        }
        if reply_to:
            await self._client.call_method("replies.create", commentId=reply_to, **parameters)
            return reply_to
        return (await self._client.call_method("comments.create", **parameters))["id"].text

    async def _send_write(self, method: str, **parameters: Any) -> DriveFile:
        file = await self._client.call_method(
            method, supportsAllDrives=True, fields=FILE_FIELDS, **parameters
        )
        self._allowlist.invalidate_folder(drive_file := self._allowlist.parse_file(file))
        return drive_file

    def _require_writable_path(self, parent_path: str, name: str) -> None:
        path = f"{parent_path}/{name.replace('/', '_')}"
        self._allowlist.rules.require_accessible(path, write=True)

    def _get_default_folder(self) -> str | None:
        if len(self._allowlist.allowed) > 1:
            raise ToolError("Pass folder: several are allowed. list_drive_folder lists them.")
        return self._allowlist.allowed[0].id if self._allowlist.allowed else None

    async def _resolve_destination(self, value: str) -> DriveFile:
        folder = await self._allowlist.resolve_folder(value)
        if folder.is_trashed:
            raise ToolError(f"The folder {folder.id} is in the trash. Choose another.")
        return folder

    async def _resolve_modifiable_file(self, value: str) -> DriveFile:
        """Resolve `value` without following a shortcut, and reject an allowed root."""
        drive_file = await self._allowlist.resolve_file(value)
        if drive_file.id in await self._allowlist.get_root_ids():
            raise ToolError("An allowed folder itself cannot be moved, renamed or trashed here.")
        return drive_file


def _validate_name(name: str) -> str:
    if not name.strip():
        raise ToolError("name is empty.")
    reject_outbound_secrets(name, "name")
    return name


def _guess_text_mime_type(name: str) -> str:
    # Python's own table, so that the result is the same on every machine.
    guess = mimetypes.MimeTypes().guess_type(f"file.{name.rpartition('.')[2]}")[0] or ""
    return (
        guess if guess.startswith("text/") or guess.endswith(_TEXT_MIME_SUFFIXES) else "text/plain"
    )


def _build_upload(content: str, mime_type: str) -> Any:
    from googleapiclient.http import MediaInMemoryUpload

    if len(data := content.encode()) > MAX_UPLOAD_BYTES:
        raise ToolError(f"content exceeds {size(MAX_UPLOAD_BYTES)}. Split it into several files.")
    return MediaInMemoryUpload(data, mimetype=mime_type)
