"""Validation of branch, tag and commit names, and of repository paths."""

import re

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json

from ..api.client import Repo, gather_or_cancel

_INVALID_REF = re.compile(r"[\x00-\x20\x7f:?*\[\\]|\.\.|^$")
_MIN_SHA_CHARS = 7


def validate_ref(ref: str) -> str:
    """Return `ref` if it is a valid name. A colon, for example, would address a fork."""
    if _INVALID_REF.search(ref):
        raise ToolError(f"{ref[:200]!r} is not the name of a branch, tag or commit.")
    return ref


def parse_branch_name(branch: str) -> str:
    return validate_ref(branch.removeprefix("refs/heads/"))


def split_path(path: str) -> list[str]:
    """Split `path` into components. The repository root has none."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or "\0" in path:
        raise ToolError(f"{path[:200]!r} is not a path inside the repository.")
    return parts


def is_same_sha(prefix: str, full_sha: Json | str) -> bool:
    """Compare by prefix, because results show abbreviated SHAs."""
    if not re.fullmatch(f"[0-9a-fA-F]{{{_MIN_SHA_CHARS},64}}", prefix):
        raise ToolError(f"{prefix[:100]!r} is not a SHA. Pass at least its first 7 characters.")
    return str(full_sha).startswith(prefix.lower())


async def resolve_commit_sha(repo: Repo, ref: str) -> str:
    """Resolve a branch, tag or abbreviated SHA to a full SHA."""
    return str((await repo.get_json("commits", validate_ref(ref), per_page=1))["sha"])


async def resolve_cross_fork_ref(repo: Repo, ref: str) -> str:
    """Validate `ref`. For `owner:ref`, that owner's fork must also be allowed."""
    owner, colon, name = ref.partition(":")
    if not colon:
        return validate_ref(ref)
    validate_ref(name)
    if owner.lower() == repo.owner.lower():
        return name
    fork = Repo(repo.api, repo.api.allowlist.resolve_name(owner, repo.name))
    if repo.api.allowlist.globs:
        # GitHub uses the owner's fork whatever its name, so verify that it is this one.
        await _require_same_network(repo, fork)
    return f"{fork.owner}:{name}"


async def resolve_pull_head(repo: Repo, head: str, head_repo: Repo | None) -> dict[str, str]:
    """Return the `head` and `head_repo` fields for a new pull request."""
    prefix, colon, branch = head.rpartition(":")
    if colon and "/" in prefix and not head_repo:  # The form in our results.
        head_repo = Repo(repo.api, repo.api.allowlist.resolve_name(None, prefix))
    if not head_repo:
        return {"head": await resolve_cross_fork_ref(repo, head)}
    if colon and prefix.lower() not in (head_repo.owner.lower(), head_repo.full_name.lower()):
        raise ToolError(f"head is in {prefix[:200]}, but head_repo is {head_repo}.")
    if head_repo.full_name.lower() == repo.full_name.lower():
        return {"head": validate_ref(branch)}
    await _require_same_network(repo, head_repo)
    return {"head": f"{head_repo.owner}:{validate_ref(branch)}", "head_repo": head_repo.full_name}


async def _require_same_network(repo: Repo, fork: Repo) -> None:
    records = await gather_or_cancel(repo.get_json(), fork.get_json())
    if len(set(map(_get_network_root, records))) > 1:
        raise ToolError(f"{fork} and {repo} are not forks of one repository.")


def _get_network_root(repository: Json) -> str:
    return str(repository["source.full_name"] or repository["full_name"])
