"""Pull request updates."""

from collections.abc import Sequence

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json

from ..api.client import Repo
from ..api.write_verification import build_state_verifier
from ..formatting import shorten_sha
from ..issues.updates import normalize_logins
from ..repository.refs import is_same_sha
from .review_threads import MARK_DRAFT, MARK_READY


async def set_draft(repo: Repo, number: int, draft: bool) -> str:
    """Set the draft state and return a summary."""
    pull, note = await repo.get_json("pulls", number), ""
    if bool(pull["draft"]) != draft:
        path, mutation = repo.build_path("pulls", number), MARK_DRAFT if draft else MARK_READY
        verify_write = build_state_verifier(repo.api, path, {"draft": draft})
        note = await repo.run_mutation(
            mutation, "Pull requests", verify_write, id=str(pull["node_id"])
        )
    return ("now a draft" if draft else "now ready for review") + note


async def change_reviewers(
    repo: Repo, number: int, reviewers: Sequence[str], *, is_requested: bool
) -> str:
    """Request reviews or remove review requests, and return a summary."""
    names = normalize_logins(reviewers)
    body = {
        "reviewers": [name for name in names if "/" not in name],
        "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
    }

    def list_ignored(pull: Json) -> list[str]:
        current = [
            *pull["requested_reviewers"].collect_texts("login"),
            *pull["requested_teams"].collect_texts("slug"),
        ]
        requested = {name.lower() for name in current}
        return [
            name for name in names if (name.rpartition("/")[2].lower() in requested) != is_requested
        ]

    async def verify_write() -> Json | None:
        pull = await repo.get_json("pulls", number)
        return None if list_ignored(pull) else pull

    path = repo.build_path("pulls", number, "requested_reviewers")
    pull, note = await repo.api.write_verified(
        "POST" if is_requested else "DELETE", path, body, verify=verify_write
    )
    ignored = list_ignored(pull)
    changed = ", ".join(name for name in names if name not in ignored) or "no one"
    warning = f", but GitHub ignored {', '.join(ignored)}" if ignored else ""
    action = "requested" if is_requested else "no longer requested"
    return f"review {action} from {changed}{warning}{note}"


def require_head(pull: Json, sha: str) -> None:
    if not is_same_sha(sha, pull["head.sha"]):
        raise ToolError(
            f"Nothing was done: the head is {shorten_sha(pull['head.sha'])}, "
            f"not {shorten_sha(sha)}. compare_commits shows what was pushed since."
        )
