"""The tools, grouped by topic."""
