"""The hosts, as data. Supporting another one is adding a row."""

import enum
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from toolcrib_shared import ToolError, did_you_mean

from ..config_files import JSON, JSONC, TOML, YAML, ConfigEditor

STARTUP_TIMEOUT_SECONDS = 60
DESKTOP_PATH = {
    "darwin": "/usr/bin:/bin:/usr/sbin:/sbin",
    "linux": "/usr/local/bin:/usr/bin:/bin",
}.get(sys.platform)
"""The PATH of a desktop app. None on Windows, where it has the user's full PATH."""


class EntryPlaceholder(enum.Enum):
    """A placeholder for a value in a host's entry template."""

    NAME = enum.auto()
    COMMAND = enum.auto()
    ARGUMENTS = enum.auto()
    COMMAND_LINE = enum.auto()
    ENV = enum.auto()
    URL = enum.auto()


_LOCAL = {
    "command": EntryPlaceholder.COMMAND,
    "args": EntryPlaceholder.ARGUMENTS,
    "env": EntryPlaceholder.ENV,
}
_HTTP = {"type": "http", "url": EntryPlaceholder.URL}
_GOOSE_FIELDS = {"name": EntryPlaceholder.NAME, "description": "", "enabled": True, "timeout": 300}
_SHELL_VARIABLES = r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}"
_EDITOR_VARIABLES = r"\$\{(?:env:(?P<name>\w+)|[^}]+)\}"


def _build_bearer_header(reference: str) -> dict[str, Any]:
    return {"headers": {"Authorization": f"Bearer {reference}"}}


class HarmfulSetting(NamedTuple):
    """An entry's value that `doctor` warns about and `install` removes."""

    key: str
    value: object
    reason: str


@dataclass(frozen=True, kw_only=True)
class HostSpec:
    name: str
    user_files: Sequence[str]
    """Patterns, as `config_paths.py` reads them. With none, the entry is printed to be pasted."""
    project_files: Sequence[str] = ()
    editor: ConfigEditor = JSON
    section: str = "mcpServers"
    local: Mapping[str, Any] = field(default_factory=lambda: _LOCAL)
    remote: Mapping[str, Any] | None
    token: Mapping[str, Any] = field(default_factory=dict)
    """Added to `remote` to send a token. VARIABLE is replaced by its environment variable."""
    prompts_for_token: bool = False
    """Whether that variable is one of the config's `inputs`, not one of the environment."""
    remote_hint: str = ""
    """What to do where the config cannot contain a remote entry or refer to its token."""
    variable_pattern: str = ""
    """What the host expands in an entry's text. The group `name` is an environment variable."""
    inherited_env_pattern: str = ""
    """Which of the shell's variables reach a server. From a desktop app, none do."""
    startup_timeout_setting: tuple[str, float] | None = None
    """The entry key for the start-up timeout, and its default in seconds."""
    variable_warning: str = ""
    """Printed for an entry that references a variable, if not every client expands it."""
    harmful_settings: Sequence[HarmfulSetting] = ()
    config_defaults: Mapping[str, int] = field(default_factory=dict)
    """Top-level settings that toolcrib's entries need. Added if absent. TOML only."""
    max_tools: int | None = None
    """The host's limit on the tools of all servers together."""
    legacy: "HostSpec | None" = None
    """Where toolcrib 0.1.0 wrote this host's entries, if that can differ."""
    is_deprecated: bool = False
    """Whether the host is dropping this format, so that `install` removes the entry it moves."""

    def contains_variable(self, text: str) -> bool:
        return bool(self.variable_pattern and re.search(self.variable_pattern, text))

    def is_variable(self, text: str) -> bool:
        return bool(self.variable_pattern and re.fullmatch(self.variable_pattern, text))


