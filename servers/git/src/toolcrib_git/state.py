"""The server's state: locates repositories and opens them for reading or writing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from toolcrib_shared import NotFound, ReadOnlyError, ToolError, checkpoint
from toolcrib_shared.files import Gate, is_subpath, printable

from .formatting import format_name_list
from .process.runner import GitRunner
from .read.log_cache import LogCache
from .repo.config import GitConfig, list_filter_drivers
from .repo.config_cache import ConfigCache
from .repo.environment import (
    Environment,
    build_read_environment,
    build_write_environment,
    with_config_overrides,
)
from .repo.layout import RepositoryLayout, find_repo_root, is_repo_root
from .repo.locks import lock_repository
from .repo.path_filter import PathFilter
from .repo.repository import Repository
from .repo.submodules import iter_submodule_executables

_MAX_SEARCH_DEPTH = 3
WRITE_CANCEL_DELAY_SECONDS = 2
"""A cancelled write finishes, unless one of its commands runs longer than this."""


@dataclass(frozen=True)
class RepositoryManager:
    gate: Gate
    env: Environment
    trusted_directories: Sequence[str]
    timeout: float
    read_only: bool
    has_hidden_paths: bool
    in_container: bool
    default_config: Mapping[str, str]
    """Settings that apply unless the repository's own config has the key."""
    log_cache: LogCache = field(default_factory=LogCache)
    _config_cache: ConfigCache = field(default_factory=ConfigCache)

    def list_repositories(self) -> list[str]:
        """List the repository roots in the allowed directories."""
        repo_roots = (
            repo_root
            for root in self.gate.roots
            for repo_root in self._iter_repo_roots(root, _MAX_SEARCH_DEPTH)
        )
        return list(dict.fromkeys(repo_roots))

    def _iter_repo_roots(self, directory: str, depth: int) -> Iterator[str]:
        checkpoint()
        if self.gate.get_access_level(directory).is_denied:
            return
        if is_repo_root(directory):
            yield directory
        elif depth:
            with suppress(OSError), os.scandir(directory) as entries:
                children = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
                for path in sorted(children):
                    yield from self._iter_repo_roots(path, depth - 1)

    def open_for_read(self, repo_path: str | None) -> Repository:
        """Open a repository with hooks and untrusted executables disabled."""
        repo = self._open_repository(*self._locate_repository(repo_path), use_cache=True)
        executable_keys = self.list_untrusted_keys(repo)
        env = build_read_environment(dict(repo.git.env), repo.config, executable_keys)
        return replace(
            repo,
            git=replace(repo.git, env=env),
            blocked_filters=list_filter_drivers(executable_keys),
        )

    @contextmanager
    def open_for_write(self, repo_path: str | None) -> Iterator[Repository]:
        """Open a repository under a write lock that its worktrees share."""
        if self.read_only:
            raise ReadOnlyError
        directory, layout = self._locate_repository(repo_path)
        # Validates the git directory before the lock file is created in it.
        self._open_repository(directory, layout, use_cache=True)
        with lock_repository(layout.common_dir):
            repo = self._open_repository(directory, layout, use_cache=False)
            self.reject_untrusted_keys(repo.repo_root, self.list_untrusted_keys(repo))
            for root, keys in [] if repo.trusted else iter_submodule_executables(repo.git):
                self.reject_untrusted_keys(root, keys)
            checkpoint()
            yield replace(repo, git=replace(repo.git, cancel_delay=WRITE_CANCEL_DELAY_SECONDS))

    def create_runner(self, directory: str, settings: Mapping[str, str] | None = None) -> GitRunner:
        env = build_write_environment(self.env, trusted=self.is_trusted(directory))
        return GitRunner(directory, with_config_overrides(env, settings or {}), self.timeout)

    def is_trusted(self, directory: str) -> bool:
        return any(is_subpath(directory, trusted) for trusted in self.trusted_directories)

    def is_allowed(self, path: str) -> bool:
        return any(is_subpath(path, root) for root in self.gate.roots)

    def reject_untrusted_keys(self, directory: str, executable_keys: Sequence[str]) -> None:
        if executable_keys and not self.is_trusted(directory):
            raise ToolError(
                f"Nothing was changed: the git config of {printable(directory)} sets executable "
                f"commands ({format_name_list(executable_keys)}). If the user configured them, "
                f"the operator can start this server with --trust {printable(directory)}"
            )

    def list_untrusted_keys(self, repo: Repository) -> list[str]:
        hook_roots = [root for root in (*repo.layout, repo.layout.main_root) if root]
        return [] if repo.trusted else repo.config.list_executable_keys(hook_roots)

    def _open_repository(
        self, directory: str, layout: RepositoryLayout, *, use_cache: bool
    ) -> Repository:
        repo_root, git = layout.repo_root, self.create_runner(layout.repo_root)
        # Without GIT_DIR, git would skip a damaged .git and use a parent repository.
        config_git = git.with_env(GIT_DIR=os.path.join(repo_root, ".git"))
        if use_cache:
            config = self._config_cache.read_config(config_git, layout)
        else:
            config = GitConfig.from_git(config_git)
        self._check_layout(layout, config)
        defaults = self.default_config.items()
        if settings := {
            key: value for key, value in defaults if not config.is_set_by_repository(key)
        }:
            git, config = self.create_runner(repo_root, settings), config.with_values(settings)
        main_root = layout.main_root if self.has_hidden_paths else None
        path_filter = PathFilter(self.gate, repo_root, main_root)
        if self.has_hidden_paths:
            git = replace(git, can_show_line=path_filter.can_show_line)
        return Repository(
            git,
            self.gate,
            path_filter,
            config,
            layout,
            opened_at=directory,
            trusted=self.is_trusted(repo_root),
            has_hidden_paths=self.has_hidden_paths,
            in_container=self.in_container,
        )

    def _check_layout(self, layout: RepositoryLayout, config: GitConfig) -> None:
        display_path = printable(layout.repo_root)
        if not config.has_repository:
            raise ToolError(
                f"The .git in {display_path} is damaged, or points to a missing repository."
            )
        configured_worktree = config.get("core.worktree")
        is_configured_root = (
            os.path.realpath(os.path.join(layout.git_dir, configured_worktree)) == layout.repo_root
        )
        if configured_worktree and not is_configured_root and not layout.is_linked_worktree:
            raise ToolError(f"{display_path} sets core.worktree to another directory.")
        # The git directory of a real submodule or linked worktree points back to it.
        has_back_reference = (
            configured_worktree and layout.git_dir == layout.common_dir
        ) or layout.is_linked_worktree
        if not (has_back_reference or all(map(self.is_allowed, layout))):
            raise ToolError(
                f"{display_path} stores its history outside the allowed directories, in "
                f"{printable(layout.common_dir)}. Add that directory to this server's arguments."
            )

    def _resolve_directory(self, repo_path: str | None) -> str:
        if not self.gate.roots:
            raise ToolError(
                "No repository is allowed. Add its directory to this server's arguments."
            )
        if repo_path:
            resolved_path = self.gate.resolve(repo_path)
            if not os.path.exists(resolved_path.path):
                raise NotFound(f"{resolved_path} does not exist.{self._format_choices()}")
            return (
                resolved_path.path
                if os.path.isdir(resolved_path.path)
                else os.path.dirname(resolved_path.path)
            )
        repo_roots = self.list_repositories()
        if len(repo_roots) > 1:
            raise ToolError(f"Pass repo_path.{self._format_choices()}")
        return repo_roots[0] if repo_roots else self.gate.roots[0]

    def _format_choices(self) -> str:
        if repo_roots := self.list_repositories():
            display_paths = map(self.gate.get_display_path, repo_roots)
            return f" Repositories: {format_name_list(display_paths, 50)}"
        return " Create a repository with git_init or git_clone."

    def _locate_repository(self, repo_path: str | None) -> tuple[str, RepositoryLayout]:
        directory = self._resolve_directory(repo_path)
        if not (repo_root := find_repo_root(directory)):
            raise NotFound(
                f"{printable(directory)} is not in a git working tree.{self._format_choices()}"
            )
        if not self.is_allowed(repo_root):
            raise ToolError(
                f"{printable(directory)} is part of the repository {printable(repo_root)}, "
                "which is not allowed as a whole. Add it to this server's arguments."
            )
        self.gate.resolve(repo_root)
        return directory, RepositoryLayout.from_root(repo_root)
