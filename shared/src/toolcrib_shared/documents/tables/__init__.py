"""SQL queries on one table file, through DuckDB."""
