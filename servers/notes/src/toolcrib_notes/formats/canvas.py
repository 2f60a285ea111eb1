"""Render a JSON Canvas file as Markdown, so that it is read and indexed like a note."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from toolcrib_shared import ToolError

_Node = dict[str, Any]


def render_canvas(text: str) -> str:
    """List the cards from top to bottom, each under a numbered heading, then the edges."""
    nodes, edges = parse_canvas(text)
    nodes.sort(key=lambda node: (_get_coordinate(node, "y"), _get_coordinate(node, "x")))
    names = {str(node.get("id")): _name_node(node, i) for i, node in enumerate(nodes, 1)}
    groups = [node for node in nodes if node.get("type") == "group"]
    sections = []
    for number, node in enumerate(nodes, 1):
        parents = [
            names[str(group.get("id"))]
            for group in groups
            if group is not node and _is_inside(node, group)
        ]
        membership = [f"In {', '.join(parents)}"] if parents else []
        lines = [f"## {_name_node(node, number)}", *membership, *_iter_content_lines(node)]
        sections.append("\n".join(lines))
    if edges:
        sections.append("\n".join(["## Edges", *(_format_edge(edge, names) for edge in edges)]))
    return "\n\n".join(sections) + "\n" if sections else ""


def parse_canvas(text: str) -> tuple[list[_Node], list[_Node]]:
    """Return the nodes and the edges. Obsidian accepts an empty file."""
    try:
        canvas = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The canvas is not valid JSON ({error}).") from None
    if isinstance(canvas, dict):
        nodes, edges = canvas.get("nodes") or [], canvas.get("edges") or []
        is_list = isinstance(nodes, list) and isinstance(edges, list)
        has_known_keys = not canvas or "nodes" in canvas or "edges" in canvas
        if has_known_keys and is_list and all(isinstance(item, dict) for item in nodes + edges):
            return nodes, edges
    raise ToolError('A canvas must be a JSON object whose "nodes" and "edges" list objects.')


def _name_node(node: _Node, number: int) -> str:
    if node.get("type") != "group":
        return f"Card {number}"
    label = " ".join(str(node.get("label") or "").split())
    return f"Group {number} ({label})" if label else f"Group {number}"


def _iter_content_lines(node: _Node) -> Iterator[str]:
    if text := node.get("text"):
        # A block quote ends any code fence that the card leaves open.
        yield from (f"> {line}" for line in re.split(r"\r\n?|\n", str(text)))
    elif url := node.get("url"):
        yield " ".join(str(url).split())
    elif path := str(node.get("file") or node.get("background") or ""):
        anchor = str(node.get("subpath") or "")
        if re.search(r"[#|\[\]`<\r\n]", path):
            yield f"![](/{quote(path, errors='replace')}{quote(anchor, '#', errors='replace')})"
        else:
            yield f"![[/{path}{anchor}]]"


def _format_edge(edge: _Node, names: dict[str, str]) -> str:
    source, target = (names.get(str(edge.get(key)), "?") for key in ("fromNode", "toNode"))
    tail = "<" if edge.get("fromEnd") == "arrow" else ""
    head = "" if edge.get("toEnd") == "none" else ">"
    label = " ".join(str(edge.get("label") or "").split())
    return f"- {source} {tail}--{head} {target}" + (f": {label}" if label else "")


def _is_inside(node: _Node, group: _Node) -> bool:
    return all(
        (offset := _get_coordinate(node, axis) - _get_coordinate(group, axis)) >= 0
        and offset + _get_coordinate(node, extent) <= _get_coordinate(group, extent)
        for axis, extent in (("x", "width"), ("y", "height"))
    )


def _get_coordinate(node: _Node, key: str) -> float:
    try:
        return float(node.get(key, 0))
    except (TypeError, ValueError, OverflowError):
        return 0
