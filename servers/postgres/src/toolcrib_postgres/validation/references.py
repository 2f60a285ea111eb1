"""The objects that SQL references: by name in text, or by OID in a resolved parse tree."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .column_usage import ColumnUsage
from .parser import Node, iter_fields

# JOIN USING, CASE, IN, BETWEEN, LIKE and sorting use these implicitly.
IMPLIED_OPERATORS = frozenset(
    ["=", "<>", "<", ">", "<=", ">=", "~~", "~~*", "!~~", "!~~*", "~", "!~"]
)
# Keywords for the bundled parser, but ordinary function calls on an older server.
_JSON_CALLS = """json json_array json_arrayagg json_exists json_object json_objectagg json_query
    json_scalar json_serialize json_table json_value"""
_FUNCTION_OID = re.compile(r":(?:funcid|opfuncid|aggfnoid|winfnoid)\s+(\d+)")
_TYPE_OID = re.compile(r":resulttype\s+(\d+)")
_RELATION_OID = re.compile(r":relid\s+(\d+)")
_SELECTED = re.compile(r":relid\s+(\d+)\s[^{}]*?:selectedCols\s+\(b([\d\s]*)\)")
_INLINE_PERMISSIONS = re.compile(r":inFromCl\s+\w+\s+:requiredPerms")
_FIRST_COLUMN_BIT = 7
WHOLE_ROW = 0
FIRST_USER_OID = 16384


class RelationReference(NamedTuple):
    schema: str | None
    name: str
    usage: ColumnUsage
    label: str
    """The alias, or else the name."""
    renames_columns: bool
    location: int = 0
    """The byte offset."""
    qualifier_count: int = 0
    """The number of qualifiers before `name`."""


class FunctionCall(NamedTuple):
    schema: str | None
    name: str
    arguments: tuple[str | None, ...] | None
    """Each argument's text if it is a string constant. None if the count is unknown."""
    is_certain: bool = True
    """`t.f` is most likely a column, but may be the call `f(t)`."""


@dataclass
class SqlReferences:
    calls: list[FunctionCall] = field(default_factory=list)
    relations: list[RelationReference] = field(default_factory=list)
    types: set[str] = field(default_factory=set)
    operators: set[str] = field(default_factory=set)
    ctes: set[str] = field(default_factory=set)
    parameter_count: int = 0
    has_container_literal: bool = False
    """Whether a string constant may be an array, row or range, which can contain a domain."""
    function_oids: set[str] = field(default_factory=set)
    type_oids: set[str] = field(default_factory=set)
    relation_oids: dict[str, set[int]] = field(default_factory=dict)
    """Maps each relation to the attribute numbers of the columns that are read."""
    source_calls: list[FunctionCall] = field(default_factory=list)
    """The calls in the source text of a resolved tree, whose own constants are binary."""

    def add_attribute(self, name: str) -> None:
        self.calls.append(FunctionCall(None, name, (None,), is_certain=False))


def collect_syntax_references(*trees: Node) -> SqlReferences:
    references = SqlReferences(operators=set(IMPLIED_OPERATORS))
    for tree in trees:
        usage = ColumnUsage()
        for key, node in iter_fields(tree):
            if isinstance(node, dict):
                usage.record_node(key, node)
                _record_node(references, key, node, usage)
            elif key == "sval":
                references.has_container_literal |= node.lstrip().startswith(("{", "(", "["))
            elif key in ("operName", "useOp"):
                references.operators.update(_get_strings(node)[-1:])
            elif key == "names":
                references.types.update(_get_strings(node)[-1:])
            elif key in ("fields", "indirection"):
                for name in _get_strings(node[key == "fields" :]):
                    references.add_attribute(name)
    return references


def _record_node(references: SqlReferences, key: str, node: Node, usage: ColumnUsage) -> None:
    if "relname" in node:
        alias = node.get("alias", {})
        references.relations.append(
            RelationReference(
                node.get("schemaname"),
                node["relname"],
                usage,
                label=alias.get("aliasname", node["relname"]),
                renames_columns="colnames" in alias,
                location=node.get("location", 0),
                qualifier_count=len(node.keys() & {"catalogname", "schemaname"}),
            )
        )
    elif key == "FuncCall":
        *qualifiers, name = _get_strings(node["funcname"])
        arguments = tuple(map(_evaluate_string_constant, node.get("args", ())))
        references.calls.append(
            FunctionCall(qualifiers[-1] if qualifiers else None, name, arguments)
        )
        references.types.add(name)  # `t(x)` may be a cast.
    elif key == "A_Expr":
        references.operators.update(_get_strings(node["name"])[-1:])
    elif key == "CommonTableExpr":
        references.ctes.add(node["ctename"])
    elif key == "ParamRef":
        references.parameter_count = max(references.parameter_count, node.get("number", 0))
    elif key.startswith("Json"):
        references.calls += [FunctionCall(None, name, None, False) for name in _JSON_CALLS.split()]


def _get_strings(nodes: Iterable[Node]) -> list[str]:
    return [node["String"].get("sval", "") for node in nodes if "String" in node]


def _evaluate_string_constant(node: Node) -> str | None:
    """Evaluate string constants joined by ||. Return None for a cast that may truncate."""
    parts, pending = [], [node]
    while pending:
        ((kind, inner),) = pending.pop().items()
        if kind == "A_Const" and "sval" in inner:
            parts.append(inner["sval"].get("sval", ""))
        elif kind == "A_Expr" and _get_strings(inner["name"]) == ["||"] and _is_plain_infix(inner):
            pending += [inner["rexpr"], inner["lexpr"]]
        elif kind == "TypeCast" and _is_lossless_text_cast(inner["typeName"]):
            pending.append(inner["arg"])
        else:
            return None
    return "".join(parts)


def _is_plain_infix(expression: Node) -> bool:
    return expression["kind"] == "AEXPR_OP" and "lexpr" in expression


def _is_lossless_text_cast(type_name: Node) -> bool:
    is_plain = not type_name.keys() & {"typmods", "arrayBounds"}
    return is_plain and _get_strings(type_name["names"]) in (["text"], ["pg_catalog", "text"])


def collect_resolved_references(trees: Iterable[str | None]) -> SqlReferences:
    """Collect references from `pg_node_tree` text, in which names have their spaces escaped."""
    tree = " ".join(filter(None, trees))
    references = SqlReferences(function_oids=set(_FUNCTION_OID.findall(tree)))
    references.type_oids = {oid for oid in _TYPE_OID.findall(tree) if int(oid) >= FIRST_USER_OID}
    # Before version 16, a sample clause separates a relation from its columns, so assume all.
    if "{TABLESAMPLECLAUSE" not in tree or not _INLINE_PERMISSIONS.search(tree):
        for oid, bits in _SELECTED.findall(tree):
            columns = references.relation_oids.setdefault(oid, set())
            columns.update(int(bit) - _FIRST_COLUMN_BIT for bit in bits.split())
    for oid in _RELATION_OID.findall(tree):
        references.relation_oids.setdefault(oid, {WHOLE_ROW})
    return references
