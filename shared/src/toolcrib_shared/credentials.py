"""Reading credentials from the environment, and redacting them from output."""

import os
import re
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from .errors import ToolError

_UNEXPANDED = re.compile(r"\$\{[^}]*\}|\{env:[^}]*\}")
_MIN_REDACTED_CHARS = 8  # Redacting shorter values would corrupt ordinary words in results.
_COMMON_WORDS = frozenset({"postgres", "password", "database"})
COMMAND_TIMEOUT_SECONDS = 40
COMMAND_TTL_SECONDS = 900
_COMMAND_ERROR_TTL_SECONDS = 2


def reject_unexpanded_variable(name: str, value: str) -> None:
    if _UNEXPANDED.fullmatch(value):
        raise ToolError(
            f"{name} is the literal text {value}: the host did not expand it. "
            "Set that variable in the host's environment, or pass the value directly."
        )


class Secret:
    """A credential from `NAME`, the file at `NAME_FILE`, or the output of `NAME_COMMAND`.

    It is read on use, so a server starts without it and picks up a rotated value.
    """

    def __init__(self, names: Iterable[str] = (), environ: Mapping[str, str] | None = None) -> None:
        self.names = tuple(names)
        self.redacted_values: frozenset[str] = frozenset()
        """Every value seen so far that must not appear in output."""
        self._environ = environ or {}
        self._command: _SecretCommand | None = None
        for name in self.names:
            self.guard(self._environ.get(name, "").strip())
        for name in self.names:
            if self._environ.get(name, "").strip() or self._environ.get(f"{name}_FILE"):
                break
            if command := self._environ.get(f"{name}_COMMAND", "").strip():
                self._command = _SecretCommand(f"{name}_COMMAND", command, self._environ)
                break

    def get(self) -> str | None:
        if self._command:
            return self.guard(self._command.get_output())
        for name in self.names:
            if value := self._environ.get(name, "").strip():
                reject_unexpanded_variable(name, value)
                return value
            if path := self._environ.get(f"{name}_FILE"):
                return self.guard(_read_secret_file(f"{name}_FILE", path))
        return None

    @property
    def has_command(self) -> bool:
        return self._command is not None

    @property
    def will_block(self) -> bool:
        """Whether `get` has to run the command."""
        return self._command is not None and self._command.is_expired

    def guard(self, value: str) -> str:
        """Redact `value` too, such as a token obtained with this credential, and return it."""
        is_redactable = len(value) >= _MIN_REDACTED_CHARS and value not in _COMMON_WORDS
        if is_redactable and not _UNEXPANDED.fullmatch(value):
            self.redacted_values |= {value}
        return value

    def redact(self, text: str) -> str:
        for value in sorted(self.redacted_values, key=len, reverse=True):
            text = text.replace(value, "[secret]")
        return text


class _SecretCommand:
    """A shell command whose output is cached, since a password manager may prompt on each run."""

    def __init__(self, variable: str, command: str, environ: Mapping[str, str]) -> None:
        self._variable, self._command, self._environ = variable, command, environ
        self._lock = threading.Lock()
        self._output, self._error, self._expires_at = "", "", float("-inf")

    @property
    def is_expired(self) -> bool:
        return time.monotonic() >= self._expires_at

    def get_output(self) -> str:
        with self._lock:
            if self.is_expired:
                try:
                    self._output, self._error, ttl = self._run_command(), "", COMMAND_TTL_SECONDS
                except ToolError as error:
                    self._error, ttl = str(error), _COMMAND_ERROR_TTL_SECONDS
                self._expires_at = time.monotonic() + ttl
            if self._error:
                raise ToolError(self._error)
            return self._output

    def _run_command(self) -> str:
        import subprocess

        reject_unexpanded_variable(self._variable, self._command)
        try:
            completed = subprocess.run(
                self._command,
                shell=True,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8-sig",
                errors="replace",
                env={**os.environ, **self._environ},
                timeout=COMMAND_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ToolError(
                f"{self._variable} timed out after {COMMAND_TIMEOUT_SECONDS} s. "
                "Unlock the password manager and retry."
            ) from None
        if completed.returncode:
            detail = completed.stderr.strip().rpartition("\n")[2][:300] or "no error message"
            raise ToolError(f"{self._variable} exited with status {completed.returncode}: {detail}")
        if not (output := completed.stdout.strip()):
            raise ToolError(f"{self._variable} printed nothing. It must print the secret.")
        return output


def _read_secret_file(variable: str, path: str) -> str:
    reject_unexpanded_variable(variable, path)
    try:
        value = Path(path).expanduser().read_text("utf-8-sig").strip()
    except OSError as error:
        raise ToolError(f"Cannot read {variable} ({path}): {error.strerror}.") from None
    except UnicodeError:
        raise ToolError(f"{variable} ({path}) is not UTF-8. Save it as UTF-8.") from None
    if not value:
        raise ToolError(f"{variable} ({path}) is empty. Write the secret to that file.")
    return value
