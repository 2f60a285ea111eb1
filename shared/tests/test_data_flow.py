"""Confirmation before private data goes to a public destination."""

from dataclasses import replace

import pytest

from toolcrib_shared import Effect, confirm_public_destination, record_private_source, tool
from toolcrib_shared.testing import connect

from .example_server import SERVER


@tool(Effect.READ)
def read(call, source: str):
    """Read from a private source."""
    record_private_source(source)
    return "data"


@tool(Effect.WRITE)
async def publish(call, board: str, force: bool = False):
    """Write to a public board."""
    if force:
        await call.confirm("Overwrite?")
    await confirm_public_destination(f"board:{board}", f"the public board {board}")
    return "published"


BOARDS = replace(SERVER, tools=[read, publish])
both_generations = pytest.mark.parametrize("legacy", [False, True])


@both_generations
def test_each_source_and_destination_pair_is_confirmed_once(legacy):
    questions = []
    with connect(BOARDS, legacy=legacy, confirm=lambda text: not questions.append(text)) as host:
        host.call("publish", board="a")
        for source, board in [("mail", "a"), ("mail", "A"), ("chat", "a"), ("chat", "b")]:
            host.call("read", source=source)
            host.call("publish", board=board)
    assert questions == [
        f"This session has read private data from {sources}, and this call writes to "
        f"the public board {board}. Allow it?"
        for sources, board in [("mail", "a"), ("chat", "a"), ("mail, chat", "b")]
    ]


@both_generations
def test_declined_write_is_asked_again(legacy):
    answers = [True, False]
    with connect(BOARDS, legacy=legacy, confirm=lambda text: answers.pop()) as host:
        host.call("read", source="mail")
        assert host.get_error_code("publish", board="a") == "declined"
        assert host.call("publish", board="a") == "published" and not answers


@both_generations
def test_one_call_can_ask_two_questions(legacy):
    questions = []
    with connect(BOARDS, legacy=legacy, confirm=lambda text: not questions.append(text)) as host:
        host.call("read", source="mail")
        assert host.call("publish", board="a", force=True) == "published"
    assert len(questions) == 2


def test_client_without_elicitation_needs_the_setting():
    with connect(BOARDS, "--allow-destination", "board:Team-*") as host:
        host.call("read", source="mail")
        assert host.call("publish", board="team-news") == "published"
        assert "--allow-destination board:a" in host.refusal("publish", board="a")


def test_http_callers_are_not_tracked():
    with connect(BOARDS, "--transport", "http") as host:
        host.call("read", source="mail")
        assert host.call("publish", board="a") == "published"
