"""Loaders for GitHub responses that other projects recorded."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib_shared.testing import npm_install

_PYGITHUB_EXCHANGE = re.compile(
    r"^https?\n(?:GET|POST|PATCH|PUT)\n.*\n.*\n(/.*)\n.*\n.*\n20[01]\n.*\n([\[{].*)$", re.MULTILINE
)


class Recording(NamedTuple):
    source: str
    path: str
    body: Any


def load_octokit_recordings():
    directory = npm_install("@octokit/fixtures@23.1.2") / "@octokit" / "fixtures" / "scenarios"
    return [
        Recording(path.parent.name, exchange["path"], exchange["response"])
        for path in sorted(directory.glob("*/*/normalized-fixture.json"))
        for exchange in json.loads(path.read_text("utf-8"))
        if exchange["status"] in (200, 201) and isinstance(exchange["response"], dict | list)
    ]


def load_pygithub_recordings():
    """Read PyGithub's tests/ReplayData, if TOOLCRIB_TEST_DATA contains it as `pygithub`."""
    directory = Path(os.environ.get("TOOLCRIB_TEST_DATA", os.devnull), "pygithub")
    recordings = {}
    # The BadAttributes recordings are corrupted on purpose.
    for path in sorted(set(directory.glob("*.txt")) - set(directory.glob("BadAttributes.*"))):
        for match in _PYGITHUB_EXCHANGE.finditer(path.read_text("utf-8")):
            try:
                recordings[match[1], match[2]] = Recording(
                    path.name, match[1], json.loads(match[2])
                )
            except ValueError:  # Some were edited into invalid JSON.
                continue
    return list(recordings.values())
