"""A file's metadata, permissions and comments."""

import html
from textwrap import indent

from toolcrib_shared import mask_secrets, one_line
from toolcrib_shared.upstream import Json

from ..api.client import DriveClient
from ..api.models import DriveFile, format_datetime, format_user
from ..api.pagination import ListRequest, Row

_METADATA_FIELDS = "createdTime,description,lastModifyingUser(me,emailAddress,displayName)"
_PERMISSION_FIELDS = (
    "id,type,role,view,emailAddress,domain,displayName,allowFileDiscovery,expirationTime"
)
_COMMENT_FIELDS = "createdTime,content,author(me,displayName)"
_VIEW_LABELS = {
    "published": " (only the published copy)",
    "metadata": " (sees the folder but cannot open it)",
}


async def describe_file(client: DriveClient, file: DriveFile) -> str:
    record = await client.call_method(
        "files.get", fileId=file.id, supportsAllDrives=True, fields=_METADATA_FIELDS
    )
    path = file.ancestors
    last_editor = record["lastModifyingUser"]
    fields = {
        "in": f"{' / '.join(folder.name for folder in path)} (id={path[-1].id})" if path else "",
        "created": format_datetime(record["createdTime"].text),
        "last changed by": format_user(last_editor) if last_editor else "",
        "description": record["description"].text,
    }
    lines = (f"{label}: {one_line(mask_secrets(text))}" for label, text in fields.items() if text)
    return "\n".join([file.row, *lines])


def build_permissions_request(file: DriveFile) -> ListRequest:
    async def format_rows(permissions: list[Json]) -> list[Row]:
        return [
            Row(permission["id"].text, one_line(_format_permission(permission)))
            for permission in permissions
        ]

    fields = f"nextPageToken,permissions({_PERMISSION_FIELDS})"
    parameters = {"fileId": file.id, "supportsAllDrives": True, "fields": fields}
    parameters["includePermissionsForView"] = "published"  # Otherwise omitted.
    return ListRequest("permissions", [parameters], format_rows, "Drive returned no permissions.")


def build_comments_request(file: DriveFile, *, open_only: bool) -> ListRequest:
    async def format_rows(threads: list[Json]) -> list[Row]:
        selected = (thread for thread in threads if not (open_only and thread["resolved"]))
        return [Row(thread["id"].text, _format_thread(thread)) for thread in selected]

    thread = (
        f"id,resolved,assigneeEmailAddress,quotedFileContent(value),"
        f"{_COMMENT_FIELDS},replies(action,{_COMMENT_FIELDS})"
    )
    parameters = {"fileId": file.id, "fields": f"nextPageToken,comments({thread})"}
    return ListRequest(
        "comments", [parameters], format_rows, "No open comments." if open_only else "No comments."
    )


def _format_permission(permission: Json) -> str:
    discovery = "who searches" if permission["allowFileDiscovery"] else "with the link"
    grantee = {
        "anyone": f"anyone {discovery}",
        "domain": f"anyone at {permission['domain']} {discovery}",
        "group": f"group {format_user(permission)}",
    }.get(permission["type"].text, format_user(permission))
    grantee += _VIEW_LABELS.get(permission["view"].text, "")
    expiry = format_datetime(permission["expirationTime"].text)
    return f"{permission['role']}: {grantee}" + (f" until {expiry}" if expiry else "")


def _format_thread(comment: Json) -> str:
    title = f"comment {comment['id']}, {'resolved' if comment['resolved'] else 'open'}"
    if assignee := comment["assigneeEmailAddress"].text:
        title += f", assigned to {one_line(assignee)}"
    if quote := comment["quotedFileContent.value"].text:
        title += f', on "{one_line(mask_secrets(html.unescape(quote)))}"'
    comments = map(_format_comment, [comment, *comment["replies"]])
    return "\n".join([title, *comments])


def _format_comment(comment: Json) -> str:
    author = one_line(format_user(comment["author"]))
    action = f" [{comment['action']}]" if comment["action"] else ""
    # Indent continuation lines, so that none can be mistaken for another user's comment.
    text = indent(comment["content"].text, "    ").removeprefix("    ")
    created = format_datetime(comment["createdTime"].text)
    return f"  {author}, {created}{action}: {text}".removesuffix(": ")
