"""The arguments, environment and secrets of an entry, derived from the server's declaration."""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from toolcrib_shared import (
    Credential,
    Option,
    Server,
    SettingField,
    Settings,
    ToolError,
    has_url_credentials,
)

from ..discovery import list_server_names
from .arguments import ServerArgument, iter_arguments, list_options
from .registry import HostSpec
from .secret_arguments import extract_secret_arguments
from .secret_store import SecretStore

_CREDENTIAL_SUFFIXES = ("", "_FILE", "_COMMAND")
_COMMON = {field.name for field in Settings.fields()}
_COMMON_OVER_STDIO = {"read_only", "tools", "exclude_tools", "max_chars", "audit_log", "crash_dsn"}
# Without these a server would look for its logins elsewhere, and would not deny saved secrets.
APP_DIRECTORY_VARIABLES = ("TOOLCRIB_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")


class InstallPlan:
    """Resolves each setting from the command line, then the shell, then the previous entry."""

    def __init__(
        self,
        host: HostSpec,
        server: Server[Any, Any],
        argv: Sequence[str],
        previous_env: Mapping[str, str],
        secrets: SecretStore,
        *,
        is_own_process: bool = True,
    ) -> None:
        """Without `is_own_process`, process-wide settings are left to `toolcrib serve`."""
        self._is_own_process = is_own_process
        self.server, self.secrets, self._host = server, secrets, host
        self._previous_env = dict(previous_env)
        _validate_arguments(host, server, argv)
        self._server_credentials = list_credentials(server, common=False)
        arguments = list(iter_arguments(server, argv))
        _reject_server_names(arguments)
        extracted = extract_secret_arguments(arguments, secrets)
        self._named_credentials = extracted.named_credentials
        self._settings = {
            name: value
            for name, value in sorted(os.environ.items())
            if any(fnmatchcase(name, pattern) for pattern in server.inherited_env)
        }
        self.notes = [f"Took {name} from this shell." for name in self._settings]
        self.notes += [text for name, text in server.install_warnings.items() if os.getenv(name)]
        self.arguments = [self._normalize_argument(argument) for argument in extracted.arguments]
        for field, option in list_options(server):
            if is_own_process or field.name not in _COMMON - {"read_only"}:
                self._inherit_option(field, option)
        for credential in [
            *self._named_credentials,
            *self._server_credentials,
            *(list_credentials(server, common=True) if is_own_process else ()),
        ]:
            # With `--db NAME`, the shell's DATABASE_URL would add an unexpected default database.
            is_used = extracted.replaced_variables.isdisjoint(credential.env)
            self._inherit_credential(credential, is_used=is_used)

    @property
    def env(self) -> dict[str, str]:
        directories = {
            name: _to_absolute_path(path)
            for name in APP_DIRECTORY_VARIABLES
            if self._is_own_process and (path := os.environ.get(name))
        }
        remaining_env = {
            name: text
            for name, text in self._previous_env.items()
            if not self.secrets.is_managed_path(text)
        }
        return (
            remaining_env | directories | self._settings | self.secrets.env | self.secrets.commands
        )

    def prompt_for_secrets(self) -> None:
        """Prompt for each named credential, or for the first credential if none is set."""
        has_credential = self._named_credentials or any(
            map(self._has_credential, self._server_credentials)
        )
        if not has_credential and "login" in self.server.commands:
            self.notes.append(f"Sign in with `{self.server.command} login`, if you have not yet.")
            return
        for credential in [
            *self._named_credentials,
            *([] if has_credential else self._server_credentials[:1]),
        ]:
            if not self._has_credential(credential):
                self.secrets.prompt_for_credential(credential)
            if not self._has_credential(credential):
                self.notes.append(
                    f"{credential.env[0]} is not set. If the server needs it, set it and run "
                    "this again."
                )

    def _normalize_argument(self, argument: ServerArgument) -> ServerArgument:
        field, option, value = argument
        if value is None:
            return argument
        return argument._replace(
            value=self._normalize_value(field, option, value, commas=option.commas)
        )

    def _normalize_value(
        self, field: SettingField, option: Option, value: str, *, commas: bool
    ) -> str:
        if has_url_credentials(value):
            raise ToolError(
                f"The value of {field.flag} contains a password, which must not be stored in a "
                "host's config. Pass it in the server's environment variable."
            )
        if not option.is_path:
            return value
        return ",".join(
            self._normalize_path(path) for path in (value.split(",") if commas else [value])
        )

    def _normalize_path(self, raw_path: str) -> str:
        if not raw_path.strip():
            raise ToolError("A path is empty. Is a shell variable unset?")
        path = _to_absolute_path(raw_path)
        if self._host.is_variable(raw_path.replace("\\", "/").split("/")[0]) and not os.path.exists(
            path
        ):
            return raw_path
        if self._host.contains_variable(path) and os.path.exists(path):
            raise ToolError(
                f"{self._host.name} would expand part of {path} as a variable. Pass a symlink "
                "to it instead."
            )
        if not os.path.exists(path):
            self.notes.append(f"{path} does not exist yet.")
        return path

    def _inherit_option(self, field: SettingField, option: Option) -> None:
        previous_values = {
            name: self._previous_env.pop(name) for name in option.env if name in self._previous_env
        }
        if not _applies_to_stdio(field) or any(
            field == argument.field for argument in self.arguments
        ):
            return
        for source, environ in (
            ("this shell", os.environ),
            ("the previous entry", previous_values),
        ):
            if name := next((name for name in option.env if environ.get(name)), None):
                self._settings[name] = self._normalize_value(
                    field, option, environ[name], commas=field.is_list
                )
                self.notes.append(f"Took {name} from {source}.")
                return

    def _inherit_credential(self, credential: Credential, *, is_used: bool = True) -> None:
        variables = [name + suffix for name in credential.env for suffix in _CREDENTIAL_SUFFIXES]
        previous_values = {
            name: self._previous_env.pop(name) for name in variables if name in self._previous_env
        }
        if not is_used or self.secrets.has_credential(credential):
            return
        if name := self.secrets.import_credential(credential, os.environ):
            self.notes.append(f"Took {name} from this shell.")
        elif any(map(self._host.is_variable, previous_values.values())):
            self._settings |= previous_values  # A variable reference is not a secret.
        elif name := self.secrets.import_credential(credential, previous_values):
            self.notes.append(f"Took {name} from the previous entry.")

    def _has_credential(self, credential: Credential) -> bool:
        return self.secrets.has_credential(credential) or bool(
            self._settings.keys() & set(credential.env)
        )


