"""Prompts that embed the relevant commits and diff."""

from typing import Annotated

from toolcrib_shared import Call, Page, ToolError, fence, prompt

from .read.diff import DiffQuery
from .read.log import LogQuery
from .read.refs import list_branches
from .repo.repository import Repository
from .state import RepositoryManager

RepoPath = Annotated[str | None, "Required if there are several repositories."]


def _create_page(call: Call[RepositoryManager], fraction: float) -> Page:
    return Page(max(int((call.page.max_chars - 600) * fraction), 450))


def _format_commits(
    call: Call[RepositoryManager], repo: Repository, revision: str | None, max_count: int
) -> str:
    return fence(
        _create_page(call, 0.2).fill(
            list(LogQuery(repo=repo, revision=revision).iter_entries(max_count))
        )
    )


def _complete_argument(manager: RepositoryManager, argument: str, prefix: str) -> list[str]:
    if argument == "repo_path":
        choices = [
            manager.gate.get_display_path(repo_root) for repo_root in manager.list_repositories()
        ]
    elif len(manager.list_repositories()) == 1:
        rows = list_branches(manager.open_for_read(None), "all", None, None)
        choices = [row.removeprefix("* ").split()[0] for row in rows]
    else:
        choices = []
    return [choice for choice in choices if choice.startswith(prefix)]


@prompt(complete=_complete_argument)
def commit_message(call: Call[RepositoryManager], repo_path: RepoPath = None) -> str:
    """Write a commit message for the staged changes, in the repository's own style."""
    repo = call.state.open_for_read(repo_path)
    if not repo.git.read_nul_separated("diff", "--cached", "--name-only"):
        raise ToolError("Nothing is staged. Stage the changes to describe first.")
    return (
        "Write a commit message for the staged changes: a short subject in the style of the "
        "recent commits, then why the change was made. Say so if it should be several commits. "
        "If the diff is truncated, read the rest with git_diff_staged. Do not commit yet.\n\n"
        f"Recent commits:\n{_format_commits(call, repo, None, 10)}\n\n"
        f"Staged:\n{fence(DiffQuery(repo, ['--cached']).render_page(_create_page(call, 0.75)))}"
    )


@prompt(complete=_complete_argument)
def review_branch(
    call: Call[RepositoryManager],
    branch: Annotated[str, "The branch to review."] = "HEAD",
    base: Annotated[str | None, "What it will be merged into. Default: the main branch."] = None,
    repo_path: RepoPath = None,
) -> str:
    """Review what a branch adds to its base."""
    repo = call.state.open_for_read(repo_path)
    default_bases = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
    if not (base := base or next(filter(repo.resolve_revision, default_bases), None)):
        raise ToolError("Pass base: this repository has no main or master branch.")
    diff = DiffQuery(repo, [repo.resolve_range(f"{base}...{branch}")]).render_page(
        _create_page(call, 0.75)
    )
    return (
        f"Review {branch} against {base}. Look for bugs, missing tests and unintended changes. "
        "List findings by severity, each with its file and line. If the diff is truncated, read "
        f'the rest with git_diff(target="{base}...{branch}"). Change nothing.\n\n'
        f"Commits:\n{_format_commits(call, repo, f'{base}..{branch}', 50)}\n\n"
        f"Changes:\n{fence(diff)}"
    )


PROMPTS = [commit_message, review_branch]
