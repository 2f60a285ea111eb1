"""Reading and committing files."""

from typing import Annotated

from toolcrib_shared import Call, Effect, Media, ToolError, count, tool

from ..api.client import Repo
from ..formatting import shorten_sha
from ..repository.commits import (
    CommitResult,
    EmptyRepositoryError,
    create_commit,
    create_first_commit,
)
from ..repository.contents import ContentRequest, read_contents
from ..repository.new_content import FileChange
from ..repository.refs import parse_branch_name
from ..state import GitHubState
from .arguments import OptionalPositiveInt, OptionalString


@tool(Effect.READ, paged=True)
async def get_file_contents(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    path: str = "",
    branch: OptionalString = None,
    ref: Annotated[OptionalString, "A tag or commit, in place of branch."] = None,
    start_line: OptionalPositiveInt = None,
    end_line: OptionalPositiveInt = None,
    recursive: Annotated[bool, "List every file under a directory."] = False,
    encoding: OptionalString = None,
) -> str | Media:
    """Read a file or list a directory."""
    if start_line and end_line and end_line < start_line:
        raise ToolError("end_line is before start_line.")
    if branch and ref and branch != ref:
        raise ToolError("Pass branch or ref, not both.")
    target, reference = call.state.resolve_reference(owner, repo)
    url_ref, url_path = reference.parse_file_location()
    ref = branch or ref or url_ref
    request = ContentRequest(path or url_path, ref, start_line or 1, end_line, recursive, encoding)
    return await read_contents(target, request, call.page)


@tool(Effect.DESTRUCTIVE)
async def create_or_update_file(
    call: Call[GitHubState],
    path: str,
    content: str,
    message: str,
    branch: str,
    owner: OptionalString = None,
    repo: OptionalString = None,
    sha: Annotated[OptionalString, "Fails unless the file still has this SHA."] = None,
    encoding: OptionalString = None,
) -> str:
    """Commit one whole file. To change part of a file, use push_files."""
    target, branch = call.state.resolve_repo(owner, repo), parse_branch_name(branch)
    change = FileChange(path=path, content=content, sha=sha or "", encoding=encoding or "")
    try:
        return await _commit_changes(call.state, target, branch, message, [change])
    except EmptyRepositoryError:
        return _format_result(await create_first_commit(target, branch, message, change), branch, 1)


@tool(Effect.DESTRUCTIVE)
async def push_files(
    call: Call[GitHubState],
    branch: str,
    message: str,
    files: list[FileChange],
    owner: OptionalString = None,
    repo: OptionalString = None,
) -> str:
    """Commit files atomically to an existing branch. For each, pass content, edits (old_text must
    match once) or delete.
    """
    target = call.state.resolve_repo(owner, repo)
    if not call.state.can_delete_files and any(file.get("delete") for file in files):
        raise ToolError("Nothing was committed: this server's configuration disables delete_file.")
    return await _commit_changes(call.state, target, parse_branch_name(branch), message, files)


async def _commit_changes(
    github: GitHubState, repo: Repo, branch: str, message: str, files: list[FileChange]
) -> str:
    async with github.get_branch_lock(repo, branch):
        result = await create_commit(repo, branch, message, files)
    if result.parent in github.seen_heads:
        github.seen_heads.append(result.sha)  # The new head adds only the caller's own commit.
    return _format_result(result, branch, len(files))


def _format_result(result: CommitResult, branch: str, file_count: int) -> str:
    if result.sha == result.parent:
        return f"{branch} already has exactly that, so no commit was made."
    files = count(file_count, "file")
    return f"Committed {shorten_sha(result.sha)} to {branch} ({files}).{result.note}"


TOOLS = [get_file_contents, create_or_update_file, push_files]
