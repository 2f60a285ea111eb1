"""Settings, declared once as dataclass fields and read from flags and the environment."""

import argparse
import dataclasses
import ipaddress
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NoReturn,
    Self,
    get_args,
    get_origin,
    get_type_hints,
)

from .addresses import secure_url
from .credentials import Secret, reject_unexpanded_variable
from .errors import ToolError
from .redaction.urls import redact_url_credentials

_OAUTH_SCOPE = re.compile(r"[!#-\[\]-~]+")  # RFC 6749, section 3.3.
_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


@dataclass(frozen=True)
class Option:
    """Declares a field as a flag: `max_chars` becomes `--max-chars`. A Sequence is repeatable."""

    help: str
    metavar: str | None = None
    env: Sequence[str] = ()
    """Environment variables read, in order, if the flag is absent. Lists are comma-separated."""
    positional: bool = False
    is_path: bool = False
    """Whether the installer makes the value absolute and mounts it in a container."""
    commas: bool = False
    """Whether the flag's value is comma-separated too."""
    short: str | None = None
    mount: Literal["ro", "rw", "none"] | None = None
    """How the installer mounts an `is_path` value in a container.

    "ro" is always read-only, "rw" always writable, and "none" translates the path without a mount.
    By default the mount is writable unless `--read-only` is set.
    """
    secret_env: str | None = None
    """Marks the value as a secret that the server also reads from this environment variable.

    The installer moves a positional value there. A flag takes `NAME=VALUE`: the flag keeps `NAME`,
    and `VALUE` moves to `{secret_env}_{NAME}`.
    """


@dataclass(frozen=True)
class Credential:
    """Declares a `Secret` field. It has no flag, because other users can read command lines."""

    help: str
    env: Sequence[str]


class SettingField(NamedTuple):
    name: str
    type: Any
    default: Any
    source: Option | Credential

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is Sequence


