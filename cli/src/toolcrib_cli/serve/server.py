"""The declaration of `toolcrib serve`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toolcrib_shared import Option, Server, Settings, Tool, ToolError
from toolcrib_shared.declaration import GroupMember, ServerGroup

from .config import get_default_config_path, load_config
from .members import build_members
from .path_rules import apply_path_rules

_MAX_INSTRUCTION_CHARS = 2000
"""Hosts truncate longer instructions."""
_INTRODUCTION = (
    "Each tool's name starts with its server's name. Descriptions and results omit that prefix."
)


@dataclass(frozen=True, kw_only=True)
class ServeSettings(Settings):
    config: Annotated[
        str | None,
        Option(
            "The servers to run. Default: toolcrib.toml in the config directory.",
            "FILE",
            env=["TOOLCRIB_CONFIG"],
            is_path=True,
            mount="ro",
        ),
    ] = None


def load_group(settings: ServeSettings) -> ServerGroup:
    path = Path(settings.config).expanduser() if settings.config else get_default_config_path()
    if not (configs := load_config(path)):
        raise ToolError(f"{path} has no [servers.NAME] table. Add one with `toolcrib add SERVER`.")
    members = apply_path_rules(build_members(configs, settings), configs, path)
    return ServerGroup(members, _build_instructions(members))


def _build_instructions(members: Sequence[GroupMember]) -> str:
    """Join the servers' instructions. If they are too long, the longest become summaries."""
    servers = {member.server.name: member.server for member in members}
    texts = {name: server.instructions for name, server in servers.items()}

    def join_sections() -> str:
        sections = (
            ", ".join(member.name for member in members if member.server.name == name) + f": {text}"
            for name, text in texts.items()
        )
        return "\n".join([_INTRODUCTION, *sections])

    for name in sorted(texts, key=lambda name: -len(texts[name])):
        if len(join_sections()) > _MAX_INSTRUCTION_CHARS:
            texts[name] = servers[name].summary
    return join_sections()


def list_served_tools(arguments: Sequence[str]) -> list[Tool]:
    """List the tools that `toolcrib serve ARGUMENTS` offers, without starting any server."""
    settings = ServeSettings.parse(arguments, os.environ, SERVER.command)
    return [tool for _, tool in load_group(settings).select_tools(settings)]


SERVER: Server[ServeSettings, None] = Server(
    name="serve",
    summary="Run several servers in one process, from one config file.",
    instructions=_INTRODUCTION,
    settings=ServeSettings,
    start=load_group,
    check=lambda state: [],  # The runtime runs each member's check instead.
    tools=[],
)
