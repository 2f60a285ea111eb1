"""Prompts that the user can select from the host's menu."""

from typing import Annotated

from toolcrib_shared import Call, prompt

from .state import Glossary


@prompt()
def explain(call: Call[Glossary], text: Annotated[str, "A message full of jargon."]) -> str:
    """Rewrite a message without jargon."""
    return f"Rewrite this without jargon. Look up the team's terms with search_terms.\n\n{text}"
