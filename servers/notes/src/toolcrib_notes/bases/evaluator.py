"""Evaluate an expression for one file."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from toolcrib_shared import ToolError, checkpoint

from ..note_paths import normalize_key
from .files import FILE_FIELDS, VaultFiles
from .functions import COMMON_METHODS, GLOBAL_FUNCTIONS, METHODS, require_number
from .operators import apply_operator
from .parser import Expression, compile_regex_literal, parse_expression
from .temporal import DURATION_FIELDS, Duration
from .values import (
    EvaluationError,
    FileValue,
    LinkValue,
    Value,
    check_length,
    format_value,
    get_type_name,
    has_item,
    is_number,
    is_truthy,
)

_CONSTANTS = {"true": True, "false": False, "null": None}
_DATE_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_ITERATION_METHODS = ("filter", "map", "reduce")
_FILE_METHODS = ("asFile", "asLink", "hasLink", "hasProperty", "hasTag", "inFolder", "linksTo")
_KNOWN_NAMES = {
    "function": {*GLOBAL_FUNCTIONS, "if", "link", "file"},
    "method": {*COMMON_METHODS, *_ITERATION_METHODS, *_FILE_METHODS}.union(*METHODS.values()),
}


@dataclass
class BaseContext:
    """What all rows of a view share."""

    files: VaultFiles
    this_path: str
    formulas: Mapping[str, str]
    uses_this: bool = False
    _checked_formulas: dict[str, bool] = field(default_factory=dict)

    def compile_expression(self, source: str) -> Expression:
        """Parse `source`, and reject what is unsupported in it or in a formula that it uses."""
        expression = parse_expression(source)
        for node in expression.iter_nodes():
            if node.kind in _KNOWN_NAMES and node.token not in _KNOWN_NAMES[node.kind]:
                raise ToolError(
                    f"The function {node.token}() in {source!r} is not supported.",
                    code="unsupported_function",
                )
            if node.kind == "regex":
                compile_regex_literal(node.token)
            self.uses_this |= node[:2] == ("name", "this")
            if _get_namespace(node) == "file" and _get_member_name(node) not in (*FILE_FIELDS, ""):
                raise ToolError(f"file.{_get_member_name(node)} in {source!r} is not supported.")
            if _get_namespace(node) == "formula" and _get_member_name(node):
                self._check_formula(_get_member_name(node))
        return expression

    def _check_formula(self, name: str) -> None:
        if name not in self.formulas:
            raise ToolError(f"The Base does not define formula.{name}.")
        if name not in self._checked_formulas:
            self._checked_formulas[name] = False
            self.compile_expression(self.formulas[name])
            self._checked_formulas[name] = True
        elif not self._checked_formulas[name]:
            raise ToolError(f"formula.{name} has a circular reference.")


class RowEvaluator:
    def __init__(self, context: BaseContext, path: str) -> None:
        self.path, self._context, self._files = path, context, context.files
        self._formula_values: dict[str, Value] = {}

    def evaluate(self, expression: Expression, variables: Mapping[str, Value] = {}) -> Value:
        """Return the expression's value, or raise EvaluationError."""
        try:
            return self._evaluate_node(expression, variables)
        except (ArithmeticError, ValueError, OSError, RecursionError) as error:
            raise EvaluationError(error) from None

    def _evaluate_node(self, node: Expression, variables: Mapping[str, Value]) -> Value:
        def evaluate_operand(index: int) -> Value:
            return self._evaluate_node(node.operands[index], variables)

        match node.kind:
            case "number" | "string" | "regex":
                return _LITERAL_PARSERS[node.kind](node.token)
            case "name":
                return self._resolve_name(node.token, variables)
            case "field" | "index":
                key = node.token if node.kind == "field" else evaluate_operand(1)
                return self._evaluate_member(node, key, variables)
            case "unary":
                return _apply_unary(node.token, evaluate_operand(0))
            case "binary" if node.token in ("&&", "||"):
                left = evaluate_operand(0)
                return left if is_truthy(left) == (node.token == "||") else evaluate_operand(1)
            case "binary":
                return apply_operator(node.token, evaluate_operand(0), evaluate_operand(1))
            case "function" if node.token == "if" and len(node.operands) in (2, 3):
                branch = 1 if is_truthy(evaluate_operand(0)) else 2
                return evaluate_operand(branch) if branch < len(node.operands) else None
            case "method" if node.token in _ITERATION_METHODS:
                return self._iterate_list(node, evaluate_operand(0), variables)
            case _:
                return self._apply_call(
                    node, list(map(evaluate_operand, range(len(node.operands))))
                )

    def _apply_call(self, node: Expression, arguments: list[Value]) -> Value:
        if node.kind == "list":
            return check_length(arguments)
        if node.kind == "object":
            keys = (operand.token for operand in node.operands[::2])
            return check_length(dict(zip(keys, arguments[1::2], strict=True)))
        try:
            if node.kind == "method":
                return self._call_method(node.token, *arguments)
            file_functions = {"link": self._build_link, "file": self._resolve_file}
            return (GLOBAL_FUNCTIONS | file_functions)[node.token](*arguments)
        except (TypeError, KeyError):
            raise EvaluationError(f"{node.token}() does not accept these arguments") from None

    def _resolve_name(self, name: str, variables: Mapping[str, Value]) -> Value:
        if name in variables or name in _CONSTANTS:
            return variables.get(name, _CONSTANTS.get(name))
        if name in ("file", "this"):
            return FileValue(self.path if name == "file" else self._context.this_path)
        if name == "note":
            return self._files.get_properties(self.path)
        return self._files.get_property(self.path, name)

    def _evaluate_member(
        self, node: Expression, key: Value, variables: Mapping[str, Value]
    ) -> Value:
        namespace, name = _get_namespace(node), format_value(key)
        if namespace == "formula":
            return self._evaluate_formula(name)
        if namespace == "this" and name == "note":
            return self._files.get_properties(self._context.this_path)
        if namespace == "note" or (namespace == "this" and name != "file"):
            path = self.path if namespace == "note" else self._context.this_path
            value = self._files.get_property(path, name)
            if value is not None or namespace == "note" or name not in FILE_FIELDS:
                return value
        owner = self._evaluate_node(node.operands[0], variables)
        if isinstance(owner, FileValue) and name in FILE_FIELDS:
            return FILE_FIELDS[name](self._files, owner.path)
        return _get_member(owner, key)

    def _evaluate_formula(self, name: str) -> Value:
        if name not in self._formula_values:
            if name not in self._context.formulas:
                raise EvaluationError(f"the Base does not define formula.{name}")
            expression = parse_expression(self._context.formulas[name])
            self._formula_values[name] = self._evaluate_node(expression, {})
        return self._formula_values[name]

    def _iterate_list(
        self, node: Expression, items: Value, variables: Mapping[str, Value]
    ) -> Value:
        if items is None:
            return None
        if not isinstance(items, list) or len(node.operands) != 2 + (node.token == "reduce"):
            raise EvaluationError(f"{node.token}() needs a list and an expression")
        results, scope = [], dict(variables)
        if node.token == "reduce":
            scope["acc"] = self._evaluate_node(node.operands[2], variables)
        for index, item in enumerate(items):
            checkpoint()
            result = self._evaluate_node(node.operands[1], scope | {"value": item, "index": index})
            if node.token == "reduce":
                scope["acc"] = result
            elif node.token == "map" or is_truthy(result):
                results.append(result if node.token == "map" else item)
        return scope["acc"] if node.token == "reduce" else check_length(results)

    def _call_method(self, name: str, receiver: Value, *arguments: Value) -> Value:
        if name in COMMON_METHODS:
            return COMMON_METHODS[name](receiver, *arguments)
        if receiver is None:
            return None
        if name in _FILE_METHODS and isinstance(receiver, FileValue | LinkValue | str):
            file = self._resolve_file(receiver)
            return file and self._call_file_method(name, file.path, *arguments)
        if isinstance(receiver, LinkValue):
            is_link_test = any(isinstance(value, LinkValue | FileValue) for value in arguments)
            receiver = [receiver] if is_link_test else format_value(receiver)
        type_name = get_type_name(receiver)
        if name not in METHODS.get(type_name, ()):
            raise EvaluationError(f"{name}() is not a function of the type {type_name}")
        result = METHODS[type_name][name](receiver, *arguments)
        return check_length(result) if isinstance(result, str) else result

    def _call_file_method(self, name: str, path: str, *arguments: Value) -> Value:
        texts = list(map(format_value, arguments))
        if name == "asFile":
            return FileValue(path)
        if name == "asLink":
            return self._build_link(FileValue(path), *arguments)
        if name == "hasTag":
            return METHODS["list"]["containsAny"](self._files.get_tags(path), *arguments)
        if len(arguments) != 1:
            raise EvaluationError(f"{name}() takes one argument")
        if name == "hasProperty":
            return texts[0].lower() in map(str.lower, self._files.get_properties(path))
        if name == "inFolder":
            return normalize_key(f"/{path}").startswith(_to_folder_prefix(texts[0]))
        return has_item(list(self._files.get_links(path)), self._build_link(arguments[0]))

    def _build_link(self, target: Value, display: Value = None) -> Value:
        if isinstance(target, FileValue):
            return LinkValue(target.path.removesuffix(".md"), target.path, format_value(display))
        if isinstance(target, LinkValue):
            return LinkValue(target.text, target.path, format_value(display) or target.display)
        if target is None or re.match(r"\w+://", text := format_value(target)):
            return target
        return self._files.build_link(text, self.path, format_value(display))

    def _resolve_file(self, target: Value) -> FileValue | None:
        path = getattr(self._build_link(target), "path", None)
        return FileValue(path) if path else None


