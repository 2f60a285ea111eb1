"""The server's declaration: settings, start-up and `--check`."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from toolcrib_shared import ContainerSetup, FromRoots, Option, Server, ToolError
from toolcrib_shared.files import Gate, PathSettings

from .container import build_container_setup
from .prompts import PROMPTS
from .repo.environment import build_base_environment
from .repo.layout import find_repo_root
from .setup_check import check_setup
from .state import RepositoryManager
from .tools import branches, commit, history, merge, read, remotes


@dataclass(frozen=True, kw_only=True)
class GitSettings(PathSettings):
    dirs: Annotated[
        Sequence[str],
        Option(
            "A repository, or a directory of repositories. Default: the repository of the "
            "working directory, else the client's roots.",
            "DIR",
            positional=True,
            is_path=True,
        ),
    ] = ()
    repository: Annotated[
        Sequence[str],
        Option(
            "Serve the repository that contains this directory.", "DIR", is_path=True, short="-r"
        ),
    ] = ()
    trust: Annotated[
        Sequence[str],
        Option(
            "Run the executables configured by repositories in this directory.",
            "DIR",
            is_path=True,
            mount="none",
        ),
    ] = ()
    git_config: Annotated[
        Sequence[str],
        Option("A git setting for repositories whose own config does not set it.", "KEY=VALUE"),
    ] = ()
    ignore_file: Annotated[
        str | None,
        Option(
            "The global ignore file. Default: git's core.excludesFile.",
            "FILE",
            is_path=True,
            mount="ro",
        ),
    ] = None
    in_container: Annotated[
        bool,
        Option(
            "Reject staging that depends on git settings missing here. Set by the image.",
            env=["TOOLCRIB_IN_CONTAINER"],
        ),
    ] = False
    timeout: Annotated[int, Option("Timeout for one git command.", "SECONDS")] = 300
    verbose: Annotated[bool, Option("Log each git command to stderr.", short="-v")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timeout < 1:
            raise ToolError(f"--timeout must be at least 1, got {self.timeout}.")
        for setting in self.git_config:
            if not re.match(r"[A-Za-z0-9-]+\.([^=\n]+\.)?[A-Za-z][A-Za-z0-9-]*=", setting):
                raise ToolError("--git-config must be KEY=VALUE, such as core.autocrlf=input.")


def _build_default_config(settings: GitSettings) -> dict[str, str]:
    values = {}
    for setting in settings.git_config:
        key, _, value = setting.partition("=")
        # git lists the section and the variable in lowercase, but not the subsection.
        values[re.sub(r"^[^.]+|[^.]+$", lambda match: match[0].lower(), key)] = value
    if settings.ignore_file:
        values["core.excludesfile"] = os.path.abspath(os.path.expanduser(settings.ignore_file))
    return values


def create_state(settings: GitSettings) -> RepositoryManager | FromRoots[RepositoryManager]:
    def create_manager(directories: Sequence[str]) -> RepositoryManager:
        return RepositoryManager(
            Gate.from_settings(directories, settings),
            build_base_environment(settings.environ),
            [os.path.realpath(os.path.expanduser(path)) for path in settings.trust],
            timeout=settings.timeout,
            read_only=settings.read_only,
            has_hidden_paths=bool(settings.deny),
            in_container=settings.in_container,
            default_config=_build_default_config(settings),
        )

    if settings.verbose:
        logging.getLogger(__package__).setLevel(logging.INFO)
    if settings.dirs or settings.repository:
        repo_roots = [find_repo_root(path) or path for path in settings.repository]
        return create_manager([*settings.dirs, *repo_roots])
    if repo_root := find_repo_root("."):
        return create_manager([repo_root])
    return FromRoots(create_manager)


def prepare_container(settings: GitSettings) -> ContainerSetup:
    manager = create_state(settings)
    if isinstance(manager, FromRoots) or not (settings.dirs or settings.repository):
        raise ToolError("--docker needs a repository to mount. Pass its directory.")
    return build_container_setup(manager, has_ignore_file=bool(settings.ignore_file))


SERVER = Server(
    name="git",
    summary="Read history, commit, branch and push in allowed git repositories.",
    instructions=(
        "Git repositories inside the allowed directories. Omit repo_path when there is only one; "
        "git_list lists them. File paths are relative to the repository root. paths and files "
        "take globs, and !glob excludes. "
        "To trace a line, use git_blame, then git_show. To publish a change: git_create_branch "
        "with checkout, git_add, git_commit, git_push. Discarded work is backed up first, and the "
        "result says how to restore it. Files that may contain secrets are never shown or staged."
    ),
    settings=GitSettings,
    start=create_state,
    check=check_setup,
    tools=[
        *read.TOOLS,
        *history.TOOLS,
        *commit.TOOLS,
        *branches.TOOLS,
        *merge.TOOLS,
        *remotes.TOOLS,
    ],
    prompts=PROMPTS,
    # `url` is omitted because it may contain a credential.
    targets=[
        *("repo_path", "action", "path", "paths", "files", "revision", "target", "commits"),
        *("branch", "branch_name", "remote_branch", "tag", "name", "force"),
    ],
    open_world=True,
    system_packages=["git", "git-lfs", "libnss-unknown", "openssh-client"],
    container_setup=prepare_container,
)
