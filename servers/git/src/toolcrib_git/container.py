"""Collects what the server needs from the host to give the same results in a container."""

import os

from toolcrib_shared import ContainerSetup, ToolError
from toolcrib_shared.files import printable

from .formatting import format_name_list
from .repo.repository import Repository
from .state import RepositoryManager
from .write.staging.config_check import get_ignore_file, get_user_file

# These decide what a commit contains or what a command does, and name no file or executable.
_CARRIED_KEYS = (
    *("user.name", "user.email", "author.name", "author.email"),
    *("committer.name", "committer.email", "core.autocrlf", "core.eol", "core.safecrlf"),
    *("core.commentchar", "commit.cleanup", "init.defaultbranch", "clone.defaultremotename"),
    *("pull.rebase", "pull.ff", "merge.ff", "merge.conflictstyle", "merge.autostash"),
    *("rebase.autostash", "diff.algorithm", "push.default", "push.followtags", "fetch.prune"),
    *("core.excludesfile", "core.attributesfile", "core.hookspath", "http.sslcainfo"),
)
_FILE_KEYS = ("core.attributesfile", "core.hookspath", "http.sslcainfo")
_IDENTITY_VARIABLES = {
    f"GIT_{role}_{part}".upper(): f"{role}.{part}"
    for role in ("author", "committer")
    for part in ("name", "email")
}


def build_container_setup(manager: RepositoryManager, *, has_ignore_file: bool) -> ContainerSetup:
    roots = manager.list_repositories()
    if not roots:
        raise ToolError(
            f"There is no git repository in {format_name_list(manager.gate.roots)}. "
            "Pass a repository's root, or use --repository for a directory inside one."
        )
    repos = [manager.open_for_read(root) for root in roots]
    values = _read_user_values(manager, repos)
    if not manager.read_only:
        for repo in repos:
            _require_ability_to_commit(repo, values)
    arguments, files = [], []
    ignore_file = get_ignore_file(values.pop("core.excludesfile", ""), manager.env)
    if not has_ignore_file:
        exists = os.path.isfile(ignore_file)
        arguments += ["--ignore-file", ignore_file] if exists else []
        values |= {} if exists else {"core.excludesfile": "/dev/null"}
    values.setdefault("core.attributesfile", get_user_file("attributes", manager.env))
    values.setdefault("core.autocrlf", "false")
    for key in _FILE_KEYS:
        if os.path.isabs(path := os.path.expanduser(values.get(key, ""))):
            del values[key]
            if os.path.exists(path):
                files.append(values.setdefault(key, os.path.realpath(path)))
    for key, value in values.items():
        arguments += ["--git-config", f"{key}={value}"]
    # The history of a linked worktree or a submodule is outside its working tree.
    git_dirs = [repo.layout.common_dir for repo in repos]
    paths = [*manager.gate.roots, *(path for path in git_dirs if not manager.is_allowed(path))]
    return ContainerSetup(arguments=arguments, paths=paths, read_only_paths=files)


def _read_user_values(manager: RepositoryManager, repos: list[Repository]) -> dict[str, str]:
    """Read the system and global settings, which `includeIf` can vary by repository."""
    values = {}
    for key in _CARRIED_KEYS:
        choices = {
            repo.config.get_user_value(key): repo.repo_root
            for repo in repos
            if not repo.config.is_set_by_repository(key) or len(repos) == 1
        }
        if len(choices) > 1 and not manager.read_only:
            raise ToolError(
                f"Your git config sets {key} differently for {format_name_list(choices.values())}. "
                "Install one entry for each, with --name."
            )
        if value := next(iter(choices), "") if choices else repos[0].config.get_user_value(key):
            values[key] = value
    env = manager.env
    return values | {key: env[name] for name, key in _IDENTITY_VARIABLES.items() if env.get(name)}


def _require_ability_to_commit(repo: Repository, values: dict[str, str]) -> None:
    for part in ("name", "email"):
        keys = (f"user.{part}", f"author.{part}")
        if not any(values.get(key) or repo.config.get(key) for key in keys):
            raise ToolError(
                f"Commits in {printable(repo.repo_root)} would have no author. "
                f"Run `git config --global user.{part} VALUE`, or pass --read-only."
            )
    for key in ("commit.gpgsign", "tag.gpgsign"):
        if repo.config.is_enabled(key):
            raise ToolError(
                f"{key} is set for {printable(repo.repo_root)}, and a container has no access to "
                "your signing key. Omit --docker, or pass --read-only."
            )
