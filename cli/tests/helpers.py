"""Helpers that read and write host configs."""

import re
from pathlib import Path

from toolcrib_cli.hosts.config_paths import open_config
from toolcrib_cli.hosts.entries import parse_launch_command
from toolcrib_cli.hosts.registry import HOSTS, find_host

HOSTS_WITH_CONFIG_FILES = [host.name for host in HOSTS if host.user_files]


def open_host_config(host, scope="user"):
    return open_config(find_host(host), scope)


def read_launch_command(host, name, scope="user"):
    return parse_launch_command(find_host(host), open_host_config(host, scope).entries[name])


def write_host_config(host, content, scope="user"):
    path = open_host_config(host, scope).path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def update_entry(host, name, **changes):
    config = open_host_config(host)
    config.set_entry(name, config.entries[name] | changes)
    config.save()


def read_saved_secrets(host, name):
    env = read_launch_command(host, name).env
    return {
        variable.removesuffix("_FILE"): Path(path).read_text()
        for variable, path in env.items()
        if variable.endswith("_FILE")
    }


def parse_statuses(table):
    row = r"^(\S+(?: \(project\))?) +(\S*) +(ok|warning|error|skipped)  "
    return {f"{host} {name}".strip(): status for host, name, status in re.findall(row, table, re.M)}
