"""Building each server's settings from its table and the common flags."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from toolcrib_shared import Secret, Server, Settings, ToolError
from toolcrib_shared.declaration import GroupMember

from ..discovery import load_server
from .config import ServerConfig

_PER_SERVER_FIELDS = frozenset(
    {"read_only", "tools", "exclude_tools", "max_chars", "show_secrets", "allow_destination"}
)
_VARIABLE_REFERENCE = re.compile(r"\$\{(\w+)\}")


def build_members(configs: Sequence[ServerConfig], common: Settings) -> list[GroupMember]:
    servers = [load_server(config.server) for config in configs]
    inherited_env = _remove_server_variables(common.environ, servers)
    return [
        _build_member(config, server, inherited_env, common)
        for config, server in zip(configs, servers, strict=True)
    ]


def _remove_server_variables(
    environ: Mapping[str, str], servers: Iterable[Server[Any, Any]]
) -> dict[str, str]:
    """Keep PATH, HOME and the like. Drop each server's variables, with suffixes such as _FILE."""
    prefixes = tuple(
        f"{name}_"
        for server in servers
        for field in server.settings.fields()
        for name in field.source.env
    )
    return {name: value for name, value in environ.items() if not f"{name}_".startswith(prefixes)}


def _build_member(
    config: ServerConfig, server: Server[Any, Any], inherited_env: dict[str, str], common: Settings
) -> GroupMember:
    def expand_variables(value: str) -> str:
        """Leave an unset variable as it is, which the server reports by name."""
        return _VARIABLE_REFERENCE.sub(lambda match: common.environ.get(match[1], match[0]), value)

    env = {name: expand_variables(value) for name, value in config.env.items()}
    try:
        settings = server.settings.parse_isolated(config.args, inherited_env | env)
        _reject_process_settings(settings)
        server.select_tools(settings)  # Rejects a --tools glob that matches nothing.
        return GroupMember(config.name, server, _apply_common_settings(settings, common))
    except ToolError as error:
        return GroupMember(
            config.name, server, _build_fallback_settings(server, config, env), str(error)
        )


def _reject_process_settings(settings: Settings) -> None:
    """Reject a setting that would be ignored, such as one server's --audit-log."""
    for field in Settings.fields():
        is_process_flag = field.name not in _PER_SERVER_FIELDS and field.type is not Secret
        if is_process_flag and getattr(settings, field.name) != field.default:
            raise ToolError(f"{field.flag} applies to the process. Pass it to `toolcrib serve`.")


def _apply_common_settings(settings: Settings, common: Settings) -> Settings:
    has_own_limit = settings.max_chars != Settings.max_chars
    return replace(
        settings,
        transport=common.transport,
        read_only=settings.read_only or common.read_only,
        show_secrets=settings.show_secrets or common.show_secrets,
        max_chars=settings.max_chars if has_own_limit else common.max_chars,
        allow_destination=(*settings.allow_destination, *common.allow_destination),
    )


def _build_fallback_settings(
    server: Server[Any, Any], config: ServerConfig, env: Mapping[str, str]
) -> Settings:
    """Return default settings, which select the tools that report the configuration error."""
    settings: Settings = server.settings(read_only="--read-only" in config.args, environ=env)
    for field in server.settings.fields():
        if field.type is Secret:
            settings.create_secret(field.source.env)  # Its credentials must still be masked.
    return settings
