"""Compact text formats for GitHub objects. Third-party text is marked as untrusted."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from toolcrib_shared import Piece, Quoted, count
from toolcrib_shared.files import RemotePathRules
from toolcrib_shared.upstream import Json

_STATUS_LETTERS = {"added": "A", "removed": "D", "renamed": "R", "copied": "C"}


def join_nonempty(*parts: object, separator: str = " ") -> str:
    """Join the non-empty `parts` on one line, collapsing whitespace."""
    return separator.join(" ".join(str(part).split()) for part in parts if part)


def format_row(*parts: object) -> list[Piece]:
    return [Quoted(join_nonempty(*parts))]


def shorten_sha(sha: Json | str) -> str:
    return str(sha)[:12]


def format_date(time: Json) -> str:
    return format_datetime(time)[:10]


def format_datetime(time: Json) -> str:
    """Format a timestamp in UTC. Commit dates and some search results have other offsets."""
    try:
        parsed = datetime.fromisoformat(str(time))
        parsed = parsed.astimezone(UTC) if parsed.tzinfo else parsed
    except (ValueError, OverflowError):
        return ""
    return parsed.isoformat(" ")[:16]


def format_login(user: Json) -> str:
    return f"@{user['login'] or 'ghost'}"  # GitHub's name for a deleted account.


def format_field(label: str, values: Sequence[str] | Json | str) -> str:
    """Return `label: a, b`, or an empty string if there are no values."""
    text = (
        join_nonempty(values)
        if isinstance(values, Json | str)
        else join_nonempty(*values, separator=", ")
    )
    return f"{label}: {text}" if text else ""


def get_label_names(issue: Json) -> list[str]:
    return [x.value if isinstance(x.value, str) else str(x["name"]) for x in issue["labels"]]


def format_state(item: Json) -> str:
    """Format the state of an issue or pull request."""
    if item["merged_at"] or item["pull_request.merged_at"]:
        return "merged"
    if item["state"] == "closed":
        reason = item["state_reason"]
        return f"closed ({reason})" if reason and reason != "completed" else "closed"
    return "draft" if item["draft"] else "open"


def _get_closing_time(item: Json) -> Json:
    if item["state"] != "closed":
        return Json()  # A reopened issue can keep its `closed_at` and `closed_by`.
    return item["merged_at"] or item["pull_request.merged_at"] or item["closed_at"]


def format_history(item: Json) -> str:
    """Format the state with who set it and when, then who opened the item and when."""
    state, closed_at = format_state(item), _get_closing_time(item)
    user = item["merged_by"] or (item["closed_by"] if closed_at and state != "merged" else None)
    current = join_nonempty(state, user and f"by {format_login(user)}", format_datetime(closed_at))
    return f"{current}; opened by {format_author(item)} {format_datetime(item['created_at'])}"


def format_branches(pull: Json) -> str:
    head_repo, base_repo = pull["head.repo.full_name"], pull["base.repo.full_name"]
    head = str(pull["head.ref"])
    if head_repo != base_repo:
        has_same_owner = head_repo and pull["head.user.login"] == pull["base.user.login"]
        head = f"{head_repo}:{head}" if has_same_owner else str(pull["head.label"]) or head
    return f"{head} → {pull['base.ref']}"


def format_issue_row(
    issue: Json, *, repository: str = "", show_updated: bool = False
) -> list[Piece]:
    """Format an issue or pull request. The title is last, so that it cannot spoof a field."""
    state, labels = format_state(issue), get_label_names(issue)
    assignees, comment_count = issue["assignees"].collect_texts("login"), int(issue["comments"])
    later_events = join_nonempty(
        state != "open" and join_nonempty(state, format_date(_get_closing_time(issue))),
        show_updated and f"updated {format_date(issue['updated_at'])}",
        separator=", ",
    )
    return format_row(
        f"{repository}#{issue['number']}",
        issue["pull_request"] and "PR",
        later_events and f"{later_events}, opened",
        format_date(issue["created_at"]),
        format_login(issue["user"]),
        assignees and "for " + ",".join(f"@{name}" for name in assignees),
        issue["head"] and format_branches(issue).replace(" ", ""),
        labels and f"[{', '.join(labels)}]",
        comment_count and f"({count(comment_count, 'comment')})",
        issue["title"],
    )


def format_description(item: Json, *extra_fields: str) -> Quoted:
    """Format the title and metadata, then an empty line and the unmodified body."""
    fields = [
        format_field("Title", item["title"]),
        *extra_fields,
        format_field("Labels", get_label_names(item)),
        format_field("Assignees", item["assignees"].collect_texts("login")),
        format_field("Milestone", join_nonempty(item["milestone.number"], item["milestone.title"])),
    ]
    head = "\n".join(filter(None, fields))
    return Quoted(f"{head}\n\n{item['body']}" if item["body"] else head)


def format_author(item: Json) -> str:
    """Format the author's login, with the association if they are a maintainer."""
    association = str(item["author_association"]).lower()
    is_maintainer = association in ("owner", "member", "collaborator")
    return format_login(item["user"]) + (f" ({association})" if is_maintainer else "")


def format_comment(item: Json) -> list[Piece]:
    comment_id = item["id"] and f"(comment {item['id']})"
    heading = join_nonempty(format_author(item), format_datetime(item["created_at"]), comment_id)
    return [f"{heading}:", Quoted(str(item["body"]))]


def format_commit_row(commit: Json) -> list[Piece]:
    author = (
        format_login(commit["author"]) if commit["author.login"] else commit["commit.author.name"]
    )
    subject = str(commit["commit.message"]).partition("\n")[0]
    return format_row(
        shorten_sha(commit["sha"]), format_date(commit["commit.author.date"]), author, subject
    )


def format_changed_file(file: Json, patch_rules: RemotePathRules | None = None) -> Iterator[Piece]:
    """Format a file's status, and its patch if `patch_rules` is given and allows the path."""
    paths = [str(file[key]) for key in ("previous_filename", "filename") if file[key]]
    letter = _STATUS_LETTERS.get(str(file["status"]), "M")
    yield Quoted(
        f"{letter} {' → '.join(paths)} +{int(file['additions'])} -{int(file['deletions'])}"
    )
    if not patch_rules:
        return
    if any(map(patch_rules.is_denied, paths)):
        yield "[The patch is withheld: such files often contain secrets. --allow overrides this.]"
    elif file["patch"]:
        yield Quoted(str(file["patch"]))
    elif file["changes"] or letter not in "RC":
        yield "[GitHub returned no patch: the file is binary, empty or too large.]"


def build_path_filter(paths: Sequence[str]) -> Callable[[Json], bool]:
    """Build a predicate for changed files that match `paths`: files, directories or globs."""
    patterns = [path.removeprefix("./").strip("/") for path in paths]

    def matches_name(name: str) -> bool:
        return any(
            f"{name}/".startswith(f"{pattern}/") or fnmatchcase(name, pattern)
            for pattern in patterns
        )

    def matches_file(file: Json) -> bool:
        names = (str(file[key]) for key in ("filename", "previous_filename") if file[key])
        return not patterns or any(map(matches_name, names))

    return matches_file


def get_repository_name(item: Json) -> str:
    """Return the `owner/name` of a search result, sub-issue or notification."""
    name = item["full_name"] or item["repository.full_name"]
    return str(name) or "/".join(str(item["repository_url"]).split("/")[-2:])
