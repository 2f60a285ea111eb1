"""`toolcrib doctor`: tests every toolcrib entry and prints a hint for each error."""

import json
import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterator

from toolcrib_shared import ToolError, count, has_url_credentials

from ..discovery import list_server_names, load_server
from ..hosts import entries
from ..hosts.config_paths import open_config
from ..hosts.docker.entry import get_server_env
from ..hosts.entries import LaunchCommand
from ..hosts.install_plan import list_credentials
from ..hosts.inventory import InstalledEntry, UnreadableConfig, list_installed_entries
from ..hosts.probe import ProbeSkippedError, probe_local_server, probe_remote_server
from ..hosts.registry import HOSTS, HostSpec, find_host
from ..hosts.tool_budget import check_tool_limit


def run_doctor(host_names: list[str], *, trust_project: bool) -> int:
    items = list_installed_entries([find_host(name) for name in host_names] or HOSTS)
    if not items:
        where = ", ".join(host_names) or "any host"
        print(f"No toolcrib entry in {where}. Add one with `toolcrib install HOST SERVER`.")
        return 0
    host_width = max(len("Host"), *(len(item.label) for item in items))
    name_width = max(len("Entry"), *(len(item.name) for item in items))

    def print_row(host: str, name: str, status: str, detail: str) -> None:
        prefix = f"{host:{host_width}}  {name:{name_width}}  {status:7}  "
        print(prefix + ("\n" + " " * len(prefix)).join(detail.splitlines()), flush=True)

    print_row("Host", "Entry", "Status", "Detail")
    statuses: Counter[str] = Counter()
    for item in items:
        status, detail = _diagnose_entry(item, trust_project)
        print_row(item.label, item.name, status, detail)
        statuses[status] += 1
    print(f"\n{count(statuses['error'], 'error')}, {count(statuses['warning'], 'warning')}.")
    return int(statuses["error"] > 0)


def _diagnose_entry(
    item: InstalledEntry | UnreadableConfig, trust_project: bool
) -> tuple[str, str]:
    """Return the entry's status and the details."""
    if isinstance(item, UnreadableConfig):
        return "error", item.message
    warnings = list(_iter_warnings(item))
    try:
        status, detail = "ok", _probe_entry(item, trust_project)
    except ProbeSkippedError as reason:
        status, detail = "skipped", str(reason)
    except ToolError as error:
        status, detail = "error", str(error)
    if warnings and status != "error":
        status = "warning"
    location = [f"In {item.config.path}"] if status in ("error", "warning") else []
    return status, "\n".join([detail, *warnings, *location])


def _probe_entry(item: InstalledEntry, trust_project: bool) -> str:
    spec, entry = item.spec, item.entry
    if entries.is_disabled(entry):
        raise ProbeSkippedError(f"It is disabled in {spec.name}.")
    if item.scope == "project" and not trust_project:
        raise ProbeSkippedError(
            "A project's config can run anything. If you trust it, add --project."
        )
    if (launch := entries.parse_launch_command(spec, entry)) is None:
        url, variable = entries.get_entry_url(spec, entry), entries.find_token_variable(entry)
        return probe_remote_server(spec, url or "", variable or "")
    if secret_name := next(_iter_plaintext_secrets(spec, launch), None):
        raise ToolError(
            f"{secret_name} is stored in plain text. To move it to a private file, run: "
            + _format_install_command(item)
        )
    return probe_local_server(spec, entry, launch, _format_install_command(item))


def _iter_warnings(item: InstalledEntry) -> Iterator[str]:
    host, command = item.host, _format_install_command(item)
    if item.spec is host.legacy:
        reason = (
            f"{host.name} stops reading this format in February 2027"
            if item.spec.is_deprecated
            else f"{host.name} no longer reads this file"
        )
        yield f"{reason}. To move the entry, run: {command}"
        return
    for key, value, reason in entries.list_harmful_settings(host, item.entry):
        yield f"{key} = {json.dumps(value)} {reason}. To remove it, run: {command}"
    for key in host.config_defaults:
        if not (item.config.has_setting(key) or _has_user_setting(host, key)):
            yield f"Without {key}, {host.name} may omit this server. To set it, run: {command}"
    if host.variable_warning and host.contains_variable(json.dumps(item.entry, default=str)):
        yield host.variable_warning
    if item.scope == "user" and (warning := check_tool_limit(host, item.config.entries.values())):
        yield warning


def _has_user_setting(host: HostSpec, key: str) -> bool:
    try:
        return open_config(host, "user").has_setting(key)
    except ToolError:  # Reported in its own row.
        return False


def _format_install_command(item: InstalledEntry) -> str:
    """Return the `toolcrib install` command that rewrites the entry with the same settings."""
    if launch := entries.parse_launch_command(item.spec, item.entry):
        server = "--all" if launch.server == entries.SERVE else launch.server or ""
        argv = [server, *launch.server_arguments, *(["--docker"] if launch.is_container else [])]
    else:
        argv = [item.name, "--url", entries.get_entry_url(item.spec, item.entry) or ""]
    argv = ["VALUE" if has_url_credentials(argument) else argument for argument in argv]
    options = [] if item.name == argv[0] else ["--name", item.name]
    options += ["--scope", "project"] if item.scope == "project" else []
    command = ["toolcrib", "install", *options, item.host.name, *argv]
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def _iter_plaintext_secrets(host: HostSpec, launch: LaunchCommand) -> Iterator[str]:
    def is_literal(text: str) -> bool:
        return bool(text) and not host.contains_variable(text)

    env = get_server_env(launch)
    if launch.server and launch.server in list_server_names():
        for credential in list_credentials(load_server(launch.server), common=False):
            yield from (name for name in credential.env if is_literal(env.get(name, "")))
    values = [value for name, value in env.items() if not name.endswith("_COMMAND")]
    if any(has_url_credentials(text) and is_literal(text) for text in [*launch.arguments, *values]):
        yield "A password"
