"""Storage of secrets outside a host's config, each in a private file passed as NAME_FILE."""

import getpass
import hashlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from toolcrib_shared import Credential, reject_unexpanded_variable
from toolcrib_shared.folders import get_app_dir, private_folder, save_private

from .registry import DESKTOP_PATH


class SecretStore:
    """The secrets of one entry. Nothing is written until `save_secrets`."""

    def __init__(self, host: str, name: str, config: Path | None) -> None:
        # Two projects may each have an entry of this name.
        digest = hashlib.sha256(os.fsencode(config or "")).hexdigest()[:8]
        self.directory = get_app_dir("config") / "secrets" / f"{host}-{name}-{digest}"
        self.env: dict[str, str] = {}
        self.commands: dict[str, str] = {}
        """The entry's NAME_COMMAND variables."""
        self.previous_directory: Path | None = None
        """The store of the entry that this one replaces, if that is in another config file."""
        self._values: dict[str, str] = {}

    def add_secret(self, variable: str, value: str) -> None:
        self._values[variable] = value
        self.env[f"{variable}_FILE"] = str(self.directory / variable)

    def import_credential(self, credential: Credential, environ: Mapping[str, str]) -> str | None:
        """Read `credential` from `environ` as the server would. Return the variable used."""
        for variable in credential.env:
            if value := environ.get(variable, "").strip():
                reject_unexpanded_variable(variable, value)
                self.add_secret(variable, value)
                return variable
            if path := environ.get(f"{variable}_FILE"):
                if Path(path).parent != self.previous_directory:
                    self.env[f"{variable}_FILE"] = os.path.abspath(os.path.expanduser(path))
                elif os.path.exists(path):
                    self.add_secret(variable, os.fsdecode(Path(path).read_bytes()))
                else:
                    continue
                return f"{variable}_FILE"
            if command := environ.get(f"{variable}_COMMAND", "").strip():
                self.commands[f"{variable}_COMMAND"] = _resolve_executable(command)
                return f"{variable}_COMMAND"
        return None

    def has_credential(self, credential: Credential) -> bool:
        return any(
            f"{variable}_FILE" in self.env or f"{variable}_COMMAND" in self.commands
            for variable in credential.env
        )

    def get_unsaved_value(self, file_variable: str) -> str | None:
        """Return the secret that `save_secrets` will write for `NAME_FILE`."""
        return self._values.get(file_variable.removesuffix("_FILE"))

    def is_managed_path(self, path: str) -> bool:
        return Path(path).parent in (self.directory, self.previous_directory)

    def prompt_for_credential(self, credential: Credential) -> None:
        if sys.stdin.isatty():
            variable = credential.env[0]
            if value := getpass.getpass(f"{credential.help}\n{variable} (Enter skips): ").strip():
                self.add_secret(variable, value)

    def save_secrets(self) -> Sequence[Path]:
        """Write the secrets. Return the files that changed."""
        changed = []
        for variable, value in self._values.items():
            path = private_folder("config", "secrets", self.directory.name) / variable
            if not path.exists() or path.read_bytes() != os.fsencode(value):
                save_private(path, os.fsencode(value))
                changed.append(path)
        return changed

    def delete_unused(self) -> bool:
        """Delete the files that the entry no longer references. Return whether there were any."""
        unused = [path for path in self.directory.glob("*") if str(path) not in self.env.values()]
        for path in unused:
            path.unlink()
        if unused and not any(self.directory.iterdir()):
            self.directory.rmdir()
        return bool(unused)


def _resolve_executable(command: str) -> str:
    """Make the shell command's executable absolute if a desktop host's PATH would not find it."""
    match = re.match(r"[\w.-]+(?=\s|\Z)", command)
    if not match or DESKTOP_PATH is None or shutil.which(match[0], path=DESKTOP_PATH):
        return command
    path = shutil.which(match[0])
    return shlex.quote(os.path.abspath(path)) + command[match.end() :] if path else command
