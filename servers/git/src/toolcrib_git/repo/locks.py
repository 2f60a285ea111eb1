"""Serializes writes to a repository across threads and server processes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from toolcrib_shared import ToolError, checkpoint

from ..process.runner import INDEX_LOCK_TIMEOUT_SECONDS


@contextmanager
def lock_repository(common_dir: str) -> Iterator[None]:
    """Lock a file in the git directory, which servers in separate containers share too."""
    import filelock

    # Not *.lock, which people delete after a crash of git. The next server may be another user.
    lock = filelock.FileLock(os.path.join(common_dir, "toolcrib-write"), mode=0o666)
    while not lock.is_locked:
        checkpoint()
        try:
            lock.acquire(timeout=0.1, poll_interval=0.002)
        except filelock.Timeout:
            continue
        except OSError as error:
            raise ToolError(
                f"Nothing was changed: cannot write to {common_dir}: {error.strerror}."
            ) from None
    try:
        yield
    finally:
        lock.release()


def wait_for_index_lock(git_dir: str) -> bool:
    """Wait until no git process has locked the index. Return False on timeout."""
    deadline = time.monotonic() + INDEX_LOCK_TIMEOUT_SECONDS
    while os.path.exists(os.path.join(git_dir, "index.lock")):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
