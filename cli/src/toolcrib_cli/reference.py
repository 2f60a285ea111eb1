"""Reference docs, generated from a server's declaration."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from toolcrib_shared import Credential, Server, SettingField, Settings

_GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end generated -->)", re.S)


def with_reference(page: str, reference: Iterable[str]) -> str:
    """Replace the part of `page` between its two `generated` comments with `reference`."""
    return _GENERATED.sub(lambda match: "\n".join(reference) + "\n", page)


def render_common_reference() -> Iterator[str]:
    return _render_settings_table(Settings.fields())


def server_reference(server: Server[Any, Any]) -> Iterator[str]:
    common = list(Settings.fields())
    yield from ("### Settings", "")
    yield from _render_settings_table(
        field for field in server.settings.fields() if field not in common
    )
    yield from (
        "",
        "### Tools",
        "",
        "| Tool | Effect | Description | Arguments |",
        "|---|---|---|---|",
    )
    for tool in server.tools:
        yield _format_row(
            f"`{tool.name}`", tool.effect.value, tool.description, _format_arguments(tool.schema)
        )
    if server.resources or server.prompts:
        yield from ("", "### Resources and prompts" if server.prompts else "### Resources", "")
    for resource in server.resources:
        yield f"- `{resource.template}`: {resource.description}"
    for prompt in server.prompts:
        yield f"- `{prompt.name}({', '.join(prompt.schema['properties'])})`: {prompt.description}"


def _render_settings_table(fields: Iterable[SettingField]) -> Iterator[str]:
    yield from ("| Argument | Environment variable | Description |", "|---|---|---|")
    for field in fields:
        variables = ", ".join(f"`{name}`" for name in field.source.env)
        if isinstance(field.source, Credential):
            yield _format_row(
                "", f"{variables}, or with `_FILE` or `_COMMAND` added", field.source.help
            )
            continue
        choices = "|".join(get_args(field.type)) if get_origin(field.type) is Literal else None
        value = "" if field.type is bool else field.source.metavar or choices or field.name.upper()
        usage = value if field.source.positional else f"{field.flag} {value}".strip()
        default = f" Default: `{field.default}`." if field.default else ""
        yield _format_row(
            f"`{usage}`…" if field.is_list else f"`{usage}`", variables, field.source.help + default
        )


def _format_arguments(schema: dict[str, Any]) -> str:
    def format_argument(name: str, argument: dict[str, Any]) -> str:
        label = f"**`{name}`**" if name in schema.get("required", ()) else f"`{name}`"
        fields = argument.get("items", {}).get("properties")
        shape = (
            f"[{{{', '.join(fields)}}}]"
            if fields
            else " or ".join(map(str, argument.get("enum", ())))
        )
        details = " ".join(filter(None, [shape and f"{shape}.", argument.get("description")]))
        return f"{label}: {details}" if details else label

    return "<br>".join(
        format_argument(name, argument) for name, argument in schema["properties"].items()
    )


def _format_row(*cells: str) -> str:
    escaped = (cell.replace("|", "\\|").replace("*.", "\\*.") for cell in cells)
    return "| " + " | ".join(escaped) + " |"