def _build_common_option(name: str, help: str, metavar: str | None = None, **more: Any) -> Option:
    return Option(help, metavar, env=[f"TOOLCRIB_{name}"], **more)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings common to all servers. A server subclasses this to add its own fields."""

    read_only: Annotated[
        bool, _build_common_option("READ_ONLY", "Disable every tool that writes.")
    ] = False
    tools: Annotated[
        Sequence[str],
        _build_common_option("TOOLS", "Enable only these tools.", "GLOB", commas=True),
    ] = ()
    exclude_tools: Annotated[
        Sequence[str],
        _build_common_option("EXCLUDE_TOOLS", "Disable these tools.", "GLOB", commas=True),
    ] = ()
    max_chars: Annotated[
        int, _build_common_option("MAX_CHARS", "Maximum characters in a result.", "N")
    ] = 20_000
    show_secrets: Annotated[
        bool, _build_common_option("SHOW_SECRETS", "Do not mask or block recognized secrets.")
    ] = False
    allow_destination: Annotated[
        Sequence[str],
        _build_common_option(
            "ALLOW_DESTINATION",
            "Send private data to this public destination without confirmation.",
            "GLOB",
            commas=True,
        ),
    ] = ()
    audit_log: Annotated[
        str | None,
        _build_common_option(
            "AUDIT_LOG", "Append a JSON line per call.", "FILE", is_path=True, mount="rw"
        ),
    ] = None
    check: Annotated[bool, Option("Test the configuration, list what is accessible, and exit.")] = (
        False
    )
    transport: Annotated[
        Literal["stdio", "http", "sse"], _build_common_option("TRANSPORT", "How clients connect.")
    ] = "stdio"
    host: Annotated[str, _build_common_option("HOST", "The address to listen on.")] = "127.0.0.1"
    port: Annotated[
        int, _build_common_option("PORT", "The port to listen on; 0 selects a free one.")
    ] = 8000
    allowed_host: Annotated[
        Sequence[str],
        _build_common_option(
            "ALLOWED_HOST", "A host name to accept in Host and Origin.", "NAME", commas=True
        ),
    ] = ()
    no_auth: Annotated[bool, Option("Disable authentication. Loopback only.")] = False
    rate_limit: Annotated[
        int,
        _build_common_option("RATE_LIMIT", "Requests per second per HTTP caller; 0 disables.", "N"),
    ] = 100
    trusted_proxy: Annotated[
        Sequence[str],
        _build_common_option(
            "TRUSTED_PROXY", "Trust X-Forwarded-For from this network.", "NETWORK", commas=True
        ),
    ] = ()
    public_url: Annotated[
        str | None, _build_common_option("PUBLIC_URL", "The URL that clients connect to.", "URL")
    ] = None
    oauth_issuer: Annotated[
        str | None,
        _build_common_option("OAUTH_ISSUER", "Accept only this issuer's access tokens.", "URL"),
    ] = None
    oauth_audience: Annotated[
        str | None,
        _build_common_option(
            "OAUTH_AUDIENCE", "The tokens' audience, if not the public URL.", "AUD"
        ),
    ] = None
    oauth_read_scope: Annotated[
        str, _build_common_option("OAUTH_READ_SCOPE", "The token scope for reading.", "SCOPE")
    ] = "toolcrib:read"
    oauth_write_scope: Annotated[
        str, _build_common_option("OAUTH_WRITE_SCOPE", "The token scope for all tools.", "SCOPE")
    ] = "toolcrib:write"
    oauth_advertised_scope: Annotated[
        Sequence[str],
        _build_common_option(
            "OAUTH_ADVERTISED_SCOPE",
            "A scope for clients to request, if not the read and write scopes.",
            "SCOPE",
            commas=True,
        ),
    ] = ()
    otlp_endpoint: Annotated[
        str | None,
        _build_common_option("OTLP_ENDPOINT", "Send traces to this OTLP/HTTP collector.", "URL"),
    ] = None
    auth_token: Annotated[
        Secret,
        Credential("The bearer token for HTTP; generated if unset.", ["TOOLCRIB_AUTH_TOKEN"]),
    ] = field(default_factory=Secret)
    replica_key: Annotated[
        Secret,
        Credential(
            "Encrypts pending confirmations; the same on all replicas.", ["TOOLCRIB_REPLICA_KEY"]
        ),
    ] = field(default_factory=Secret)
    crash_dsn: Annotated[
        Secret, Credential("Report this server's own crashes to Sentry.", ["TOOLCRIB_SENTRY_DSN"])
    ] = field(default_factory=Secret)
    environ: Mapping[str, str] = field(
        default_factory=lambda: os.environ, repr=False, compare=False
    )
    """Use this instead of `os.environ`: under `toolcrib serve` each server has its own."""

    def __post_init__(self) -> None:
        if self.max_chars < 1000:
            raise ToolError("--max-chars must be at least 1000.")
        if not 0 <= self.port <= 65535:
            raise ToolError("--port must be from 0 to 65535.")
        if self.otlp_endpoint and not self.otlp_endpoint.startswith(("http://", "https://")):
            raise ToolError("--otlp-endpoint must be a URL, such as http://collector:4318.")
        self._validate_http_access()

    def _validate_http_access(self) -> None:
        for network in self.trusted_proxy:
            try:
                ipaddress.ip_network(network)
            except ValueError:
                raise ToolError(
                    f"--trusted-proxy must be an address or a network like 10.0.0.0/8: {network}."
                ) from None
        if self.public_url:
            secure_url(self.public_url, "--public-url")
        if self.oauth_issuer:
            secure_url(self.oauth_issuer, "--oauth-issuer")
            if not self.public_url:
                raise ToolError("--oauth-issuer requires --public-url, the tokens' audience.")
            for scope in (
                self.oauth_read_scope,
                self.oauth_write_scope,
                *self.oauth_advertised_scope,
            ):
                if not _OAUTH_SCOPE.fullmatch(scope):
                    raise ToolError(f"{scope!r} is not an OAuth scope. Pass one scope per flag.")
            if self.no_auth:
                raise ToolError("Pass --oauth-issuer or --no-auth, not both.")
        elif self.oauth_audience:
            raise ToolError("--oauth-audience requires --oauth-issuer.")

    def redact(self, text: str) -> str:
        """Replace the value of every `Secret` field in `text`."""
        for secret in self.secrets:
            text = secret.redact(text)
        return text

    def create_secret(self, names: Iterable[str]) -> Secret:
        """Create a redacted Secret for environment variables that are known only at start-up."""
        self.secrets.append(secret := Secret(names, self.environ))
        return secret

    @cached_property
    def secrets(self) -> list[Secret]:
        """The `Secret` fields, and those from `create_secret`."""
        return [value for value in vars(self).values() if isinstance(value, Secret)]

    @classmethod
    def fields(cls) -> Iterator[SettingField]:
        """Yield the server-specific fields, then the common ones."""
        hints = get_type_hints(cls, include_extras=True)
        for item in sorted(
            dataclasses.fields(cls), key=lambda f: f.name in Settings.__annotations__
        ):
            if item.name != "environ":
                hint, source = get_args(hints[item.name])
                yield SettingField(item.name, hint, item.default, source)

    @classmethod
    def parse(
        cls,
        arguments: Sequence[str],
        environ: Mapping[str, str],
        prog: str = "",
        description: str = "",
    ) -> Self:
        """Read a command line. A usage error exits the process, as in any argparse program."""
        parser = _Parser(prog=prog, description=description, allow_abbrev=False)
        inherited: Any = environ  # ChainMap requires mutable mappings, but only reads these.
        return cls._parse_with(parser, arguments, environ, ChainMap(inherited, os.environ))

    @classmethod
    def parse_isolated(cls, arguments: Sequence[str], environ: Mapping[str, str]) -> Self:
        """Read the settings of one server among several. A usage error raises ToolError."""
        parser = _RaisingParser(allow_abbrev=False, add_help=False)
        return cls._parse_with(parser, arguments, environ, environ)

    @classmethod
    def _parse_with(
        cls,
        parser: argparse.ArgumentParser,
        arguments: Sequence[str],
        environ: Mapping[str, str],
        visible_environ: Mapping[str, str],
    ) -> Self:
        fields = list(cls.fields())
        for item in fields:
            if isinstance(item.source, Option):
                _add_argument(parser, item, item.source)
        flags = vars(parser.parse_intermixed_args(arguments))
        values = {item.name: _resolve_value(item, flags.get(item.name), environ) for item in fields}
        values["environ"] = visible_environ
        return cls(**{name: value for name, value in values.items() if value is not None})


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse echoes unrecognized arguments, which may include a URL with a password.
        super().error(redact_url_credentials(message, conninfo=True))


class _RaisingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ToolError(redact_url_credentials(message, conninfo=True) + ".")


def _add_argument(parser: argparse.ArgumentParser, item: SettingField, option: Option) -> None:
    help = option.help + (f" Default: {item.default}." if item.default else "")
    if option.positional:
        nargs = "*" if item.is_list else "?"
        parser.add_argument(item.name, nargs=nargs, metavar=option.metavar, help=help)
        return
    names = [item.flag, option.short] if option.short else [item.flag]
    if item.type is bool:
        parser.add_argument(*names, action="store_const", const="true", help=help)
        return
    choices = "|".join(get_args(item.type)) if get_origin(item.type) is Literal else None
    action = "append" if item.is_list else "store"
    parser.add_argument(*names, action=action, metavar=option.metavar or choices, help=help)


def _resolve_value(
    item: SettingField, from_flag: str | list[str] | None, environ: Mapping[str, str]
) -> Any:
    if isinstance(item.source, Credential):
        return Secret(item.source.env, environ)
    if from_flag is not None and from_flag != []:
        texts = [from_flag] if isinstance(from_flag, str) else from_flag
        origin, commas = item.flag, item.source.commas
    elif origin := next((name for name in item.source.env if environ.get(name)), ""):
        texts, commas = [environ[origin]], item.is_list
    else:
        return None
    if commas:
        texts = [part.strip() for text in texts for part in text.split(",") if part.strip()]
    # A blank allowlist that counted as omitted would allow everything.
    if not item.source.positional and not (texts and all(map(str.strip, texts))):
        raise ToolError(f"{origin} is blank. Set a value or omit it.")
    for text in texts:
        reject_unexpanded_variable(origin, text)
    return tuple(texts) if item.is_list else _convert_value(texts[0], item.type, origin)


def _convert_value(text: str, kind: Any, origin: str) -> Any:
    if get_origin(kind) is Literal and text not in get_args(kind):
        raise ToolError(f"{origin} must be one of: {', '.join(get_args(kind))}.")
    try:
        if kind is bool:
            return _BOOLEANS[text.lower()]
        return kind(text) if kind in (int, float) else text
    except (KeyError, ValueError):
        expected = "true or false" if kind is bool else "a number"
        raise ToolError(f"{origin} must be {expected}, not {text!r}.") from None
