"""The commit of a source tree. The build hook runs this file, so it imports only the stdlib."""

import subprocess
from pathlib import Path

COMMIT_FILE = "COMMIT"
"""Written by the build hook into the sdist's root and the wheel's shared data directory."""


def read_source_commit(root: Path) -> str:
    """Return the commit of the tree at `root`, with `-dirty` if it is modified, or `unknown`."""
    if (root / COMMIT_FILE).is_file():
        return (root / COMMIT_FILE).read_text("utf-8").strip()
    # With --git-dir, an unpacked archive cannot report the commit of a repository around it.
    command = ["git", "--git-dir=.git", "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        result = subprocess.run(
            [*command, "--exclude=*"], cwd=root, capture_output=True, text=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return result.stdout.strip()
