"""Server declarations: the single source of flags, schemas, reference docs and host entries."""

import enum
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from .errors import ToolError, did_you_mean
from .output.pagination import Page
from .schema import Schema, build_parameters_schema
from .settings import Settings

State = TypeVar("State")
SettingsT = TypeVar("SettingsT", bound=Settings)


class Effect(enum.Enum):
    READ = "read"
    WRITE = "write"
    """Creates data without replacing any."""
    DESTRUCTIVE = "destructive"
    """Can replace or delete data."""


@dataclass(frozen=True)
class Call(Generic[State]):
    """The first parameter of every tool, resource and prompt."""

    state: State
    page: Page
    confirm: Callable[[str], Awaitable[None]]
    """Asks the user if the client supports elicitation, and raises ToolError if they decline.

    The tool may be re-run from the start to receive the response, so modify nothing before this.
    """
    supports_apps: bool = False
    """Whether the client may render the tool's `App`. If not, `Result.app_data` is dropped."""


class Media(NamedTuple):
    """A binary result."""

    data: bytes
    mime_type: str
    uri: str
    caption: str = ""
    """In a tool result, a text block that follows the media."""


class Result(NamedTuple):
    """A tool result with text, an optional image, and optional data for the tool's `App`."""

    text: str
    image: Media | None = None
    app_data: Mapping[str, Any] | None = None
    """JSON for the view, sent in `_meta["toolcrib/app_data"]`. The model does not see it."""


class App(NamedTuple):
    """An MCP App: an HTML view that a host renders with a tool's result."""

    uri: str
    """A `ui://` URI."""
    load_html: Callable[[], str]


class Listed(NamedTuple):
    """An entry of `resources/list`."""

    uri: str
    name: str


ToolResult = str | Media | Result
Handler = Callable[..., ToolResult | Awaitable[ToolResult]]
"""`def` runs in a thread and `async def` on the event loop, here and in every other hook."""
Lister = Callable[[Any], Iterable[Listed] | Awaitable[Iterable[Listed]]]
Completer = Callable[[Any, str, str], Iterable[str] | Awaitable[Iterable[str]]]
"""Takes the state, an argument name and the prefix typed so far."""


@dataclass(frozen=True)
class Component:
    function: Handler
    alias: str = field(default="", kw_only=True)
    """Replaces the function's name, as when `toolcrib serve` adds a prefix."""

    @property
    def name(self) -> str:
        return self.alias or self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @cached_property
    def schema(self) -> Schema:
        return build_parameters_schema(self.function)


ComponentT = TypeVar("ComponentT", bound=Component)


def add_prefix(component: ComponentT, prefix: str) -> ComponentT:
    """Rename a tool or prompt to `PREFIX_name`, unless it already starts with that."""
    if not prefix or component.name.startswith(f"{prefix}_"):
        return component
    return replace(component, alias=f"{prefix}_{component.name}")


@dataclass(frozen=True)
class Tool(Component):
    effect: Effect
    paged: bool
    app: App | None = None

    @cached_property
    def schema(self) -> Schema:
        schema = build_parameters_schema(self.function)
        if self.paged:
            schema["properties"]["cursor"] = {"type": "string"}
        return schema


@dataclass(frozen=True)
class Resource(Component):
    template: str
    mime_type: str | None
    listing: Lister | None
    complete: Completer | None


@dataclass(frozen=True)
class Prompt(Component):
    complete: Completer | None


def tool(
    effect: Effect, *, paged: bool = False, app: App | None = None
) -> Callable[[Handler], Tool]:
    """Declare a tool. A `paged` tool gains a `cursor` argument, which `call.page` decodes."""
    return lambda function: Tool(function, effect, paged, app)


def resource(
    template: str,
    *,
    mime_type: str | None = None,
    listing: Lister | None = None,
    complete: Completer | None = None,
) -> Callable[[Handler], Resource]:
    """Declare a URI template. The function takes its variables, percent-decoded."""
    return lambda function: Resource(function, template, mime_type, listing, complete)


def prompt(*, complete: Completer | None = None) -> Callable[[Handler], Prompt]:
    """Declare a prompt. The function takes strings and returns the user's message."""
    return lambda function: Prompt(function, complete)


@dataclass(frozen=True)
class FromRoots(Generic[State]):
    """Returned by `start` when the state depends on the client's root directories."""

    make: Callable[[Sequence[str]], State]


@dataclass(frozen=True)
class ContainerSetup:
    """What a server needs from the host, besides its path arguments, to run in a container."""

    arguments: Sequence[str] = ()
    """Extra command-line arguments."""
    paths: Sequence[str] = ()
    """Mounted like a path argument: writable unless `--read-only` is set."""
    read_only_paths: Sequence[str] = ()


class GroupMember(NamedTuple):
    name: str
    """The prefix of its tools and prompts."""
    server: "ServerDeclaration[Any, Any]"
    settings: Settings
    error: str | None = None
    """A configuration error, which each of its tools reports instead of running."""


