"""Tab and sheet titles from the Docs and Sheets APIs, which exports do not identify.

Both APIs accept the Drive scopes, but the user's Cloud project may not have enabled them. Every
lookup is therefore optional, and returns nothing if it fails.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json

from ..api.client import DriveClient
from ..api.models import DriveFile

_TAB_FIELDS = "tabProperties(tabId,title)"
_HEADING_FIELDS = (
    "documentTab(body(content(paragraph(paragraphStyle(headingId),elements(textRun(content))))))"
)
_MAX_COMMENT_PAGES = 5


class Tab(NamedTuple):
    id: str
    title: str
    heading_titles: dict[str, str]
    """By heading id."""


def _iter_tabs(records: Json) -> Iterator[Tab]:
    for record in records:
        paragraphs = (block["paragraph"] for block in record["documentTab.body.content"])
        titles = {
            paragraph["paragraphStyle.headingId"].text: "".join(
                paragraph["elements"].collect_texts("textRun.content")
            ).strip()
            for paragraph in paragraphs
            if paragraph["paragraphStyle.headingId"]
        }
        yield Tab(record["tabProperties.tabId"].text, record["tabProperties.title"].text, titles)
        yield from _iter_tabs(record["childTabs"])


async def fetch_tabs(client: DriveClient, file: DriveFile, *, with_headings: bool) -> list[Tab]:
    """Return a Doc's tabs in reading order."""
    fields = f"{_TAB_FIELDS},{_HEADING_FIELDS}" if with_headings else _TAB_FIELDS
    mask = f"tabs({fields},childTabs({fields},childTabs({fields})))"  # Tabs nest three deep.
    with suppress(ToolError):
        response = await client.fetch_editor_file(
            "docs", file.id, fields=mask, includeTabsContent="true"
        )
        return list(_iter_tabs(response["tabs"]))
    return []


async def fetch_sheet_title(client: DriveClient, file: DriveFile, sheet_id: str) -> str | None:
    with suppress(ToolError):
        fields = "sheets(properties(sheetId,title))"
        for sheet in (await client.fetch_editor_file("sheets", file.id, fields=fields))["sheets"]:
            if (sheet["properties.sheetId"].text or "0") == sheet_id:
                return sheet["properties.title"].text
    return None


async def describe_open_comments(client: DriveClient, file: DriveFile) -> str:
    open_count, page_token = 0, None
    try:
        for _ in range(_MAX_COMMENT_PAGES):
            response = await client.call_method(
                "comments.list",
                fileId=file.id,
                pageSize=100,
                pageToken=page_token,
                fields="nextPageToken,comments(resolved)",
            )
            open_count += sum(not comment["resolved"] for comment in response["comments"])
            if not (page_token := response["nextPageToken"].text):
                return f"Open comments: {open_count}"
    except ToolError:
        return "Comments could not be read"
    return f"Open comments: at least {open_count}"
