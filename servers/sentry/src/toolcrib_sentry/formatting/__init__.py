"""Formatters that turn API payloads into compact, redacted text."""
