"""Runs the npm package `emulate`, an independent implementation of several vendors' APIs."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .external_tools import node, npm_install
from .processes import build_minimal_env, find_free_port

_PACKAGE = "emulate@0.12.2"  # Versions from 1.0 are an unrelated package.


@contextmanager
def serve_emulator(service: str, seed: Mapping[str, Any]) -> Iterator[str]:
    """Serve `service`, such as "slack", on a free loopback port and yield the base URL."""
    script, port = npm_install(_PACKAGE) / "emulate" / "dist" / "index.js", find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        seed_path = Path(directory, "seed.json")
        seed_path.write_text(json.dumps(seed))
        command = [node(), str(script), "start", "--service", service, "--seed", str(seed_path)]
        command += ["--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, env=build_minimal_env()
        ) as process:
            try:
                while not _is_listening(port):
                    assert process.poll() is None, f"{_PACKAGE} exited"
                    time.sleep(0.05)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
