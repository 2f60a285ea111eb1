"""Argument types that several tools share."""

from typing import Annotated

TicketArgument = Annotated[str, "An identifier such as ENG-123, or a URL."]
TeamArgument = Annotated[str | None, "A key or name. Optional if only one team is accessible."]
ASSIGNEE_HELP = "A name, email address, me or none."
