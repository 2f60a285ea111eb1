"""Pull requests: the summary, review threads, updates and merges."""
