"""Reading and posting messages and files."""
