"""Git data: refs, trees, file contents and commits."""
