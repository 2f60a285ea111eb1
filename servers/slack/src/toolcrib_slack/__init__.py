"""An MCP server that reads, searches and posts Slack messages."""

from .server import SERVER

__all__ = ["SERVER"]
