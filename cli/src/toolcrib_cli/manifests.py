"""Manifests for Claude Desktop bundles and Claude Code plugins, generated from declarations."""

import tomllib
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from toolcrib_shared import Credential, Server
from toolcrib_shared.settings_form import (
    build_launch_template,
    build_user_config,
    list_form_fields,
)

from .discovery import ENTRY_POINT_GROUP

BUNDLE_ENTRY_POINT = "src/server.py"
PLUGIN_DIRECTORY = ".claude-plugin"
_AUTHOR = {"name": "toolcrib"}


def build_bundle_manifest(server: Server[Any, Any]) -> dict[str, Any]:
    arguments, env = build_launch_template(server)
    user_config = build_user_config(server)
    for name in _list_required_fields(server):
        user_config[name]["required"] = True
        del user_config[name]["default"]
    return {
        "manifest_version": "0.4",
        "name": server.command,
        "display_name": f"toolcrib {server.name}",
        "version": server.version,
        "description": server.summary,
        "author": _AUTHOR,
        "license": "MIT",
        "server": {
            "type": "uv",
            "entry_point": BUNDLE_ENTRY_POINT,
            "mcp_config": {
                "command": "uv",
                "args": ["run", "--directory", "${__dirname}", BUNDLE_ENTRY_POINT, *arguments],
                "env": env,
            },
        },
        "tools": [{"name": tool.name, "description": tool.description} for tool in server.tools],
        "prompts_generated": bool(server.prompts),
        "user_config": user_config,
    }


def build_marketplace(servers: Iterable[Server[Any, Any]]) -> dict[str, Any]:
    return {
        "name": "toolcrib",
        "description": "toolcrib's MCP servers. Each needs uv on the PATH.",
        "owner": _AUTHOR,
        "plugins": [_build_plugin_entry(server) for server in servers],
    }


def get_plugin_script_path(server: Server[Any, Any]) -> str:
    return f"{PLUGIN_DIRECTORY}/{server.command}.py"


def read_requirement(server: Server[Any, Any], root: Path) -> str:
    """Return the server's package with every extra, since any field of the form may need one."""
    pyproject = tomllib.loads(
        (root / "servers" / server.name / "pyproject.toml").read_text("utf-8")
    )
    extras = ",".join(pyproject["project"].get("optional-dependencies", ()))
    return f"{server.command}[{extras}]" if extras else server.command


def read_python_requirement(root: Path) -> str:
    pyproject = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))
    return str(pyproject["project"]["requires-python"])


def render_plugin_script(server: Server[Any, Any], root: Path) -> str:
    """Render a PEP 723 script, for which uv installs only this server's dependencies."""
    return (
        "# /// script\n"
        f'# requires-python = "{read_python_requirement(root)}"\n'
        f'# dependencies = ["{read_requirement(server, root)}"]\n'
        "# [tool.uv.sources]\n"
        f'# {server.command} = {{ path = "../servers/{server.name}", editable = true }}\n'
        "# ///\n" + render_launcher(server)
    )


def render_launcher(server: Server[Any, Any]) -> str:
    entry_point = entry_points(group=ENTRY_POINT_GROUP)[server.name]
    imports = [
        f"from {entry_point.module} import {entry_point.attr}\n",
        "from toolcrib_shared.settings_form import run_with_form\n",
    ]
    return (
        '"""Starts the server with the values of the host\'s settings form. Generated."""\n\n'
        + "".join(sorted(imports))
        + f'\nif __name__ == "__main__":\n    run_with_form({entry_point.attr})\n'
    )


def _build_plugin_entry(server: Server[Any, Any]) -> dict[str, Any]:
    arguments, env = build_launch_template(server)
    # --project keeps the working directory, and keeps its uv.toml and .python-version unread.
    uv_arguments = ["run", "--quiet", "--project", "${CLAUDE_PLUGIN_ROOT}", "--script"]
    script = f"${{CLAUDE_PLUGIN_ROOT}}/{get_plugin_script_path(server)}"
    # Without a version, each commit of the repository is an update.
    return {
        "name": server.name,
        "description": server.summary,
        "source": "./",  # The whole repository, because a server needs shared/.
        "strict": False,
        "license": "MIT",
        "userConfig": build_user_config(server),
        "mcpServers": {
            server.name: {"command": "uv", "args": [*uv_arguments, script, *arguments], "env": env}
        },
    }


def _list_required_fields(server: Server[Any, Any]) -> list[str]:
    """Claude Desktop has no project directory or shell environment to supply these."""
    fields = list_form_fields(server)
    credentials = [field.name for field in fields if isinstance(field.source, Credential)]
    paths = [
        field.name
        for field in fields
        if not isinstance(field.source, Credential)
        and field.source.positional
        and field.source.is_path
    ]
    has_alternative = len(credentials) > 1 or "login" in server.commands
    return paths if has_alternative else paths + credentials
