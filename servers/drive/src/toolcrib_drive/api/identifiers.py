"""Parsing of file ids and of Drive and Docs links."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from toolcrib_shared import ToolError

_ID = re.compile(r"[\w-]{1,200}", re.ASCII)
_HOSTS = ("drive.google.com", "docs.google.com", "drive.usercontent.google.com")
_ID_IN_PATH = re.compile(r"/(?:d|folders(?:/[^/]+)*)/([^/]+)")  # Mobile links list parents.
_MY_DRIVE_PATH = re.compile(r"/drive(?:/u/\d+)?/my-drive/?")


class FileReference(NamedTuple):
    id: str
    resource_key: str | None = None
    """Some files that were shared by link open only with the key in that link."""


class LinkAnchor(NamedTuple):
    """The part of a file that a link points to."""

    tab_id: str | None = None
    heading_id: str | None = None
    sheet_id: str | None = None
    cell_range: str | None = None
    slide: str | None = None


def parse_link_anchor(value: str) -> LinkAnchor:
    parameters = parse_qs("&".join(re.split("[?#]", value.strip().strip("<>\"'"))[1:]))
    names = ("tab", "heading", "gid", "range", "slide")
    return LinkAnchor(
        *(parameters[name][-1][:100] if name in parameters else None for name in names)
    )


def is_link(text: str) -> bool:
    hosts = (f"{host}/" for host in _HOSTS)
    return text.lstrip("<").removeprefix("https://").startswith((*hosts, "gdrive:///"))


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def parse_reference(value: str) -> FileReference:
    text = value.strip().strip("<>\"'").removeprefix("gdrive:///").removeprefix("id=")
    reference = FileReference(text) if is_id(text) else _parse_link(text)
    if (
        not reference
        or not is_id(reference.id)
        or not is_id(reference.resource_key or reference.id)
    ):
        raise ToolError(
            f"{value[:100]!r} is not a Drive id or link. To find a file by name, use search_drive."
        )
    return reference


def _parse_link(text: str) -> FileReference | None:
    try:
        link = urlsplit(text if "://" in text[:10] else f"https://{text}")
    except ValueError:
        return None
    if link.hostname not in _HOSTS:
        return None
    if "/d/e/" in link.path:
        raise ToolError(
            "A link to a published copy contains no file id. Use the file's Share link."
        )
    if _MY_DRIVE_PATH.fullmatch(link.path):
        return FileReference("root")
    query = {name: values[0] for name, values in parse_qs(link.query).items()}
    path_match = _ID_IN_PATH.search(link.path)
    return FileReference(
        path_match[1] if path_match else query.get("id", ""), query.get("resourcekey")
    )