_LEGACY_VSCODE = HostSpec(
    name="vscode",
    user_files=["$APP/Code/User/mcp.json"],
    project_files=[".vscode/mcp.json"],
    editor=JSONC,
    section="servers",
    local={"type": "stdio", **_LOCAL},
    remote=_HTTP,
    prompts_for_token=True,
    variable_pattern=_EDITOR_VARIABLES,
    is_deprecated=True,
)
_CLINE = HostSpec(
    name="cline",
    user_files=[
        "$CLINE_DIR/data/settings/cline_mcp_settings.json",
        "~/.cline/data/settings/cline_mcp_settings.json",
        "$APP/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ],
    remote={"type": "streamableHttp", "url": EntryPlaceholder.URL},
    token=_build_bearer_header("${env:VARIABLE}"),
    variable_pattern=r"\$\{env:(?P<name>\w+)\}",
    variable_warning=(
        "Only Cline's VS Code extension expands ${env:NAME}. For its CLI, write the value instead."
    ),
    startup_timeout_setting=("timeout", 10),
    harmful_settings=[
        HarmfulSetting("timeout", 60, "lets a hung server exceed Cline's 30 s session deadline")
    ],
)
_GOOSE = HostSpec(
    name="goose",
    user_files=[
        "win32:$APP/Block/goose/config/config.yaml",
        "darwin:$XDG/goose/config.yaml",
        "linux:$XDG/goose/config.yaml",
    ],
    editor=YAML,
    section="extensions",
    local={
        "type": "stdio",
        **_GOOSE_FIELDS,
        "cmd": EntryPlaceholder.COMMAND,
        "args": EntryPlaceholder.ARGUMENTS,
        "envs": EntryPlaceholder.ENV,
    },
    remote={"type": "streamable_http", **_GOOSE_FIELDS, "uri": EntryPlaceholder.URL},
    token={**_build_bearer_header("${VARIABLE}"), "env_keys": ["VARIABLE"]},
)

HOSTS = (
    HostSpec(
        name="claude-desktop",
        # The Windows package reads its own copy of the roaming directory first.
        user_files=[
            "win32:$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/"
            "claude_desktop_config.json",
            "$APP/Claude/claude_desktop_config.json",
        ],
        remote=None,
        remote_hint="Add the URL under Settings, Connectors. The server must use OAuth.",
    ),
    HostSpec(
        name="claude-code",
        user_files=["$CLAUDE_CONFIG_DIR/.claude.json", "~/.claude.json"],
        project_files=[".mcp.json"],
        local={"type": "stdio", **_LOCAL},
        remote=_HTTP,
        token=_build_bearer_header("${VARIABLE}"),
        variable_pattern=_SHELL_VARIABLES,
        inherited_env_pattern=".*",
    ),
    HostSpec(
        name="cursor",
        user_files=["~/.cursor/mcp.json"],
        project_files=[".cursor/mcp.json"],
        editor=JSONC,
        remote={"url": EntryPlaceholder.URL},
        token=_build_bearer_header("${env:VARIABLE}"),
        variable_pattern=_EDITOR_VARIABLES,
    ),
    HostSpec(
        name="vscode",
        user_files=["$COPILOT_HOME/mcp-config.json", "~/.copilot/mcp-config.json"],
        project_files=[".mcp.json"],
        editor=JSONC,
        local={"type": "stdio", **_LOCAL, "tools": ["*"]},
        remote={**_HTTP, "tools": ["*"]},
        token=_build_bearer_header("${VARIABLE}"),
        variable_pattern=_SHELL_VARIABLES,
        max_tools=128,
        legacy=_LEGACY_VSCODE,
    ),
    replace(
        _CLINE,
        user_files=[
            "$CLINE_MCP_SETTINGS_PATH",
            "$CLINE_DATA_DIR/settings/cline_mcp_settings.json",
            *_CLINE.user_files,
        ],
        legacy=_CLINE,
    ),
    HostSpec(
        name="windsurf",
        max_tools=100,
        user_files=["~/.codeium/windsurf/mcp_config.json"],
        remote={"serverUrl": EntryPlaceholder.URL},
        token=_build_bearer_header("${env:VARIABLE}"),
        variable_pattern=r"\$\{(?:env:(?P<name>\w+)|file:[^}]+)\}",
    ),
    HostSpec(
        name="zed",
        user_files=[
            "win32:$APP/Zed/settings.json",
            "darwin:~/.config/zed/settings.json",
            "linux:$APP/zed/settings.json",
        ],
        project_files=[".zed/settings.json"],
        editor=JSONC,
        section="context_servers",
        remote={"url": EntryPlaceholder.URL},
        remote_hint=(
            "Zed expands no variable. Unless the server uses OAuth, add "
            '"headers": {"Authorization": "Bearer TOKEN"} to the entry yourself.'
        ),
    ),
    HostSpec(
        name="codex",
        user_files=["$CODEX_HOME/config.toml", "~/.codex/config.toml"],
        project_files=[".codex/config.toml"],
        editor=TOML,
        section="mcp_servers",
        local={**_LOCAL, "startup_timeout_sec": STARTUP_TIMEOUT_SECONDS},
        # By default, a turn silently omits any server that has not started within one second.
        config_defaults={"mcp_optional_startup_grace_ms": 10_000},
        harmful_settings=[
            HarmfulSetting("required", True, "stops Codex from starting when this server fails")
        ],
        remote={"url": EntryPlaceholder.URL},
        token={"bearer_token_env_var": "VARIABLE"},
        inherited_env_pattern="PATH|LANG|LC_ALL|TMPDIR|TZ",
        startup_timeout_setting=("startup_timeout_sec", 30),
    ),
    HostSpec(
        name="gemini",
        max_tools=512,
        user_files=["$GEMINI_CLI_HOME/.gemini/settings.json", "~/.gemini/settings.json"],
        project_files=[".gemini/settings.json"],
        editor=JSONC,
        remote=_HTTP,
        token=_build_bearer_header("${VARIABLE}"),
        variable_pattern=r"\$\{?(?P<name>\w+)(?::-(?P<default>[^}]*))?\}?",
        inherited_env_pattern="(?!.*(TOKEN|SECRET|PASSW|KEY|AUTH|CREDENTIAL|PRIVATE|CERT)).*",
    ),
    replace(
        _GOOSE,
        user_files=["absolute:$GOOSE_PATH_ROOT/config/config.yaml", *_GOOSE.user_files],
        legacy=_GOOSE,
    ),
    HostSpec(
        name="opencode",
        user_files=["$XDG/opencode/opencode.jsonc", "$XDG/opencode/opencode.json"],
        project_files=["opencode.json", "opencode.jsonc"],
        editor=JSONC,
        section="mcp",
        local={
            "type": "local",
            "command": EntryPlaceholder.COMMAND_LINE,
            "environment": EntryPlaceholder.ENV,
            "timeout": STARTUP_TIMEOUT_SECONDS * 1000,
        },
        remote={"type": "remote", "url": EntryPlaceholder.URL},
        token=_build_bearer_header("{env:VARIABLE}"),
        variable_pattern=r"\{(?:env:(?P<name>\w+)|file:[^}]+)\}",
        inherited_env_pattern=".*",
    ),
    HostSpec(
        name="cherry-studio",
        user_files=[],
        remote={"type": "streamableHttp", "baseUrl": EntryPlaceholder.URL},
        remote_hint="Set the token in the server's Headers field: Authorization=Bearer TOKEN.",
    ),
)


def find_host(name: str) -> HostSpec:
    by_name = {host.name: host for host in HOSTS}
    if name not in by_name:
        hint = did_you_mean(name, by_name)
        raise ToolError(f"Unknown host {name}.{hint} Known: {', '.join(by_name)}.")
    return by_name[name]
