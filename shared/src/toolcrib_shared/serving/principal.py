"""The authenticated caller of a request, and its permissions."""

from typing import Any, NamedTuple

from mcp.server import ServerRequestContext

from ..declaration import Effect, Tool


class Principal(NamedTuple):
    name: str
    """The key for rate limiting and auditing: an OAuth subject, or else an IP address."""
    is_account: bool = False
    """Whether `name` is stable across requests. A client's IP address can change."""
    can_write: bool = True

    def can_call(self, tool: Tool) -> bool:
        return self.can_write or tool.effect is Effect.READ


def get_principal(context: ServerRequestContext[Any, Any]) -> Principal:
    return context.request.scope["principal"] if context.request else Principal("stdio")


def get_account(context: ServerRequestContext[Any, Any]) -> str | None:
    caller = get_principal(context)
    return caller.name if caller.is_account else None
