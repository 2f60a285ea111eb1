"""Creating one commit from new files, edits and deletions."""

import asyncio
import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from toolcrib_shared import NotFound, ToolError, progress
from toolcrib_shared.upstream import Json, Refused, UnclearOutcome

from ..api.client import Repo, gather_or_cancel
from ..api.write_verification import build_state_verifier
from ..formatting import shorten_sha
from .new_content import FileChange, build_content
from .refs import is_same_sha, split_path
from .trees import EMPTY_TREE, TreeCache

_REGULAR_MODE, _EXECUTABLE_MODE = "100644", "100755"
_NON_FILE_MODES = {"040000": "a directory", "120000": "a symbolic link", "160000": "a submodule"}


class CommitResult(NamedTuple):
    sha: str
    parent: str = ""
    note: str = ""


class EmptyRepositoryError(ToolError):
    """The Git data API cannot create objects until the repository has a commit."""


async def create_commit(
    repo: Repo, branch: str, message: str, changes: Sequence[FileChange]
) -> CommitResult:
    """Commit `changes` atomically. If they change nothing, `sha` equals `parent`."""
    repo.api.upstream.require_writable()
    if not message.strip():
        raise ToolError("message is empty. Pass a commit message.")
    paths = _validate_paths(changes)
    for path in paths:
        repo.api.path_rules.require_accessible(path, write=True)
    parent = await _get_branch_head(repo, branch)
    base = str((await repo.get_json("git", "commits", parent))["tree.sha"])
    trees = TreeCache(repo, base)
    old_entries = await gather_or_cancel(*(trees.find_entry(path.split("/")) for path in paths))
    planned = await gather_or_cancel(
        *(
            _plan_entry(trees, *arguments)
            for arguments in zip(paths, changes, old_entries, strict=True)
        )
    )
    try:
        entries = []
        for entry in planned:
            entries.append(await _upload_entry(repo, entry))
            progress(len(entries), len(planned), "files prepared")
        if all(change.get("delete") for change in changes) and trees.contains_only(set(paths)):
            tree = EMPTY_TREE
        else:
            base_field = {} if base == EMPTY_TREE else {"base_tree": base}
            tree = await _create_object(repo, "trees", base_field | {"tree": entries})
        if tree == base:
            return CommitResult(parent, parent)
        sha = await _create_object(
            repo, "commits", {"message": message, "tree": tree, "parents": [parent]}
        )
        return CommitResult(sha, parent, await _update_branch(repo, branch, sha))
    except Refused as error:
        raise ToolError(f"Nothing was committed. {error}{_get_commit_hint(error, paths)}") from None


async def create_first_commit(
    repo: Repo, branch: str, message: str, change: FileChange
) -> CommitResult:
    api_path = repo.build_path("contents", *split_path(change["path"]))
    body = {
        "message": message,
        "branch": branch,
        "content": _encode_base64(build_content(change, None)),
    }
    verify_write = build_state_verifier(repo.api, repo.build_path("branches", branch), {})
    result, note = await repo.api.write_verified("PUT", api_path, body, verify=verify_write)
    return CommitResult(str(result["commit.sha"]), note=note)


def _validate_paths(changes: Sequence[FileChange]) -> list[str]:
    if not changes:
        raise ToolError("files is empty. Pass at least one file.")
    paths: dict[str, None] = {}
    directories: set[str] = set()
    for change in changes:
        parts = split_path(change["path"])
        path = "/".join(parts)
        if not parts or change["path"].endswith("/") or ".git" in map(str.lower, parts):
            raise ToolError(f"{change['path']!r} cannot be the path of a file.")
        if path in paths:
            raise ToolError(f"{path} is given twice. Put all its edits in one entry.")
        paths[path] = None
        directories.update("/".join(parts[:depth]) for depth in range(1, len(parts)))
    if conflicts := directories & paths.keys():
        raise ToolError(f"{min(conflicts)} is given as both a file and a directory.")
    return list(paths)


