"""A child process whose process group is terminated on cancellation or timeout."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import IO

from toolcrib_shared import CallCancelled, ToolError, checkpoint, progress

_SIGNAL_TIMEOUT_SECONDS = 2


class CommandInterruptedError(ToolError):
    """A git command that stopped for a reason unrelated to its arguments."""

    def __init__(
        self, reason: str, outcome: str = "Call git_status for the current state.", *, code: str
    ) -> None:
        super().__init__(f"{reason} {outcome}", code=code)
        self.reason = reason


@contextmanager
def supervise_process(
    command: Sequence[str],
    name: str,
    env: Mapping[str, str],
    timeout: float,
    cancel_delay: float,
    stdin: IO[bytes] | int,
    stdout: IO[bytes] | int,
    stderr: IO[bytes],
) -> Iterator[subprocess.Popen[bytes]]:
    """Start `command` and wait for it on exit from the block. An exception terminates it.

    A cancellation takes effect only once the command has run for `cancel_delay` seconds.
    """
    if not cancel_delay:
        checkpoint()
    has_exited, was_cancelled, has_timed_out = (threading.Event() for _ in range(3))

    def watch_process() -> None:
        start_time = time.monotonic()
        while not has_exited.wait(0.1):
            elapsed = time.monotonic() - start_time
            try:
                progress(elapsed, None, name)
            except CallCancelled:
                if elapsed >= cancel_delay:
                    was_cancelled.set()
            if elapsed >= timeout:
                has_timed_out.set()
            if was_cancelled.is_set() or has_timed_out.is_set():
                _terminate_group(process, interrupt_first=True)
                return

    # A new session has no controlling terminal, so ssh and gpg cannot block on a prompt.
    with subprocess.Popen(
        command, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
    ) as process:
        watcher = threading.Thread(target=copy_context().run, args=[watch_process], daemon=True)
        watcher.start()
        try:
            yield process
            process.wait()
        except BaseException:
            _terminate_group(process, interrupt_first=False)
            raise
        finally:
            has_exited.set()
    if was_cancelled.is_set() or has_timed_out.is_set():
        watcher.join()  # A rollback must not race with a hook or a filter that is still running.
        if was_cancelled.is_set():
            raise CallCancelled
        raise CommandInterruptedError(
            f"{name} timed out after {timeout:g} s (the operator can raise --timeout).",
            code="timeout",
        )


def _terminate_group(process: subprocess.Popen[bytes], *, interrupt_first: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
        return
    # Hook managers restore the changes that they stashed only on SIGINT.
    signals = [*([signal.SIGINT] if interrupt_first else []), signal.SIGTERM, signal.SIGKILL]
    with suppress(ProcessLookupError, PermissionError):  # The group is empty.
        for signal_number in signals:
            os.killpg(process.pid, signal_number)
            deadline = time.monotonic() + _SIGNAL_TIMEOUT_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.001)
                process.poll()
                os.killpg(process.pid, 0)
