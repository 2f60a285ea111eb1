"""A server that uses every feature of the library."""

import asyncio
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, TypedDict

from toolcrib_shared import (
    Credential,
    Effect,
    Listed,
    Media,
    NotFound,
    Option,
    Range,
    Secret,
    Server,
    Settings,
    ToolError,
    progress,
    prompt,
    resource,
    tool,
)


@dataclass(frozen=True, kw_only=True)
class ExampleSettings(Settings):
    names: Annotated[Sequence[str], Option("Names.", "NAME", positional=True)] = ()
    token: Annotated[Secret, Credential("A token.", ["EXAMPLE_TOKEN"])] = field(
        default_factory=Secret
    )


@dataclass
class ExampleState:
    settings: ExampleSettings
    items: dict = field(default_factory=lambda: {f"item{n:03}": "text" for n in range(450)})
    stopped: threading.Event = field(default_factory=threading.Event)
    running: int = 0
    max_running: int = 0


class Part(TypedDict):
    name: str
    spare: NotRequired[bool]


@tool(Effect.READ)
def echo(
    call,
    text: str,
    times: Annotated[int, "Repeats.", Range(1, 100_000)] = 1,
    case: Literal["lower", "upper"] | None = None,
    parts: Sequence[Part] = (),
):
    """Repeat the text."""
    return (getattr(text, case)() if case else text) * times


@tool(Effect.READ)
def trigger_failure(call, kind: str):
    """Fail in the way that `kind` selects."""
    private = "local-" + kind
    if kind == "exit":
        sys.exit(3)
    if kind == "crash":
        raise KeyError(private)
    if kind == "surrogate error":
        raise ToolError("bad \udcff name")
    print("noise")
    return f"bad \udcff name {call.state.settings.token.get()}"


@tool(Effect.READ)
def busy_wait(call, seconds: float):
    """Work until cancelled."""
    started = time.monotonic()
    try:
        while (elapsed := time.monotonic() - started) < seconds:
            progress(elapsed, seconds, "waiting")
            time.sleep(0.01)
    finally:
        call.state.stopped.set()
    return "done"


@tool(Effect.READ)
def has_stopped(call):
    """Return whether busy_wait has ended."""
    return str(call.state.stopped.wait(20))


@tool(Effect.READ)
async def count_concurrent(call):
    """Return the maximum number of concurrent calls so far."""
    call.state.running += 1
    call.state.max_running = max(call.state.max_running, call.state.running)
    await asyncio.sleep(0.2)
    call.state.running -= 1
    return str(call.state.max_running)


@tool(Effect.READ)
def get_audio(call):
    """Return audio content."""
    return Media(b"RIFF", "audio/wav", "example:///beep.wav")


@tool(Effect.WRITE)
def put(call, name: str, text: str):
    """Store an item."""
    call.state.items[name] = text
    return "stored"


@tool(Effect.DESTRUCTIVE)
async def remove(call, name: str):
    """Remove an item, asking first."""
    await call.confirm(f"Remove {name}?")
    del call.state.items[name]
    return "removed"


def complete_name(state, argument, prefix):
    return (name for name in state.items if name.startswith(prefix))


@resource(
    "example:///{+name}",
    listing=lambda state: (Listed(f"example:///{name}", name) for name in sorted(state.items)),
    complete=complete_name,
)
def item(call, name: str):
    """An item."""
    if name not in call.state.items:
        raise NotFound(f"There is no {name}.")
    return call.page.fill([call.state.items[name]])


@prompt(complete=complete_name)
def review(call, name: Annotated[str, "Which item."], tone: str = "kindly"):
    """Review an item."""
    return f"Review {name} {tone}."


@prompt(complete=complete_name)
def test_prompt_with_arguments(call, arg1: str):
    """The prompt that the conformance suite completes."""
    return arg1


SERVER = Server(
    name="example",
    summary="An example.",
    instructions="Exercises every library feature.",
    settings=ExampleSettings,
    start=ExampleState,
    check=lambda state: [f"{len(state.items)} items"],
    tools=[echo, trigger_failure, busy_wait, has_stopped, count_concurrent, get_audio, put, remove],
    resources=[item],
    prompts=[review, test_prompt_with_arguments],
    watch=lambda state: {f"example:///{name}": text for name, text in state.items.items()},
    targets=["name"],
)
COMMAND = [sys.executable, __file__]

if __name__ == "__main__":
    SERVER.main()
