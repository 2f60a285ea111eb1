"""Generation of the root pyproject.toml, whose package bundles every workspace member."""

import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

SHARED_DATA_DIRECTORY = "share/toolcrib"
"""Where the root wheel installs the files that `toolcrib new` copies."""
_SHARED_DATA_PATHS = (
    ".gitignore LICENSE conftest.py pyproject.toml docs servers "
    "shared/pyproject.toml shared/src cli/pyproject.toml cli/src cli/starter"
)
_BUNDLED_EXTRAS = ("tracing", "crash-reports")
_SHARED = re.compile(r"toolcrib-shared(?:\[(.*)\])?==")


def render_root_pyproject(root: Path) -> str:
    """Render the root pyproject.toml with its members' dependencies, scripts and packages."""
    servers = sorted(path.parent for path in root.glob("servers/*/pyproject.toml"))
    members = [root / "shared", root / "cli", *servers]
    projects = [
        tomllib.loads((member / "pyproject.toml").read_text("utf-8"))["project"]
        for member in members
    ]
    packages = [project["name"].replace("-", "_") for project in projects]
    document: Any = tomlkit.parse((root / "pyproject.toml").read_text("utf-8"))
    bundle, tools = document["project"], document["tool"]
    shared_extras = projects[0]["optional-dependencies"]
    requirements = [item for project in projects for item in project["dependencies"]]
    requirements += [item for name in _BUNDLED_EXTRAS for item in shared_extras.get(name, ())]
    bundle["dependencies"] = _to_multiline_array(_expand_shared(requirements, shared_extras))
    if extras := _merge_server_extras(projects[2:], shared_extras):
        _replace_table(bundle.setdefault("optional-dependencies", tomlkit.table()), [extras])
    _replace_table(bundle["scripts"], [project.get("scripts", {}) for project in projects])
    _replace_table(
        bundle["entry-points"]["toolcrib.servers"],
        [project.get("entry-points", {}).get("toolcrib.servers", {}) for project in projects],
    )
    wheel = tools["hatch"]["build"]["targets"]["wheel"]
    shared_data = {path: f"{SHARED_DATA_DIRECTORY}/{path}" for path in _SHARED_DATA_PATHS.split()}
    _replace_table(wheel.setdefault("shared-data", tomlkit.table()), [shared_data])
    wheel["packages"] = _to_multiline_array(
        [
            f"{m.relative_to(root).as_posix()}/src/{p}"
            for m, p in zip(members, packages, strict=True)
        ]
    )
    shared, cli, *server_packages = packages
    tools["importlinter"]["root_packages"] = _to_multiline_array(packages)
    tools["importlinter"]["contracts"][0]["layers"] = _to_multiline_array(
        [cli, " | ".join(server_packages), shared]
    )
    return tomlkit.dumps(document)


def _expand_shared(requirements: list[str], shared_extras: dict[str, list[str]]) -> list[str]:
    """Replace each requirement on the shared library with the requirements of its extras."""
    expanded = set()
    for requirement in requirements:
        if match := _SHARED.match(requirement):
            for extra in re.findall(r"[\w-]+", match[1] or ""):
                expanded.update(shared_extras[extra])
        else:
            expanded.add(requirement)
    return sorted(expanded, key=str.lower)


def _merge_server_extras(
    servers: list[dict[str, Any]], shared_extras: dict[str, list[str]]
) -> dict[str, list[str]]:
    extras: dict[str, list[str]] = {}
    for project in servers:
        for name, requirements in project.get("optional-dependencies", {}).items():
            extras[name] = _expand_shared([*extras.get(name, ()), *requirements], shared_extras)
    return extras


def _to_multiline_array(items: list[str]) -> Any:
    array = tomlkit.array()
    array.extend(items)
    return array.multiline(True)


def _replace_table(table: Any, parts: list[dict[str, Any]]) -> None:
    expected = {key: value for part in parts for key, value in part.items()}
    for key in table.keys() - expected.keys():
        del table[key]
    table.update(expected)
