"""An upper bound on the columns that unresolved SQL reads from a relation.

A statement that passes needs no further check. One that does not is resolved by PostgreSQL, except
in a function body, which cannot be resolved without running it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from .parser import Node, Token

_STAR = "*"


@dataclass
class ColumnUsage:
    """The column references of one statement, at any nesting level."""

    names: set[str] = field(default_factory=set)
    """Names that may be columns."""
    row_names: set[str] = field(default_factory=set)
    """Names that may be whole rows."""
    qualified_names: set[tuple[str, str]] = field(default_factory=set)
    reads_all_columns: bool = False
    """Whether it has an unqualified `*`, a natural join or an aliased join."""

    def may_read(self, label: str, readable: Collection[str], hidden: Collection[str]) -> bool:
        """Check whether a `hidden` column of the relation with the alias `label` may be read."""
        return (
            self.reads_all_columns
            or not self.names.isdisjoint(hidden)
            or (label in self.row_names and label not in readable)
            # `t.f` is the call `f(t)` if `f` is not a column.
            or any(table == label and name not in readable for table, name in self.qualified_names)
        )

    def record_node(self, key: str, node: Node) -> None:
        if key == "ColumnRef":
            *qualifiers, name = (
                part.get("String", {}).get("sval", _STAR) for part in node["fields"]
            )
            self.names.add(name)
            if qualifiers:
                self.qualified_names.add((qualifiers[-1], name))
            else:
                self.row_names.add(name)
                self.reads_all_columns |= name == _STAR
        elif key == "JoinExpr":
            self.names.update(part["String"]["sval"] for part in node.get("usingClause", ()))
            self.reads_all_columns |= "isNatural" in node or "alias" in node
        elif key == "IndexElem":
            self.names.add(node.get("name", ""))


def collect_token_usage(tokens: Sequence[Token]) -> ColumnUsage:
    """Bound the column references of a PL/pgSQL clause."""
    usage = ColumnUsage()
    words = [token.word for token in tokens] + [""]  # The padding serves both ends.
    bare_names = set()
    has_from = [False]  # For each open parenthesis.
    for index, token in enumerate(tokens):
        previous, word, following = words[index - 1], words[index], words[index + 1]
        if word == "(":
            has_from.append(False)
        elif word == ")" and len(has_from) > 1:
            has_from.pop()
        has_from[-1] |= word == "from"
        usage.reads_all_columns |= (
            word in ("natural", "table", "only")
            or (word == "join" and not has_from[-1])  # A parenthesized join can have an alias.
            or (word == _STAR and previous != "." and following in ("from", "into", ","))
        )
        if previous == "." and index >= 2:
            usage.qualified_names.add((tokens[index - 2].name, token.name or word))
        if token.name and following != ".":
            usage.names.add(token.name)
            # The first occurrence accounts for the one that declares a table or an alias.
            if token.name in bare_names:
                usage.row_names.add(token.name)
            bare_names.add(token.name)
    return usage


def find_token_alias(tokens: Sequence[Token], index: int) -> tuple[str, bool]:
    """Return the label of the relation at `index`, and whether its columns may be renamed."""
    following = [
        token for token in tokens[index + 1 : index + 5] if token.word not in ("as", _STAR)
    ]
    if following and following[0].name and not following[0].is_reserved:
        return following[0].name, len(following) > 1 and following[1].text == "("
    return tokens[index].name, False
