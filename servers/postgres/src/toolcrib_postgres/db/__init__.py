"""Connections, the pool and read-only transactions."""
