"""Lists branches, tags, remotes, stashes, worktrees and backup refs."""

import os
from collections.abc import Iterator, Sequence

from toolcrib_shared.files import printable

from ..process.urls import redact_urls
from ..repo.repository import BACKUP_REF_PREFIX, Repository

_BRANCH_REFS = {
    "local": ["refs/heads"],
    "remote": ["refs/remotes"],
    "all": ["refs/heads", "refs/remotes"],
}
_UPSTREAM = "%(if)%(upstream)%(then) (%(upstream:short)%(upstream:track))%(end)"


def _list_refs(
    repo: Repository, row_format: str, order: str, arguments: Sequence[str]
) -> list[str]:
    output = repo.git.read_output(
        "for-each-ref", f"--format={row_format}", f"--sort={order}", *arguments
    )
    return [printable(line.strip()) for line in output.split("\n") if line.strip()]


def list_branches(
    repo: Repository, kind: str, contains: str | None, not_contains: str | None
) -> list[str]:
    """List branches, most recently committed first."""
    conditions = {"--contains": contains, "--no-contains": not_contains}
    filters = [
        f"{option}={repo.resolve_commit(commit)}" for option, commit in conditions.items() if commit
    ]
    row = f"%(HEAD) %(refname:lstrip=2) %(objectname:short) %(committerdate:short){_UPSTREAM}"
    row_format = f"%(if)%(symref)%(then)%(else){row}%(end)"
    return _list_refs(repo, row_format, "-committerdate", [*filters, *_BRANCH_REFS[kind]])


def list_tags(repo: Repository) -> list[str]:
    commit = "%(if)%(*objectname)%(then)%(*objectname:short)%(else)%(objectname:short)%(end)"
    row_format = f"%(refname:lstrip=2) {commit} %(creatordate:short) %(subject)"
    return _list_refs(repo, row_format, "-creatordate", ["refs/tags"])


def list_backups(repo: Repository) -> list[str]:
    return _list_refs(repo, "%(refname) %(subject)", "-refname", [BACKUP_REF_PREFIX])


def list_stashes(repo: Repository) -> list[str]:
    if not repo.resolve_revision("refs/stash"):
        return []
    output = repo.git.read_output(
        "reflog", "show", "--no-color", "--format=%cs %gs", "refs/stash", "--"
    )
    return [f"stash@{{{n}}} {printable(line)}" for n, line in enumerate(output.split("\n"))]


def list_remotes(repo: Repository) -> list[str]:
    def format_row(name: str) -> str:
        url, push_url = (repo.config.get(f"remote.{name}.{key}") for key in ("url", "pushurl"))
        return f"{name} {redact_urls(url)}" + (
            f" (push: {redact_urls(push_url)})" if push_url else ""
        )

    return [printable(format_row(name)) for name in repo.config.list_subsections("remote", "url")]


def iter_worktree_records(repo: Repository) -> Iterator[dict[str, str]]:
    for record in repo.git.read_output("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        yield dict(field.partition(" ")[::2] for field in record.split("\0"))


def list_worktrees(repo: Repository) -> list[str]:
    def format_row(fields: dict[str, str]) -> str:
        branch = fields.get("branch", "").removeprefix("refs/heads/")
        flags = [flag for flag in ("bare", "detached", "locked", "prunable") if flag in fields]
        columns = [fields["worktree"], fields.get("HEAD", "")[:9], branch, *flags]
        return printable(" ".join(filter(None, columns)))

    return [
        format_row(fields)
        for fields in iter_worktree_records(repo)
        if not repo.gate.get_access_level(os.path.realpath(fields["worktree"])).is_denied
    ]


LISTERS_BY_KIND = {
    "remotes": list_remotes,
    "tags": list_tags,
    "stashes": list_stashes,
    "worktrees": list_worktrees,
    "saved": list_backups,
}
