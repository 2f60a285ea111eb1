"""The glossary: a directory with one Markdown file per term. Independent of MCP."""

import re

from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, Place, Walk, Writer
from toolcrib_shared.text import decode


class Glossary:
    def __init__(self, gate: Gate) -> None:
        self.gate, self.writer = gate, Writer(gate)

    def list_terms(self) -> list[str]:
        return [
            entry.name.removesuffix(".md")
            for listing in Walk(self.gate, self.gate.resolve("."), gitignore=False, max_depth=1)
            for entry in listing.entries
            if entry.is_file and entry.name.endswith(".md") and not entry.standing.is_denied
        ]

    def resolve_term_path(self, term: str, *, write: bool = False) -> Place:
        if not re.fullmatch(r"[^/\\]{1,100}", term):
            raise ToolError("term must have 1 to 100 characters and no slash.")
        return self.gate.resolve(f"{term}.md", write=write)

    def read_definition(self, term: str) -> str:
        with self.gate.open(self.resolve_term_path(term)) as file:
            return (decode(file.read()) or "").strip()

    def add_term(self, term: str, definition: str) -> None:
        def reject_existing(old_text: str | None) -> str:
            if old_text is not None:
                raise ToolError(f"{term} is already defined. Read it with search_terms.")
            return definition + "\n"

        self.writer.change_text(self.resolve_term_path(term, write=True), reject_existing)
