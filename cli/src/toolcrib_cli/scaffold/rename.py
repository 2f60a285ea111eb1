"""Renaming of a server's package, command and entry point in a copy of its files."""

import re
from pathlib import Path

from .templates import iter_source_files

ProjectFiles = dict[str, bytes]
"""File contents by POSIX path relative to the project root."""
_IMPORT = re.compile(rb"^from toolcrib_[\w.]+ import (?:\([^)]*\)|.*)\r?\n", re.MULTILINE)
_IMPORTS = re.compile(b"(?:" + _IMPORT.pattern + b")+", re.MULTILINE)


def to_package_name(name: str) -> str:
    return "toolcrib_" + name.replace("-", "_")


def read_renamed_files(directory: Path, old: str, new: str) -> ProjectFiles:
    # The bare name may be an ordinary word, such as git, so replace it only in known contexts.
    name = rf"{re.escape(old)}(?![\w-])"
    changes = {
        rf"\b{to_package_name(old)}\b": to_package_name(new),
        rf"\btoolcrib-{name}": f"toolcrib-{new}",
        rf'(Server(?:\[.*\])?\(\s*name="){name}': rf"\g<1>{new}",
        rf'(?m)^{name}(?= = "toolcrib_)': new,
        rf"(toolcrib (?:tools|call|(?:un)?install \S+) ){name}": rf"\g<1>{new}",
        rf"\bservers([./]){name}": rf"servers\g<1>{new}",
    }
    files = {}
    for path in iter_source_files(directory):
        content = path.read_bytes()
        for pattern, replacement in changes.items():
            content = re.sub(pattern.encode(), replacement.encode(), content)
        if path.suffix == ".py":
            content = _IMPORTS.sub(lambda run: b"".join(sorted(_IMPORT.findall(run[0]))), content)
        relative = path.relative_to(directory).as_posix()
        files[relative.replace(to_package_name(old), to_package_name(new))] = content
    return files
