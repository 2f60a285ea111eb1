"""Terms as resources, which the user can attach to a conversation."""

from urllib.parse import quote

from toolcrib_shared import Call, Listed, resource

from .state import Glossary


def list_term_resources(glossary: Glossary) -> list[Listed]:
    return [Listed(f"glossary:///{quote(term)}", term) for term in glossary.list_terms()]


def complete_term(glossary: Glossary, argument: str, prefix: str) -> list[str]:
    return [term for term in glossary.list_terms() if term.casefold().startswith(prefix.casefold())]


@resource(
    "glossary:///{term}",
    mime_type="text/markdown",
    listing=list_term_resources,
    complete=complete_term,
)
def definition(call: Call[Glossary], term: str) -> str:
    """The definition of a term."""
    return call.page.fill([call.state.read_definition(term)])
