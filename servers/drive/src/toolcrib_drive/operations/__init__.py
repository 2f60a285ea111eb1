"""The operations behind the tools: search, list, read and write."""
