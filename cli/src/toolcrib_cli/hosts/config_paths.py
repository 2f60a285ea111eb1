"""The paths of a host's config files on each operating system.

A pattern may start with a system, as in `win32:`. `$APP` is where desktop apps keep settings and
`$XDG` is `~/.config`. Any other `$NAME` is an environment variable that overrides the path;
with `absolute:`, only if its value is an absolute path.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from toolcrib_shared import ToolError

from ..config_files import ConfigFile
from .registry import HostSpec


def list_config_paths(
    host: HostSpec, scope: str, system: str = sys.platform, environ: Mapping[str, str] = os.environ
) -> list[Path]:
    """List the config files that `host` may read, in order of precedence."""
    if scope == "project":
        return [Path.cwd() / name for name in host.project_files]
    system = system if system in ("win32", "darwin") else "linux"
    directories = _get_base_directories(system, environ)
    paths: list[Path] = []
    for pattern in host.user_files:
        condition, _, path = pattern.rpartition(":")
        if condition not in ("", "absolute", system):
            continue
        prefix, _, rest = path.partition("/")
        if prefix in directories:
            paths += _expand_glob(directories[prefix], rest)
            continue
        override = environ.get(prefix.removeprefix("$"), "").strip()
        if override and (condition != "absolute" or os.path.isabs(override)):
            return [Path(override).expanduser().absolute() / rest]
    return paths


def open_config(host: HostSpec, scope: str) -> ConfigFile:
    """Open the config file that is in use, or else the one to create."""
    if not (paths := list_config_paths(host, scope)):
        raise ToolError(f"{host.name} has no {scope} config file to edit.")
    return ConfigFile(_select_active_path(paths), host.editor, host.section)


def iter_config_locations(host: HostSpec, scope: str) -> Iterator[tuple[HostSpec, Path]]:
    """Yield each existing config file of `host` with its format, the legacy ones last."""
    paths = list_config_paths(host, scope)
    if host.legacy and paths:
        paths = [_select_active_path(paths)]
    yield from ((host, path) for path in paths if os.path.exists(path))
    for path in list_config_paths(host.legacy, scope) if host.legacy else ():
        if host.legacy and path not in paths and os.path.exists(path):
            yield host.legacy, path


def iter_legacy_configs(
    host: HostSpec, scope: str, name: str
) -> Iterator[tuple[HostSpec, ConfigFile]]:
    """Yield the parsable legacy config files that have an entry called `name`."""
    for spec, path in iter_config_locations(host, scope):
        if spec is host.legacy:
            with suppress(ToolError):  # `doctor` reports it. It must not block the active file.
                if name in (config := ConfigFile(path, spec.editor, spec.section)).entries:
                    yield spec, config


def _select_active_path(paths: list[Path]) -> Path:
    return next((path for path in paths if os.path.lexists(path)), paths[0])


def _get_base_directories(system: str, environ: Mapping[str, str]) -> dict[str, Path]:
    def get_directory(variable: str, default: str) -> Path:
        return Path(environ.get(variable) or Path.home() / default)

    xdg = get_directory("XDG_CONFIG_HOME", ".config")
    app = {
        "win32": get_directory("APPDATA", "AppData/Roaming"),
        "darwin": Path.home() / "Library/Application Support",
        "linux": xdg,
    }
    local = get_directory("LOCALAPPDATA", "AppData/Local")
    return {"~": Path.home(), "$XDG": xdg, "$APP": app[system], "$LOCALAPPDATA": local}


def _expand_glob(directory: Path, relative: str) -> Iterator[Path]:
    """Expand `*/` in `relative`. Only the part up to the `*` must exist."""
    prefix, star, rest = relative.partition("*/")
    if star:
        yield from (match / rest for match in sorted(directory.glob(prefix + "*")))
    else:
        yield directory / relative
