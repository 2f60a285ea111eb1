"""The properties of the Docker engine that decide an entry's user and network options."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import NamedTuple

_INFO_TIMEOUT_SECONDS = 15


class DockerEngine(NamedTuple):
    is_reachable: bool
    is_rootless: bool = False
    is_desktop: bool = False

    @property
    def user(self) -> str | None:
        """The `--user` value under which files in a bind mount belong to the current user."""
        if sys.platform == "win32":
            return None
        # These engines map the container's root to the user, and other ids to subordinate ids.
        if self.is_rootless or (self.is_desktop and sys.platform == "linux"):
            return "0:0"
        return f"{os.getuid()}:{os.getgid()}"

    @property
    def has_host_network(self) -> bool:
        """Whether `--network=host` reaches this machine's loopback without further set-up."""
        return sys.platform == "linux" and not (self.is_rootless or self.is_desktop)


def inspect_engine(docker: str, env: Mapping[str, str]) -> DockerEngine:
    try:
        info = subprocess.run(
            [docker, "info", "--format", "{{json .}}"],
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_INFO_TIMEOUT_SECONDS,
            check=True,
        ).stdout
    except (subprocess.SubprocessError, OSError):
        return DockerEngine(is_reachable=False)
    return DockerEngine(
        # Some versions of the client report an unreachable engine with exit status 0.
        is_reachable=b'"ServerErrors"' not in info,
        is_rootless=bool(re.search(rb'"name=rootless"|"rootless":\s*true', info)),
        is_desktop=bool(re.search(rb'"OperatingSystem":\s*"Docker Desktop', info)),
    )
