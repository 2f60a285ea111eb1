"""Compile a query tree to an SQL condition on notes or on tasks."""

import re
from collections.abc import Callable
from functools import partial

from toolcrib_shared import ToolError

from ..index.conditions import Condition, build_tag_condition, join_conditions, to_tag_prefix
from ..index.store import TERM_TABLES
from ..index.tokenizer import build_term
from ..markdown.fields import TASK_FIELD_ALIASES
from ..note_paths import normalize_key
from .query_parser import Atom, Compound, QueryNode
from .text_matching import serialize_matcher
from .value_matching import normalize_expected_value

TASK_STATUS_SQL = {
    "open": "status NOT IN ('x', 'X', '-')",
    "done": "status IN ('x', 'X', '-')",
    "all": "1",
}
_TASK_OPERATORS = {"task": "all", "task-todo": "open", "task-done": "done"}
_TASK_FIELDS = "(tasks.note, tasks.line) IN (SELECT note, line FROM task_fields WHERE key = ?{})"


def compile_note_filter(node: QueryNode) -> Condition:
    return _compile_boolean(node, _compile_note_leaf)


def compile_task_filter(node: QueryNode) -> Condition:
    return _compile_boolean(node, _compile_task_leaf)


def _compile_boolean(node: QueryNode, compile_leaf: Callable[[QueryNode], Condition]) -> Condition:
    if isinstance(node, Atom) or node.kind not in ("sequence", "AND", "OR", "NOT"):
        return compile_leaf(node)
    children = [_compile_boolean(child, compile_leaf) for child in node.children]
    condition = join_conditions(children, "OR" if node.kind == "OR" else "AND")
    return condition.negate() if node.kind == "NOT" else condition


def _compile_note_leaf(node: QueryNode) -> Condition:
    if isinstance(node, Compound):
        return _compile_operator(node)
    if node.kind == "tag":
        return build_tag_condition(node.text)
    if node.kind == "property":
        return _compile_property(node, _build_property_condition)
    if node.kind == "regex" or (term := build_term(node.text)) == '""':
        return _compile_operator(Compound("content", (node,)))
    selects = (f"SELECT rowid FROM {table} WHERE {table} MATCH ?" for table in TERM_TABLES)
    return Condition(f"id IN ({' UNION ALL '.join(selects)})", (term,) * len(TERM_TABLES))


def _compile_operator(node: Compound) -> Condition:
    if node.kind in ("tag", "path", "file"):
        return _compile_boolean(node.children[0], partial(_compile_operand, node.kind))
    if status := _TASK_OPERATORS.get(node.kind):
        sql = f"SELECT note FROM tasks WHERE {TASK_STATUS_SQL[status]} AND matches_text(text, ?)"
        return Condition(f"id IN ({sql})", (serialize_matcher(node.children[0]),))
    sql = "EXISTS (SELECT 1 FROM texts WHERE note = id AND matches_text(text, ?))"
    return Condition(sql, (serialize_matcher(node),))


def _compile_operand(operator: str, node: QueryNode) -> Condition:
    if isinstance(node, Compound) or node.kind == "property":
        raise ToolError(f"{operator}: takes text, not another filter. Quote text that has [ or :.")
    if node.kind == "regex":
        if operator == "tag":
            raise ToolError("tag: does not support regular expressions. Use list_tags.")
        column = "path" if operator == "path" else "get_file_name(path)"
        return Condition(f"matches_text({column}, ?)", (serialize_matcher(node),))
    if operator == "tag":
        return build_tag_condition(node.text)
    column = "'/' || notes.key" if operator == "path" else "get_file_name(notes.key)"
    return Condition(f"instr({column}, ?)", (normalize_key(node.text),))


def _compile_property(node: Atom, build_condition: Callable[[str, str], Condition]) -> Condition:
    """Compile `[name:value]`, where both sides can use OR and the value also AND and `-`."""

    def compile_value(name: str, value: str) -> Condition:
        for keyword in () if re.fullmatch(r'"[^"]*"|/.*/', value) else ("OR", "AND"):
            if len(parts := re.split(rf"\s+{keyword}\s+", value)) > 1:
                return join_conditions((compile_value(name, p.strip("()")) for p in parts), keyword)
        if negation := re.match(r'!= *|-(?=[^\W\d]|")', value):
            is_equal = compile_value(name, value[negation.end() :])
            return join_conditions([build_condition(name, ""), is_equal.negate()])
        return build_condition(name, normalize_expected_value(name, value))

    names = [normalize_key(name.strip(' "()')) for name in node.text.split(" OR ")]
    return join_conditions((compile_value(name, node.value.strip()) for name in names), "OR")


def _build_property_condition(name: str, expected: str) -> Condition:
    sql = "id IN (SELECT note FROM properties WHERE key = ? AND matches_value(value, ?))"
    return Condition(sql, (name, expected))


def _compile_task_leaf(node: QueryNode) -> Condition:
    if isinstance(node, Atom) and node.kind == "property":
        return _compile_property(node, _build_task_field_condition)
    if node.kind == "tag":
        operand = node if isinstance(node, Atom) else node.children[0]
        return _compile_boolean(operand, _compile_task_tag)
    if isinstance(node, Compound) and (status := _TASK_OPERATORS.get(node.kind)):
        status_condition = Condition(TASK_STATUS_SQL[status])
        return join_conditions([status_condition, compile_task_filter(node.children[0])])
    if isinstance(node, Atom) or node.kind in ("line", "match-case", "ignore-case"):
        return Condition("matches_text(tasks.text, ?)", (serialize_matcher(node),))
    return _compile_operator(node)


def _compile_task_tag(node: QueryNode) -> Condition:
    """Select the tasks that have the tag, or whose note declares it in its front matter."""
    if isinstance(node, Compound) or node.kind in ("regex", "property"):
        return _compile_operand("tag", node)
    sql = _TASK_FIELDS.format(" AND instr(value || '/', ?) = 1")
    own_tag = Condition(sql, ("#", to_tag_prefix(node.text)))
    return join_conditions([own_tag, build_tag_condition(node.text, declared_only=True)], "OR")


def _build_task_field_condition(name: str, expected: str) -> Condition:
    """Test the task's own field, or else its note's property of that name."""
    field_name = TASK_FIELD_ALIASES.get(name, name)
    lacks_field = Condition(_TASK_FIELDS.format(""), (field_name,)).negate()
    inherited = join_conditions([lacks_field, _build_property_condition(name, expected)])
    return join_conditions([build_own_field_condition(field_name, expected), inherited], "OR")


def build_own_field_condition(name: str, expected: str) -> Condition:
    return Condition(_TASK_FIELDS.format(" AND matches_value(value, ?)"), (name, expected))
