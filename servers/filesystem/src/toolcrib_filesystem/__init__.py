"""An MCP server that reads, searches and edits files inside allowed directories."""

from .server import SERVER

__all__ = ["SERVER"]
