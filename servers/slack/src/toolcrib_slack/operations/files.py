"""Downloads a file that was shared in an accessible channel."""

from typing import NamedTuple

from toolcrib_shared import NotFound, ToolError, fence, size
from toolcrib_shared.upstream import Json

from ..api.errors import SlackError
from ..state import Workspace

MAX_FILE_BYTES = 50_000_000
DOWNLOAD_TTL_SECONDS = 120


class SlackFile(NamedTuple):
    name: str
    mime_type: str
    content: bytes


async def fetch_file(workspace: Workspace, file_id: str) -> SlackFile:
    details = await _fetch_accessible_details(workspace, file_id)
    name = details["name"].text
    workspace.path_rules.require_accessible(name)
    if details["is_external"]:
        url = (details["external_url"] or details["url_private"]).text
        raise ToolError(f"{file_id} is stored outside Slack, at:\n{fence(url)}")
    if int(details["size"]) > MAX_FILE_BYTES:
        raise ToolError(
            f"{file_id} is {size(int(details['size']))}; the limit is {size(MAX_FILE_BYTES)}."
        )
    key = (file_id, *(details[field].text for field in ("size", "updated", "edit_timestamp")))
    if (content := workspace.downloads.get(key)) is None:
        content = workspace.downloads[key] = await _download_content(workspace, details)
    return SlackFile(name, details["mimetype"].text, content)


async def _download_content(workspace: Workspace, details: Json) -> bytes:
    response = await workspace.client.download_file(details["url_private"].text, MAX_FILE_BYTES)
    # Slack responds to an unauthorized download with its sign-in page and HTTP 200.
    is_html = response.headers.get("content-type", "").startswith("text/html")
    is_html_file = "html" in details["mimetype"].text or details["filetype"].text in (
        "quip",
        "canvas",
    )
    if is_html and not is_html_file:
        raise ToolError(
            f"Slack returned a sign-in page for {details['id']}. Check the app's scope files:read."
        )
    return response.body


async def _fetch_accessible_details(workspace: Workspace, file_id: str) -> Json:
    try:
        details = (await workspace.client.call_read_method("files.info", file=file_id))["file"]
    except SlackError as error:
        if error.code not in ("file_not_found", "file_deleted", "not_visible"):
            raise
        details = Json()
    for channel_id in (*details["channels"], *details["groups"], *details["ims"]):
        if channel_id.text.startswith("D") and not workspace.channels.policy.allow_direct:
            continue
        channel = await workspace.channels.fetch_visible_channel(channel_id.text)
        if channel and workspace.channels.policy.can_read(channel):
            return details
    raise NotFound(f"No file {file_id} is shared in an accessible channel.")
