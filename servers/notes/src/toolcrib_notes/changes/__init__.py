"""Changes to several files, each applied as one change set."""
