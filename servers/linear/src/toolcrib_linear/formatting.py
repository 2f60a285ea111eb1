"""Formats tickets and comments as text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, get_args

from toolcrib_shared import Piece, Quoted, one_line
from toolcrib_shared.upstream import Json

Priority = Literal["none", "urgent", "high", "medium", "low"]
PRIORITIES: tuple[str, ...] = get_args(Priority)
"""Indexed by Linear's priority number."""
SHORT_ID_CHARS = 8
TicketPredicate = Callable[[Json], bool]

_INVERSE_RELATIONS = {"blocks": "blocked by", "duplicate": "duplicated by"}
_RELATIONS = {"duplicate": "duplicate of"}
_CONNECTIONS = {
    "children": "sub-tickets",
    "relations": "relations",
    "inverseRelations": "incoming relations",
    "attachments": "links",
}


def join_columns(columns: Iterable[str]) -> str:
    return one_line(" | ".join(column for column in columns if column))


def _format_field(name: str, value: Json) -> str:
    return f"{name} {value}" if value else ""


def _format_time(value: Json) -> str:
    return value.text[:16].replace("T", " ") + "Z"


def format_ticket_row(ticket: Json) -> str:
    priority = ticket["priority"].value
    labels = ticket["labels.nodes"].collect_texts("name")
    if ticket["labels.pageInfo.hasNextPage"]:
        labels.append("and more")
    return join_columns(
        [
            f"{ticket['identifier']} {ticket['title']}",
            ticket["state.name"].text,
            PRIORITIES[int(priority)] if priority in (1, 2, 3, 4) else "",
            f"@{ticket['assignee.displayName']}" if ticket["assignee"] else "",
            ", ".join(labels),
        ]
    )


def _format_reference(relation: str, ticket: Json) -> str:
    return one_line(
        f"{relation}: {ticket['identifier']} {ticket['title']} | {ticket['state.name']}"
    )


def iter_summary_lines(ticket: Json, is_allowed: TicketPredicate) -> Iterator[str]:
    yield format_ticket_row(ticket)
    yield ticket["url"].text
    yield join_columns(
        [
            "in the trash" if ticket["trashed"] else "archived" if ticket["archivedAt"] else "",
            "" if ticket["assignee"] else "unassigned",
            _format_field("project", ticket["project.name"]),
            _format_field("cycle", ticket["cycle.number"]),
            _format_field("estimate", ticket["estimate"]),
            _format_field("due", ticket["dueDate"]),
            _format_field("branch", ticket["branchName"]),
        ]
    )
    if is_allowed(ticket["parent"]):
        yield _format_reference("parent", ticket["parent"])


def iter_ticket_pieces(
    ticket: Json, comments: Sequence[Json], is_allowed: TicketPredicate
) -> Iterator[Piece]:
    yield from map(Quoted, iter_summary_lines(ticket, is_allowed))
    creator = f" by @{ticket['creator.displayName']}" if ticket["creator"] else ""
    created, updated = _format_time(ticket["createdAt"]), _format_time(ticket["updatedAt"])
    yield Quoted(one_line(f"created {created}{creator}, updated {updated}"))
    for relation, other in _iter_related_tickets(ticket):
        if is_allowed(other):
            yield Quoted(_format_reference(relation, other))
    for attachment in ticket["attachments.nodes"]:
        yield Quoted(one_line(f"link: {attachment['url']} {attachment['title']}"))
    for field, name in _CONNECTIONS.items():
        if ticket[field]["pageInfo.hasNextPage"]:
            yield f"[Only the first 100 {name} are shown.]"
    if ticket["description"]:
        yield from ("Description:", Quoted(ticket["description"].text))
    for comment in comments:
        # The header is outside the tags, so that no comment can imitate the start of another.
        yield from (_format_comment_header(comment), Quoted(_format_comment(comment)))


def _iter_related_tickets(ticket: Json) -> Iterator[tuple[str, Json]]:
    for child in ticket["children.nodes"]:
        yield "sub-ticket", child
    for relation in ticket["relations.nodes"]:
        kind = relation["type"].text
        yield _RELATIONS.get(kind, kind), relation["relatedIssue"]
    for relation in ticket["inverseRelations.nodes"]:
        kind = relation["type"].text
        yield _INVERSE_RELATIONS.get(kind, kind), relation["issue"]


def _format_comment_header(comment: Json) -> str:
    header = f"Comment {comment['id'].text[:SHORT_ID_CHARS]}, {_format_time(comment['createdAt'])}"
    parent_id = comment["parent.id"].text[:SHORT_ID_CHARS]
    return f"{header}, reply to {parent_id}:" if parent_id else f"{header}:"


def _format_comment(comment: Json) -> str:
    if comment["user"]:
        author = f"@{comment['user.displayName']}"
    elif comment["externalUser"]:
        author = f"{comment['externalUser.name']} (external)"
    else:
        author = f"{comment['botActor.name'] or 'unknown'} (app)"
    return f"{one_line(author)}: {comment['body']}"
