"""Host entries that run a server's image."""
