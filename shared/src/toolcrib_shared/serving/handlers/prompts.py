"""`prompts/list`, `prompts/get` and `completion/complete`."""

import asyncio
from functools import partial
from itertools import islice
from typing import Any

import mcp_types as types

from ...declaration import Completer, Prompt
from ...errors import ToolError, did_you_mean
from ...output.pagination import Page
from ...schema import validate_arguments
from ..instance import ServerInstance, invoke_hook
from ..principal import get_principal
from ..request_context import Context, RequestContext
from ..runtime import Runtime
from .tools import reject_cursor

_MAX_COMPLETIONS = 100


async def list_prompts(
    runtime: Runtime, context: Context, params: types.PaginatedRequestParams | None
) -> types.ListPromptsResult:
    reject_cursor(params)
    return types.ListPromptsResult(
        prompts=[_describe_prompt(prompt) for _, prompt in runtime.prompts.values()]
    )


def _describe_prompt(prompt: Prompt) -> types.Prompt:
    required = prompt.schema.get("required", ())
    arguments = [
        types.PromptArgument(
            name=name, description=schema.get("description"), required=name in required
        )
        for name, schema in prompt.schema["properties"].items()
    ]
    return types.Prompt(name=prompt.name, description=prompt.description, arguments=arguments)


def _find_prompt(runtime: Runtime, name: str) -> tuple[ServerInstance, Prompt]:
    if name not in runtime.prompts:
        raise ToolError(f"Unknown prompt: {name[:100]}.{did_you_mean(name, runtime.prompts)}")
    return runtime.prompts[name]


async def get_prompt(
    runtime: Runtime, context: Context, params: types.GetPromptRequestParams
) -> types.GetPromptResult:
    instance, prompt = _find_prompt(runtime, params.name)
    # Hosts send an empty string for a field that the user left blank.
    provided = {name: value for name, value in (params.arguments or {}).items() if value}
    request = RequestContext(runtime, instance, context, params)
    with runtime.audit_call(get_principal(context).name, "prompts/get", {"name": prompt.name}):
        page = Page(instance.settings.max_chars)
        text = await request.run_handler(prompt, validate_arguments(provided, prompt.schema), page)
    message = types.PromptMessage(role="user", content=types.TextContent(text=str(text)))
    return types.GetPromptResult(description=prompt.description, messages=[message])


async def complete_argument(
    runtime: Runtime, context: Context, params: types.CompleteRequestParams
) -> types.CompleteResult:
    async def fetch_values(completer: Completer, state: Any) -> list[str]:
        values = await invoke_hook(completer, state, params.argument.name, params.argument.value)
        return await asyncio.to_thread(list, islice(values, _MAX_COMPLETIONS + 1))

    values: list[str] = []
    completers = _find_completers(runtime, params.ref)
    for instance, completer in completers:
        request = RequestContext(runtime, instance, context, params)
        try:
            values += await request.run_hook(partial(fetch_values, completer)) if completer else []
        except ToolError:
            if len(completers) == 1:
                raise
    sanitized = [runtime.sanitize_output(value) for value in values[:_MAX_COMPLETIONS]]
    completion = types.Completion(values=sanitized, has_more=len(values) > len(sanitized))
    return types.CompleteResult(completion=completion)


def _find_completers(
    runtime: Runtime, reference: types.PromptReference | types.ResourceTemplateReference
) -> list[tuple[ServerInstance, Completer | None]]:
    if isinstance(reference, types.PromptReference):
        instance, prompt = _find_prompt(runtime, reference.name)
        return [(instance, prompt.complete)]
    if completers := [
        (instance, resource.complete)
        for instance in runtime.instances
        for resource in instance.server.resources
        if resource.template == reference.uri
    ]:
        return completers
    raise ToolError(f"Unknown resource template: {reference.uri[:200]}.")
