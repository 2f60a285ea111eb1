"""`resources/list`, `resources/templates/list` and `resources/read`."""

import asyncio
import base64
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.shared.uri_template import UriTemplate
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...declaration import Listed, Media, Resource, ToolResult
from ...errors import NotFound, ToolError
from ...output import cursors
from ...output.cursors import StaleCursorError, compute_checksum
from ...output.pagination import Page
from ..client_requests import APP_MIME_TYPE
from ..instance import ServerInstance, invoke_hook
from ..principal import get_principal
from ..request_context import Context, RequestContext
from ..runtime import Runtime
from .tools import reject_cursor

_PAGE_SIZE = 200
_LEGACY_RESOURCE_NOT_FOUND = -32002
_LIST_KEY = "resources/list"


def _index_templates(runtime: Runtime) -> dict[str, Resource]:
    """Two instances of one server share their templates."""
    return {
        resource.template: resource
        for instance in runtime.instances
        for resource in instance.server.resources
    }


async def list_templates(
    runtime: Runtime, context: Context, params: types.PaginatedRequestParams | None
) -> types.ListResourceTemplatesResult:
    reject_cursor(params)
    return types.ListResourceTemplatesResult(
        resource_templates=[
            types.ResourceTemplate(
                uri_template=resource.template,
                name=resource.name,
                description=resource.description,
                mime_type=resource.mime_type,
            )
            for resource in _index_templates(runtime).values()
        ]
    )


async def list_resources(
    runtime: Runtime, context: Context, params: types.PaginatedRequestParams | None
) -> types.ListResourcesResult:
    cursor = params and params.cursor
    start = cursors.decode_cursor(cursor, _LIST_KEY) if cursor else cursors.CursorState()

    entry_count = start.line_count + _PAGE_SIZE + 1

    async def fetch_entries(instance: ServerInstance, limit: int, state: Any) -> list[Listed]:
        listers = [resource.listing for resource in instance.server.resources if resource.listing]
        listings = [await invoke_hook(lister, state) for lister in listers]
        return await asyncio.to_thread(list, islice(chain(*listings), limit))

    entries: list[Listed] = []
    for instance in runtime.instances:
        limit = entry_count - len(entries)
        if limit and any(resource.listing for resource in instance.server.resources):
            request = RequestContext(runtime, instance, context, params)
            try:
                entries += await request.run_hook(partial(fetch_entries, instance, limit))
            except ToolError:
                if len(runtime.instances) == 1:  # In a group, the server's tools report it.
                    raise
    rows, next_cursor = _slice_page(entries, start)
    resources = [
        types.Resource(uri=runtime.sanitize_output(row.uri), name=runtime.sanitize_output(row.name))
        for row in rows
    ]
    return types.ListResourcesResult(resources=resources, next_cursor=next_cursor)


def _slice_page(
    listing: Iterable[Listed], start: cursors.CursorState
) -> tuple[list[Listed], str | None]:
    # Re-read the previous page's last entry to detect a list that has shifted.
    overlap = min(start.line_count, 1)
    rows = list(islice(listing, start.line_count - overlap, start.line_count + _PAGE_SIZE + 1))
    if overlap and (not rows or compute_checksum(rows.pop(0).uri) != start.checksum):
        raise StaleCursorError
    if len(rows) <= _PAGE_SIZE:
        return rows, None
    rows.pop()
    end = cursors.CursorState(
        checksum=compute_checksum(rows[-1].uri), line_count=start.line_count + len(rows)
    )
    return rows, cursors.encode_cursor(end, _LIST_KEY)


async def read_resource(
    runtime: Runtime, context: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    if app := runtime.apps.get(params.uri):
        html = await invoke_hook(app.load_html)
        view = types.TextResourceContents(uri=app.uri, text=html, mime_type=APP_MIME_TYPE)
        return types.ReadResourceResult(contents=[view])
    uri = params.uri.partition("?cursor=")[0]
    try:
        with runtime.audit_call(get_principal(context).name, "resources/read", {"uri": uri}):
            resource, result = await _read_first_match(runtime, context, params)
    except NotFound as error:
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            raise
        raise MCPError(_LEGACY_RESOURCE_NOT_FOUND, runtime.sanitize_output(str(error))) from None
    if isinstance(result, Media):
        data = base64.b64encode(result.data).decode()
        blob = types.BlobResourceContents(uri=params.uri, blob=data, mime_type=result.mime_type)
        return types.ReadResourceResult(contents=[blob])
    mime_type = resource.mime_type or "text/plain"
    text = types.TextResourceContents(uri=params.uri, text=str(result), mime_type=mime_type)
    return types.ReadResourceResult(contents=[text])


async def _read_first_match(
    runtime: Runtime, context: Context, params: types.ReadResourceRequestParams
) -> tuple[Resource, ToolResult]:
    """Try each instance that has a matching template, in order."""
    uri, _, cursor = params.uri.partition("?cursor=")
    errors: list[ToolError] = []
    for instance in runtime.instances:
        if match := _match_resource(instance, uri):
            resource, variables = match
            page = Page(
                instance.settings.max_chars, uri, cursor, "Read the same URI plus ?cursor={}"
            )
            request = RequestContext(runtime, instance, context, params)
            try:
                return resource, await request.run_handler(resource, variables, page)
            except ToolError as error:
                errors.append(error)
    templates = ", ".join(_index_templates(runtime))
    errors.append(NotFound(f"Unknown resource. Supported URI templates: {templates}."))
    raise errors[0]


def _match_resource(instance: ServerInstance, uri: str) -> tuple[Resource, dict[str, Any]] | None:
    for resource in instance.server.resources:
        if (variables := UriTemplate.parse(resource.template).match(uri)) is not None:
            return resource, variables
    return None
