"""A zip package of XML parts (OOXML, ODF, EPUB) that readers can inspect and modify."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from ..errors import ToolError
from ..output.formatting import size
from .content import MAX_UNCOMPRESSED_BYTES

Element = Any
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
_MEDIA_EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".emf", ".mp4", ".mov")


def build_encrypted_error() -> ToolError:
    message = "The document is encrypted. Save a copy without a password, and read that."
    return ToolError(message, code="encrypted")


def reject_encrypted_ooxml(data: bytes) -> None:
    """Raise for a password-protected OOXML file, which is an OLE container and not a zip."""
    if data.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in data:
        raise build_encrypted_error()


def get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def get_attribute(element: Element | None, name: str, default: str = "") -> str:
    """Return an attribute by local name, since Strict and Transitional OOXML namespaces differ."""
    for key, value in () if element is None else element.items():
        if key == name or key.endswith("}" + name):
            return str(value)
    return default


def get_relationship_id(element: Element) -> str:
    return next((value for key, value in element.items() if key.endswith("relationships}id")), "")


def is_enabled(element: Element | None) -> bool:
    """Return whether an OOXML on/off element is present and not set to false."""
    return element is not None and get_attribute(element, "val") not in ("0", "false", "off")


def create_element(relative: Element, name: str, *children: Element, text: str = "") -> Element:
    """Create an element in the namespace of `relative`."""
    element = etree.Element(etree.QName(etree.QName(relative).namespace, name))
    element.text = text or None
    element.extend(children)
    return element


class Relationship(NamedTuple):
    id: str
    type: str
    """The last segment of the type's URI, such as `header`."""
    target: str
    """A part name, or an external URL."""


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        members = self._archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNCOMPRESSED_BYTES:
            message = f"The document exceeds {size(MAX_UNCOMPRESSED_BYTES)} uncompressed. Split it."
            raise ToolError(message, code="too_large")
        self._members = {member.filename.replace("\\", "/").lower(): member for member in members}
        self._replacements: dict[str, Element | bytes] = {}
        if self.parse_part("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise build_encrypted_error()

    @property
    def part_names(self) -> list[str]:
        return list(self._members)

    def read_part(self, name: str) -> bytes:
        """Return a part's stored content, which is empty if the part is missing."""
        member = self._members.get(name.lower())
        return self._archive.read(member) if member else b""

    def parse_part(self, name: str) -> Element:
        """Return a part's root, or an empty element. Changes to it are included by `serialize`."""
        if name.lower() not in self._replacements:
            data = self.read_part(name).lstrip()
            if not data:
                return etree.Element("missing")
            self._replacements[name.lower()] = etree.fromstring(data, _PARSER)
        return self._replacements[name.lower()]

    def replace_part(self, name: str, data: bytes) -> None:
        self._replacements[name.lower()] = data

    def parse_relationships(self, part_name: str) -> Element:
        directory, name = posixpath.split(part_name)
        return self.parse_part(posixpath.join(directory, "_rels", f"{name}.rels"))

    def iter_relationships(self, part_name: str, *types: str) -> Iterator[Relationship]:
        for element in self.parse_relationships(part_name).iterchildren("{*}Relationship"):
            type_name, target = (
                element.get("Type", "").rpartition("/")[2],
                element.get("Target", ""),
            )
            if element.get("TargetMode") != "External":
                target = resolve_part_name(part_name, target)
            if not types or type_name in types:
                yield Relationship(element.get("Id", ""), type_name, target)

    def find_related_part(self, part_name: str, type_name: str, default: str = "") -> str:
        return next((r.target for r in self.iter_relationships(part_name, type_name)), default)

    def serialize(self) -> bytes:
        """Return the modified package, uncompressed and with empty media parts."""
        with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
            for name, member in self._members.items():
                content = self._replacements.get(name)
                if content is None:
                    content = b"" if name.endswith(_MEDIA_EXTENSIONS) else self.read_part(name)
                elif not isinstance(content, bytes):
                    content = etree.tostring(content, encoding="UTF-8", xml_declaration=True)
                archive.writestr(member.filename.replace("\\", "/"), content)
        return output.getvalue()


def resolve_part_name(source_part: str, target: str) -> str:
    path = posixpath.join("/", posixpath.dirname(source_part), unquote(target).replace("\\", "/"))
    return posixpath.normpath(path).lstrip("/")
