"""The GitHub API client: authentication, the allowlist, pagination and errors."""
