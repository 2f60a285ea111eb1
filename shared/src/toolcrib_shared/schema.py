"""JSON Schema generation from type hints, and argument validation."""

import inspect
import json
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from .errors import ToolError, did_you_mean

Schema = dict[str, Any]
_JSON_TYPES: dict[Any, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
}

# Hosts add these to every call: Cline, Gemini CLI and n8n.
_HOST_ARGUMENTS = frozenset({"task_progress", "wait_for_previous", "toolCallId", "tool"})
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?", re.ASCII)


class InvalidArgumentError(ToolError):
    """An argument does not match its schema."""

    code = "invalid_argument"


@dataclass(frozen=True)
class Range:
    """Inclusive bounds for a number: `Annotated[int, "Rows to show.", Range(1, 100)]`."""

    least: int
    most: int | None = None


@dataclass(frozen=True)
class AllowEmpty:
    """Keeps `""` as the value of an optional string, which would otherwise count as omitted."""


def build_parameters_schema(function: Callable[..., Any]) -> Schema:
    """Build the schema of every parameter except the first, which is the Call."""
    hints = get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for name, parameter in list(inspect.signature(function).parameters.items())[1:]:
        schema = properties[name] = _build_schema(hints[name])
        if parameter.default is parameter.empty:
            required.append(name)
        elif parameter.default:
            _append_description(schema, f"Default {json.dumps(parameter.default)}.")
    return _build_object_schema(properties, required)


def _build_object_schema(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )


def _append_description(schema: Schema, sentence: str) -> None:
    # Some hosts drop `default` and `maximum`, so the description repeats them.
    schema["description"] = f"{schema.get('description', '')} {sentence}".strip()


def _build_schema(hint: Any) -> Schema:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _apply_annotations(_build_schema(arguments[0]), arguments[1:])
    if origin in (typing.Union, types.UnionType):
        (only,) = (argument for argument in arguments if argument is not type(None))
        return _build_schema(only)
    if origin in (typing.Required, typing.NotRequired):
        return _build_schema(arguments[0])
    if origin is Literal:
        return {"type": _JSON_TYPES[type(arguments[0])], "enum": list(arguments)}
    if origin in (list, Sequence):
        return {"type": "array", "items": _build_schema(arguments[0])}
    if origin in (dict, Mapping):
        return {"type": "object"}
    if typing.is_typeddict(hint):
        fields = get_type_hints(hint, include_extras=True)
        required = [name for name in fields if name in hint.__required_keys__]
        return _build_object_schema(
            {name: _build_schema(field) for name, field in fields.items()}, required
        )
    return {"type": _JSON_TYPES[hint]}


def _apply_annotations(schema: Schema, notes: Sequence[str | Range | AllowEmpty]) -> Schema:
    for note in notes:
        if isinstance(note, str):
            _append_description(schema, note)
            continue
        if not isinstance(note, Range):
            schema["minLength"] = 0
            continue
        schema["minimum"] = note.least
        if note.most is not None:
            schema["maximum"] = note.most
            _append_description(schema, f"At most {note.most}.")
    return schema


def validate_arguments(value: Any, schema: Schema, name: str = "") -> Any:
    """Validate `value` against `schema` and return it. Null fields count as omitted."""
    value = _coerce_value(value, schema["type"])
    expected, actual = schema["type"], _JSON_TYPES.get(type(value), "null")
    if (expected, actual) == ("integer", "number") and value.is_integer():
        value = int(value)
    elif actual != expected and (expected, actual) != ("number", "integer"):
        raise InvalidArgumentError(f"Argument {name} must be of type {expected}, not {actual}.")
    if "enum" in schema and value not in schema["enum"]:
        choices = [str(choice) for choice in schema["enum"]]
        hint = did_you_mean(str(value), choices)
        raise InvalidArgumentError(f"Argument {name} must be one of: {', '.join(choices)}.{hint}")
    if "minimum" in schema and value < schema["minimum"]:
        raise InvalidArgumentError(f"Argument {name} must be at least {schema['minimum']}.")
    if "maximum" in schema and value > schema["maximum"]:
        raise InvalidArgumentError(f"Argument {name} must be at most {schema['maximum']}.")
    if "items" in schema:
        return [
            validate_arguments(item, schema["items"], f"{name}[{i}]")
            for i, item in enumerate(value)
        ]
    if "properties" in schema:
        return _validate_fields(value, schema, f"{name}." if name else "")
    return value


def _coerce_value(value: Any, expected: str) -> Any:
    """Undo a host's conversion to or from a string, where no information is lost."""
    if expected == "string":
        return str(value) if type(value) is int else value
    if not isinstance(value, str):
        return value
    if expected == "boolean":
        return {"true": True, "false": False}.get(value.lower(), value)
    if expected in ("integer", "number"):
        return json.loads(value) if _JSON_NUMBER.fullmatch(value) else value
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return parsed if _JSON_TYPES.get(type(parsed)) == expected else value


def _is_unset_value(value: Any, schema: Schema) -> bool:
    """Return whether `value` is the `""` or `0` that a model sends for an unused option."""
    if value == "":
        return "minLength" not in schema and "" not in schema.get("enum", ())
    value = _coerce_value(value, schema["type"])
    is_zero = type(value) in (int, float) and value == 0
    return is_zero and (schema.get("minimum", 0) > 0 or 0 not in schema.get("enum", [0]))


def _validate_fields(fields: dict[str, Any], schema: Schema, prefix: str) -> dict[str, Any]:
    known, required = schema["properties"], schema.get("required", ())
    if not prefix:
        fields = {k: v for k, v in fields.items() if k in known or k not in _HOST_ARGUMENTS}
    for name in fields:
        if name not in known:
            raise InvalidArgumentError(
                f"Unknown argument {prefix}{name[:100]}.{did_you_mean(name, known)} "
                f"Known arguments: {', '.join(known) or 'none'}."
            )
    provided = {
        name: value
        for name, value in fields.items()
        if value is not None and (name in required or not _is_unset_value(value, known[name]))
    }
    if missing := [prefix + name for name in required if name not in provided]:
        raise InvalidArgumentError(f"Missing argument {', '.join(missing)}.")
    return {
        name: validate_arguments(value, known[name], prefix + name)
        for name, value in provided.items()
    }
