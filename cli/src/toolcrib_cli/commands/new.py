"""`toolcrib new`: creates a standalone project, or a workspace member inside a checkout."""

import re
import shutil
from pathlib import Path

from toolcrib_shared import ToolError, did_you_mean

from ..discovery import load_server
from ..root_pyproject import render_root_pyproject
from ..scaffold.rename import ProjectFiles, read_renamed_files
from ..scaffold.standalone import build_standalone_project
from ..scaffold.templates import find_checkout_root, find_template_root

_STARTER = "starter"
_RESERVED = ("shared", "cli", "state")


def run_new(name: str, original: str | None, *, api: bool) -> int:
    checkout = find_checkout_root(Path.cwd())
    source = checkout or find_template_root()
    servers = sorted(path.parent.name for path in source.glob("servers/*/pyproject.toml"))
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > 40:
        raise ToolError(
            f"Invalid name {name}. Use up to 40 lowercase letters, digits and hyphens: team-wiki."
        )
    if name in (*_RESERVED, *servers):
        raise ToolError(f"toolcrib-{name} already exists. Choose another name.")
    if original and original not in servers:
        hint = did_you_mean(original, servers)
        raise ToolError(f"Unknown server {original}.{hint} Known: {', '.join(servers)}.")
    starter = source / "cli" / _STARTER / ("api" if api else "server")
    directory = source / "servers" / original if original else starter
    files = read_renamed_files(directory, original or _STARTER, name)
    if checkout:
        _write_files(checkout / "servers" / name, files)
        (checkout / "pyproject.toml").write_text(
            render_root_pyproject(checkout), "utf-8", newline="\n"
        )
        steps = [f"scripts/generate {name}", f"scripts/test servers/{name}"]
        print(f"Wrote {checkout / 'servers' / name}. Next, in {checkout}:")
    else:
        system_packages = load_server(original).system_packages if original else ()
        _write_files(Path(name), build_standalone_project(files, source, name, system_packages))
        steps = [f"cd {name}", "uv run pytest", f"uv run toolcrib tools {name}"]
        print(f"Wrote {Path(name).absolute()}. Next:")
    print("".join(f"\n    {step}" for step in steps))
    return 0


def _write_files(directory: Path, files: ProjectFiles) -> None:
    """Write `files` into the new `directory`, and remove it on failure."""
    try:
        directory.mkdir()
    except FileExistsError:
        raise ToolError(f"{directory} already exists. Move it, or choose another name.") from None
    try:
        for path, content in files.items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(content)
    except BaseException:
        shutil.rmtree(directory)
        raise
