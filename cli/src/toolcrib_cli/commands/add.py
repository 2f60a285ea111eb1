"""`toolcrib add` and `toolcrib remove`: edit the config file of `toolcrib serve`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from toolcrib_shared import Settings, ToolError, did_you_mean

from .. import serve
from ..config_files import TOML, ConfigFile, ServerEntry
from ..discovery import load_server
from ..hosts.arguments import to_argv
from ..hosts.install_plan import InstallPlan
from ..hosts.registry import HostSpec
from ..hosts.secret_store import SecretStore
from ..hosts.tool_budget import describe_tools
from ..serve.members import build_members

# To an InstallPlan, `toolcrib serve` is one more host that starts servers.
_SERVE = HostSpec(name="serve", user_files=[], remote=None, variable_pattern=r"\$\{(?P<name>\w+)\}")
_RESTART_HINT = "Restart the hosts that run `toolcrib serve`."


def resolve_config_path(raw_path: str | None) -> Path:
    """Return the file that `toolcrib serve --config raw_path` reads."""
    raw_path = raw_path or os.environ.get("TOOLCRIB_CONFIG")
    path = os.path.expanduser(raw_path) if raw_path else serve.get_default_config_path()
    return Path(os.path.abspath(path))


def run_add(
    server_name: str, argv: Sequence[str], name: str, config_path: str | None, *, force: bool
) -> int:
    server = load_server(server_name)
    serve.validate_server_name(name)
    config = ConfigFile(resolve_config_path(config_path), TOML, "servers")
    is_first, is_update = not config.entries, name in config.entries
    previous_env = _read_previous_env(config, name, server_name, force=force)
    secrets = SecretStore(_SERVE.name, name, config.path)
    plan = InstallPlan(_SERVE, server, argv, previous_env, secrets, is_own_process=False)
    server_config = serve.ServerConfig(name, server_name, to_argv(plan.arguments), {})
    (member,) = build_members([server_config], Settings())
    if member.error:
        raise ToolError(member.error)
    plan.prompt_for_secrets()
    entry: ServerEntry = {} if name == server_name else {"server": server_name}
    entry |= {"args": server_config.args} | ({"env": plan.env} if plan.env else {})
    config.set_entry(name, entry)
    for path in secrets.save_secrets():
        print(f"Saved {path.name} in {path.parent}, which only you can read.")
    if config.is_changed:
        config.save()
        summary = f"Updated {name} in" if is_update else f"Added {name} to"
        hint = _format_install_hint(config.path) if is_first else _RESTART_HINT
        print(f"{summary} {config.path}. {hint}")
    else:
        print(f"{name} in {config.path} is up to date.")
    secrets.delete_unused()
    tools = server.select_tools(member.settings)
    for note in (*plan.notes, f"{name} offers {describe_tools(tools)}."):
        print(note, file=sys.stderr)
    return 0


def run_remove(name: str, config_path: str | None) -> int:
    config = ConfigFile(resolve_config_path(config_path), TOML, "servers")
    if name not in config.entries:
        hint = did_you_mean(name, config.entries)
        raise ToolError(f"{config.path} has no server called {name}.{hint}")
    config.remove_entry(name)
    backup = config.save()
    print(f"Removed {name} from {config.path}. {_RESTART_HINT}\nBackup: {backup}")
    if SecretStore(_SERVE.name, name, config.path).delete_unused():
        print("Deleted the secrets that were saved for it.")
    return 0


def _read_previous_env(
    config: ConfigFile, name: str, server_name: str, *, force: bool
) -> dict[str, str]:
    if (table := config.entries.get(name)) is None:
        return {}
    if isinstance(table, dict) and table.get("server", name) == server_name:
        env = table.get("env")
        return {
            variable: value if isinstance(value, str) else str(value).lower()
            for variable, value in (env.items() if isinstance(env, dict) else ())
        }
    if force:
        return {}
    raise ToolError(
        f"{config.path} already has another server called {name}. Choose another --name, or "
        "replace it with --force."
    )


def _format_install_hint(config_path: Path) -> str:
    option = "" if config_path == resolve_config_path(None) else f" --config {config_path}"
    return f"Next: toolcrib install HOST --all{option}"
