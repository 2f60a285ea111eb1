"""For each real host: its npm package, and a function that points it at the scripted model.

Each function turns off telemetry and updates, and returns the command and environment of one turn.
"""

import json
import os
import platform
import subprocess
from pathlib import Path

_PROCESSOR = "arm64" if platform.machine() == "aarch64" else "x64"


def write_file(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def configure_codex(modules, url):
    settings = f"""\
# Settings from before toolcrib
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
"""
    write_file(".codex/config.toml", settings)
    return [modules / ".bin/codex", "exec", "--skip-git-repo-check", "Go"], {}


def configure_gemini(modules, url):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    write_file(".gemini/settings.json", "// Settings from before toolcrib\n" + json.dumps(settings))
    write_file(".gemini/trustedFolders.json", {os.getcwd(): "TRUST_FOLDER"})
    command = [modules / ".bin/gemini", "--model", "scripted", "--yolo", "--prompt", "Go"]
    return command, {"GEMINI_API_KEY": "placeholder", "GOOGLE_GEMINI_BASE_URL": url}


def configure_opencode(modules, url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1"},
        "models": {"scripted": {}},
    }
    settings = {"autoupdate": False, "share": "disabled", "provider": {"scripted": provider}}
    write_file(".config/opencode/opencode.json", settings)
    disabled_features = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    command = [modules / f"opencode-linux-{_PROCESSOR}/bin/opencode", "run"]
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in disabled_features} | {
        "npm_config_offline": "true"
    }
    return [*command, "--model", "scripted/scripted", "Go"], env


def configure_claude_code(modules, url):
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "placeholder",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
        "MCP_TIMEOUT": "120000",
        "ENABLE_TOOL_SEARCH": "false",  # Send the tools to the model without deferring them.
    }
    servers = (
        "near",
        "far",
        "github",
        "toolcrib",
        "plugin_filesystem_filesystem",
        "plugin_github_github",
    )
    allowed_tools = ",".join(f"mcp__{server}" for server in servers)
    executable = modules / f"@anthropic-ai/claude-code-linux-{_PROCESSOR}/claude"
    return [executable, "--print", "Go", "--allowedTools", allowed_tools], env


def configure_copilot(modules, url):
    """The Copilot CLI has the runtime, and reads the config, of VS Code's Copilot harness."""
    env = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "scripted",
    }
    return [modules / ".bin/copilot", "--allow-all-tools", "--prompt", "Go"], env


def configure_cline(modules, url):
    settings = {"telemetryOptOut": True, "autoUpdateEnabled": False}
    write_file(".cline/data/settings/global-settings.json", settings)
    executable, env = modules / ".bin/cline", {"CLINE_NO_AUTO_UPDATE": "1"}
    provider = ["-p", "openai-compatible", "-k", "placeholder", "-m", "scripted", "-b", f"{url}/v1"]
    subprocess.run([executable, "auth", *provider], env=os.environ | env, check=True)
    return [executable, "--act", "--auto-approve", "true", "Call the tools"], env


HOSTS = {
    "claude-code": ("@anthropic-ai/claude-code@2.1.361", configure_claude_code),
    "cline": ("cline@3.0.76", configure_cline),
    "codex": ("@openai/codex@0.177.4", configure_codex),
    "gemini": ("@google/gemini-cli@0.72.0", configure_gemini),
    "opencode": ("opencode-ai@1.19.5", configure_opencode),
    "vscode": ("@github/copilot@1.0.102", configure_copilot),
}
