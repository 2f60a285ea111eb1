"""Repositories and branches."""

from typing import Annotated

from toolcrib_shared import Call, Effect, tool
from toolcrib_shared.addresses import url_path
from toolcrib_shared.upstream import Json

from ..api.client import Repo, drop_none
from ..api.pagination import MAX_PAGE_SIZE, Paginator
from ..api.visibility import confirm_public_repository
from ..api.write_verification import build_new_resource_verifier, build_state_verifier
from ..formatting import format_row, shorten_sha
from ..repository.refs import parse_branch_name, resolve_commit_sha
from ..state import GitHubState
from .arguments import OptionalString

Organization = Annotated[OptionalString, "Default: your own account."]


@tool(Effect.READ)
async def get_me(call: Call[GitHubState]) -> str:
    """Get the authenticated user and the allowed repositories."""
    return "\n".join(await call.state.describe_access())


@tool(Effect.WRITE)
async def create_repository(
    call: Call[GitHubState],
    name: str,
    description: str | None = None,
    organization: Organization = None,
    private: bool = True,
    autoInit: Annotated[bool, "Start with a README, so that branches can be made."] = True,
) -> str:
    """Create a repository."""
    destination = await _resolve_destination(call.state, organization, name)
    if not private:
        await confirm_public_repository(destination.full_name)
    path = url_path("orgs", organization, "repos") if organization else "/user/repos"
    body = drop_none(
        name=destination.name, description=description, private=private, auto_init=autoInit
    )
    verify_write = build_new_resource_verifier(destination.api, destination.build_path())
    created, note = await destination.api.write_verified("POST", path, body, verify=verify_write)
    return f"Created {_format_repository(created)}{note}"


@tool(Effect.WRITE)
async def fork_repository(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    organization: Organization = None,
) -> str:
    """Fork a repository."""
    source = call.state.resolve_repo(owner, repo)
    fork = await _resolve_destination(call.state, organization, source.name)
    body = drop_none(organization=organization or None)
    verify_write = build_state_verifier(source.api, fork.build_path(), {"fork": True})
    created, note = await source.api.write_verified(
        "POST", source.build_path("forks"), body, verify=verify_write
    )
    # If a fork exists, GitHub returns it, whatever its name.
    source.api.allowlist.require_allowed(
        str(created["full_name"]), "The fork has another name, which"
    )
    return (
        f"Forked {source} to {_format_repository(created)}\n"
        f"Its files may take a minute to appear.{note}"
    )


async def _resolve_destination(github: GitHubState, organization: str | None, name: str) -> Repo:
    return github.resolve_repo(
        organization or str((await github.api.get_json("/user"))["login"]), name
    )


def _format_repository(repository: Json) -> str:
    return (
        f"{repository['full_name']} ({'private' if repository['private'] else 'public'}), "
        f"default branch {repository['default_branch']}. Clone: {repository['clone_url']}"
    )


@tool(Effect.WRITE)
async def create_branch(
    call: Call[GitHubState],
    branch: str,
    owner: OptionalString = None,
    repo: OptionalString = None,
    from_branch: Annotated[
        OptionalString, "Or a tag or commit. Default: the default branch."
    ] = None,
) -> str:
    """Create a branch."""
    target, branch = call.state.resolve_repo(owner, repo), parse_branch_name(branch)
    start = from_branch or await target.get_default_branch()
    sha = await resolve_commit_sha(target, start)
    ref_path = target.build_path("git", "ref", "heads", *branch.split("/"))
    verify_write = build_state_verifier(target.api, ref_path, {"object.sha": sha})
    body = {"ref": f"refs/heads/{branch}", "sha": sha}
    _, note = await target.api.write_verified(
        "POST", target.build_path("git", "refs"), body, verify=verify_write
    )
    return f"Created branch {branch} from {start} at {shorten_sha(sha)}.{note}"


@tool(Effect.READ, paged=True)
async def list_branches(
    call: Call[GitHubState], owner: OptionalString = None, repo: OptionalString = None
) -> str:
    """List branches."""
    target = call.state.resolve_repo(owner, repo)
    return await Paginator(target.api, target.build_path("branches")).render_page(
        call.page,
        lambda item: format_row(
            item["name"], shorten_sha(item["commit.sha"]), item["protected"] and "protected"
        ),
        "branches",
        row_count=MAX_PAGE_SIZE,
    )


TOOLS = [create_repository, fork_repository, create_branch, list_branches]
