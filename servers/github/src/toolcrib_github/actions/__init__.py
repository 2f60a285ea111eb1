"""GitHub Actions jobs and their logs."""
