"""Resolving names, and reading and changing tickets."""
