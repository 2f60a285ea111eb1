"""A repository's git config, and the keys in it that configure an executable."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from toolcrib_shared.files import is_subpath

from ..process.runner import GitRunner

_REPOSITORY_SCOPES = ("local", "worktree")
# Editors, pagers, aliases and merge tools are omitted: this server never starts one.
_EXECUTABLE_KEY = re.compile(
    r"""core\.(fsmonitor|sshcommand|askpass|gitproxy|alternaterefscommand|hookspath)
    | diff\.external | diff\..*\.(command|textconv) | merge\..*\.driver
    | filter\..*\.(clean|smudge|process) | credential\.(.*\.)?helper
    | gpg\.(.*\.)?program | gpg\.ssh\.defaultkeycommand | hook\..*\.command
    | remote\..*\.(uploadpack|receivepack|vcs) | trailer\..*\.(cmd|command)
    | submodule\..*\.update | gc\.recentobjectshook | pull\.(twohead|octopus)
    | lfs\.extension\..*\.(clean|smudge) | lfs\.customtransfer\..*\.path""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_STANDARD_ENTRY = re.compile(
    r"""core\.fsmonitor=(?i:true|false|yes|no|on|off|0|1)
    | filter\.lfs\.(clean|smudge)=git[- ]lfs\ (clean|smudge)(\ --skip)?(\ --)?\ %f
    | filter\.lfs\.process=git[- ]lfs\ filter-process(\ --skip)?
    | credential\.([^=]*\.)?helper=(store|cache|osxkeychain|wincred|libsecret|manager(-core)?)
    | submodule\.[^=]*\.update=(checkout|rebase|merge|none)
    | pull\.(twohead|octopus)=(ort|recursive|resolve|octopus)""",
    re.VERBOSE,
)


class ConfigEntry(NamedTuple):
    scope: str
    key: str
    value: str
    origin: str = ""


class GitConfig:
    def __init__(self, entries: Sequence[ConfigEntry]) -> None:
        self._entries = entries
        self._values = {entry.key: entry.value for entry in entries}

    @classmethod
    def from_git(cls, git: GitRunner) -> "GitConfig":
        fields = git.read_nul_separated("config", "--list", "--show-scope", "--show-origin")
        entries = []
        for scope, origin, entry in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            key, has_value, value = entry.partition("\n")
            entries.append(ConfigEntry(scope, key, value if has_value else "true", origin))
        return cls(entries)

    def with_values(self, values: Mapping[str, str]) -> "GitConfig":
        added = (ConfigEntry("command", key, value) for key, value in values.items())
        return GitConfig([*self._entries, *added])

    @cached_property
    def user_files(self) -> list[str]:
        """The system and global config files, including the ones that they include."""
        origins = (entry.origin for entry in self._entries if entry.scope not in _REPOSITORY_SCOPES)
        return sorted({origin[5:] for origin in origins if origin.startswith("file:")})

    @cached_property
    def _repository_keys(self) -> set[str]:
        return {entry.key for entry in self._entries if entry.scope in _REPOSITORY_SCOPES}

    @property
    def has_repository_includes(self) -> bool:
        return any(key.startswith(("include.", "includeif.")) for key in self._repository_keys)

    def is_set_by_repository(self, key: str) -> bool:
        return key in self._repository_keys

    def get(self, key: str) -> str:
        """Return the value, or "" if unset. The section and variable name must be lowercase."""
        return self._values.get(key, "")

    def get_all(self, key: str) -> list[str]:
        return [entry.value for entry in self._entries if entry.key == key]

    def get_user_value(self, key: str) -> str:
        """Return the value that `key` has outside the repository's own config."""
        entries = (entry for entry in self._entries if entry.scope not in _REPOSITORY_SCOPES)
        return {entry.key: entry.value for entry in entries}.get(key, "")

    @property
    def has_repository(self) -> bool:
        """False if git found no repository and listed only the user's config."""
        return bool(self._repository_keys)

    def is_enabled(self, key: str) -> bool:
        return self.get(key).lower() not in ("", "false", "no", "off", "0")

    def list_subsections(self, section: str, name: str) -> list[str]:
        return _extract_subsections(self._values, section, name)

    def list_executable_keys(self, hook_roots: Sequence[str] = ()) -> list[str]:
        """List the repository's keys that set an executable, except hooks in `hook_roots`."""
        keys = (
            key
            for scope, key, value, _ in self._entries
            if scope in _REPOSITORY_SCOPES
            and value
            and _EXECUTABLE_KEY.fullmatch(key)
            and not _STANDARD_ENTRY.fullmatch(f"{key}={value}")
            and not (key == "core.hookspath" and _is_hooks_path_allowed(value, hook_roots))
        )
        return list(dict.fromkeys(keys))


def list_filter_drivers(executable_keys: Sequence[str]) -> list[str]:
    """List the filter drivers that would run one of `executable_keys`."""
    extends_lfs = any(key.startswith("lfs.") for key in executable_keys)
    return _extract_subsections(executable_keys, "filter", "clean|smudge|process") + (
        ["lfs"] if extends_lfs else []
    )


def _extract_subsections(keys: Iterable[str], section: str, names: str) -> list[str]:
    matches = (re.fullmatch(rf"{section}\.(.*)\.(?:{names})", key, re.DOTALL) for key in keys)
    return list(dict.fromkeys(match[1] for match in matches if match))


def _is_hooks_path_allowed(hooks_path: str, hook_roots: Sequence[str]) -> bool:
    if hooks_path == os.devnull or not hook_roots:
        return hooks_path == os.devnull
    directory = os.path.realpath(os.path.join(hook_roots[0], os.path.expanduser(hooks_path)))
    return any(is_subpath(directory, home) for home in hook_roots)
