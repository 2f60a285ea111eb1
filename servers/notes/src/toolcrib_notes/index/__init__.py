"""Build, refresh and query a vault's SQLite index."""
