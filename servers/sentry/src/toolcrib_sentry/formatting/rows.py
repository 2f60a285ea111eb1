"""One-line formatting of issues, events, tags, releases and commits."""

import re
from collections.abc import Iterator

from toolcrib_shared import count
from toolcrib_shared.upstream import Json

from .redaction import redact_value
from .values import (
    Verbosity,
    format_timestamp,
    format_value,
    iter_pairs,
    join_nonempty,
    prefix_if_present,
)

_MINUTE_FORMAT = "%Y-%m-%d %H:%MZ"
_ARCHIVE_LABELS = {"archived_until_escalating": "until it escalates", "archived_forever": "forever"}
_EVENT_TAGS = ("environment", "release", "user", "user.id", "server_name", "transaction")


def format_status(issue: Json) -> str:
    """Format the status in update_issue's terms: the API's "ignored" becomes "archived"."""
    status, substatus = format_value(issue["status"]), format_value(issue["substatus"])
    details = issue["statusDetails"]
    if status == "ignored":
        until = join_nonempty(
            *_iter_archive_conditions(details), separator=" or "
        ) or _ARCHIVE_LABELS.get(substatus, "")
        return join_nonempty("archived", until, separator=" ")
    if status == "resolved":
        resolution = (
            ("in the next release" if details["inNextRelease"] else "")
            or prefix_if_present(
                "in commit ", format_value(details["inCommit"]["id"] or details["inCommit"])
            )
            or prefix_if_present("in release ", format_value(details["inRelease"]))
        )
        return join_nonempty(status, resolution, separator=" ")
    return f"{status} ({substatus})" if substatus else status


def _iter_archive_conditions(details: Json) -> Iterator[str]:
    yield prefix_if_present("until ", format_timestamp(details["ignoreUntil"], _MINUTE_FORMAT))
    for prefix, noun in (("ignore", "event"), ("ignoreUser", "user")):
        if number := details[f"{prefix}Count"].integer:
            window = details[f"{prefix}Window"].integer
            window_text = f" in {count(window, 'minute')}" if window else ""
            yield f"until {count(number, f'more {noun}')}{window_text}"


def format_state(issue: Json) -> str:
    assignee = issue["assignedTo"]
    name = format_value(assignee["email"] or assignee["name"] or assignee["id"])
    return join_nonempty(
        format_status(issue),
        prefix_if_present("priority ", format_value(issue["priority"])),
        prefix_if_present(
            "assigned to team " if assignee["type"].text == "team" else "assigned to ", name
        ),
    )


def format_counts(issue: Json) -> str:
    events, users = issue["count"].integer, issue["userCount"].integer
    # In a search, firstSeen is only the first event within the period.
    first_seen = issue["lifetime"]["firstSeen"] or issue["firstSeen"]
    return join_nonempty(
        "" if events is None else count(events, "event"),
        count(users, "user") if users else "",
        prefix_if_present("first ", format_timestamp(first_seen, _MINUTE_FORMAT)),
        prefix_if_present("last ", format_timestamp(issue["lastSeen"], _MINUTE_FORMAT)),
    )


def format_issue_row(name: str, issue: Json) -> str:
    level = "" if issue["level"].text == "error" else format_value(issue["level"])
    metadata = issue["metadata"]
    location = join_nonempty(
        format_value(metadata["filename"]), format_value(metadata["function"]), separator=" in "
    )
    return join_nonempty(
        f"{name} {format_value(issue['title'])}",
        format_value(issue["culprit"], 100) or location,
        format_counts(issue),
        # As in Sentry's own list, a substatus such as "regressed" implies "unresolved".
        join_nonempty(level, re.sub(r"^unresolved \((\w+)\)", r"\1", format_state(issue))),
        separator=" | ",
    )


def format_event_row(event: Json) -> str:
    tags = [(key, value) for key, value in iter_pairs(event["tags"]) if key in _EVENT_TAGS]
    # GlitchTip uses snake_case for these fields, in this list only.
    name, timestamp = event["eventID"] or event["id"], event["dateCreated"] or event["date_created"]
    start = join_nonempty(
        format_value(name), format_timestamp(timestamp), format_value(event["title"]), separator=" "
    )
    return join_nonempty(start, Verbosity().format_fields(tags), separator=" | ")


def format_tag_value_row(key: str, value: Json) -> str:
    text = format_value(Json(redact_value(key, value["value"].value))) or "(none)"
    last_seen = prefix_if_present("last ", format_timestamp(value["lastSeen"], _MINUTE_FORMAT))
    return f"{text} | {join_nonempty(count(int(value['count']), 'event'), last_seen)}"


def format_tag_row(tag: Json) -> str:
    key, top_values, total = (
        format_value(tag["key"]),
        list(tag["topValues"])[:5],
        tag["totalValues"].integer,
    )
    shares = [
        (format_value(Json(redact_value(key, value["value"].value)), 80) or "(none)")
        + (f" {int(value['count']) / total:.0%}" if total else "")
        for value in top_values
    ]
    top_count = sum(int(value["count"]) for value in top_values)
    return f"{key}: {join_nonempty(*shares, '…' if top_count < (total or 0) else '')}"


def format_release_row(release: Json, projects: list[str]) -> str:
    deploy, commits = release["lastDeploy"], release["commitCount"].integer
    new_issues = release["newGroups"].integer
    deployed = join_nonempty(
        format_value(deploy["environment"]),
        format_timestamp(deploy["dateFinished"], _MINUTE_FORMAT),
        separator=" ",
    )
    details = join_nonempty(
        prefix_if_present("created ", format_timestamp(release["dateCreated"], _MINUTE_FORMAT)),
        prefix_if_present("deployed to ", deployed),
        count(commits, "commit") if commits else "",
        count(new_issues, "new issue") if new_issues else "",
    )
    return join_nonempty(
        format_value(release["version"], 250), join_nonempty(*projects), details, separator=" | "
    )


def format_commit_row(commit: Json, author: Json) -> str:
    subject = format_value(Json(commit["message"].text.partition("\n")[0]))
    details = join_nonempty(
        format_value(author["name"] or author["email"]),
        format_timestamp(commit["dateCreated"], _MINUTE_FORMAT),
        format_value(commit["pullRequest"]["externalUrl"]),
    )
    name = join_nonempty(
        format_value(commit["repository"]["name"]), format_value(commit["id"]), separator="@"
    )
    return join_nonempty(f"{name} {subject}", details, separator=" | ")


def format_comment_row(comment: Json, verbosity: Verbosity) -> str:
    author = format_value(comment["user"]["name"] or comment["user"]["email"])
    attribution = join_nonempty(author, format_timestamp(comment["dateCreated"], _MINUTE_FORMAT))
    return f"Comment ({attribution}): {verbosity.format_value(comment['data']['text'], 500)}"


def format_team_row(team: Json) -> str:
    return f"team:{format_value(team['id'])} #{format_value(team['slug'])}"


def format_member_row(member: Json) -> str:
    """Format a member by user id. The membership's own id is not a valid assignee."""
    name, email = format_value(member["name"]), format_value(member["email"])
    user_id = format_value(member["user"]["id"])
    return join_nonempty(f"user:{user_id}", name if name != email else "", email, separator=" ")
