"""Validation of requests and responses against the discovery document in Google's client."""

import json
import re
from urllib.parse import unquote

from googleapiclient.discovery_cache import get_static_doc

DOCUMENT = json.loads(get_static_doc("drive", "v3"))
METHODS = {
    f"{resource}.{name}": method
    for resource, schema in DOCUMENT["resources"].items()
    for name, method in schema["methods"].items()
}
EDITOR_DOCUMENTS = {
    "/v1/documents": json.loads(get_static_doc("docs", "v1")),
    "/v4/spreadsheets": json.loads(get_static_doc("sheets", "v4")),
}
_TYPES = {"string": str, "boolean": bool, "integer": int, "number": (int, float)}
_FIELD = re.compile(r"\w+")


class InvalidRequestError(Exception):
    """The request, or the fake's response, violates the discovery document."""


def match_route(http_method, path):
    """Return the method's name and its path parameters."""
    for name, method in METHODS.items():
        templates = [DOCUMENT["basePath"] + method["path"]]
        if "mediaUpload" in method:
            templates.append(method["mediaUpload"]["protocols"]["simple"]["path"])
        for template in templates:
            match = re.fullmatch(re.sub(r"\{\+?(\w+)\}", r"(?P<\1>[^/]+)", template), path)
            if match and method["httpMethod"] == http_method:
                return name, {key: unquote(value) for key, value in match.groupdict().items()}
    raise InvalidRequestError(f"no route {http_method} {path}")


def parse_parameters(name, arguments):
    schemas = DOCUMENT["parameters"] | METHODS[name].get("parameters", {})
    if missing := [key for key in schemas if schemas[key].get("required") and key not in arguments]:
        raise InvalidRequestError(f"{name} needs {missing}")
    if (
        "`fields` parameter must be set" in METHODS[name]["description"]
        and "fields" not in arguments
    ):
        raise InvalidRequestError(f"{name} needs fields")
    return {key: _parse_parameter(key, text, schemas.get(key)) for key, text in arguments.items()}


def _parse_parameter(key, text, schema):
    if not schema or schema.get("deprecated") or text not in schema.get("enum", [text]):
        raise InvalidRequestError(f"bad parameter {key}={text}")
    if schema["type"] == "boolean":
        return {"true": True, "false": False}[text]
    if schema["type"] == "integer":
        if not int(schema["minimum"]) <= int(text) <= int(schema["maximum"]):
            raise InvalidRequestError(f"{key} is out of range")
        return int(text)
    if key in ("corpora", "orderBy"):
        for word in text.split(","):
            if f"`{word.removesuffix(' desc')}`" not in schema["description"]:
                raise InvalidRequestError(f"bad {key} {word}")
    return text


def _resolve_schema(schema, document=DOCUMENT):
    return document["schemas"][schema["$ref"]] if "$ref" in schema else schema


def check_value(value, schema, *, is_input=False):
    schema = _resolve_schema(schema)
    if schema["type"] == "array":
        if not isinstance(value, list):
            raise InvalidRequestError(f"{value!r} is not a list")
        for item in value:
            check_value(item, schema["items"], is_input=is_input)
    elif schema["type"] == "object":
        for key, inner in value.items():
            field = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
            if not field or (is_input and field.get("description", "").startswith("Output only")):
                raise InvalidRequestError(f"bad field {key}")
            check_value(inner, field, is_input=is_input)
    elif not isinstance(value, _TYPES[schema["type"]]):
        raise InvalidRequestError(f"{value!r} is not of type {schema['type']}")


def parse_mask(text, schema, document=DOCUMENT):
    """Parse `a,b(c)` as `{"a": None, "b": {"c": None}}`, validating fields against `schema`."""
    mask, rest = _parse_mask_prefix(text, schema, document)
    if rest:
        raise InvalidRequestError(f"bad mask at {rest}")
    return mask


def _parse_mask_prefix(text, schema, document):
    fields, mask = _resolve_schema(schema.get("items", schema), document).get("properties", {}), {}
    while True:
        if not (match := _FIELD.match(text)) or match[0] not in fields:
            raise InvalidRequestError(f"bad mask at {text}")
        mask[match[0]], text = None, text[match.end() :]
        if text.startswith("("):
            mask[match[0]], text = _parse_mask_prefix(text[1:], fields[match[0]], document)
            if not text.startswith(")"):
                raise InvalidRequestError("unclosed mask")
            text = text[1:]
        if not text.startswith(","):
            return mask, text
        text = text[1:]


def apply_mask(value, mask):
    if mask is None:
        return value
    if isinstance(value, list):
        return [apply_mask(item, mask) for item in value]
    return {key: apply_mask(value[key], inner) for key, inner in mask.items() if key in value}
