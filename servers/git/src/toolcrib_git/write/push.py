"""Pushes one branch or tag with an explicit refspec."""

from dataclasses import dataclass

from toolcrib_shared import ToolError, checkpoint, count

from ..formatting import join_lines
from ..process.urls import is_local_url, redact_urls
from ..repo.repository import Repository
from .backup_refs import create_backup_ref
from .branches import resolve_local_ref
from .remotes import MODEL_URL_KEY, resolve_remote


@dataclass(frozen=True)
class PushPlan:
    remote: str
    urls: tuple[str, ...]
    public_urls: tuple[str, ...]
    """The `urls` of a network remote that the model added or changed."""
    source: str
    destination: str
    commit: str
    tracking_commit: str
    """The remote branch's commit at the last fetch; empty if it did not exist."""
    sets_upstream: bool

    @property
    def target(self) -> str:
        return f"{self.remote}/{self.destination.split('/', 2)[2]}"


def plan_push(
    repo: Repository,
    remote: str | None,
    branch: str | None,
    remote_branch: str | None,
    tag: str | None,
) -> PushPlan:
    if tag and (branch or remote_branch):
        raise ToolError("Push a branch or a tag, not both.")
    branch = branch or repo.get_branch()
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    remote = resolve_remote(repo, remote, *keys)
    urls = tuple(repo.git.read_output("remote", "get-url", "--push", "--all", remote).split("\n"))
    configured_urls = map(redact_urls, repo.config.get_all(f"remote.{remote}.url"))
    is_from_model = not set(configured_urls).isdisjoint(repo.config.get_all(MODEL_URL_KEY))
    public_urls = tuple(url for url in urls if is_from_model and not is_local_url(url))
    if tag:
        ref = f"refs/tags/{tag}"
        return PushPlan(
            remote,
            urls,
            public_urls,
            ref,
            ref,
            resolve_local_ref(repo, tag, "tag"),
            "",
            sets_upstream=False,
        )
    if not branch:
        raise ToolError("HEAD is detached. Create a branch with git_create_branch, and push that.")
    commit = resolve_local_ref(repo, branch)
    upstream = repo.config.get(f"branch.{branch}.merge").removeprefix("refs/heads/")
    tracks_here = repo.config.get(f"branch.{branch}.remote") == remote
    # A branch started from origin/main tracks main, but must not be pushed to it.
    follows = tracks_here and repo.config.get("push.default") in ("upstream", "tracking")
    name = repo.validate_ref_name(remote_branch or (upstream if follows and upstream else branch))
    tracking_commit = repo.resolve_revision(f"refs/remotes/{remote}/{name}")
    sets_upstream = not upstream or (tracks_here and name == branch != upstream)
    source, destination = f"refs/heads/{branch}", f"refs/heads/{name}"
    return PushPlan(
        remote, urls, public_urls, source, destination, commit, tracking_commit, sets_upstream
    )


def build_force_push_question(repo: Repository, push: PushPlan) -> str:
    if push.destination.startswith("refs/tags/"):
        raise ToolError("A tag cannot be forced. Create a tag with another name.")
    if any(push.destination in _fetch_default_branches(repo, push, url) for url in push.urls):
        raise ToolError(
            f"{push.target} is the remote's default branch, which is never force-pushed. "
            "Push to another branch, or use git_revert."
        )
    revision_range = f"{push.commit}..{push.tracking_commit or push.commit}"
    lost_commits = repo.git.read_output(
        "log", "--no-color", "--format=%h %aN: %s", revision_range, "--"
    ).splitlines()
    return join_lines(
        f"Force-push {push.commit[:9]} to {push.target} "
        f"at {', '.join(map(redact_urls, push.urls))}?",
        f"This removes {count(len(lost_commits), 'commit')} from it{':' if lost_commits else '.'}",
        *lost_commits[:10],
    )


def _fetch_default_branches(repo: Repository, push: PushPlan, url: str) -> list[str]:
    """Query the remote: the local `origin/HEAD` may be missing or stale."""
    # By name where possible, to keep credentials off the command line.
    is_fetch_url = url == repo.git.read_output("remote", "get-url", push.remote)
    response = repo.git.read_output(
        "ls-remote", "--symref", "--", push.remote if is_fetch_url else url, "HEAD"
    )
    branches = [line.split()[1] for line in response.split("\n") if line.startswith("ref: ")]
    return branches or ["refs/heads/main", "refs/heads/master"]


def send_push(repo: Repository, push: PushPlan, *, force: bool) -> str:
    options, recovery_hint = (["--set-upstream"] if push.sets_upstream else []), ""
    if force:
        if repo.resolve_revision(push.source) != push.commit:
            raise ToolError("The branch moved while the user was being asked. Call again.")
        options.append(f"--force-with-lease={push.destination}:{push.tracking_commit}")
        if push.tracking_commit:
            ref = create_backup_ref(repo, push.tracking_commit, "push")
            recovery_hint = f"The previous commit is saved as {ref}."
    refspec = f"{push.source}:{push.destination}"
    if repo.config.get("push.recursesubmodules") == "only":  # It would skip this repository.
        options.append("--recurse-submodules=on-demand")
    checkpoint()
    failed, output = repo.git.try_run("push", "--porcelain", *options, push.remote, refspec)
    lines = output.split("\n")
    routine_prefixes = ("To ", "Done", "error: failed to push", "branch '")
    notes = [line for line in lines if not line.startswith(routine_prefixes) and line != "remote:"]
    if failed:
        reasons = (line.removeprefix(f"!\t{refspec}\t") for line in notes)
        raise ToolError(
            join_lines(f"{push.target} was not pushed:", *reasons, _get_push_hint(output))
        )
    if any(line.startswith(f"=\t{refspec}") for line in lines):
        headline = f"{push.target} was already at {push.commit[:9]}."
    else:
        headline = f"{'Force-pushed' if force else 'Pushed'} {push.commit[:9]} to {push.target}."
    remote_messages = [line for line in notes if f"\t{refspec}\t" not in line]
    return join_lines(
        headline + (" It is now the upstream." if push.sets_upstream else ""),
        recovery_hint,
        *remote_messages,
    )


def _get_push_hint(output: str) -> str:
    if "(stale info)" in output:
        return "The branch has moved since it was last fetched. Use git_fetch and review it first."
    if "(fetch first)" in output or "(non-fast-forward)" in output:
        return (
            "The remote has commits that this branch lacks. "
            "Use git_pull; or force, if you rewrote them."
        )
    if "terminal prompts disabled" in output or "Permission denied (" in output:
        return "git has no credentials for it. The user must set up a credential helper or ssh key."
    return ""
