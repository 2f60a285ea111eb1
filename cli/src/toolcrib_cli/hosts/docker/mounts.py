"""Bind mounts that give a container the host's paths."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path, PureWindowsPath

from toolcrib_shared import ToolError


def to_container_path(path: str) -> str:
    """Keep the host path, so that results name real files. `C:\\work` becomes `/c/work`."""
    if not re.match(r"[A-Za-z]:[\\/]|\\\\", path):
        return path
    windows = PureWindowsPath(path)
    drive = windows.drive.lower().rstrip(":").replace("\\", "/").strip("/")
    return "/".join(["", drive, *windows.parts[1:]])


def parse_mount(value: str) -> dict[str, str]:
    """Parse the value of `--mount`, resolving Docker's alternative field names."""
    aliases = {"src": "source", "dst": "target", "destination": "target"}
    fields = (field.partition("=") for field in next(csv.reader([value]), []))
    return {aliases.get(name, name): text for name, _, text in fields}


def map_targets_to_sources(options: Sequence[str]) -> dict[str, str]:
    """Map the target of each `--mount` and `--volume` in `options` to its source."""
    arguments = [
        part for option in options for part in re.split(r"(?<=^--mount)=|(?<=^--volume)=", option)
    ]
    sources = {}
    for flag, value in pairwise(arguments):
        if flag == "--mount":
            mount = parse_mount(value)
            sources[mount.get("target", "")] = mount.get("source", "")
        elif flag in ("-v", "--volume") and (match := re.match(r"(..+?|.):(/[^:]*)", value)):
            sources[match[2]] = match[1]
    return sources


class BindMounts:
    def __init__(self) -> None:
        self._is_writable: dict[str, bool] = {}

    def add_mount(self, path: str, *, writable: bool) -> str:
        """Mount `path` and return its path in the container."""
        if path == "/":
            raise ToolError("A container cannot mount / at /. Pass its subdirectories instead.")
        self._is_writable[path] = writable and self._is_writable.get(path, True)
        return to_container_path(path)

    def add_existing_path(self, path: str, *, writable: bool) -> str:
        if not os.path.exists(path):
            raise ToolError(f"{path} does not exist, so it cannot be mounted. Create it first.")
        return self.add_mount(path, writable=writable)

    def has_directory(self) -> bool:
        return any(map(os.path.isdir, self._is_writable))

    def contains_path(self, path: Path) -> bool:
        return any(path.is_relative_to(source) for source in self._is_writable)

    def iter_options(self, occupied_targets: Sequence[str]) -> Iterator[str]:
        for path, writable in self._is_writable.items():
            parents = (str(parent) for parent in Path(path).parents)
            enclosing = next((parent for parent in parents if parent in self._is_writable), None)
            # A needless mount point could not be renamed or deleted in the container.
            is_redundant = enclosing is not None and self._is_writable[enclosing] == writable
            if not is_redundant and to_container_path(path) not in occupied_targets:
                fields = ["type=bind", f"source={path}", f"target={to_container_path(path)}"]
                yield "--mount"
                yield format_mount(fields if writable else [*fields, "readonly"])


def format_mount(fields: Sequence[str]) -> str:
    return ",".join(
        '"' + field.replace('"', '""') + '"' if re.search('[,"\r\n]', field) else field
        for field in fields
    )
