"""Entry-point lookup of the installed servers."""

import shutil
import sysconfig
from importlib.metadata import entry_points
from typing import Any

from toolcrib_shared import Server, ToolError, did_you_mean

ENTRY_POINT_GROUP = "toolcrib.servers"


def list_server_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def load_server(name: str) -> Server[Any, Any]:
    if name not in (names := list_server_names()):
        hint = did_you_mean(name, names)
        raise ToolError(f"Unknown server {name}.{hint} Installed: {', '.join(names)}.")
    server: Server[Any, Any] = entry_points(group=ENTRY_POINT_GROUP)[name].load()
    return server


def find_command_path(server: Server[Any, Any]) -> str:
    """Return the absolute path of the server's command: a desktop host has a minimal PATH."""
    return find_script_path(server.command)


def find_script_path(command: str) -> str:
    sibling_path = shutil.which(command, path=sysconfig.get_path("scripts"))
    if path := sibling_path or shutil.which(command):
        return path
    raise ToolError(f"The command {command} was not found. Reinstall toolcrib.")
