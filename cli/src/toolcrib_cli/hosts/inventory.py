"""The toolcrib entries in the hosts' config files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from toolcrib_shared import ToolError

from ..config_files import ConfigFile, ServerEntry
from . import entries
from .config_paths import iter_config_locations
from .registry import HostSpec


class InstalledEntry(NamedTuple):
    label: str
    name: str
    host: HostSpec
    spec: HostSpec
    """The format of `config`: `host` or `host.legacy`."""
    scope: str
    config: ConfigFile

    @property
    def entry(self) -> ServerEntry:
        entry: ServerEntry = self.config.entries[self.name]
        return entry


class UnreadableConfig(NamedTuple):
    label: str
    message: str
    name: str = ""


def list_installed_entries(hosts: Iterable[HostSpec]) -> list[InstalledEntry | UnreadableConfig]:
    """List the entries of `hosts`. A file that two hosts share is listed under the first."""
    visited: set[Path] = set()
    return [item for host in hosts for item in _iter_host_entries(host, visited)]


def _iter_host_entries(
    host: HostSpec, visited: set[Path]
) -> Iterator[InstalledEntry | UnreadableConfig]:
    for scope, label in (("user", host.name), ("project", f"{host.name} (project)")):
        current_names: set[str] = set()
        for spec, path in iter_config_locations(host, scope):
            if path in visited:
                continue
            visited.add(path)
            try:
                config = ConfigFile(path, spec.editor, spec.section)
            except ToolError as error:
                yield UnreadableConfig(label, str(error))
                continue
            for name, entry in config.entries.items():
                is_copied = spec is host.legacy and not spec.is_deprecated and name in current_names
                if (
                    isinstance(name, str)
                    and not is_copied
                    and entries.is_toolcrib_entry(spec, entry)
                ):
                    yield InstalledEntry(label, name, host, spec, scope, config)
            current_names.update(config.entries)
