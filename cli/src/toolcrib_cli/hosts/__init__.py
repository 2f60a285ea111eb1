"""MCP hosts: their config formats, and how their entries are built and probed."""
