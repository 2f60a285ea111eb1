"""Runs parsers in worker processes, under limits on time and memory.

A native parser cannot be interrupted in a thread, and its crash would end the server.
"""

import atexit
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from ..cancellation import checkpoint
from ..errors import ToolError
from ..output.formatting import clipped, one_line, size

T = TypeVar("T")
TIMEOUT_SECONDS = 45.0
MAX_MEMORY_BYTES = 2_000_000_000
_MAX_WORKERS = 4
_IDLE_TIMEOUT_SECONDS = 30
_POLL_SECONDS = 0.05


class ParseError(Exception):
    """A library rejected its input, or crashed on it."""


class _Worker:
    def __init__(self) -> None:
        # -P keeps the working directory, which may contain untrusted files, out of sys.path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.idle_timer: threading.Timer | None = None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_request(self, request: object, subject: str, timeout_seconds: float) -> Any:
        responses: list[Any] = []
        thread = threading.Thread(target=self._exchange, args=(request, responses), daemon=True)
        thread.start()
        deadline = time.monotonic() + timeout_seconds
        thread.join(_POLL_SECONDS)
        while thread.is_alive():
            checkpoint()
            if time.monotonic() > deadline:
                raise ToolError(
                    f"{subject} timed out after {timeout_seconds:.0f} s.", code="timeout"
                )
            if self._measure_memory() > MAX_MEMORY_BYTES:
                raise _build_memory_error(subject)
            thread.join(_POLL_SECONDS)
        if not responses:
            raise ParseError("the parser crashed or ran out of memory")
        return responses[0]

    def stop_process(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _exchange(self, request: object, responses: list[Any]) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):  # The worker ended.
            pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            responses.append(pickle.load(self._process.stdout))

    def _measure_memory(self) -> int:
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            # On Windows, a virtual environment's python.exe only launches the interpreter.
            children = process.children() if sys.platform == "win32" else []
            return sum(member.memory_info().rss for member in (process, *children))
        return 0


class _WorkerPool:
    def __init__(self) -> None:
        self._idle_workers: list[_Worker] = []
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(_MAX_WORKERS)

    def send_request(self, request: object, subject: str, timeout_seconds: float) -> Any:
        while not self._slots.acquire(timeout=_POLL_SECONDS):
            checkpoint()
        try:
            worker = self._acquire_worker()
            try:
                response = worker.send_request(request, subject, timeout_seconds)
            except BaseException:
                worker.stop_process()
                raise
            self._release_worker(worker)
            return response
        finally:
            self._slots.release()

    def stop_idle_workers(self) -> None:
        for worker in list(self._idle_workers):
            self._stop_if_idle(worker)

    def _acquire_worker(self) -> _Worker:
        with self._lock:
            while self._idle_workers:
                worker = self._idle_workers.pop()
                if worker.idle_timer:
                    worker.idle_timer.cancel()
                if worker.is_alive:
                    return worker
                worker.stop_process()
        return _Worker()

    def _release_worker(self, worker: _Worker) -> None:
        with self._lock:
            self._idle_workers.append(worker)
            worker.idle_timer = threading.Timer(_IDLE_TIMEOUT_SECONDS, self._stop_if_idle, [worker])
            worker.idle_timer.daemon = True
            worker.idle_timer.start()

    def _stop_if_idle(self, worker: _Worker) -> None:
        with self._lock:
            if worker not in self._idle_workers:
                return
            self._idle_workers.remove(worker)
        worker.stop_process()


# One pool per process, so that the worker limit also holds when servers share a process.
_POOL = _WorkerPool()
atexit.register(_POOL.stop_idle_workers)


def _build_memory_error(subject: str) -> ToolError:
    message = f"{subject} needs more than {size(MAX_MEMORY_BYTES)} of memory. Split the file."
    return ToolError(message, code="too_large")


def run_in_worker(
    function: Callable[..., T], *arguments: object, name: str, timeout_seconds: float | None = None
) -> T:
    """Return `function(*arguments)`, computed in a worker. `name` is the file, for errors."""
    subject, timeout_seconds = f"Reading {name}", timeout_seconds or TIMEOUT_SECONDS
    try:
        request = (timeout_seconds, function, arguments)
        status, value = _POOL.send_request(request, subject, timeout_seconds)
    except ParseError as error:
        status, value = "parse_error", str(error)
    if status == "tool_error":
        raise ToolError(value[0], code=value[1])
    if status == "memory_error":
        raise _build_memory_error(subject)
    if status == "parse_error":
        raise ToolError(
            f"Cannot read {name}: {clipped(one_line(value), 200).rstrip('.')}. The file may be "
            "damaged, or have another format than its extension.",
            code="damaged",
        )
    return cast(T, value)
