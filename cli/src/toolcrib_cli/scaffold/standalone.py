"""The files that a server needs as a project outside the repository.

The shared library is in no package index, so the project vendors it. It also vendors the `toolcrib`
command, which discovers only the servers in its own environment.
"""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

import tomlkit

from .markdown_links import relocate_links
from .rename import ProjectFiles, to_package_name
from .source_commit import read_source_commit
from .templates import iter_source_files

_VENDORED = ("shared", "cli")
_ALWAYS_REQUIRED = ("hypothesis", "mypy", "pytest", "ruff", "types")


def build_standalone_project(
    server: ProjectFiles, source: Path, name: str, system_packages: Sequence[str]
) -> ProjectFiles:
    """Add the vendored library, a Dockerfile and development files to the files of `server`."""
    values = {
        "name": name,
        "package": to_package_name(name),
        "setup": _render_image_setup(system_packages),
    }
    template_directory = source / "cli" / "starter" / "standalone"
    files = {
        path.relative_to(template_directory).as_posix().removesuffix(".in"): (
            Template(path.read_text("utf-8")).safe_substitute(values).encode()
        )
        for path in iter_source_files(template_directory)
    }
    readme = _render_readme(server["README.md"].decode(), files["README.md"].decode())
    files |= {path: (source / path).read_bytes() for path in ("conftest.py", ".gitignore")}
    files |= {
        path: content.replace(f"servers.{name}.".encode(), b"") for path, content in server.items()
    }
    files["pyproject.toml"] = _render_pyproject(server, source).encode()
    files["README.md"] = readme
    files["vendor/VERSION"] = _render_version(source).encode()
    destinations = {f"servers/{name}/{path}": path for path in server}
    for path in _list_vendored_files(source):
        relative_path = path.relative_to(source).as_posix()
        destinations[relative_path] = f"vendor/{relative_path}"
        files[f"vendor/{relative_path}"] = path.read_bytes()
    for origin, destination in destinations.items():
        if destination == "README.md" or re.fullmatch(r"vendor/docs/.*\.md", destination):
            page = relocate_links(files[destination].decode(), origin, destinations)
            files[destination] = page.encode()
    return files


def _render_image_setup(system_packages: Sequence[str]) -> str:
    if not system_packages:
        return ""
    commands = [
        "apt-get update",
        f"apt-get install --yes --no-install-recommends {' '.join(system_packages)}",
        "rm -rf /var/lib/apt/lists/*",
    ]
    if "git" in system_packages:  # git rejects a mounted repository that another user owns.
        commands.append("git config --system safe.directory '*'")
    return "\n# hadolint ignore=DL3008\nRUN " + " \\\n    && ".join(commands) + "\n"


def _render_version(source: Path) -> str:
    version = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    return f"toolcrib {version}\ncommit {read_source_commit(source)}\n"


def _list_vendored_files(source: Path) -> list[Path]:
    paths = [source / "LICENSE", *iter_source_files(source / "docs")]
    for member in _VENDORED:
        paths += [source / member / "pyproject.toml", *iter_source_files(source / member / "src")]
    return paths


def _render_pyproject(server: ProjectFiles, source: Path) -> str:
    """Extend the server's pyproject.toml with the root's development tools and their settings."""
    root = tomlkit.parse((source / "pyproject.toml").read_text("utf-8")).unwrap()
    server_pyproject = server["pyproject.toml"].decode()
    version = re.findall(r'toolcrib-shared\S*(==[^"]+)', server_pyproject)[0]
    dev = tomlkit.array()
    dev.extend([f"toolcrib-cli{version}", f"toolcrib-shared[testing]{version}"])
    dev.extend(
        requirement
        for requirement in root["dependency-groups"]["dev"]
        if _is_required(requirement, server)
    )
    tools = root["tool"]
    tools["pytest"]["ini_options"]["testpaths"] = ["tests"]
    tools["ruff"] |= {"extend-exclude": ["vendor"], "src": ["src", "vendor/*/src"]}
    added: dict[str, Any] = {
        "dependency-groups": {"dev": dev.multiline(True)},
        "tool": {
            "uv": tools["uv"] | {"workspace": {"members": [f"vendor/{m}" for m in _VENDORED]}},
            **{name: tools[name] for name in ("pytest", "ruff", "mypy")},
        },
    }
    document: Any = tomlkit.parse(server_pyproject)
    document["tool"]["uv"]["sources"]["toolcrib-cli"] = tomlkit.value("{ workspace = true }")
    return tomlkit.dumps(document) + "\n" + tomlkit.dumps(added)


def _is_required(requirement: str, server: ProjectFiles) -> bool:
    module_name = re.findall(r"[a-z0-9]+", requirement.lower())[0]
    imported = re.compile(rf"^\s*(import|from) {module_name}(?![a-z0-9])".encode(), re.MULTILINE)
    return module_name in _ALWAYS_REQUIRED or any(map(imported.search, server.values()))


def _render_readme(server: str, development: str) -> bytes:
    """Insert the `development` section before the first section of the server's README."""
    introduction, heading, rest = server.partition("\n## ")
    return f"{introduction}\n{development}{heading}{rest}".encode()
