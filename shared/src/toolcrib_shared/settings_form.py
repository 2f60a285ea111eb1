"""The settings form that a host shows for a bundle or a plugin, and the launcher that reads it.

A manifest cannot omit a flag when its field is blank. So the host passes every field, and
`run_with_form` converts the non-blank ones to the server's flags and environment variables.
"""

import os
import re
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from .server import Server
from .settings import Credential, Option, SettingField, Settings

_COMMON_FIELDS = ("read_only", "exclude_tools")
_COMMA_OUTSIDE_BRACES = re.compile(r"[,\n](?![^{}]*\})")
_COMMA_BEFORE_ABSOLUTE_PATH = re.compile(r",\s*(?=[/~]|\\\\|[A-Za-z]:[\\/])")


def list_form_fields(server: Server[Any, Any]) -> list[SettingField]:
    """List the settings in the form: positional ones, then credentials, then flags."""
    excluded = {field.name for field in Settings.fields()}.difference(_COMMON_FIELDS)
    fields = [field for field in server.settings.fields() if field.name not in excluded]
    variables = {name for f in fields if isinstance(f.source, Credential) for name in f.source.env}

    def get_rank(field: SettingField) -> int:
        return 1 if isinstance(field.source, Credential) else 0 if field.source.positional else 2

    def is_duplicate(option: Option | Credential) -> bool:
        return isinstance(option, Option) and option.positional and option.secret_env in variables

    return sorted((field for field in fields if not is_duplicate(field.source)), key=get_rank)


def build_user_config(server: Server[Any, Any]) -> dict[str, dict[str, Any]]:
    """Build the form's schema: an MCPB manifest's `user_config` or a plugin's `userConfig`.

    Every field has a default, because a host passes an unset one as literal `${user_config.KEY}`.
    """
    return {field.name: _build_field_schema(field) for field in list_form_fields(server)}


def build_launch_template(server: Server[Any, Any]) -> tuple[list[str], dict[str, str]]:
    """Return the launcher's arguments and environment, with the host's placeholders."""
    arguments: list[str] = []
    env = {}
    for field in list_form_fields(server):
        placeholder = f"${{user_config.{field.name}}}"
        if _is_path_list(field):  # MCPB expands a list only in the arguments.
            arguments += [field.flag, placeholder]
        else:
            env[_get_form_variable(field)] = placeholder
    return arguments, env


def parse_form(
    server: Server[Any, Any], arguments: Sequence[str], environ: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Convert an expanded launch template to the server's arguments and credential variables."""
    fields = list_form_fields(server)
    raw_paths: dict[str, list[str]] = {field.flag: [] for field in fields if _is_path_list(field)}
    current: list[str] = []
    for argument in arguments:
        if argument in raw_paths:
            current = raw_paths[argument]
        else:
            current.append(argument)
    argv: list[str] = []
    env = {}
    for field in fields:
        raw_values = raw_paths.get(field.flag, [environ.get(_get_form_variable(field), "")])
        for value in (value for raw in raw_values for value in _split_value(field, raw)):
            if isinstance(field.source, Credential):
                env[field.source.env[0]] = value
            elif field.source.positional:
                argv.append(value)
            elif field.type is bool:
                argv += [field.flag] if value.lower() == "true" else []
            elif value != str(field.default):
                argv.append(f"{field.flag}={value}")
    return argv, env


def run_with_form(server: Server[Any, Any]) -> None:
    """Run `server` with the form's values, or run one of its commands, such as `login`."""
    if not (sys.argv[1:] and sys.argv[1] in server.commands):
        sys.argv[1:], credentials = parse_form(server, sys.argv[1:], os.environ)
        os.environ.update(credentials)
    for field in list_form_fields(server):
        os.environ.pop(_get_form_variable(field), None)
    # Undo the activation by `uv run`, or a git hook's `python` would be this environment's.
    os.environ.pop("VIRTUAL_ENV", None)
    search_path = os.environ.get("PATH", "")
    os.environ["PATH"] = search_path.removeprefix(sysconfig.get_path("scripts") + os.pathsep)
    server.main()


def _build_field_schema(field: SettingField) -> dict[str, Any]:
    source = field.source
    title = field.name.replace("_", " ").capitalize()
    schema = {"type": "string", "title": title, "description": source.help, "default": ""}
    if isinstance(source, Credential):
        return schema | {"sensitive": True}
    if source.is_path:
        path_type = "file" if source.metavar == "FILE" else "directory"
        extra: dict[str, Any] = {"multiple": True, "default": []} if field.is_list else {}
        return schema | {"type": path_type} | extra
    if field.type in (bool, int, float):
        json_type = "boolean" if field.type is bool else "number"
        return schema | {"type": json_type, "default": field.default}
    if get_origin(field.type) is Literal:
        schema["description"] += f" One of: {', '.join(get_args(field.type))}."
    if field.is_list:
        schema["description"] += f" Format: {source.metavar or 'VALUE'}, separated by commas."
    elif field.default:
        schema["default"] = field.default
    return schema | ({"sensitive": True} if source.secret_env else {})


def _split_value(field: SettingField, raw_value: str) -> list[str]:
    if raw_value == f"${{user_config.{field.name}}}":  # MCPB does not expand a cleared list.
        return []
    if not field.is_list or (_is_path_list(field) and os.path.exists(raw_value)):
        values = [raw_value]
    elif _is_path_list(field):  # Claude Code joins a list with commas.
        values = _COMMA_BEFORE_ABSOLUTE_PATH.split(raw_value)
    else:
        values = _COMMA_OUTSIDE_BRACES.split(raw_value)
    return [value.strip() for value in values if value.strip()]


def _is_path_list(field: SettingField) -> bool:
    return field.is_list and isinstance(field.source, Option) and field.source.is_path


def _get_form_variable(field: SettingField) -> str:
    # Not the server's own variable: a blank field must not override the user's environment.
    return f"TOOLCRIB_FORM_{field.name.upper()}"
