"""Cancellation and progress reporting for long operations, independent of MCP."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


class CallCancelled(BaseException):
    """Unwinds the thread of a cancelled call. Not an Exception, so no handler swallows it."""


@dataclass
class CallState:
    """The state of one running call. `asyncio.to_thread` propagates it to threads."""

    report: Callable[[float, float | None, str | None], None]
    cancelled: bool = False


current_call: ContextVar[CallState | None] = ContextVar("current_call", default=None)


def checkpoint() -> None:
    """Raise CallCancelled if the call was cancelled. Threads cannot be interrupted otherwise."""
    call = current_call.get()
    if call and call.cancelled:
        raise CallCancelled


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    """Report progress if the client requested it. Throttled, and also a checkpoint."""
    checkpoint()
    if call := current_call.get():
        call.report(done, total, message)


def run_uncancellable(function: Callable[..., T], /, *args: object) -> T:
    """Run `function(*args)` with checkpoints disabled, so that it cannot stop halfway."""
    context = copy_context()
    context.run(current_call.set, None)
    return context.run(function, *args)
