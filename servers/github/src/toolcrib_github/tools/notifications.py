"""Notifications."""

from toolcrib_shared import Call, Effect, Piece, tool
from toolcrib_shared.addresses import url_path
from toolcrib_shared.upstream import Json, Refused

from ..api.pagination import Paginator
from ..api.timestamps import parse_timestamp
from ..api.write_verification import build_state_verifier
from ..formatting import format_datetime, format_row, get_repository_name
from ..state import GitHubState
from .arguments import IsoTime, PositiveInt


@tool(Effect.READ, paged=True)
async def list_notifications(
    call: Call[GitHubState],
    include_read: bool = False,
    participating: bool = False,
    since: IsoTime = None,
) -> str:
    """List your notifications, newest first."""
    api = call.state.api
    params = {
        "all": include_read,
        "participating": participating,
        "since": parse_timestamp(since, "since"),
    }
    paginator = Paginator(api, "/notifications", params, max_page_size=50, spans_repositories=True)
    paginator.predicate = lambda item: api.allowlist.is_allowed(get_repository_name(item))
    return await paginator.render_page(call.page, _format_notification, "notifications")


def _format_notification(item: Json) -> list[Piece]:
    is_numbered = item["subject.type"] in ("Issue", "PullRequest")
    number = f"#{str(item['subject.url']).rpartition('/')[2]}" if is_numbered else ""
    return format_row(
        item["id"],
        not item["unread"] and "read",
        format_datetime(item["updated_at"]),
        item["reason"],
        item["subject.type"],
        get_repository_name(item) + number,
        item["subject.title"],
    )


@tool(Effect.WRITE)
async def mark_notification_read(call: Call[GitHubState], notification_id: PositiveInt) -> str:
    """Mark a notification as read."""
    api, path = call.state.api, url_path("notifications", "threads", notification_id)
    api.allowlist.require_allowed(
        get_repository_name(await api.get_json(path)), "That notification"
    )
    verify_write = build_state_verifier(api, path, {"unread": False})
    try:
        _, note = await api.write_verified("PATCH", path, verify=verify_write)
    except Refused as error:
        if error.reply.status != 304:
            raise
        return "It was read already."
    return f"Marked as read.{note}"


TOOLS = [list_notifications, mark_notification_read]
