"""`toolcrib install`: adds or updates an entry in a host's config."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolcrib_shared import ToolError
from toolcrib_shared.addresses import secure_url

from .. import serve
from ..config_files import ConfigFile, ServerEntry
from ..discovery import find_command_path, find_script_path, load_server
from ..hosts import entries
from ..hosts.arguments import to_argv
from ..hosts.config_paths import iter_legacy_configs, open_config
from ..hosts.docker.entry import build_docker_launch, get_server_env
from ..hosts.entries import LaunchCommand
from ..hosts.install_plan import InstallPlan
from ..hosts.migration import convert_editor_env, convert_editor_variables
from ..hosts.registry import HostSpec, find_host
from ..hosts.secret_store import SecretStore
from ..hosts.tool_budget import check_tool_limit, describe_tools, list_entry_tools
from .add import resolve_config_path
from .uninstall import remove_host_entry, save_host_config


@dataclass(frozen=True, kw_only=True)
class InstallOptions:
    host: str
    server: str
    """`entries.SERVE` for --all."""
    server_arguments: Sequence[str]
    name: str
    scope: str
    url: str | None
    no_token: bool
    docker: bool
    print_only: bool
    force: bool


class _PreviousEntry(NamedTuple):
    """The entry that an install replaces, in the host's current config or in a legacy one."""

    spec: HostSpec
    config: ConfigFile
    entry: ServerEntry


def run_install(options: InstallOptions) -> int:
    host, name = find_host(options.host), options.name
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise ToolError(
            f"Invalid name {name}. Use up to 40 letters, digits, hyphens and underscores."
        )
    config = open_config(host, options.scope) if host.user_files else None
    previous = _find_previous_entry(host, config, options) if config else None
    secrets = SecretStore(host.name, name, config.path if config else None)
    if previous and previous.config is not config:
        secrets.previous_directory = SecretStore(host.name, name, previous.config.path).directory
    entry, notes = (
        _build_remote_entry(host, options)
        if options.url
        else _build_local_entry(host, options, previous, secrets)
    )
    if config and not options.print_only:
        if previous:
            notes += _iter_dropped_settings(previous, entry)
        if previous and not previous.spec.is_deprecated:
            entry = entries.merge_entries(host, previous.entry, entry)
        _write_entry(host, config, name, entry, secrets)
        _remove_deprecated_entries(host, options)
        notes += _iter_config_warnings(host, config, name)
    else:
        print(host.editor.set_entry("", host.section, name, entry), end="")
        notes += [f"Also set {k} = {v} at the top level." for k, v in host.config_defaults.items()]
        if not options.print_only:
            secrets.save_secrets()
            notes.append(f"Paste this into {host.name}, under MCP Servers, Import from JSON.")
        elif secrets.env:
            notes.append("--print saves no secret, so the entry's files may not exist yet.")
    if host.variable_warning and host.contains_variable(json.dumps(entry)):
        notes.append(host.variable_warning)
    if tools := list_entry_tools(host, entry):
        notes.append(f"{name} offers {describe_tools(tools)}.")
    for note in notes:
        print(note, file=sys.stderr)
    return 0


def _find_previous_entry(
    host: HostSpec, config: ConfigFile, options: InstallOptions
) -> _PreviousEntry | None:
    name = options.name
    if (entry := config.entries.get(name)) is not None:
        if _is_same_server(host, entry, options):
            return _PreviousEntry(host, config, entry)
        if not (options.force or options.print_only):
            raise ToolError(
                f"{config.path} already has another server called {name}. Choose another --name, "
                "or replace it with --force."
            )
    for spec, legacy_config in iter_legacy_configs(host, options.scope, name):
        if _is_same_server(spec, legacy_config.entries[name], options):
            return _PreviousEntry(spec, legacy_config, legacy_config.entries[name])
    return None


def _is_same_server(host: HostSpec, entry: Any, options: InstallOptions) -> bool:
    if server := entries.get_server_name(host, entry):
        return server == options.server
    has_same_url = options.url and entries.get_entry_url(host, entry) == options.url.rstrip("/")
    return bool(has_same_url) or entries.is_toolcrib_entry(host, entry)