@dataclass(frozen=True)
class ServerGroup:
    """Returned by `start` to serve several servers in one process."""

    members: Sequence[GroupMember]
    instructions: str

    def select_tools(self, settings: Settings) -> list[tuple[str, Tool]]:
        """Return the tools that both a member's and the group's settings enable, by member."""
        declared = [add_prefix(tool, m.name) for m in self.members for tool in m.server.tools]
        enabled_names = {tool.name for tool in filter_tools(declared, settings)}
        selected = (
            (member.name, add_prefix(tool, member.name))
            for member in self.members
            for tool in member.server.select_tools(member.settings)
        )
        return [(name, tool) for name, tool in selected if tool.name in enabled_names]


class _Version:
    """A `str` field that reads the package metadata on first access if it is empty."""

    def __set__(self, server: object, version: str) -> None:
        vars(server)["_version"] = version

    def __get__(self, server: Any, owner: type | None = None) -> str:
        if server is None:
            return ""  # `dataclass` reads the field's default from the class.
        if not server._version:
            self.__set__(server, get_package_version(server.command))
        return str(server._version)


def get_package_version(package: str) -> str:
    """Return the installed version of `package`, or of the `toolcrib` bundle that contains it."""
    from importlib import metadata

    for name in (package, "toolcrib"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(name)
    return "0+unknown"


@dataclass(frozen=True, kw_only=True)
class ServerDeclaration(Generic[SettingsT, State]):
    name: str
    summary: str
    instructions: str
    settings: type[SettingsT]
    start: Callable[[SettingsT], State | FromRoots[State] | ServerGroup]
    """Builds the state passed to every call. It must be fast and must not use the network."""
    check: Callable[[State], Iterable[str] | Awaitable[Iterable[str]]]
    """For `--check`: returns lines that list what is accessible, or raises ToolError with a fix."""
    tools: Sequence[Tool]
    resources: Sequence[Resource] = ()
    prompts: Sequence[Prompt] = ()
    version: _Version = _Version()
    """Defaults to the version of the installed package `toolcrib-NAME`."""
    system_packages: Sequence[str] = ()
    """Debian packages that the server's image must install, such as `git`."""
    container_setup: Callable[[SettingsT], ContainerSetup] | None = None
    """Called on the host by `toolcrib install --docker`. May raise ToolError."""
    inherited_env: Sequence[str] = ()
    """Globs of non-secret environment variables that the installer copies into a host entry."""
    install_warnings: Mapping[str, str] = field(default_factory=dict)
    """By environment variable that the installer does not copy, a warning for when it is set."""
    stop: Callable[[State], Awaitable[None] | None] | None = None
    before_call: Callable[[State], Iterable[str]] | None = None
    """Runs in a thread before each handler. Its lines are shown above the next tool result."""
    offers: Callable[[SettingsT, Tool], bool] = lambda settings, tool: True
    """Returns whether the settings enable a tool."""
    watch: Callable[[State], Mapping[str, object]] | None = None
    """Returns each resource's version by URI. Polled while a client is subscribed."""
    commands: Mapping[str, Callable[[SettingsT], None]] = field(default_factory=dict)
    """Subcommands that run instead of the server, such as `login`."""
    targets: Sequence[str] = ()
    """The arguments that identify a call's target. The audit log records only these."""
    open_world: bool = False
    """Whether the tools access a service that third parties write to."""
    private_source: str | None = None
    """Marks every result as private data, and names the source in confirmations: "your notes"."""
    hidden_paths: Callable[[SettingsT], Iterable[str]] = lambda settings: ()
    """Returns further rules, in `--deny` syntax, for the other file servers in the process."""

    @property
    def command(self) -> str:
        return f"toolcrib-{self.name}"

    def select_tools(self, settings: SettingsT) -> list[Tool]:
        tools = filter_tools(self.tools, settings)
        return [tool for tool in tools if self.offers(settings, tool)]


def filter_tools(tools: Sequence[Tool], settings: Settings) -> list[Tool]:
    """Apply `--read-only`, `--tools` and `--exclude-tools`."""

    def matches_any(tool: Tool, globs: Iterable[str]) -> bool:
        return any(fnmatchcase(tool.name, glob) for glob in globs)

    # A misspelled exclusion would leave its tool enabled.
    for glob in (*settings.tools, *settings.exclude_tools):
        if not any(matches_any(tool, [glob]) for tool in tools):
            hint = did_you_mean(glob, (tool.name for tool in tools))
            raise ToolError(f"No tool matches {glob}.{hint}")
    return [
        tool
        for tool in tools
        if (tool.effect is Effect.READ or not settings.read_only)
        and matches_any(tool, settings.tools or ["*"])
        and not matches_any(tool, settings.exclude_tools)
    ]
