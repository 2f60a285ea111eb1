"""Executes GraphQL on dictionaries: against Linear's published schema, if it is present."""

import os
from functools import cache, partial
from pathlib import Path

import graphql

_COMPARATORS = {
    "eq": lambda value, operand: value == operand,
    "in": lambda value, operand: value in operand,
    "nin": lambda value, operand: value not in operand,
    "gte": lambda value, operand: value >= operand,
    "containsIgnoreCase": lambda value, operand: operand.lower() in value.lower(),
    "null": lambda value, operand: (value is None) is operand,
    "or": lambda value, operand: any(matches_filter(value, item) for item in operand),
    "some": lambda value, operand: any(matches_filter(item, operand) for item in value),
}


def matches_filter(value, conditions):
    return all(
        _COMPARATORS[name](value, operand)
        if name in _COMPARATORS
        else value is not None and matches_filter(value.get(name), operand)
        for name, operand in conditions.items()
    )


def build_connection(nodes, max_page_size, first=50, after=None, filter=None, orderBy=None):
    assert 1 <= first <= 250
    nodes = [node for node in nodes if matches_filter(node, filter or {})]
    if orderBy:
        nodes.sort(key=lambda node: node[orderBy], reverse=True)
    start = [node["id"] for node in nodes].index(after) + 1 if after else 0
    page = nodes[start : start + min(first, max_page_size)]
    has_next_page, end_cursor = start + len(page) < len(nodes), page[-1]["id"] if page else None
    return {"nodes": page, "pageInfo": {"hasNextPage": has_next_page, "endCursor": end_cursor}}


@cache
def load_published_schema():
    path = Path(os.environ.get("TOOLCRIB_TEST_DATA", ""), "linear", "schema.graphql")
    if not path.is_file():
        return None
    return graphql.build_schema(path.read_text("utf-8"), assume_valid=True, no_location=True)


@cache
def parse_document(query):
    document = graphql.parse(query)
    if schema := load_published_schema():
        assert graphql.validate(schema, document) == []
    return document


def execute_query(root, query, variables, max_page_size):
    """Return `data`. A list becomes a connection, and a resolver's exception propagates."""
    document, resolve = parse_document(query), partial(_resolve_field, max_page_size)
    if not (schema := load_published_schema()):
        return _select_fields(root, document.definitions[0], variables, resolve)
    result = graphql.execute_sync(
        schema,
        document,
        root,
        variable_values=variables,
        field_resolver=lambda node, info, **arguments: resolve(node, info.field_name, arguments),
    )
    for error in result.errors or ():
        raise error.original_error or error
    return result.data


def _resolve_field(max_page_size, node, name, arguments):
    value = node.get(name)
    if isinstance(value, list) and name != "nodes":
        return build_connection(value, max_page_size, **arguments)
    return value(**arguments) if callable(value) else value


def _select_fields(value, field, variables, resolve):
    if value is None or not field.selection_set:
        return value
    if isinstance(value, list):
        return [_select_fields(item, field, variables, resolve) for item in value]
    result = {}
    for child in field.selection_set.selections:
        arguments = {
            argument.name.value: graphql.value_from_ast_untyped(argument.value, variables)
            for argument in child.arguments or ()
        }
        selected = _select_fields(
            resolve(value, child.name.value, arguments), child, variables, resolve
        )
        key = (child.alias or child.name).value
        result[key] = result.get(key, {}) | selected if isinstance(selected, dict) else selected
    return result
