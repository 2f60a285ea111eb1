"""`toolcrib uninstall`: removes an entry from a host's config, with its saved secrets."""

from pathlib import Path

from toolcrib_shared import ToolError, did_you_mean

from ..config_files import ConfigFile
from ..hosts import entries
from ..hosts.config_paths import iter_legacy_configs, open_config
from ..hosts.registry import HOSTS, HostSpec, find_host
from ..hosts.secret_store import SecretStore


def run_uninstall(host_name: str, name: str, scope: str, *, force: bool) -> int:
    host = find_host(host_name)
    if not host.user_files:
        print(f"Remove {name} in {host.name}'s own settings.")
        _delete_secrets([host], name, None)
        return 0
    config = open_config(host, scope)
    matches = [(host, config)] if name in config.entries else []
    for spec, legacy_config in iter_legacy_configs(host, scope, name):
        is_leftover = spec.is_deprecated and entries.is_toolcrib_entry(
            spec, legacy_config.entries[name]
        )
        if is_leftover or not matches:
            matches.append((spec, legacy_config))
    if not matches:
        hint = did_you_mean(name, map(str, config.entries))
        print(f"{config.path} has no entry called {name}.{hint}")
        _delete_secrets([host], name, config.path)
    for spec, matching_config in matches:
        if not (force or entries.is_toolcrib_entry(spec, matching_config.entries[name])):
            raise ToolError(
                f"{name} in {matching_config.path} is not a toolcrib entry. Use --force."
            )
        remove_host_entry(spec, matching_config, name)
    return 0


def remove_host_entry(host: HostSpec, config: ConfigFile, name: str) -> None:
    if not any(
        entries.is_toolcrib_entry(host, entry)
        for other_name, entry in config.entries.items()
        if other_name != name
    ):
        for key, value in host.config_defaults.items():
            config.remove_default(key, value)
    config.remove_entry(name)
    if host.prompts_for_token:
        config.remove_unused_input(entries.get_token_variable(name))
    save_host_config(host, config, f"Removed {name} from")
    _delete_secrets(list(HOSTS), name, config.path)  # Two hosts share .mcp.json.


def save_host_config(host: HostSpec, config: ConfigFile, summary: str) -> None:
    backup = config.save()
    print(f"{summary} {config.path}. Restart {host.name} to load the change.")
    if backup:
        print(f"Backup: {backup}")


def _delete_secrets(hosts: list[HostSpec], name: str, config_path: Path | None) -> None:
    if sum(SecretStore(host.name, name, config_path).delete_unused() for host in hosts):
        print("Deleted the secrets that were saved for it.")
