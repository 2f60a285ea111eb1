"""Tools that search and add terms."""

from collections.abc import Iterator
from typing import Annotated

from toolcrib_shared import Call, Effect, checkpoint, tool

from ..state import Glossary


@tool(Effect.READ, paged=True)
def search_terms(
    call: Call[Glossary], text: Annotated[str, "A substring to match. Default: all terms."] = ""
) -> str:
    """Search the glossary's terms and definitions."""

    def iter_matches() -> Iterator[str]:
        for term in call.state.list_terms():
            checkpoint()
            line = f"{term}: {call.state.read_definition(term)}"
            if text.casefold() in line.casefold():
                yield line

    return call.page.fill(iter_matches(), "more terms") or "No term matches."


@tool(Effect.WRITE)
def add_term(call: Call[Glossary], term: str, definition: str) -> str:
    """Define a new term."""
    call.state.add_term(term, definition)
    return f"Added {term}."


TOOLS = [search_terms, add_term]
