"""Handlers for MCP requests."""
