"""Remotes, and new repositories."""

import asyncio
from typing import Annotated, Literal

from toolcrib_shared import Call, Effect, Range, confirm_public_destination, tool

from ..process.urls import get_host_and_path, redact_urls
from ..state import RepositoryManager
from ..write.clone import check_push_target, clone_repository, init_repository, validate_remote_url
from ..write.push import PushPlan, build_force_push_question, plan_push, send_push
from ..write.remotes import fetch_remote, pull_branch, remove_remote, set_remote
from .arguments import require_argument
from .read import render_list


@tool(Effect.DESTRUCTIVE)
async def git_push(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    remote: str | None = None,
    branch: str | None = None,
    remote_branch: str | None = None,
    tag: Annotated[str | None, "Push this tag instead."] = None,
    force: Annotated[bool, "With a lease. Asks the user."] = False,
) -> str:
    """Push a branch, by default the current one, and set its upstream."""

    def prepare_push() -> tuple[PushPlan, str]:
        with call.state.open_for_write(repo_path) as repo:
            push = plan_push(repo, remote, branch, remote_branch, tag)
            for url in push.urls:
                check_push_target(call.state, repo, url)
            return push, build_force_push_question(repo, push) if force else ""

    def send_locked(push: PushPlan) -> str:
        with call.state.open_for_write(repo_path) as repo:
            return send_push(repo, push, force=force)

    push, question = await asyncio.to_thread(prepare_push)
    for url in push.public_urls:
        await confirm_public_destination(
            f"git:{get_host_and_path(url)}", f"the remote {redact_urls(url)}, which the model added"
        )
    if force:
        await call.confirm(question)
    return await asyncio.to_thread(send_locked, push)


@tool(Effect.WRITE)
def git_fetch(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    remote: str | None = None,
    branch: Annotated[str | None, "Only this one, or pull/N/head."] = None,
    prune: bool = False,
) -> str:
    """Fetch a remote's commits without changing any local branch."""
    with call.state.open_for_write(repo_path) as repo:
        return fetch_remote(repo, remote, branch, prune=prune)


@tool(Effect.DESTRUCTIVE)
def git_pull(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    remote: str | None = None,
    branch: str | None = None,
    mode: Annotated[Literal["rebase", "merge"] | None, "If the two have diverged."] = None,
) -> str:
    """Fetch the upstream and bring the current branch up to date."""
    with call.state.open_for_write(repo_path) as repo:
        return pull_branch(repo, remote, branch, mode)


@tool(Effect.DESTRUCTIVE)
def git_remote(
    call: Call[RepositoryManager],
    repo_path: str | None = None,
    action: Literal["list", "add", "set_url", "remove"] = "list",
    name: str | None = None,
    url: str | None = None,
) -> str:
    """List or change remotes."""
    if action == "list":
        return render_list(call, "remotes", repo_path)
    with call.state.open_for_write(repo_path) as repo:
        if action == "remove":
            return remove_remote(repo, require_argument(name, "name"))
        validated_url = validate_remote_url(
            call.state, require_argument(url, "url"), repo.repo_root
        )
        return set_remote(repo, action, require_argument(name, "name"), validated_url)


@tool(Effect.WRITE)
def git_clone(
    call: Call[RepositoryManager],
    url: Annotated[str, "https, ssh or an allowed path."],
    repo_path: Annotated[str | None, "The new directory."] = None,
    branch: str | None = None,
    depth: Annotated[int | None, Range(1)] = None,
) -> str:
    """Clone a repository into an allowed directory."""
    return clone_repository(call.state, url, repo_path, branch, depth)


@tool(Effect.WRITE)
def git_init(
    call: Call[RepositoryManager], repo_path: str, initial_branch: str | None = None
) -> str:
    """Create a repository in an allowed directory."""
    return init_repository(call.state, repo_path, initial_branch)


TOOLS = [git_push, git_fetch, git_pull, git_remote, git_clone, git_init]
