"""Argument types that several tools share."""

from typing import Annotated

ChannelArgument = Annotated[str, "A name, ID or link; @user for direct messages."]
MessageChannelArgument = Annotated[str, "A name or ID, or a message's permalink."]
TimestampArgument = Annotated[str | None, "A message's ts. Not needed with a permalink."]