async def _get_branch_head(repo: Repo, branch: str) -> str:
    try:
        return str((await repo.get_json("git", "ref", "heads", *branch.split("/")))["object.sha"])
    except NotFound:
        await repo.get_json()  # Raises if the repository itself is not accessible.
        raise NotFound(f"{repo} has no branch {branch}. create_branch makes one.") from None
    except Refused as error:
        if error.reply.status != 409:
            raise
    if (await repo.get_json())["fork"]:  # A first commit would not share its parent's history.
        raise ToolError(f"{repo} is still being forked. Try again in a minute.")
    raise EmptyRepositoryError(f"{repo} is empty. create_or_update_file makes a first commit.")


async def _plan_entry(
    trees: TreeCache, path: str, change: FileChange, old_entry: Json | None
) -> dict[str, Any]:
    """Return the new tree entry, with any new content as bytes, without writing it."""
    try:
        _validate_change(change, old_entry)
        if old_entry is not None and change.get("delete"):
            return {
                "path": path,
                "mode": str(old_entry["mode"]),
                "type": str(old_entry["type"]),
                "sha": None,
            }
        was_executable = old_entry is not None and old_entry["mode"] == _EXECUTABLE_MODE
        mode = _EXECUTABLE_MODE if change.get("executable", was_executable) else _REGULAR_MODE
        entry = {"path": path, "mode": mode, "type": "blob"}
        if old_entry is not None and not ("content" in change or change.get("edits")):
            return entry | {"sha": str(old_entry["sha"])}
        old_data = None if old_entry is None else await trees.read_file(old_entry)
        return entry | {"content": await asyncio.to_thread(build_content, change, old_data)}
    except ToolError as error:
        raise ToolError(f"Nothing was committed. {path}: {error}", code=error.code) from None


def _validate_change(change: FileChange, old_entry: Json | None) -> None:
    action_count = ("content" in change) + bool(change.get("edits")) + bool(change.get("delete"))
    if action_count > 1 or not (action_count or "executable" in change):
        raise ToolError("Pass exactly one of content, edits and delete.")
    if old_entry is None:
        if "content" not in change or change.get("sha"):
            raise ToolError("There is no such file on this branch.")
        return
    kind = _NON_FILE_MODES.get(str(old_entry["mode"]))
    if kind and (old_entry["type"] == "tree" or not change.get("delete")):
        raise ToolError(f"It is {kind}, not a file.")
    if change.get("sha") and not is_same_sha(change["sha"], old_entry["sha"]):
        raise ToolError(
            f"It has changed: its sha is now {shorten_sha(old_entry['sha'])}. Read it again."
        )


async def _upload_entry(repo: Repo, entry: dict[str, Any]) -> dict[str, Any]:
    """Inline UTF-8 content in the tree entry, and upload other content as a blob."""
    if (data := entry.pop("content", None)) is None:
        return entry
    if data and b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return entry | {"content": data.decode()}
    blob = {"content": _encode_base64(data), "encoding": "base64"}
    return entry | {"sha": await _create_object(repo, "blobs", blob)}


async def _create_object(repo: Repo, kind: str, body: dict[str, Any]) -> str:
    # An unreferenced object has no effect, so a lost response needs no verification.
    with suppress(UnclearOutcome):
        if sha := str(
            (await repo.api.send_write("POST", repo.build_path("git", kind), body))["sha"]
        ):
            return sha
    raise ToolError("GitHub failed, and nothing was committed. It is safe to repeat the call.")


async def _update_branch(repo: Repo, branch: str, sha: str) -> str:
    name = ("heads", *branch.split("/"))
    verify_write = build_state_verifier(
        repo.api, repo.build_path("git", "ref", *name), {"object.sha": sha}
    )
    body = {"sha": sha, "force": False}
    return (
        await repo.api.write_verified(
            "PATCH", repo.build_path("git", "refs", *name), body, verify=verify_write
        )
    ).note


def _get_commit_hint(error: Refused, paths: Sequence[str]) -> str:
    if "fast forward" in str(error).replace("-", " "):
        return " Someone else has just pushed to the branch. Review their change, then retry."
    if error.reply.status in (403, 404) and any(
        path.startswith(".github/workflows/") for path in paths
    ):
        return " Changing a workflow also needs the Workflows permission (classic: workflow)."
    return ""


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
