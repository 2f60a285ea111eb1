"""Fetch, pull, and changes to the configured remotes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from toolcrib_shared import NotFound, ToolError, did_you_mean
from toolcrib_shared.files import printable

from ..formatting import join_lines
from ..process.urls import redact_urls
from ..repo.repository import Repository
from .backup_refs import create_backup_ref
from .merge import merge_branch, rebase_branch

MODEL_URL_KEY = "toolcrib.addedurl"
"""Lists, in the repository's config, the remote URLs that came from the model."""
_PULL_REQUEST_REF = re.compile(r"(pull|merge-requests)/[0-9]+/head")


def resolve_remote(repo: Repository, name: str | None, *keys: str) -> str:
    """Return `name`, else the first remote set in the config `keys`, else the default one."""
    remote_names = repo.config.list_subsections("remote", "url")
    if not remote_names:
        raise NotFound('There is no remote. Add one with git_remote(action="add").')
    preferred = [*map(repo.config.get, keys), "origin", *remote_names[: len(remote_names) == 1]]
    name = name or next((choice for choice in preferred if choice in remote_names), None)
    if name is None:
        raise ToolError(f"Pass remote: one of {', '.join(remote_names)}.")
    if name not in remote_names or name.startswith("-"):
        hint = did_you_mean(name, remote_names) or f" Remotes: {', '.join(remote_names)}."
        raise NotFound(f"There is no remote {redact_urls(name)[:200]}.{hint}")
    return name


def fetch_remote(repo: Repository, remote: str | None, branch: str | None, *, prune: bool) -> str:
    remote = resolve_remote(repo, remote, f"branch.{repo.get_branch()}.remote")
    refspecs = []
    if branch:
        # An explicit refspec also works in a single-branch clone.
        source = (
            branch
            if _PULL_REQUEST_REF.fullmatch(branch)
            else f"heads/{repo.validate_ref_name(branch)}"
        )
        refspecs = [f"+refs/{source}:refs/remotes/{remote}/{branch}"]
    # fetch.pruneTags would delete the tags that were never pushed.
    options = ["--no-progress", "--no-prune-tags", *(["--prune"] if prune else [])]
    with _back_up_overwritten_refs(repo, remote) as recovery_hints:
        output = repo.git.run("fetch", *options, remote, *refspecs)
    lines = (" ".join(line.split()) for line in output.split("\n"))
    return join_lines(*lines, *recovery_hints) or "Nothing new."


@contextmanager
def _back_up_overwritten_refs(repo: Repository, remote: str) -> Iterator[list[str]]:
    """Back up the local branches and tags that a configured refspec moves or prunes."""

    def read_local_refs() -> set[str]:
        format_option = "--format=%(objectname) %(refname)"
        output = repo.git.read_output("for-each-ref", format_option, "refs/heads", "refs/tags")
        return set(output.splitlines())

    refspecs = repo.config.get_all(f"remote.{remote}.fetch")
    writes_local_refs = any(":refs/remotes/" not in refspec for refspec in refspecs)
    previous_refs = read_local_refs() if writes_local_refs else set()
    recovery_hints: list[str] = []
    try:
        yield recovery_hints
    finally:
        for line in sorted(previous_refs and previous_refs - read_local_refs()):
            object_id, name = line.split(" ", 1)
            ref = create_backup_ref(repo, object_id, "fetch")
            recovery_hints.append(f"The previous {printable(name)} is saved as {ref}.")


def pull_branch(repo: Repository, remote: str | None, branch: str | None, mode: str | None) -> str:
    current, config = repo.get_branch(), repo.config
    remote = resolve_remote(repo, remote, f"branch.{current}.remote")
    branch = branch or config.get(f"branch.{current}.merge").removeprefix("refs/heads/") or current
    if not branch:
        raise ToolError("HEAD is detached. Pass branch, or switch to one.")
    fetch_remote(repo, remote, branch, prune=False)
    tracking_ref = f"{remote}/{branch}"
    if repo.resolve_revision(tracking_ref) != repo.resolve_revision(
        f"refs/remotes/{tracking_ref}"
    ):  # A local branch has that name.
        tracking_ref = f"refs/remotes/{tracking_ref}"
    if not repo.resolve_revision("HEAD"):
        return merge_branch(repo, tracking_ref)
    counts = repo.git.read_output(
        "rev-list", "--left-right", "--count", f"HEAD...{tracking_ref}", "--"
    ).split()
    if "0" in counts:
        return merge_branch(repo, tracking_ref, "ff-only")
    key = next((key for key in (f"branch.{current}.rebase", "pull.rebase") if config.get(key)), "")
    if not mode and config.get("pull.ff") != "only" and (key or config.get("pull.ff")):
        mode = "rebase" if config.is_enabled(key) else "merge"
    if mode == "rebase":
        keeps_merges = config.get(key) in ("merges", "m")
        return rebase_branch(
            repo, tracking_ref, None, *(["--rebase-merges"] if keeps_merges else [])
        )
    if mode == "merge":
        return merge_branch(repo, tracking_ref, "ff")
    raise ToolError(
        f"Fetched, but not integrated: {current} is {counts[0]} ahead of and {counts[1]} behind "
        f'{tracking_ref}. Call again with mode="rebase" or mode="merge".'
    )


def set_remote(repo: Repository, action: str, name: str, url: str) -> str:
    """Add a remote or change its URL. The caller must have validated `url`."""
    known_urls = [
        repo.config.get(f"remote.{known}.url")
        for known in repo.config.list_subsections("remote", "url")
    ]
    if url not in known_urls:
        repo.git.run("config", "--add", MODEL_URL_KEY, redact_urls(url))
    if action == "add":
        repo.git.run("remote", "add", "--", repo.validate_ref_name(name, "remote"), url)
        return f"Added {name}: {redact_urls(url)}"
    old_url = repo.config.get(f"remote.{resolve_remote(repo, name)}.url")
    repo.git.run("remote", "set-url", "--", name, url)
    return f"{name} is now {redact_urls(url)}; it was {redact_urls(old_url)}"


def remove_remote(repo: Repository, name: str) -> str:
    url = repo.config.get(f"remote.{resolve_remote(repo, name)}.url")
    output = repo.git.as_uninterruptible().run("remote", "remove", name)
    return join_lines(f"Removed {name}, which was {redact_urls(url)}", output)
