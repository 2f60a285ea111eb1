"""The tools, grouped by subject. Each runs in a thread."""
