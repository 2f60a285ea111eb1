"""The API for benchmark cases. Servers are real processes, called without an SDK."""

import http.client
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from toolcrib_shared.testing import STATELESS_PROTOCOL_VERSION, Wire, node

CACHE_DIRECTORY = Path(tempfile.gettempdir(), "toolcrib-benchmarks")


class Figure(NamedTuple):
    """A row of README.md. Less is better unless `more_is_better`. A missed target is printed."""

    label: str
    unit: str
    value: float
    target: str
    meets_target: bool
    peer_value: float | None = None
    peer_name: str = ""
    more_is_better: bool = False


class Step(NamedTuple):
    """A call for timings.md. A function for `arguments` runs, untimed, before each round."""

    tool: str
    arguments: Mapping[str, Any] | Callable[[], Mapping[str, Any]]


@dataclass
class Workload:
    """How to start a server on an input, and a call of each of its tools, in order."""

    arguments: Sequence[str | Path]
    steps: Sequence[Step]
    env: Mapping[str, str] = field(default_factory=dict)


class JobCost(NamedTuple):
    call_count: int
    char_count: int
    """The tool list, the arguments and the results."""
    milliseconds: float


class Job(NamedTuple):
    """A row of the jobs table. `peer_cost` is None where the peer cannot do the job."""

    label: str
    cost: JobCost
    peer_cost: JobCost | None
    peer_name: str


def measure_job(wire: Wire, job: Callable[[Callable[..., str]], object]) -> JobCost:
    """Run `job(call)`, where `call(tool, **arguments)` returns a result's text, and total its cost.

    The job, or its caller, must assert the outcome.
    """
    costs = []

    def call(tool: str, /, **arguments: Any) -> str:
        started = time.perf_counter()
        text = call_tool(wire, tool, **arguments)
        elapsed = (time.perf_counter() - started) * 1000
        costs.append((len(json.dumps(arguments, ensure_ascii=False)) + len(text), elapsed))
        return text

    tools_list_size = measure_tools_list(wire)
    job(call)
    char_counts, durations = zip(*costs, strict=True)
    return JobCost(len(costs), tools_list_size + sum(char_counts), sum(durations))


def measure_medians(*runners: Callable[[], object], rounds: int = 15) -> list[float]:
    """Return each runner's median in ms. Runners alternate, after a warm-up, to share any noise."""
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(rounds + 1):
        for runner, durations in zip(runners, times, strict=True):
            started = time.perf_counter()
            runner()
            durations.append((time.perf_counter() - started) * 1000)
    return [statistics.median(durations[1:]) for durations in times]


def call_tool(server: "Wire | HttpCaller", tool: str, /, **arguments: Any) -> str:
    """Return the text of a call that must succeed, so that no failure is timed as a result."""
    result = server.call(tool, **arguments)
    assert not result.get("isError"), result
    return "".join(part.get("text") or part.get("data", "") for part in result["content"])


def measure_tools_list(wire: Wire) -> int:
    result = wire.request("tools/list")["result"]
    return len(json.dumps(result, separators=(",", ":"), ensure_ascii=False).encode())


def get_peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Return the peak resident memory of `process`. Linux only."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def clone_repository(repository: str, destination: Path, exclude: Sequence[str] = ()) -> Path:
    """Clone `owner/name` from GitHub or from under TOOLCRIB_BENCH_MIRROR."""
    cached_clone = CACHE_DIRECTORY / "repositories" / repository
    if not cached_clone.exists():
        origin = os.environ.get("TOOLCRIB_BENCH_MIRROR", "https://github.com")
        subprocess.run(
            ["git", "clone", "-q", "--bare", f"{origin}/{repository}", cached_clone], check=True
        )
    subprocess.run(["git", "clone", "-q", "--no-checkout", cached_clone, destination], check=True)
    paths = [".", *(f":(exclude){glob}" for glob in exclude)]
    subprocess.run(["git", "checkout", "-q", "HEAD", "--", *paths], cwd=destination, check=True)
    return destination


def list_commit_subjects(directory: Path, count: int) -> list[str]:
    """Return the latest commit subjects of pallets/flask, as realistic titles and messages."""
    clone = clone_repository("pallets/flask", directory / "flask")
    command = ["git", "log", "--no-merges", f"-{count}", "--format=%s"]
    return subprocess.check_output(command, cwd=clone, text=True).splitlines()


def build_redirected_command(
    directory: Path, script: Path, origin: str, fake_url: str
) -> list[str]:
    """Return the argv of a Node peer whose `fetch` reaches only the fake, in place of `origin`."""
    preload = directory / "redirect-fetch.cjs"
    preload.write_text(f"""
const realFetch = globalThis.fetch, origin = {json.dumps(origin)};
globalThis.fetch = (url, options) => {{
  if (!String(url).startsWith(origin)) throw new Error(`not for the fake: ${{url}}`);
  return realFetch({json.dumps(fake_url)} + String(url).slice(origin.length), options);
}};
""")
    return [node(), "--require", str(preload), str(script)]


def install_python_peer(requirement: str, command: str) -> str:
    """Install a peer in its own environment, with compiled bytecode, and return its command."""
    venv, uv = CACHE_DIRECTORY / "peers" / requirement, shutil.which("uv") or "uv"
    if not (venv / "bin" / command).exists():
        subprocess.run([uv, "venv", "-q", "--clear", "--python", sys.executable, venv], check=True)
        install = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", venv, requirement]
        subprocess.run(install, check=True, cwd=venv)
    return str(venv / "bin" / command)


class HttpCaller:
    """`Wire.call` for Streamable HTTP, on one kept-alive connection."""

    def __init__(self, url: str, token: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": STATELESS_PROTOCOL_VERSION,
            "Mcp-Method": "tools/call",
        }

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        meta = {
            "io.modelcontextprotocol/protocolVersion": STATELESS_PROTOCOL_VERSION,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        params = {"name": tool, "arguments": arguments, "_meta": meta}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        self._connection.request("POST", "/mcp", body.encode(), self._headers | {"Mcp-Name": tool})
        response = self._connection.getresponse().read()
        is_stream = not response.startswith(b"{")
        return json.loads(response.rpartition(b"\ndata: ")[2] if is_stream else response)["result"]

    def close(self) -> None:
        self._connection.close()
