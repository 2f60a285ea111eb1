"""Creates, switches, renames and deletes branches and tags."""

from toolcrib_shared import NotFound, ToolError, did_you_mean

from ..formatting import join_lines
from ..process.runner import GitError
from ..repo.repository import BACKUP_REF_PREFIX, Repository
from .backup_refs import (
    create_backup_ref,
    list_affected_paths,
    prepare_checkout,
)
from .rollback import roll_back_on_interruption
from .staging.commit import encode_message


def resolve_local_ref(repo: Repository, name: str, kind: str = "branch") -> str:
    """Return the object id of a local branch or tag. Raise `NotFound` if it is missing."""
    namespace = "refs/heads" if kind == "branch" else "refs/tags"
    if object_id := repo.resolve_revision(f"{namespace}/{repo.validate_ref_name(name, kind)}"):
        return object_id
    ref_names = repo.git.read_output(
        "for-each-ref", "--format=%(refname:lstrip=2)", namespace
    ).split()
    raise NotFound(f"There is no local {kind} {name}.{did_you_mean(name, ref_names[:2000])}")


def create_branch(repo: Repository, name: str, base: str | None, *, checkout: bool) -> str:
    repo.validate_ref_name(name)
    if checkout and not base and not repo.resolve_revision("HEAD"):
        repo.git.run("switch", "--quiet", "--create", name)
        return f"On {name}, no commits yet."
    # Given an id, git sets no upstream: a branch made from origin/main must not push to main.
    commit = repo.resolve_commit(base or "HEAD")
    if checkout:
        output = _run_switch(repo, commit, name, "--create", name, commit)
        return join_lines(f"Created and switched to {name} at {repo.describe_commit()}", output)
    output = repo.git.run("branch", "--no-track", name, commit)
    return join_lines(
        f"Created {name} at {repo.describe_commit(commit)}", "Not switched to it.", output
    )


def switch_branch(repo: Repository, name: str) -> str:
    remotes = repo.config.list_subsections("remote", "url")
    on_remotes = (repo.resolve_revision(f"refs/remotes/{remote}/{name}") for remote in remotes)
    is_plain = not name.startswith("-") and name != "HEAD" and not set(name) & set("~^:@")
    local = repo.resolve_revision(f"refs/heads/{name}") if is_plain else ""
    if commit := local or (
        is_plain and not repo.resolve_revision(name) and next(filter(None, on_remotes), "")
    ):
        output = _run_switch(repo, commit, name, "--guess", name)
        return join_lines(f"Switched to {name} at {repo.describe_commit()}", output)
    commit = repo.resolve_commit(name)
    output = _run_switch(repo, commit, None, "--detach", commit)
    hint = "To commit here, use git_create_branch with checkout=true."
    return join_lines(f"Detached HEAD at {repo.describe_commit()}", hint, output)


def _run_switch(repo: Repository, commit: str, name: str | None, *arguments: str) -> str:
    head = repo.resolve_revision("HEAD")
    affected = list_affected_paths(repo, "diff", head or repo.get_empty_tree(), commit)
    paths = prepare_checkout(repo, affected)
    branch = repo.get_branch()
    note = back_up_if_unreachable(repo, head) if head != commit and not branch else ""

    def has_switched() -> bool:
        return (repo.resolve_revision("HEAD"), repo.get_branch()) != (head, branch)

    refs = [f"refs/heads/{name}"] if name else []
    with roll_back_on_interruption(repo, paths, refs=refs, is_complete=has_switched):
        failed, output = repo.git.try_run("switch", "--quiet", *arguments)
    # A post-checkout hook can fail the command, after the switch has completed.
    if failed and not has_switched():
        raise GitError("switch", output)
    return join_lines("A hook then failed:" if failed else "", output, note)


def back_up_if_unreachable(repo: Repository, commit: str) -> str:
    """Back up a detached HEAD that no ref reaches and return the recovery hint."""
    if repo.git.read_output(
        "rev-list", "-1", commit, "--not", "--branches", "--tags", "--remotes", "--"
    ):
        ref = create_backup_ref(repo, commit, "detached")
        return (
            f'Some commits are on no branch. To keep them: git_create_branch(base_branch="{ref}").'
        )
    return ""


def rename_branch(repo: Repository, name: str, new_name: str) -> str:
    output = repo.git.as_uninterruptible().run(
        "branch", "--move", repo.validate_ref_name(name), repo.validate_ref_name(new_name)
    )
    return join_lines(f"Renamed {name} to {new_name}.", output)


def delete_branch(repo: Repository, name: str) -> str:
    commit = resolve_local_ref(repo, name)
    if name == repo.get_branch():
        raise ToolError(f"{name} is the current branch. Switch to another first.")
    ref = create_backup_ref(repo, commit, "branch")
    output = repo.git.run("branch", "--quiet", "--delete", "--force", name)
    recovery_hint = f'git_create_branch(branch_name="{name}", base_branch="{ref}")'
    return join_lines(f"Deleted {name}. To restore it: {recovery_hint}.", output)


def create_tag(repo: Repository, name: str, target: str, message: str | None) -> str:
    commit = repo.resolve_commit(target)
    repo.validate_ref_name(name, "tag")
    if target.startswith(BACKUP_REF_PREFIX) and not message:  # Restore the tag object itself.
        output = repo.git.run("update-ref", f"refs/tags/{name}", repo.resolve_revision(target), "")
    elif message or repo.config.is_enabled("tag.gpgsign"):
        text = encode_message(message or name)
        output = repo.git.run("tag", "--cleanup=verbatim", "--file=-", name, commit, stdin=text)
    else:
        output = repo.git.run("tag", name, commit)
    return join_lines(f"Tagged {repo.describe_commit(commit)} as {name}.", output)


def delete_tag(repo: Repository, name: str) -> str:
    ref = create_backup_ref(repo, resolve_local_ref(repo, name, "tag"), "tag")
    repo.git.run("tag", "--delete", name)
    recovery_hint = f'git_tag(action="create", name="{name}", target="{ref}")'
    return f"Deleted the local tag {name}. To restore it: {recovery_hint}."
