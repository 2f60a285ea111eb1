"""Reading and validating `toolcrib.toml`."""

import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib_shared import ToolError, did_you_mean
from toolcrib_shared.folders import get_app_dir

from ..discovery import list_server_names

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,23}")
_SERVER_KEYS = ("server", "args", "env")


class ServerConfig(NamedTuple):
    """One `[servers.NAME]` table."""

    name: str
    server: str
    """The name of an installed server. It defaults to `name`."""
    args: Sequence[str]
    env: Mapping[str, str]


class _InvalidKeyError(Exception):
    def __init__(self, key_path: Sequence[str], problem: str) -> None:
        self.key_path, self.problem = key_path, problem


def get_default_config_path() -> Path:
    return get_app_dir("config") / "toolcrib.toml"


def validate_server_name(name: str) -> None:
    """Require a name that is valid as the prefix of a tool name in every host."""
    if not _NAME.fullmatch(name):
        raise ToolError(
            f"The name {name!r} must start with a lowercase letter and have at most 24 lowercase "
            "letters, digits, hyphens and underscores."
        )


def load_config(path: Path) -> list[ServerConfig]:
    """Read the servers in `path`. An error names the key and its line."""
    try:
        text = path.read_text("utf-8-sig")
        return _parse_document(tomllib.loads(text))
    except FileNotFoundError:
        raise ToolError(
            f"{path} does not exist. Create it with `toolcrib add SERVER`, or pass --config."
        ) from None
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ToolError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        has_escape_error = re.search(r"Unescaped '\\'|hex value", str(error))
        hint = " Write a Windows path in single quotes." if has_escape_error else ""
        raise ToolError(f"Cannot parse {path}: {error}.{hint}") from None
    except _InvalidKeyError as error:
        line, key = _find_key_line(text, error.key_path), ".".join(error.key_path)
        raise ToolError(f"{path}, line {line}, {key}: {error.problem}") from None


def _parse_document(document: Mapping[str, Any]) -> list[ServerConfig]:
    _validate_table(document, [], ["servers"])
    tables = _validate_table(document.get("servers", {}), ["servers"])
    installed_names = list_server_names()
    return [_parse_server(name, table, installed_names) for name, table in tables.items()]


def _parse_server(name: str, table: Any, installed_names: Collection[str]) -> ServerConfig:
    key_path = ["servers", name]
    _validate_table(table, key_path, _SERVER_KEYS)
    try:
        validate_server_name(name)
    except ToolError as error:
        raise _InvalidKeyError(key_path, str(error)) from None
    server, args = table.get("server", name), table.get("args", [])
    if not isinstance(server, str) or server not in installed_names:
        raise _InvalidKeyError(
            [*key_path, "server"] if "server" in table else key_path,
            f"No server named {server} is installed.{did_you_mean(str(server), installed_names)} "
            f'Set server = "NAME" to one of: {", ".join(installed_names)}.',
        )
    if not isinstance(args, list) or not all(type(item) in (str, int) for item in args):
        raise _InvalidKeyError(
            [*key_path, "args"], 'Expected an array of strings, like ["a", "b"].'
        )
    env = _validate_table(table.get("env", {}), [*key_path, "env"])
    for variable, value in env.items():
        if not isinstance(value, str | int):
            raise _InvalidKeyError([*key_path, "env", variable], "Expected a string.")
    return ServerConfig(
        name,
        server,
        [str(item) for item in args],
        {
            key: value if isinstance(value, str) else str(value).lower()
            for key, value in env.items()
        },
    )


def _validate_table(
    value: Any, key_path: Sequence[str], known_keys: Collection[str] | None = None
) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise _InvalidKeyError(key_path, "Expected a table.")
    for key in value:
        if known_keys and key not in known_keys:
            raise _InvalidKeyError(
                [*key_path, key],
                f"Unknown key.{did_you_mean(key, known_keys)} Known keys: {', '.join(known_keys)}.",
            )
    return value


def _find_key_line(text: str, key_path: Sequence[str]) -> int:
    """Find the statement that defines a key by parsing prefixes: tomllib keeps no positions."""
    lines, statement_line = text.split("\n"), 1
    for line_count in range(1, len(lines) + 1):
        try:
            value: Any = tomllib.loads("\n".join(lines[:line_count]))
        except tomllib.TOMLDecodeError:
            continue  # The prefix ends inside a multi-line value.
        for key in key_path:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            break
        statement_line = line_count + 1
    return statement_line
