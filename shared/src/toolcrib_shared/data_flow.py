"""Confirmation before data from a private source is written to a public destination."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from .errors import ToolError
from .output.formatting import one_line

_MAX_LISTED_SOURCES = 10


@dataclass
class FlowHistory:
    """What one stdio connection has read, and what its user has approved."""

    approved_destinations: dict[str, set[str]] = field(default_factory=dict)
    """By private source, in the order in which they were first read."""


@dataclass(frozen=True)
class FlowScope:
    history: FlowHistory
    allowed_destinations: Sequence[str]
    ask_user: Callable[[str], Awaitable[bool]]
    """Returns False if the client cannot ask, and raises ToolError if the user declines."""


current_flow: ContextVar[FlowScope | None] = ContextVar("current_flow", default=None)


def record_private_source(source: str) -> None:
    """Record that this call returns data from `source`, such as "the private repository o/r"."""
    if scope := current_flow.get():
        scope.history.approved_destinations.setdefault(source, set())


def has_private_sources() -> bool:
    """Return whether this connection has read private data."""
    scope = current_flow.get()
    return bool(scope and scope.history.approved_destinations)


async def confirm_public_destination(destination: str, description: str) -> None:
    """Ask the user before a write to `destination`, once for each private source read so far.

    `destination` is what `--allow-destination` matches, such as `github:owner/repo`. Call this
    before changing anything, because the tool may be re-run to receive the response.
    """
    scope, key = current_flow.get(), destination.casefold()
    if not scope or any(fnmatchcase(key, glob.casefold()) for glob in scope.allowed_destinations):
        return
    approvals = scope.history.approved_destinations
    if not (sources := [source for source, keys in list(approvals.items()) if key not in keys]):
        return
    names = sources[:_MAX_LISTED_SOURCES]
    if len(sources) > len(names):
        names.append(f"{len(sources) - len(names)} more")
    summary = one_line(
        f"This session has read private data from {', '.join(names)}, "
        f"and this call writes to {description}."
    )
    if not await scope.ask_user(f"{summary} Allow it?"):
        raise ToolError(
            f"{summary} This client cannot ask the user, so nothing was written. The user can "
            f"allow it by adding --allow-destination {destination} to the server's arguments.",
            code="public_destination",
        )
    for source in sources:
        approvals[source].add(key)
