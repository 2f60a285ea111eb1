"""Conversion of VS Code's deprecated editor variables to the portable config format."""

import re
from collections.abc import Mapping
from pathlib import Path

from toolcrib_shared import ToolError

from .registry import HostSpec

_PROMPTED_VARIABLE = re.compile(r"\$\{(?:input|command|config):")


def convert_editor_variables(host: HostSpec, text: str, scope: str) -> str:
    """Replace the variables in `text` that only the deprecated format of `host` expands."""
    if not (host.legacy and host.legacy.is_deprecated):
        return text
    if scope == "project":
        text = text.replace("${workspaceFolder}", str(Path.cwd()))
    text = re.sub(r"\$\{env:(\w+)\}", r"${\1}", text.replace("${userHome}", str(Path.home())))
    if match := re.search(r"\$\{(?:workspace\w+|\w+:(?!-)[^}]*)\}", text):
        raise ToolError(
            f"{host.name} no longer expands {match[0]}. Pass its value; for ${{workspaceFolder}}, "
            "you can instead add --scope project."
        )
    return text


def convert_editor_env(host: HostSpec, env: Mapping[str, str], scope: str) -> dict[str, str]:
    """Convert a deprecated entry's environment, dropping the values that the editor stored."""
    return {
        name: convert_editor_variables(host, value, scope)
        for name, value in env.items()
        if not _PROMPTED_VARIABLE.search(value)
    }
