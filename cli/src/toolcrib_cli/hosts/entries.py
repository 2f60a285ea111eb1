"""Conversion between a command or URL and an entry in a host's format."""

import json
import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ..config_files import ServerEntry
from .registry import EntryPlaceholder, HarmfulSetting, HostSpec

SERVE = "serve"
_SERVER_COMMAND = re.compile(r"toolcrib-([a-z0-9-]+)")
_IMAGE_OR_COMMAND = re.compile(rf"(?:\w[\w.:-]*/)*{_SERVER_COMMAND.pattern}(?::[\w.-]+)?")
_TOKEN_VARIABLE = re.compile(r"TOOLCRIB_\w+_TOKEN")


class LaunchCommand(NamedTuple):
    """How a host starts a server."""

    command: str
    arguments: list[str]
    env: dict[str, str]

    @property
    def program(self) -> str:
        """The command's bare name, from a path of any system."""
        return PureWindowsPath(self.command).name.lower().removesuffix(".exe")

    @property
    def is_container(self) -> bool:
        return self.program in ("docker", "podman")

    @property
    def server(self) -> str | None:
        """The name of the toolcrib server that it starts, if it starts one."""
        if self.is_container or self.program in ("uv", "uvx"):
            matches = map(_IMAGE_OR_COMMAND.fullmatch, self.arguments)
            return next((match[1] for match in matches if match), None)
        if self.program == "toolcrib" and self.arguments[:1] == [SERVE]:
            return SERVE
        return match[1] if (match := _SERVER_COMMAND.fullmatch(self.program)) else None

    @property
    def server_arguments(self) -> list[str]:
        """The arguments that follow the server's command or image."""
        if self.is_container or self.program in ("uv", "uvx"):
            for index, argument in enumerate(self.arguments):
                if _IMAGE_OR_COMMAND.fullmatch(argument):
                    return self.arguments[index + 1 :]
        return self.arguments[1:] if self.program == "toolcrib" else self.arguments


def build_local_entry(host: HostSpec, name: str, launch: LaunchCommand) -> ServerEntry:
    values = {
        EntryPlaceholder.NAME: name,
        EntryPlaceholder.COMMAND: launch.command,
        EntryPlaceholder.ARGUMENTS: launch.arguments,
        EntryPlaceholder.COMMAND_LINE: [launch.command, *launch.arguments],
        EntryPlaceholder.ENV: launch.env,
    }
    return {key: value for key, value in _fill_template(host.local, values).items() if value != {}}


def build_remote_entry(host: HostSpec, name: str, url: str, *, with_token: bool) -> ServerEntry:
    entry = _fill_template(
        host.remote or {}, {EntryPlaceholder.NAME: name, EntryPlaceholder.URL: url}
    )
    if with_token:
        entry |= json.loads(json.dumps(host.token).replace("VARIABLE", get_token_variable(name)))
    return entry


def get_token_variable(name: str) -> str:
    """Return the environment variable for the token of the entry `name`."""
    return f"TOOLCRIB_{to_variable_name(name)}_TOKEN"


def to_variable_name(name: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", name.upper())


def merge_entries(host: HostSpec, old: ServerEntry, new: ServerEntry) -> ServerEntry:
    """Return `new` with the user's customizations from `old`, such as approvals or a timeout."""
    templates = {**host.local, **(host.remote or {})}
    managed_keys = {
        key for key, value in templates.items() if isinstance(value, EntryPlaceholder)
    } | {"type"}
    if get_entry_url(host, old) != get_entry_url(host, new) or find_token_variable(
        old
    ) != find_token_variable(new):
        managed_keys.update(["headers", *host.token])  # They may contain the old URL's token.
    managed_keys.update(setting.key for setting in list_harmful_settings(host, old))
    return new | {key: value for key, value in old.items() if key not in managed_keys}


def list_harmful_settings(host: HostSpec, entry: ServerEntry) -> list[HarmfulSetting]:
    return [item for item in host.harmful_settings if entry.get(item.key) == item.value]


def is_disabled(entry: ServerEntry) -> bool:
    return entry.get("disabled") is True or entry.get("enabled") is False


def parse_launch_command(host: HostSpec, entry: Any) -> LaunchCommand | None:
    """Parse a local entry. Return None for a remote or malformed one."""
    values = _read_placeholders(host.local, entry)
    arguments, env = (
        values.get(EntryPlaceholder.ARGUMENTS) or [],
        values.get(EntryPlaceholder.ENV) or {},
    )
    if not isinstance(arguments, list) or not isinstance(env, dict):
        return None
    command_line = values.get(EntryPlaceholder.COMMAND_LINE) or [
        values.get(EntryPlaceholder.COMMAND),
        *arguments,
    ]
    if not isinstance(command_line, list) or not isinstance(command_line[0], str):
        return None
    return LaunchCommand(
        command_line[0],
        [str(argument) for argument in command_line[1:]],
        {k: str(v) for k, v in env.items()},
    )


def get_entry_url(host: HostSpec, entry: Any) -> str | None:
    url = _read_placeholders(host.remote or {}, entry).get(EntryPlaceholder.URL)
    return url if isinstance(url, str) else None


def find_token_variable(entry: Any) -> str | None:
    return match[0] if (match := _TOKEN_VARIABLE.search(str(entry))) else None


def get_server_name(host: HostSpec, entry: Any) -> str | None:
    return launch.server if (launch := parse_launch_command(host, entry)) else None


def is_toolcrib_entry(host: HostSpec, entry: Any) -> bool:
    """Recognize a local entry by its command and a remote one by its token variable."""
    return bool(
        get_server_name(host, entry) or (get_entry_url(host, entry) and find_token_variable(entry))
    )


def _fill_template(
    template: Mapping[str, Any], values: Mapping[EntryPlaceholder, Any]
) -> ServerEntry:
    return {
        key: values[value] if isinstance(value, EntryPlaceholder) else value
        for key, value in template.items()
    }


def _read_placeholders(template: Mapping[str, Any], entry: Any) -> dict[EntryPlaceholder, Any]:
    if not isinstance(entry, dict):
        return {}
    return {
        placeholder: entry.get(key)
        for key, placeholder in template.items()
        if isinstance(placeholder, EntryPlaceholder)
    }
