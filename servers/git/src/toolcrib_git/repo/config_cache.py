"""Caches each repository's config for reads, which saves one of a status call's two processes."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ..process.runner import GitRunner
from .config import GitConfig
from .layout import RepositoryLayout

_MAX_ENTRIES = 256
_Fingerprint = list[bytes | bool]


class ConfigCache:
    """An entry is valid while every file that it could depend on has the same content."""

    def __init__(self) -> None:
        self._entries: dict[RepositoryLayout, tuple[GitConfig, _Fingerprint, _Fingerprint]] = {}

    def read_config(self, git: GitRunner, layout: RepositoryLayout) -> GitConfig:
        # Taken first, so that a change while git runs invalidates the entry.
        fingerprint = _read_fingerprint(_list_standard_paths(layout, git.env))
        if entry := self._entries.get(layout):
            config, standard_fingerprint, origin_fingerprint = entry
            if standard_fingerprint == fingerprint and origin_fingerprint == _read_fingerprint(
                config.user_files
            ):
                return config
        config = GitConfig.from_git(git)
        if len(self._entries) >= _MAX_ENTRIES:
            self._entries.clear()
        # An included file could be created later and configure an executable.
        if config.has_repository and not config.has_repository_includes:
            self._entries[layout] = config, fingerprint, _read_fingerprint(config.user_files)
        return config


def _list_standard_paths(layout: RepositoryLayout, env: Mapping[str, str]) -> list[str]:
    home = env.get("HOME") or os.path.expanduser("~")
    return [
        *(os.path.join(layout.common_dir, name) for name in ("config", "objects", "refs")),
        *(os.path.join(layout.git_dir, name) for name in ("config.worktree", "HEAD")),
        env.get("GIT_CONFIG_GLOBAL") or os.path.join(home, ".gitconfig"),
        os.path.join(env.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "git", "config"),
    ]


def _read_fingerprint(paths: Iterable[str]) -> _Fingerprint:
    """Return each file's content, or else whether the path is a directory."""
    fingerprint: _Fingerprint = []
    for path in paths:
        content: bytes | bool = os.path.isdir(path)
        if os.path.isfile(path):
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                content = file.read()
        fingerprint.append(content)
    return fingerprint
