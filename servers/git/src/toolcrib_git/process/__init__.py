"""Running git as a child process."""
