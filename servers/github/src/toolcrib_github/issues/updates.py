"""Issue updates, with detection of the changes that GitHub silently ignores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from toolcrib_shared import ToolError, find_secrets, has_secret_masks, prepare_upload
from toolcrib_shared.upstream import Json, Refused

from ..api.client import Repo, WriteResult, drop_none
from ..api.errors import get_error_message
from ..api.write_verification import build_state_verifier, track_completed_steps
from ..formatting import get_label_names


@dataclass(frozen=True)
class IssueUpdate:
    """The changes that GitHub ignores, without an error, if the user lacks permission."""

    labels: Sequence[str] | None = None
    assignees: Sequence[str] | None = None
    milestone: int | None = None
    """0 removes the milestone."""
    add_labels: Sequence[str] = ()
    remove_labels: Sequence[str] = ()
    add_assignees: Sequence[str] = ()
    remove_assignees: Sequence[str] = ()

    def build_fields(self) -> dict[str, Any]:
        """Return the fields that replace a value, for the POST or PATCH of the issue."""
        assignees = None if self.assignees is None else normalize_logins(self.assignees)
        milestone = {} if self.milestone is None else {"milestone": self.milestone or None}
        return drop_none(labels=self.labels, assignees=assignees) | milestone

    def format_ignored_changes(self, issue: Json) -> str:
        """Return a line that lists the changes missing from `issue`, or an empty string."""
        if not (ignored_changes := list(self.iter_differences(issue))):
            return ""
        return (
            f"\nBut GitHub did not {', nor '.join(ignored_changes)}. That needs push access to the "
            "repository, and an assignee needs access too."
        )

    def iter_differences(self, issue: Json) -> Iterator[str]:
        labels = (self.labels, self.add_labels, self.remove_labels)
        yield from _iter_set_differences("label", get_label_names(issue), *labels)
        replacement = None if self.assignees is None else normalize_logins(self.assignees)
        assignees = (
            replacement,
            normalize_logins(self.add_assignees),
            normalize_logins(self.remove_assignees),
        )
        yield from _iter_set_differences(
            "assignee", issue["assignees"].collect_texts("login"), *assignees
        )
        if self.milestone is not None and self.milestone != int(issue["milestone.number"]):
            yield "change the milestone"


def normalize_logins(raw_value: Iterable[str]) -> list[str]:
    return [name.removeprefix("@") for name in raw_value]


async def prepare_body(repo: Repo, path: str, body: str | None) -> str | None:
    """Restore the masks in `body` from the current body of the item at `path`."""
    if body is None or not (has_secret_masks(body) or find_secrets(body)):
        return body
    return prepare_upload(body, str((await repo.api.get_json(path))["body"]), name="body")


async def build_state_fields(
    repo: Repo, state: str | None, reason: str | None, duplicate_of: int | None
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if duplicate_of:
        if state == "open" or reason not in (None, "duplicate"):
            raise ToolError("duplicate_of closes the issue. Omit state and state_reason.")
        original = await repo.get_json("issues", duplicate_of)
        reason, fields["duplicate_issue_id"] = "duplicate", int(original["id"])
    if reason and not state:  # GitHub ignores a reason without a state.
        state = "open" if reason == "reopened" else "closed"
    return fields | drop_none(state=state, state_reason=reason)


def _iter_set_differences(
    noun: str,
    current: list[str],
    replacement: Sequence[str] | None,
    add: Sequence[str],
    remove: Sequence[str],
) -> Iterator[str]:
    def contains_name(names: Iterable[str], name: str) -> bool:
        return name.strip().casefold() in (other.strip().casefold() for other in names)

    yield from (
        f"add {noun} {name}"
        for name in (*(replacement or ()), *add)
        if not contains_name(current, name)
    )
    for name in current:
        if contains_name(remove, name) or (
            replacement is not None and not contains_name([*replacement, *add], name)
        ):
            yield f"remove {noun} {name}"


async def apply_issue_update(
    repo: Repo, number: int, fields: dict[str, Any], update: IssueUpdate
) -> WriteResult:
    """Update an issue. Additions and removals use their own endpoints to avoid lost updates."""
    path, fields = repo.build_path("issues", number), fields | update.build_fields()
    scalar_fields: dict[str, Any] = {
        name: fields[name] for name in ("title", "body", "state") if name in fields
    }
    requests = list(_iter_requests(repo, number, fields, update))
    if not requests:
        raise ToolError("No changes were requested. Pass at least one field to update.")
    issue, note = Json(), ""
    with track_completed_steps() as completed:
        for summary, method, request_path, body, partial_update in requests:

            async def verify_write(partial_update: IssueUpdate = partial_update) -> Json | None:
                current = await build_state_verifier(repo.api, path, scalar_fields)()
                return (
                    None
                    if current is None or any(partial_update.iter_differences(current))
                    else current
                )

            try:
                issue, verification_note = await repo.api.write_verified(
                    method, request_path, body, verify=verify_write
                )
                note = note or verification_note
            except Refused as error:
                issue = Json()
                if get_error_message(error.reply) != "Label does not exist":
                    raise
            completed.append(summary)
        # The label endpoints return only the labels.
        return WriteResult(issue if issue["number"] else await repo.api.get_json(path), note)


def _iter_requests(
    repo: Repo, number: int, fields: dict[str, Any], update: IssueUpdate
) -> Iterator[tuple[str, str, str, Any, IssueUpdate]]:
    """Yield each request's summary, method, path, body and expected changes."""
    if fields:
        partial_update = IssueUpdate(update.labels, update.assignees, update.milestone)
        yield (
            f"set {', '.join(fields)}",
            "PATCH",
            repo.build_path("issues", number),
            fields,
            partial_update,
        )
    for label in update.remove_labels:
        request_path = repo.build_path("issues", number, "labels", label)
        yield (
            f"removed label {label}",
            "DELETE",
            request_path,
            None,
            IssueUpdate(remove_labels=[label]),
        )
    if names := update.add_labels:
        request_path = repo.build_path("issues", number, "labels")
        yield "added labels", "POST", request_path, {"labels": names}, IssueUpdate(add_labels=names)
    request_path = repo.build_path("issues", number, "assignees")
    if names := normalize_logins(update.remove_assignees):
        body = {"assignees": names}
        yield "removed assignees", "DELETE", request_path, body, IssueUpdate(remove_assignees=names)
    if names := normalize_logins(update.add_assignees):
        yield (
            "added assignees",
            "POST",
            request_path,
            {"assignees": names},
            IssueUpdate(add_assignees=names),
        )
