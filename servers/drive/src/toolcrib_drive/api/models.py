"""The model of a Drive file, folder or shortcut, and its one-line format."""

from dataclasses import dataclass
from typing import Self

from toolcrib_shared import one_line, size
from toolcrib_shared.upstream import Json

from .identifiers import FileReference

GOOGLE_MIME_PREFIX = "application/vnd.google-apps."
FOLDER, DOC = f"{GOOGLE_MIME_PREFIX}folder", f"{GOOGLE_MIME_PREFIX}document"
SHEET, SLIDES = f"{GOOGLE_MIME_PREFIX}spreadsheet", f"{GOOGLE_MIME_PREFIX}presentation"
DRAWING = f"{GOOGLE_MIME_PREFIX}drawing"
_OFFICE_MIME_PREFIX = "application/vnd.openxmlformats-officedocument."
DOCX = f"{_OFFICE_MIME_PREFIX}wordprocessingml.document"
XLSX = f"{_OFFICE_MIME_PREFIX}spreadsheetml.sheet"
PPTX, PDF = f"{_OFFICE_MIME_PREFIX}presentationml.presentation", "application/pdf"
EXTENSIONS = {DOCX: "docx", XLSX: "xlsx", PPTX: "pptx", PDF: "pdf"}
_TYPE_LABELS = {DOC: "doc", SHEET: "sheet", SLIDES: "slides"} | EXTENSIONS
FILE_FIELDS = (
    "id,name,mimeType,parents,driveId,size,modifiedTime,trashed,resourceKey,"
    "owners(me,emailAddress,displayName),shortcutDetails(targetId,targetResourceKey)"
)


@dataclass(frozen=True)
class DriveFile:
    id: str
    name: str
    mime_type: str
    parent: str | None = None
    """None for the root of a drive, and if the account cannot see the parent."""
    drive_id: str | None = None
    size: int | None = None
    modified: str = ""
    owner: str = ""
    is_trashed: bool = False
    resource_key: str | None = None
    target: FileReference | None = None
    can_list: bool = True
    """False for a folder with limited access, which the account sees but cannot open."""
    ancestors: tuple["DriveFile", ...] = ()
    """The known folders above the file, from its allowed folder or drive downward."""

    @classmethod
    def parse_json(cls, file: Json) -> Self:
        shortcut = file["shortcutDetails"]
        target = FileReference(shortcut["targetId"].text, shortcut["targetResourceKey"].value)
        return cls(
            id=file["id"].text,
            name=file["name"].text,
            mime_type=file["mimeType"].text,
            parent=next((parent.text for parent in file["parents"]), None),
            drive_id=file["driveId"].text or None,
            size=file["size"].integer,
            modified=file["modifiedTime"].text,
            owner=", ".join(map(format_user, file["owners"])),
            is_trashed=bool(file["trashed"]),
            resource_key=file["resourceKey"].text or None,
            target=target if shortcut else None,
            can_list=file["capabilities.canListChildren"].value is not False,
        )

    @property
    def path(self) -> str:
        """The path that the deny rules match. A Drive name may itself contain a slash."""
        return "/".join(file.name.replace("/", "_") for file in (*self.ancestors, self))

    @property
    def is_folder(self) -> bool:
        return self.mime_type == FOLDER

    @property
    def is_workspace_file(self) -> bool:
        """Whether this is a Google Workspace file, which has no bytes and must be exported."""
        return self.mime_type.startswith(GOOGLE_MIME_PREFIX)

    @property
    def type_label(self) -> str:
        if self.id == self.drive_id:
            return "shared drive"
        return _TYPE_LABELS.get(self.mime_type) or self.mime_type.removeprefix(GOOGLE_MIME_PREFIX)

    @property
    def link(self) -> str:
        """A URL that opens any type of file and contains its id."""
        key = f"&resourcekey={self.resource_key}" if self.resource_key else ""
        return f"https://drive.google.com/open?id={self.id}{key}"

    @property
    def row(self) -> str:
        label = self.type_label
        if self.size is not None and not self.is_workspace_file:
            label += f", {size(self.size)}"
        if self.is_trashed:
            label += ", in the trash"
        cells = (self.name, label, format_datetime(self.modified), self.owner, self.link)
        return " | ".join(one_line(cell).replace("|", "\\|") for cell in cells if cell)


def format_user(user: Json) -> str:
    return "me" if user["me"] else user["emailAddress"].text or user["displayName"].text or "?"


def format_datetime(timestamp: str) -> str:
    """Truncate a Drive timestamp, which is always in UTC, to the minute."""
    return timestamp and f"{timestamp[:16]}Z"
