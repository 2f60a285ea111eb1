"""The server's declaration: its settings, tools, resources and prompts."""

from dataclasses import dataclass
from typing import Annotated

from toolcrib_shared import Option, Server, count
from toolcrib_shared.files import Gate, PathSettings

from . import prompts, resources
from .state import Glossary
from .tools import terms


@dataclass(frozen=True, kw_only=True)
class GlossarySettings(PathSettings):
    directory: Annotated[
        str, Option("The glossary's directory.", "DIR", positional=True, is_path=True)
    ] = ""


def create_glossary(settings: GlossarySettings) -> Glossary:
    return Glossary(Gate.from_settings([settings.directory], settings))


def check_glossary(glossary: Glossary) -> list[str]:
    return [count(len(glossary.list_terms()), "term")]


SERVER = Server(
    name="starter",
    summary="Look up and add the terms of a team's glossary.",
    instructions="The team's terminology. Search it before guessing what a term means.",
    settings=GlossarySettings,
    start=create_glossary,
    check=check_glossary,
    tools=terms.TOOLS,
    resources=[resources.definition],
    prompts=[prompts.explain],
    targets=["term"],
)