def _validate_arguments(host: HostSpec, server: Server[Any, Any], argv: Sequence[str]) -> None:
    # The server rejects a variable that the host has yet to expand.
    expanded = [
        re.sub(host.variable_pattern, "0", argument) if host.variable_pattern else argument
        for argument in argv
    ]
    settings = server.settings.parse(expanded, {}, server.command, server.summary)
    if server.tools:  # Those of `toolcrib serve` depend on its config.
        server.select_tools(settings)
    if settings.transport != "stdio" or settings.check:
        raise ToolError(
            "A host starts a server over stdio, without --transport or --check. For one that "
            "already runs over HTTP, use --url."
        )


def _reject_server_names(arguments: Sequence[ServerArgument]) -> None:
    """Catch `install HOST filesystem git`, where `git` was meant as a second server."""
    for _, option, value in arguments:
        is_server_name = option.positional and value in list_server_names()
        if is_server_name and not (option.is_path and os.path.exists(value or "")):
            raise ToolError(
                f"{value} is a server's name, not a valid {option.metavar or 'argument'}. Install "
                "one server at a time, or `toolcrib add` each and run "
                "`toolcrib install HOST --all`."
            )


def list_credentials(server: Server[Any, Any], *, common: bool) -> list[Credential]:
    return [
        field.source
        for field in filter(_applies_to_stdio, server.settings.fields())
        if isinstance(field.source, Credential) and (field.name in _COMMON) == common
    ]


def _applies_to_stdio(field: SettingField) -> bool:
    return field.name not in _COMMON - _COMMON_OVER_STDIO


def _to_absolute_path(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
