"""Charts of query results."""
