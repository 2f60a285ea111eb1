"""git's environment variables, which also carry the config overrides."""

import os
from collections.abc import Mapping, Sequence

from .config import GitConfig, list_filter_drivers

Environment = dict[str, str]

# A GIT_ variable could point git at another repository or change its output; TOOLCRIB_ variables
# contain tokens that hooks do not need; GPG_TTY would prompt on the host's terminal.
_DROPPED_PREFIXES = ("GIT_", "TOOLCRIB_", "GPG_TTY")
_KEPT_PREFIXES = (
    *("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT"),
    *("GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_", "GIT_ASKPASS", "GIT_LFS_", "GIT_ALLOW_PROTOCOL"),
    *("GIT_EXEC_PATH", "GIT_TEMPLATE_DIR", "GIT_CEILING_DIRECTORIES"),
)
_NON_INTERACTIVE_ENV = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": ":",
    "GIT_SEQUENCE_EDITOR": ":",
    "GIT_MERGE_AUTOEDIT": "no",
    "LANGUAGE": "en",
}
_CONFIG_OVERRIDES = {
    # These would change the output that is parsed.
    "color.ui": "false",
    "diff.orderFile": os.devnull,
    "fetch.output": "full",
    "core.quotePath": "false",
    "diff.autoRefreshIndex": "true",
    "diff.suppressBlankEmpty": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
    "log.showRoot": "true",
    "log.showSignature": "false",
    # These would discard or alter content that has no backup.
    "apply.ignoreWhitespace": "no",
    "apply.whitespace": "nowarn",
    "submodule.recurse": "false",
    # These expect an editor, and without one would truncate a message or leave a placeholder.
    "commit.verbose": "false",
    "revert.reference": "false",
    "core.filesRefLockTimeout": "2000",
}


def build_base_environment(inherited: Mapping[str, str]) -> Environment:
    kept = {
        name: value
        for name, value in inherited.items()
        if name.startswith(_KEPT_PREFIXES) or not name.startswith(_DROPPED_PREFIXES)
    }
    return with_config_overrides(kept | _NON_INTERACTIVE_ENV, _CONFIG_OVERRIDES)


def with_config_overrides(env: Environment, settings: Mapping[str, str]) -> Environment:
    """Add `settings` to `env`. Unlike `-c`, this supports keys that contain `=`."""
    first_index = int(env.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_CONFIG_COUNT": str(first_index + len(settings))}
    for index, (key, value) in enumerate(settings.items(), first_index):
        added |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env | added


def build_write_environment(env: Environment, *, trusted: bool = False) -> Environment:
    """Restrict transports unless `trusted`: any other runs an executable named by the URL."""
    return env if trusted else {"GIT_ALLOW_PROTOCOL": "https:ssh:http:file"} | env


def build_read_environment(
    env: Environment, config: GitConfig, executable_keys: Sequence[str]
) -> Environment:
    """Disable hooks and `executable_keys` in `env`."""
    settings = {"core.hooksPath": os.devnull}
    settings |= {
        f"hook.{name}.enabled": "false" for name in config.list_subsections("hook", "command")
    }
    if "core.fsmonitor" in executable_keys:
        settings["core.fsmonitor"] = "false"
    for name in list_filter_drivers(executable_keys):
        settings |= {f"filter.{name}.{step}": "" for step in ("clean", "smudge", "process")}
        settings[f"filter.{name}.required"] = "false"
    # A partial clone fetches missing objects with the executables in its config.
    offline = {"GIT_ALLOW_PROTOCOL": "none"} if executable_keys else {}
    return with_config_overrides(env, settings) | {"GIT_OPTIONAL_LOCKS": "0"} | offline
