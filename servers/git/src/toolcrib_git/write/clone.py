"""Init and clone, and validation of local paths used as remotes."""

import os
from contextlib import suppress

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.files import printable

from ..formatting import join_lines
from ..process.runner import GitError
from ..process.urls import (
    get_clone_directory_name,
    is_local_url,
    redact_urls,
    validate_network_url,
)
from ..repo.config import GitConfig
from ..repo.layout import find_repo_root, is_repo_root
from ..repo.path_filter import PathFilter
from ..repo.repository import Repository, to_literal_pathspec
from ..state import RepositoryManager
from .remotes import MODEL_URL_KEY
from .rollback import remove_on_interruption


def init_repository(manager: RepositoryManager, path: str, branch: str | None) -> str:
    resolved_path = manager.gate.resolve(path, write=True)
    if is_repo_root(resolved_path.path):
        raise ToolError(f"{printable(resolved_path.path)} is a repository already.")
    parent_root = find_repo_root(resolved_path.path)
    if (
        parent_root
        and manager.is_allowed(parent_root)
        and manager.open_for_read(parent_root).git.read_nul_separated(
            "ls-files", "--", to_literal_pathspec(resolved_path.path)
        )
    ):
        raise ToolError(
            f"{printable(resolved_path.path)} is part of the repository {printable(parent_root)}."
        )
    options = [f"--initial-branch={branch}"] if branch else []
    git = manager.create_runner(resolved_path.root, manager.default_config)
    git.as_uninterruptible().run("init", "--quiet", *options, "--", resolved_path.path)
    branch = manager.open_for_read(resolved_path.path).get_branch()
    return f"Created a repository in {printable(resolved_path.path)}, on {branch}."


def clone_repository(
    manager: RepositoryManager, url: str, path: str | None, branch: str | None, depth: int | None
) -> str:
    if not is_local_url(url):
        validate_network_url(url)
    resolved_path = manager.gate.resolve(path or get_clone_directory_name(url) or ".", write=True)
    source = validate_remote_url(manager, url, resolved_path.path)
    # --no-local: transfer objects with the git protocol instead of copying arbitrary files.
    options = ["--quiet", "--no-local", "--no-recurse-submodules"]
    options += [f"--branch={branch}"] if branch else []
    options += [f"--depth={depth}", "--no-single-branch"] if depth else []
    git = manager.create_runner(resolved_path.root, manager.default_config)
    options += [f"--config={MODEL_URL_KEY}={redact_urls(source)}"]
    with remove_on_interruption(resolved_path.path):
        output = git.run("clone", *options, "--", source, resolved_path.path)
    repo = manager.open_for_read(resolved_path.path)
    head_description = repo.describe_commit() if repo.resolve_revision("HEAD") else "no commit"
    headline = f"Cloned {redact_urls(url)} into {printable(resolved_path.path)}"
    return join_lines(
        f"{headline}, on {repo.get_branch() or 'a detached HEAD'} at {head_description}", output
    )


def validate_remote_url(manager: RepositoryManager, url: str, destination_root: str) -> str:
    """Validate `url` as a remote of the working tree at `destination_root`."""
    if not is_local_url(url):
        return validate_network_url(url)
    resolved_path = manager.gate.resolve(url)
    if not os.path.isdir(resolved_path.path):
        raise NotFound(f"{resolved_path} is not an existing directory.")
    if is_repo_root(resolved_path.path):
        source = manager.open_for_read(resolved_path.path)
        require_deny_rules_cover_copy(source, destination_root)
        return source.repo_root
    _check_bare_repository(manager, resolved_path.path)
    return resolved_path.path


def _check_bare_repository(manager: RepositoryManager, directory: str) -> None:
    """Validate a bare repository, which any tool that writes files could have created."""
    git = manager.create_runner(directory).with_env(GIT_DIR=directory)
    try:
        queries = ("--git-common-dir", "--git-path", "objects")
        git_paths = git.read_output("rev-parse", "--path-format=absolute", *queries).split("\n")
    except GitError:
        raise NotFound(f"{printable(directory)} is not a repository.") from None
    has_alternates = os.path.lexists(os.path.join(git_paths[-1], "info", "alternates"))
    if has_alternates or not all(
        manager.is_allowed(os.path.realpath(store)) for store in git_paths
    ):
        raise ToolError(
            f"{printable(directory)} stores objects in another directory. Pass that one."
        )
    hooks = []
    with suppress(OSError):
        names = os.listdir(os.path.join(git_paths[0], "hooks"))
        hooks = [f"hooks/{name}" for name in names if not name.endswith(".sample")]
    manager.reject_untrusted_keys(directory, GitConfig.from_git(git).list_executable_keys() + hooks)


def check_push_target(manager: RepositoryManager, repo: Repository, url: str) -> None:
    """Reject a local remote whose config sets executables, which a push would run."""
    directory = os.path.realpath(os.path.join(repo.repo_root, url.removeprefix("file://")))
    if is_local_url(url) and manager.is_allowed(directory) and os.path.isdir(directory):
        hook_roots = [directory] * is_repo_root(directory)
        manager.reject_untrusted_keys(
            directory,
            GitConfig.from_git(manager.create_runner(directory)).list_executable_keys(hook_roots),
        )


def require_deny_rules_cover_copy(source: Repository, destination_root: str) -> None:
    """Reject a copy in which a deny rule with an absolute path would no longer match."""
    destination_filter = PathFilter(source.gate, destination_root)
    for name in source.git.read_nul_separated("ls-files"):
        if (
            source.path_filter.get_access_level(name).is_denied
            and not destination_filter.get_access_level(name).is_denied
        ):
            raise ToolError(f"The deny rules allow no copy in {printable(destination_root)}.")
