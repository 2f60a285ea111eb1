"""Runs git. No other module starts a process."""

import logging
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import IO, NamedTuple

from toolcrib_shared import ToolError, size

from .supervisor import CommandInterruptedError, supervise_process
from .urls import redact_urls

INDEX_LOCK_TIMEOUT_SECONDS = 5
_CHUNK_BYTES = 2**16
_MAX_MESSAGE_BYTES = 6000
_MAX_COMMAND_BYTES = 30_000 if os.name == "nt" else 120_000
_NOISE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^[^\r\n]*\r(?!\n)|^hint:.*\n?", re.M)
_INDEX_LOCKED = re.compile(r"^(?:fatal|error): Unable to create '.*index\.lock': File exists", re.M)
# git exits in the middle of a checkout if a required filter such as Git LFS fails.
_FILTER_FAILED = re.compile(r"^fatal: .*smudge filter .* failed", re.M)
# These lock the index before they change anything, so repeating one is safe.
_RETRYABLE_COMMANDS = ("update-index", "checkout-index", "commit", "reset", "restore", "switch")
_log = logging.getLogger(__name__)


class CommandResult(NamedTuple):
    failed: bool
    output: str
    """The sanitized stdout and stderr of git and its hooks."""


class GitError(ToolError):
    def __init__(self, command: str, reason: str) -> None:
        super().__init__(f"git {command} failed: {reason.removeprefix('fatal: ')}")
        self.reason = reason


class IndexLockedError(CommandInterruptedError):
    def __init__(self) -> None:
        super().__init__(
            "Another git process has locked the index. Try again; if it stays locked, the user "
            "should check for a running or crashed git.",
            "Nothing was changed.",
            code="index_locked",
        )


def decode_output(output: bytes) -> str:
    """Decode as UTF-8, escaping other bytes as `\\xe9`: even one hunk can mix encodings."""
    return output.decode(errors="backslashreplace")


@cache
def _find_git_executable(search_path: str | None) -> str:
    if not (executable := shutil.which("git", path=search_path)):
        raise ToolError("git is not on this server's PATH. Install git 2.39 or later.")
    return os.path.abspath(executable)


