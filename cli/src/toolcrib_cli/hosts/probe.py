"""Probes that start an entry's server in the environment that its host provides."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any, TextIO

from toolcrib_shared import ToolError, count

from .. import client
from ..config_files import ServerEntry
from .entries import LaunchCommand
from .registry import DESKTOP_PATH, STARTUP_TIMEOUT_SECONDS, HostSpec


class ProbeSkippedError(Exception):
    """Only the host can start this entry. The message says why."""


def probe_local_server(
    host: HostSpec, entry: ServerEntry, launch: LaunchCommand, reinstall_command: str
) -> str:
    """Return the tool count and `--check` output, or raise a ToolError with a hint."""
    env = _build_inherited_env(host, entry) | {
        name: _expand_variables(host, v) for name, v in launch.env.items()
    }
    program, *arguments = (
        _expand_variables(host, argument) for argument in (launch.command, *launch.arguments)
    )
    if not (path := shutil.which(program, path=env.get("PATH"))):
        raise ToolError(f"{host.name} cannot find {program}. Run: {reinstall_command}")
    command, cwd = (
        [path, *arguments],
        Path.cwd() if host.inherited_env_pattern else Path(Path.cwd().anchor),
    )
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        start_time = time.monotonic()
        try:
            tool_count = _run_with_timeout(client.count_local_tools(command, env, cwd, log))
        except (ToolError, OSError) as error:
            raise ToolError(
                _read_stderr_tail(log, launch) or f"The server failed to start: {error}"
            ) from None
        seconds = time.monotonic() - start_time
    if host.startup_timeout_setting and seconds > _get_startup_timeout(
        entry, *host.startup_timeout_setting
    ):
        raise ToolError(
            f"Start-up took {seconds:.1f} s, which exceeds {host.name}'s timeout. Set "
            f"{host.startup_timeout_setting[0]} to at least {int(seconds) + 2} in the entry."
        )
    return "\n".join([count(tool_count, "tool"), *_run_check(command, env, cwd)])


def probe_remote_server(host: HostSpec, url: str, variable: str) -> str:
    if not (token := os.environ.get(variable)):
        if host.prompts_for_token:
            raise ProbeSkippedError(f"{host.name} stores its token. To test it, set {variable}.")
        raise ToolError(f"{variable} is not set. Set it to the token where {host.name} starts.")
    try:
        return f"{count(_run_with_timeout(client.count_remote_tools(url, token)), 'tool')} at {url}"
    except ToolError as error:
        raise ToolError(
            f"{url} listed no tools ({error}). Verify the server and the token in {variable}."
        ) from None


def _build_inherited_env(host: HostSpec, entry: ServerEntry) -> dict[str, str]:
    env = client.build_minimal_env()
    env["PATH"] = DESKTOP_PATH or env.get("PATH", "")
    forwarded = entry.get("env_vars") or ()
    for name, value in os.environ.items():
        if re.fullmatch(host.inherited_env_pattern, name) or name in forwarded:
            env[name] = value
    return env


def _expand_variables(host: HostSpec, text: str) -> str:
    known = {"${workspaceFolder}": str(Path.cwd()), "${userHome}": str(Path.home())}

    def get_value(match: re.Match[str]) -> str:
        if name := match["name"]:
            return os.environ.get(name) or match.groupdict().get("default") or match[0]
        if match[0] not in known:
            raise ProbeSkippedError(f"Only {host.name} can expand {match[0]}.")
        return known[match[0]]

    return re.sub(host.variable_pattern, get_value, text) if host.variable_pattern else text


def _get_startup_timeout(entry: ServerEntry, key: str, default: float) -> float:
    seconds = entry.get(key)
    return seconds if isinstance(seconds, int | float) else default


def _run_with_timeout(coroutine: Coroutine[Any, Any, int]) -> int:
    try:
        return asyncio.run(asyncio.wait_for(coroutine, STARTUP_TIMEOUT_SECONDS))
    except TimeoutError:
        raise ToolError(f"no response in {STARTUP_TIMEOUT_SECONDS} s") from None


def _read_stderr_tail(log: TextIO, launch: LaunchCommand) -> str:
    log.seek(0)
    lines = log.read().strip().splitlines()
    if not launch.is_container or not lines:
        return "".join(lines[-1:])
    hint = f"Verify that {launch.program} is running and has the image toolcrib-{launch.server}."
    return "\n".join([*filter(None, lines[-3:]), hint])


def _run_check(command: list[str], env: dict[str, str], cwd: Path) -> Iterable[str]:
    try:
        result = subprocess.run(
            [*command, "--check"],
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=STARTUP_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ToolError(
            f"--check timed out after {STARTUP_TIMEOUT_SECONDS} s. Verify that the service is "
            "reachable."
        ) from None
    if result.returncode:
        raise ToolError(result.stderr.strip() or f"--check exited with code {result.returncode}.")
    return [line for line in result.stdout.splitlines() if not line.startswith("Tools: ")]
