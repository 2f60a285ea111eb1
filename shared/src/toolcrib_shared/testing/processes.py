"""Servers as real processes."""

import itertools
import json
import os
import re
import socket
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..server import Server

Argument = str | Path
STATELESS_PROTOCOL_VERSION = "2026-07-28"
REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS_PROTOCOL_VERSION)
_INHERITED_ENV_NAMES = (
    "PATH",
    "HOME",
    "USERPROFILE",
    "SYSTEMROOT",
    "TEMP",
    "TMPDIR",
    "TOOLCRIB_HOME",
)


def command_of(server: Server[Any, Any], *arguments: Argument) -> list[str]:
    return [str(Path(sysconfig.get_path("scripts"), server.command)), *map(str, arguments)]


def build_minimal_env(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Build an environment like a desktop host's, without the developer's tokens."""
    return {name: os.environ[name] for name in _INHERITED_ENV_NAMES if name in os.environ} | dict(
        extra or {}
    )


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Wire:
    """Raw JSON-RPC to any stdio server, for what the SDK's client would hide or slow down."""

    def __init__(
        self,
        command: Sequence[str],
        revision: str = "2025-06-18",
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.revision, self._ids = revision, itertools.count(1)
        self.notifications: list[dict[str, Any]] = []
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=build_minimal_env(env),
            cwd=cwd,
        )
        assert self.process.stdin and self.process.stdout
        self.stdin, self.stdout = self.process.stdin, self.process.stdout

    def __enter__(self) -> Self:
        try:
            self._initialize()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _initialize(self) -> None:
        if self.revision != STATELESS_PROTOCOL_VERSION:
            client = {"name": "wire", "version": "1"}
            self.initialize_response = self.request(
                "initialize", protocolVersion=self.revision, capabilities={}, clientInfo=client
            )
            self.send({"method": "notifications/initialized"})

    def __exit__(self, *exception: object) -> None:
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.stdout.close()
        _stop_process(self.process)

    def send(self, message: Mapping[str, Any]) -> None:
        self.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.stdin.flush()

    def send_request(self, method: str, /, **params: Any) -> int:
        """Send a request without waiting, and return its id."""
        if self.revision == STATELESS_PROTOCOL_VERSION:
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": STATELESS_PROTOCOL_VERSION,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        self.send({"id": (request_id := next(self._ids)), "method": method, "params": params})
        return request_id

    def read_response(self) -> dict[str, Any]:
        """Read the next response. A line that is not JSON-RPC fails the test."""
        while True:
            message: dict[str, Any] = json.loads(self.stdout.readline())
            assert message["jsonrpc"] == "2.0"
            if "method" not in message:
                return message
            self.notifications.append(message)

    def request(self, method: str, /, **params: Any) -> dict[str, Any]:
        self.send_request(method, **params)
        return self.read_response()

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        response = self.request("tools/call", name=tool, arguments=arguments)
        result: dict[str, Any] = response["result"]
        return result


def find_free_port() -> int:
    """Return an unused port, for a program that needs its port before it starts."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class HttpServer(NamedTuple):
    url: str
    process: subprocess.Popen[bytes]
    log: Path


@contextmanager
def serve_http(
    server: Server[Any, Any] | Sequence[str],
    *arguments: Argument,
    env: Mapping[str, str] | None = None,
    transport: str = "http",
    port: int = 0,
) -> Iterator[HttpServer]:
    """Start a server's command, or the given argv, on a free loopback port."""
    program = command_of(server) if isinstance(server, Server) else server
    command = [*program, *map(str, arguments), "--transport", transport, "--port", str(port)]
    with tempfile.TemporaryDirectory() as directory, Path(directory, "log").open("wb") as stderr:
        log = Path(stderr.name)
        process = subprocess.Popen(command, stderr=stderr, env=build_minimal_env(env))
        try:
            while not (match := re.search(r"Serving on (\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield HttpServer(match[1], process, log)
        finally:
            _stop_process(process)
