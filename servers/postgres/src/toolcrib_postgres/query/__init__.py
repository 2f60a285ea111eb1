"""Query execution and the output formats."""
