"""`tools/list` and `tools/call`."""

import base64
import json
from typing import Any

import mcp_types as types
from mcp import MCPError

from ...declaration import Effect, Media, Result, Tool, ToolResult
from ...errors import ToolError, did_you_mean
from ...output.pagination import Page
from ...schema import validate_arguments
from ..client_requests import supports_apps
from ..principal import get_principal
from ..request_context import Context, RequestContext
from ..runtime import Runtime

APP_DATA_KEY = "toolcrib/app_data"
ERROR_CODE_KEY = "toolcrib/error_code"
_MIN_AUDIO_REVISION = "2025-03-26"


def reject_cursor(params: types.PaginatedRequestParams | None) -> None:
    """Reject a cursor for a list that always has one page."""
    if params and params.cursor:
        raise MCPError(types.INVALID_PARAMS, "Invalid cursor: this list has one page.")


async def list_tools(
    runtime: Runtime, context: Context, params: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    reject_cursor(params)
    principal, has_apps = get_principal(context), supports_apps(context)
    return types.ListToolsResult(
        tools=[
            _describe_tool(tool, instance.server.open_world, has_apps)
            for instance, tool in runtime.tools.values()
            if principal.can_call(tool)
        ]
    )


def _describe_tool(tool: Tool, open_world: bool, has_apps: bool) -> types.Tool:
    is_read_only = tool.effect is Effect.READ
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=types.ToolAnnotations(
            read_only_hint=is_read_only,
            destructive_hint=None if is_read_only else tool.effect is Effect.DESTRUCTIVE,
            open_world_hint=None if open_world else False,  # True is the protocol's default.
        ),
        _meta={"ui": {"resourceUri": tool.app.uri}} if tool.app and has_apps else None,
    )


async def call_tool(
    runtime: Runtime, context: Context, params: types.CallToolRequestParams
) -> types.CallToolResult:
    if params.name not in runtime.tools:
        raise ToolError(_describe_unknown_tool(runtime, params.name))
    (instance, tool), principal = runtime.tools[params.name], get_principal(context)
    request = RequestContext(runtime, instance, context, params)
    provided = params.arguments or {}
    target = {name: provided[name] for name in instance.server.targets if name in provided}
    try:
        with runtime.audit_call(principal.name, tool.name, target):
            if not principal.can_call(tool):
                scope = runtime.settings.oauth_write_scope
                raise ToolError(
                    f"The token lacks the scope {scope}. The tool did not run.",
                    code="insufficient_scope",
                )
            arguments = validate_arguments(provided, tool.schema)
            cursor = arguments.pop("cursor", None)
            call_key = json.dumps([tool.name, arguments], sort_keys=True) if tool.paged else None
            page = Page(instance.settings.max_chars, call_key, cursor)
            result = await request.run_handler(tool, arguments, page)
    except ToolError as error:
        message = types.TextContent(text=request.notice + request.sanitize_text(str(error)))
        return types.CallToolResult(
            content=[message], is_error=True, _meta={ERROR_CODE_KEY: error.code}
        )
    parts = _list_parts(result)
    if request.notice and isinstance(parts[0], str):
        parts[0] = request.notice + parts[0]
    elif request.notice:
        parts.append(request.notice)
    app_data = result.app_data if isinstance(result, Result) else None
    return types.CallToolResult(
        content=[_build_content(part, context.protocol_version) for part in parts],
        _meta=None if app_data is None else {APP_DATA_KEY: app_data},
    )


def _list_parts(result: ToolResult) -> list[str | Media]:
    if isinstance(result, Result):
        return [result.text, result.image] if result.image else [result.text]
    return [result, result.caption] if isinstance(result, Media) and result.caption else [result]


def _describe_unknown_tool(runtime: Runtime, name: str) -> str:
    if any(tool.name == name for tool in runtime.list_declared_tools()):
        return f"Unknown tool: {name}. This server's settings disable it."
    # Descriptions and results refer to a tool by its name without the group's prefix.
    prefixed = [key for key, (_, tool) in runtime.tools.items() if tool.function.__name__ == name]
    hint = f" Did you mean {' or '.join(prefixed)}?" if prefixed else ""
    return f"Unknown tool: {name[:100]}.{hint or did_you_mean(name, runtime.tools)}"


def _build_content(result: str | Media, revision: str) -> Any:
    if isinstance(result, str):
        return types.TextContent(text=result)
    data = base64.b64encode(result.data).decode()
    if result.mime_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=result.mime_type)
    if result.mime_type.startswith("audio/") and revision >= _MIN_AUDIO_REVISION:
        return types.AudioContent(data=data, mime_type=result.mime_type)
    blob = types.BlobResourceContents(uri=result.uri, blob=data, mime_type=result.mime_type)
    return types.EmbeddedResource(resource=blob)
