"""An MCP server that searches, reads, creates and updates Linear tickets."""

from .server import SERVER

__all__ = ["SERVER"]
