"""Result text: pagination, cursors, formatting and untrusted-data tags."""
