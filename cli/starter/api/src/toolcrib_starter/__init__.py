"""An MCP server for a help desk's HTTP API."""

from .server import SERVER

__all__ = ["SERVER"]
