"""Connection parameters for each database. No error message here includes a URL."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from toolcrib_shared import Secret, Settings, ToolError, reject_unexpanded_variable

from .connection_url import translate_url

if TYPE_CHECKING:
    from .connection import Connection


LIBPQ_TARGET_VARIABLES = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE")
_DEFAULTS = {
    "fallback_application_name": "toolcrib-postgres",
    "keepalives_idle": "30",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
_PASSWORD_COMMAND_VARIABLES = {"host": "PGHOST", "port": "PGPORT", "user": "PGUSER"}
_ENCODING_HINT = "Percent-encode any @ / ? # % or space in its password."


@dataclass(frozen=True)
class ConnectionConfig:
    name: str
    get_url: Callable[[], str]
    secrets: Secret
    """Records each password, so that it is redacted from all output."""
    password_command: str | None
    environ: Mapping[str, str]

    def connect(self) -> "Connection":
        import psycopg

        from .connection import Connection

        url, schemas = translate_url(self.get_url())
        parameters = _DEFAULTS | self._read_environment() | self._parse_parameters(url)
        parameters["client_encoding"] = "UTF8"
        if "PGCONNECT_TIMEOUT" not in self.environ:
            parameters.setdefault("connect_timeout", "10")
        if self.password_command:
            parameters["password"] = _run_password_command(
                self.password_command, parameters, self.environ
            )
        self._guard_password(parameters)
        try:
            return Connection(parameters, schemas)
        except psycopg.Error as error:
            reason = " ".join(str(error).removeprefix("connection failed:").split())
            raise ToolError(f"Cannot connect to database {self.name}: {reason}") from None

    def _read_environment(self) -> dict[str, str]:
        """Return the parameters from this server's PG* variables that libpq cannot see itself."""
        import psycopg

        return {
            option.keyword.decode(): value
            for option in psycopg.pq.Conninfo.parse(b"")
            if (name := (option.envvar or b"").decode())
            and (value := self.environ.get(name))
            and value != os.environ.get(name)
        }

    def _parse_parameters(self, url: str) -> dict[str, str]:
        import psycopg

        # libpq would parse the rest of such a password as the host, and quote it in its error.
        if re.match(r"postgresql://[^/@]*[/@][^?]*@", url):
            raise ToolError(f"The URL of database {self.name} has an unescaped @. {_ENCODING_HINT}")
        try:
            parsed = psycopg.conninfo.conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError) as error:
            unknown_parameter = re.search(r'invalid URI query parameter: "(\w+)"', str(error))
            hint = (
                f"Remove {unknown_parameter[1]}=, which libpq does not support."
                if unknown_parameter and "@" not in url.partition("?")[2]
                else f"The form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE. {_ENCODING_HINT}"
            )
            raise ToolError(f"The URL of database {self.name} is not valid. {hint}") from None
        if not re.fullmatch("[0-9, ]*", str(parsed.get("port", ""))):  # A password with no host?
            raise ToolError(
                f"The URL of database {self.name} has an invalid port. {_ENCODING_HINT}"
            )
        return {key: str(value) for key, value in parsed.items()}

    def guard_conninfo_password(self, conninfo: str) -> None:
        import psycopg

        with suppress(psycopg.Error):
            self._guard_password(psycopg.conninfo.conninfo_to_dict(conninfo))

    def _guard_password(self, parameters: Mapping[str, object]) -> None:
        password = str(parameters.get("password", ""))
        # Redacting a plain word or number, such as "postgres", would corrupt ordinary results
        # and thereby reveal it. This server never outputs the password itself.
        is_plain = re.fullmatch("[a-z_]*|[0-9]*", password)
        if not is_plain and password not in (parameters.get("user"), parameters.get("dbname")):
            self.secrets.guard(password)


def _run_password_command(
    command: str, parameters: Mapping[str, str], environ: Mapping[str, str]
) -> str:
    target = {
        name: parameters[key]
        for key, name in _PASSWORD_COMMAND_VARIABLES.items()
        if key in parameters
    }
    try:
        process = subprocess.run(
            command if os.name == "nt" else shlex.split(command),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**environ, **target},
            timeout=30,
        )
    except subprocess.TimeoutExpired:
        raise ToolError("--password-command did not finish within 30 s.") from None
    except (OSError, ValueError) as error:
        raise ToolError(f"Cannot run --password-command: {error}.") from None
    password = process.stdout.decode("utf-8-sig", errors="replace").rstrip("\r\n")
    if process.returncode or not password:
        raise ToolError(
            f"--password-command printed no password (exit status {process.returncode}). "
            "Run it in a terminal to see why."
        )
    return password


def build_connection_configs(
    settings: Settings,
    url: str | None,
    named_databases: Sequence[str],
    default_secret: Secret,
    password_command: str | None,
) -> list[ConnectionConfig]:
    """Return the configured databases, the default one first. The list may be empty."""
    urls: dict[str, Callable[[], str]] = {}
    if url and url.strip():
        urls["default"] = partial(str, url)
    elif _is_set(default_secret):
        urls["default"] = partial(_require_url, default_secret)
    elif not named_databases and any(map(settings.environ.get, LIBPQ_TARGET_VARIABLES)):
        urls["default"] = str
    for entry in named_databases:
        name, has_url, entry_url = entry.partition("=")
        if not re.fullmatch(r"[\w.-]+", name) or (has_url and not entry_url.strip()):
            raise ToolError("--db takes NAME=URL or NAME, where NAME is one word.")
        if name in urls:
            raise ToolError(f"Two databases are named {name}.")
        reject_unexpanded_variable(f"--db {name}", entry_url)
        variable = "DATABASE_URL_" + re.sub("[^A-Z0-9]", "_", name.upper())
        read_from_env = partial(_require_url, settings.create_secret([variable]))
        urls[name] = partial(str, entry_url) if has_url else read_from_env
    return [
        ConnectionConfig(name, get_url, default_secret, password_command, settings.environ)
        for name, get_url in urls.items()
    ]


def _is_set(secret: Secret) -> bool:
    try:
        return secret.has_command or secret.get() is not None
    except ToolError:  # The first call reports it.
        return True


def _require_url(secret: Secret) -> str:
    if (url := secret.get()) is None:
        raise ToolError(f"Set {secret.names[0]} or {secret.names[0]}_FILE to the database's URL.")
    return url
