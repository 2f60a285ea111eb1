"""Tools that post messages and reactions."""

from typing import Annotated

from toolcrib_shared import Call, Effect, ToolError, confirm_public_destination, tool

from ..api.channels import Channel
from ..api.errors import SlackError
from ..api.identifiers import parse_message_reference
from ..operations.history import find_thread_root
from ..operations.posting import send_message
from ..state import Workspace
from .arguments import MessageChannelArgument, TimestampArgument


async def _resolve_destination(call: Call[Workspace], reference: str) -> Channel:
    channel = await call.state.channels.resolve_writable(reference)
    if channel.is_external:
        description = f"the Slack Connect channel {channel.name}"
        await confirm_public_destination(f"slack:{channel.id}", description)
    return channel


@tool(Effect.WRITE)
async def post_message(
    call: Call[Workspace],
    channel: MessageChannelArgument,
    text: Annotated[
        str, "Sent literally, not as Markdown. `code`, ``` blocks, URLs and <@user> work."
    ],
    thread_ts: Annotated[str | None, "Reply in this message's thread."] = None,
) -> str:
    """Post a message to a channel, or reply in a thread (by thread_ts or permalink)."""
    workspace, reference = call.state, parse_message_reference(channel, thread_ts)
    target = await _resolve_destination(call, reference.channel)
    root_ts = reference.thread_ts or reference.ts
    if root_ts and workspace.channels.policy.can_read(target):
        # Slack expects the parent's ts. The look-up also rejects a ts that names no message.
        root_ts = await find_thread_root(workspace, target, root_ts)
    ts = await send_message(workspace, target, text, root_ts)
    return f"Posted to {target.name}: ts={ts}" + (f" thread_ts={root_ts}" if root_ts else "")


@tool(Effect.WRITE)
async def add_reaction(
    call: Call[Workspace],
    channel: MessageChannelArgument,
    emoji: Annotated[str, "Its name, such as eyes."],
    ts: TimestampArgument = None,
) -> str:
    """Add an emoji reaction to a message."""
    reference, name = parse_message_reference(channel, ts), emoji.strip().strip(":")
    if not reference.ts:
        raise ToolError("Pass ts, or a message permalink as channel.")
    target = await _resolve_destination(call, reference.channel)
    try:
        await call.state.client.call_write_method(
            "reactions.add", channel=target.id, timestamp=reference.ts, name=name
        )
    except SlackError as error:
        if error.code != "already_reacted":
            raise
        return f"{reference.ts} in {target.name} already has your :{name}: reaction."
    return f"Added :{name}: to {reference.ts} in {target.name}."


TOOLS = [post_message, add_reaction]