def _get_namespace(node: Expression) -> str:
    """Return `a` for the expression `a.b` or `a["b"]`, and otherwise ""."""
    is_member = node.kind in ("field", "index") and node.operands[0].kind == "name"
    return node.operands[0].token if is_member else ""


def _get_member_name(node: Expression) -> str:
    if node.kind == "field":
        return node.token
    return node.operands[1].token if node.operands[1].kind == "string" else ""


def _get_member(owner: Value, key: Value) -> Value:
    if owner is None or isinstance(owner, dict):
        return None if owner is None else owner.get(format_value(key))
    if isinstance(owner, list | str) and is_number(key):
        return owner[int(key)] if -len(owner) <= key < len(owner) else None
    if isinstance(owner, list | str) and key == "length":
        return len(owner)
    if isinstance(owner, datetime) and key in (*_DATE_FIELDS, "millisecond"):
        return owner.microsecond // 1000 if key == "millisecond" else getattr(owner, key)
    if isinstance(owner, Duration) and key in DURATION_FIELDS:
        return owner.convert_to(key)
    raise EvaluationError(f"{format_value(key)} is not a field of the type {get_type_name(owner)}")


def _apply_unary(symbol: str, value: Value) -> Value:
    if symbol == "!":
        return not is_truthy(value)
    sign = -1 if symbol == "-" else 1
    if isinstance(value, Duration):
        return value.scale_by(sign)
    return None if value is None else sign * require_number(value)


def _to_folder_prefix(folder: str) -> str:
    return normalize_key(f"/{folder.strip('/')}".rstrip("/") + "/")


_LITERAL_PARSERS: dict[str, Callable[[str], Value]] = {
    "number": float,
    "string": str,
    "regex": compile_regex_literal,
}
