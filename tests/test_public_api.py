"""docs/library.md documents the shared library's whole public API, and its examples run."""

import ast
import dataclasses
import importlib
import re
from pathlib import Path

import pytest

from toolcrib_shared import Server

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "docs" / "library.md").read_text("utf-8")
PUBLIC_MODULES = sorted(set(re.findall(r"`(toolcrib_shared[\w.]*)`", REFERENCE)))
SERVER_DIRECTORIES = [*ROOT.glob("servers/*/src"), *ROOT.glob("cli/starter/*/src")]


def list_undocumented(names):
    return sorted(name for name in names if not re.search(rf"`(await )?{name}[`( ]", REFERENCE))


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_every_exported_name_is_documented(module_name):
    assert list_undocumented(getattr(importlib.import_module(module_name), "__all__", ())) == []


def test_every_server_field_is_documented():
    assert list_undocumented(field.name for field in dataclasses.fields(Server)) == []


@pytest.mark.parametrize("directory", SERVER_DIRECTORIES, ids=lambda path: path.parent.name)
def test_server_imports_only_documented_names(directory):
    imports = [
        node
        for path in directory.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("toolcrib_shared")
    ]
    assert imports and {node.module for node in imports} <= set(PUBLIC_MODULES)
    names = {alias.name for node in imports for alias in node.names}
    submodules = {module.removeprefix("toolcrib_shared.") for module in PUBLIC_MODULES}
    assert list_undocumented(names - submodules) == []


def test_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL)
    namespace = {"__name__": __name__}
    assert examples
    for example in examples:
        exec(example, namespace)