def _build_local_entry(
    host: HostSpec, options: InstallOptions, previous: _PreviousEntry | None, secrets: SecretStore
) -> tuple[ServerEntry, list[str]]:
    is_serve = options.server == entries.SERVE
    server = serve.SERVER if is_serve else load_server(options.server)
    argv = [convert_editor_variables(host, a, options.scope) for a in options.server_arguments]
    launch = entries.parse_launch_command(previous.spec, previous.entry) if previous else None
    previous_env = get_server_env(launch) if launch else {}
    if previous and previous.spec.is_deprecated:
        previous_env = convert_editor_env(host, previous_env, options.scope)
    plan = InstallPlan(host, server, argv, previous_env, secrets)
    if not options.print_only:
        plan.prompt_for_secrets()
    if is_serve:
        launch = _build_serve_launch(plan, options)
    elif not options.docker:
        launch = LaunchCommand(find_command_path(server), to_argv(plan.arguments), plan.env)
    elif secrets.commands:
        variable = next(iter(secrets.commands))
        raise ToolError(
            f"{variable} cannot run inside a container. Set {variable.removesuffix('_COMMAND')} "
            "or its _FILE, or omit --docker."
        )
    else:
        launch = build_docker_launch(plan, launch)
    return entries.build_local_entry(host, options.name, launch), plan.notes


def _build_serve_launch(plan: InstallPlan, options: InstallOptions) -> LaunchCommand:
    if options.docker:
        raise ToolError("--all cannot be combined with --docker. Install each server separately.")
    argv = to_argv(plan.arguments)
    if not any(argument.field.name == "config" for argument in plan.arguments):
        argv = ["--config", str(resolve_config_path(None)), *argv]
    serve.list_served_tools(argv)  # Raises for a missing or invalid config.
    return LaunchCommand(find_script_path("toolcrib"), [entries.SERVE, *argv], plan.env)


def _build_remote_entry(host: HostSpec, options: InstallOptions) -> tuple[ServerEntry, list[str]]:
    if options.server_arguments or options.docker:
        raise ToolError("--url cannot be combined with --docker or server arguments.")
    url = secure_url(options.url or "", "--url")
    if host.remote is None:
        raise ToolError(f"{host.name} has no config format for remote servers. {host.remote_hint}")
    entry = entries.build_remote_entry(host, options.name, url, with_token=not options.no_token)
    if options.no_token:
        return entry, []
    variable = entries.get_token_variable(options.name)
    return entry, [host.remote_hint or f"Set {variable} to the token where {host.name} starts."]


def _iter_dropped_settings(previous: _PreviousEntry, entry: ServerEntry) -> Iterator[str]:
    for key, value, reason in entries.list_harmful_settings(previous.spec, previous.entry):
        yield f"Removed {key} = {json.dumps(value)}, which {reason}."
    if previous.spec.is_deprecated:
        dropped = [key for key in previous.entry if key not in {*entry, *previous.spec.local}]
        launch = entries.parse_launch_command(previous.spec, previous.entry)
        variables = launch.env if launch else {}
        dropped += [name for name in variables if name not in json.dumps(entry)]
        if dropped:
            yield f"Not moved from {previous.config.path}: {', '.join(dropped)}."


def _write_entry(
    host: HostSpec, config: ConfigFile, name: str, entry: ServerEntry, secrets: SecretStore
) -> None:
    summary = f"Updated {name} in" if name in config.entries else f"Added {name} to"
    config.set_entry(name, entry)
    for key, value in host.config_defaults.items():
        config.add_default(key, value)
    for path in secrets.save_secrets():
        print(f"Saved {path.name} in {path.parent}, which only you can read.")
    if config.is_changed:
        save_host_config(host, config, summary)
    else:
        print(f"{name} in {config.path} is up to date.")
    secrets.delete_unused()


def _remove_deprecated_entries(host: HostSpec, options: InstallOptions) -> None:
    """Remove the entry's copy in a deprecated format, which the host would start as well."""
    for spec, config in iter_legacy_configs(host, options.scope, options.name):
        if spec.is_deprecated and _is_same_server(spec, config.entries[options.name], options):
            remove_host_entry(spec, config, options.name)


def _iter_config_warnings(host: HostSpec, config: ConfigFile, name: str) -> Iterator[str]:
    if warning := check_tool_limit(host, config.entries.values()):
        yield warning
    servers = {key: entries.get_server_name(host, entry) for key, entry in config.entries.items()}
    if servers[name] == entries.SERVE and (
        others := [
            str(key) for key, server in servers.items() if server not in (None, entries.SERVE)
        ]
    ):
        yield (
            f"{host.name} also starts these separately: {', '.join(others)}. Remove any duplicate "
            f"with `toolcrib uninstall {host.name} NAME`."
        )
