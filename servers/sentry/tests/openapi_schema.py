"""Validation of our requests and the fake's responses against Sentry's OpenAPI schema."""

import json
import re

import jsonschema

UNDOCUMENTED_PATHS = re.compile(
    r"/(committers|notes|issues/\w+/tags|users/me/regions|envelope|integrations(/\d+)?)/$"
    r"|/repos/|/projects/[^/]+/[^/]+/(commits|teams|members)/$"
)
"""Endpoints that the schema in the test data omits."""


def relax_schema(schema):
    """Convert to JSON Schema without `required`, which Sentry wrongly sets on most fields."""
    if isinstance(schema, list):
        return [relax_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    relaxed = {key: relax_schema(value) for key, value in schema.items() if key != "required"}
    return {"anyOf": [relaxed, {"type": "null"}]} if schema.get("nullable") is True else relaxed


class OpenApiSchema:
    def __init__(self, path):
        self._operations = [
            (method.upper(), re.compile(re.sub(r"\{\w+\}", "[^/]+", template)), operation)
            for template, methods in json.loads(path.read_text("utf-8"))["paths"].items()
            for method, operation in methods.items()
        ]

    def validate_exchange(self, request, response):
        if UNDOCUMENTED_PATHS.search(request.path):
            return
        (operation,) = (
            operation
            for method, pattern, operation in self._operations
            if method == request.method and pattern.fullmatch(request.path)
        )
        parameter_schemas = {
            p["name"]: p["schema"] for p in operation["parameters"] if p["in"] == "query"
        }
        # Sentry documents a cursor for every list, but the schema omits some.
        parameter_schemas.setdefault("cursor", {"type": "string"})
        for name, values in request.query.items():
            assert name in parameter_schemas, f"{request.path} takes no {name}"
            value_type = parameter_schemas[name].get("type")
            value = (
                values
                if value_type == "array"
                else int(*values)
                if value_type == "integer"
                else values[0]
            )
            _validate_value(value, parameter_schemas[name])
        if request.body:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            (details,) = schema["properties"]["statusDetails"]["allOf"]
            assert request.parse_json().keys() <= schema["properties"].keys()
            assert (
                request.parse_json().get("statusDetails", {}).keys() <= details["properties"].keys()
            )
            _validate_value(request.parse_json(), schema)
        if response and response.status == 200 and request.method == "GET":
            response_schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
            _validate_value(response.body, response_schema)


def _validate_value(value, schema):
    jsonschema.Draft202012Validator(relax_schema(schema)).validate(value)
