"""Repository files as resources, with the URIs that github-mcp-server uses."""

from toolcrib_shared import Call, Listed, Media, resource

from .repository.contents import ContentRequest, read_contents
from .state import GitHubState


def list_repository_resources(github: GitHubState) -> list[Listed]:
    return [Listed(f"repo://{name}/contents/", name) for name in github.api.allowlist.exact_names]


def complete_name(github: GitHubState, argument: str, prefix: str) -> list[str]:
    """Complete `owner` or `repo` from the allowlist, without a request."""
    names = [name.split("/") for name in github.api.allowlist.exact_names]
    values = {"owner": [owner for owner, _ in names], "repo": [repo for _, repo in names]}
    return sorted({value for value in values.get(argument, []) if value.startswith(prefix.lower())})


async def _read_resource(
    call: Call[GitHubState], owner: str, repo: str, path: str, ref: str
) -> str | Media:
    return await read_contents(
        call.state.resolve_repo(owner, repo),
        ContentRequest(path, ref, include_binary=True),
        call.page,
    )


@resource(
    "repo://{owner}/{repo}/contents/{+path}",
    listing=list_repository_resources,
    complete=complete_name,
)
async def file(call: Call[GitHubState], owner: str, repo: str, path: str) -> str | Media:
    """A file or directory on the default branch."""
    return await _read_resource(call, owner, repo, path, "")


@resource("repo://{owner}/{repo}/refs/heads/{branch}/contents/{+path}", complete=complete_name)
async def file_on_branch(
    call: Call[GitHubState], owner: str, repo: str, branch: str, path: str
) -> str | Media:
    """A file or directory on a branch. Write a slash in its name as %2F."""
    return await _read_resource(call, owner, repo, path, branch)


@resource("repo://{owner}/{repo}/sha/{sha}/contents/{+path}", complete=complete_name)
async def file_at_commit(
    call: Call[GitHubState], owner: str, repo: str, sha: str, path: str
) -> str | Media:
    """A file or directory at a commit."""
    return await _read_resource(call, owner, repo, path, sha)


RESOURCES = [file, file_on_branch, file_at_commit]
