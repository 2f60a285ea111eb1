"""A multi-process `map`, for the first index of a large vault."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_MAX_WORKERS = 3  # Additional workers would only wait for SQLite.


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Map in order with bounded read-ahead. Closing the generator stops the workers."""
    worker_count = min(os.cpu_count() or 1, _MAX_WORKERS)
    pending: deque[Future[R]] = deque()
    with ProcessPoolExecutor(
        worker_count, multiprocessing.get_context("spawn"), _exit_with_parent
    ) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * worker_count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _exit_with_parent() -> None:
    """Exit when the server process is killed; the worker would otherwise block forever."""

    def wait_for_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
