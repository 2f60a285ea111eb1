"""Conversion between Slack's message formats and text."""
