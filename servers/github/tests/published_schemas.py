"""Validation of the fake's exchanges against GitHub's OpenAPI and GraphQL schemas."""

import json
from functools import cache

import graphql
import jsonschema

from toolcrib_shared.testing import npm_install


@cache
def _install_packages():
    return npm_install("@octokit/openapi@24.0.0", "@octokit/graphql-schema@16.0.0") / "@octokit"


def _convert_nullable(node):
    """Convert OpenAPI 3.0's `nullable` to a JSON Schema union."""
    return {"anyOf": [{"type": "null"}, node]} if node.get("nullable") is True else node


@cache
def _load_openapi():
    text = (_install_packages() / "openapi" / "generated" / "api.github.com.json").read_text(
        "utf-8"
    )
    return json.loads(text, object_hook=_convert_nullable)


@cache
def _load_graphql_schema():
    text = (_install_packages() / "graphql-schema" / "schema.graphql").read_text("utf-8")
    return graphql.build_schema(text, assume_valid=True, no_location=True)


def _resolve_ref(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return _load_openapi()["components"][kind][name]


def _validate_value(value, schema):
    jsonschema.Draft4Validator(schema | {"components": _load_openapi()["components"]}).validate(
        value
    )


def validate_exchange(exchange):
    if exchange.template == "/graphql":
        _check_graphql(exchange)
        return
    operation = _load_openapi()["paths"][exchange.template][exchange.method.lower()]
    _check_query(exchange.query, operation)
    if exchange.body is not None:
        schema = _resolve_ref(operation["requestBody"]["content"]["application/json"]["schema"])
        _validate_value(exchange.body, schema)
        if "properties" in schema:
            assert exchange.body.keys() <= schema["properties"].keys()
    _check_response(exchange, operation)


def _check_query(query, operation):
    known = {p["name"]: p for p in map(_resolve_ref, operation.get("parameters", ()))}
    for name, text in query.items():
        assert known[name]["in"] == "query"
        schema = _resolve_ref(known[name]["schema"])
        _validate_value(
            json.loads(text) if schema.get("type") in ("integer", "boolean") else text, schema
        )


def _check_response(exchange, operation):
    status, body = exchange.response.status, exchange.response.body
    if status >= 400:
        # The description omits most error responses.
        _validate_value(body, {"$ref": "#/components/schemas/basic-error"})
        return
    content = _resolve_ref(operation["responses"][str(status)]).get("content", {})
    if body is not None and not isinstance(body, bytes):
        requested = content.get(exchange.headers["Accept"].removesuffix("+json"))
        _validate_value(_sample_lists(body), (requested or content["application/json"])["schema"])


def _sample_lists(value):
    """Keep the first and last items of long lists, whose items the fake generates uniformly."""
    if isinstance(value, dict):
        return {key: _sample_lists(item) for key, item in value.items()}
    if isinstance(value, list):
        return [
            _sample_lists(item) for item in (value if len(value) <= 4 else value[:2] + value[-2:])
        ]
    return value


def _check_graphql(exchange):
    document = graphql.parse(exchange.body["query"])
    assert graphql.validate(_load_graphql_schema(), document) == []
    if data := exchange.response.body["data"]:
        # Executing the query on the response must reproduce the response.
        result = graphql.execute(
            _load_graphql_schema(),
            document,
            root_value=data,
            variable_values=exchange.body["variables"],
            field_resolver=lambda source, info, **_: source[info.path.key],
            type_resolver=lambda value, *_: value.get("__typename", "User"),
        )
        assert (result.errors, result.data) == (None, data)