@dataclass(frozen=True)
class GitRunner:
    directory: str
    env: Mapping[str, str]
    timeout: float
    can_show_line: Callable[[str], bool] = lambda line: True
    cancel_delay: float = 0
    """How long a command may run before a cancellation terminates it, in seconds."""

    def as_uninterruptible(self, min_timeout: float = 3600) -> "GitRunner":
        """Return a runner for local commands that cannot be rolled back, and so must finish."""
        return replace(self, timeout=max(self.timeout, min_timeout), cancel_delay=math.inf)

    def iter_blocks(self, *arguments: str, stdin: bytes = b"") -> Generator[bytes, None, None]:
        """Yield stdout in blocks of a fixed size. Closing terminates git."""
        with self.open_stdout(arguments, stdin, (0,)) as output:
            yield from iter(partial(output.read, _CHUNK_BYTES), b"")

    def with_env(self, **variables: str) -> "GitRunner":
        return replace(self, env={**self.env, **variables})

    def iter_chunks(
        self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)
    ) -> Generator[bytes, None, None]:
        """Yield lines with their endings, splitting long ones. Closing terminates git."""
        with self.open_stdout(arguments, stdin, ok) as output:
            yield from iter(partial(output.readline, _CHUNK_BYTES), b"")

    def iter_lines(
        self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)
    ) -> Generator[bytes, None, None]:
        """Yield lines without their endings, truncating very long ones."""
        at_start = True
        with closing(self.iter_chunks(*arguments, stdin=stdin, ok=ok)) as chunks:
            for chunk in chunks:
                if at_start:
                    yield chunk.removesuffix(b"\n")
                at_start = chunk.endswith(b"\n")

    def read_output(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        """Return stdout, decoded with the file system encoding."""
        with self.open_stdout(arguments, stdin, ok) as output:
            data = output.read()
        return os.fsdecode(data).removesuffix("\n")

    def read_nul_separated(self, command: str, *arguments: str, stdin: bytes = b"") -> list[str]:
        return self.read_output(command, "-z", *arguments, stdin=stdin).split("\0")[:-1]

    def try_run(self, *arguments: str, stdin: bytes = b"") -> CommandResult:
        """Run a command that may fail, retrying while another process has locked the index."""
        deadline = time.monotonic() + INDEX_LOCK_TIMEOUT_SECONDS
        while (result := self._run_once(arguments, stdin)).failed and _INDEX_LOCKED.search(
            result.output
        ):
            if arguments[0] not in _RETRYABLE_COMMANDS or time.monotonic() > deadline:
                raise IndexLockedError
            time.sleep(0.05)
        return result

    def _run_once(self, arguments: tuple[str, ...], stdin: bytes) -> CommandResult:
        # Not a pipe: a daemon started by a hook would keep it open.
        with tempfile.TemporaryFile() as output:
            with self._start_process(arguments, stdin, output, output) as process:
                pass
            result = CommandResult(process.returncode != 0, self._sanitize_output(output))
        if process.returncode < 0 or (result.failed and _FILTER_FAILED.search(result.output)):
            reason = result.output or f"signal {-process.returncode}"
            raise CommandInterruptedError(
                f"git {arguments[0]} stopped before it finished: {reason}.", code="interrupted"
            )
        return result

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        """Run a command and return its sanitized output. Raise `GitError` on failure."""
        failed, output = self.try_run(*arguments, stdin=stdin)
        if failed:
            raise GitError(arguments[0], output)
        return output

    @contextmanager
    def open_stdout(
        self, arguments: tuple[str, ...], stdin: bytes, ok: tuple[int, ...]
    ) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as output:
            with self._start_process(arguments, stdin, subprocess.PIPE, output) as process:
                assert process.stdout
                yield process.stdout
            if process.returncode not in ok:
                raise GitError(arguments[0], self._sanitize_output(output))

    @contextmanager
    def _start_process(
        self, arguments: tuple[str, ...], stdin: bytes, stdout: IO[bytes] | int, stderr: IO[bytes]
    ) -> Iterator[subprocess.Popen[bytes]]:
        _check_arguments(arguments)
        if _log.isEnabledFor(logging.INFO):
            _log.info("%s: git %s", self.directory, " ".join(map(redact_urls, arguments)))
        command = [
            _find_git_executable(self.env.get("PATH")),
            "--no-pager",
            "-C",
            self.directory,
            *arguments,
        ]
        with ExitStack() as stack:
            source: IO[bytes] | int = subprocess.DEVNULL
            if stdin:
                source = file = stack.enter_context(tempfile.TemporaryFile())
                file.write(stdin)
                file.seek(0)
            name = f"git {arguments[0]}"
            with supervise_process(
                command, name, self.env, self.timeout, self.cancel_delay, source, stdout, stderr
            ) as child:
                yield child

    def _sanitize_output(self, output: IO[bytes]) -> str:
        """Redact the output. Of a long one keep the start and end: what ran and what failed."""
        length = output.seek(0, os.SEEK_END)
        output.seek(0)
        data = output.read(_MAX_MESSAGE_BYTES)
        if length > _MAX_MESSAGE_BYTES:
            output.seek(length - _MAX_MESSAGE_BYTES * 2 // 3)
            start = data[: _MAX_MESSAGE_BYTES // 3].rpartition(b"\n")[0]
            end = output.read().partition(b"\n")[2]
            gap = f"\n[{size(length - len(start) - len(end))} of output omitted]\n"
            data = start + gap.encode() + end
        lines = redact_urls(_NOISE.sub("", decode_output(data))).splitlines()
        return "\n".join(
            line.rstrip() for line in lines if line.strip() and self.can_show_line(line)
        )


def _check_arguments(arguments: tuple[str, ...]) -> None:
    command_line = " ".join(arguments)
    if len(encode_argument(command_line)) > _MAX_COMMAND_BYTES:
        raise ToolError(
            f"The arguments exceed {size(_MAX_COMMAND_BYTES)}. Pass directories or globs."
        )


def encode_argument(text: str) -> bytes:
    """Encode `text` for git's command line or stdin."""
    try:
        if "\0" not in text:
            return text.encode(errors="surrogateescape")
    except UnicodeError:
        pass
    raise ToolError("Arguments must not contain NUL or an unpaired surrogate.")
