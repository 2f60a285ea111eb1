"""The HTTP transports and their authentication."""
