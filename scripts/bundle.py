"""Builds a server's .mcpb bundle for Claude Desktop from its declaration."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import tomlkit

from toolcrib_cli.discovery import list_server_names, load_server
from toolcrib_cli.manifests import (
    BUNDLE_ENTRY_POINT,
    build_bundle_manifest,
    read_python_requirement,
    read_requirement,
    render_launcher,
)
from toolcrib_shared import Server, ToolError

ROOT = Path(__file__).resolve().parent.parent


def build_bundle(server: Server[Any, Any], output_directory: Path) -> Path:
    """Write `toolcrib-NAME.mcpb`: a uv project with the server's and the library's wheels."""
    with tempfile.TemporaryDirectory() as temp_directory:
        staging = Path(temp_directory)
        for package in ("toolcrib-shared", server.command):
            _run_uv("build", "--wheel", "--package", package, "-o", staging / "wheels", cwd=ROOT)
        (staging / "wheels" / ".gitignore").unlink(missing_ok=True)
        files = {
            "manifest.json": json.dumps(build_bundle_manifest(server), indent=2) + "\n",
            "pyproject.toml": _render_pyproject(server, sorted(staging.glob("wheels/*.whl"))),
            BUNDLE_ENTRY_POINT: render_launcher(server),
        }
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text, "utf-8", newline="\n")
        shutil.copy(ROOT / "LICENSE", staging)
        _run_uv("lock", cwd=staging)
        output_directory.mkdir(parents=True, exist_ok=True)
        bundle_path = output_directory / f"{server.command}.mcpb"
        with zipfile.ZipFile(bundle_path, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(filter(Path.is_file, staging.rglob("*"))):
                archive.write(path, path.relative_to(staging))
    return bundle_path


def _render_pyproject(server: Server[Any, Any], wheels: list[Path]) -> str:
    sources = {
        wheel.name.partition("-")[0].replace("_", "-"): {"path": f"wheels/{wheel.name}"}
        for wheel in wheels
    }
    project = {
        "name": f"{server.command}-bundle",
        "version": server.version,
        "requires-python": read_python_requirement(ROOT),
        "dependencies": [read_requirement(server, ROOT), "toolcrib-shared"],
    }
    # An empty workspace stops uv from searching the install directory's parents for one.
    uv_settings = {"workspace": {"members": []}, "sources": sources}
    return tomlkit.dumps({"project": project, "tool": {"uv": uv_settings}})


def _run_uv(*arguments: str | Path, cwd: Path) -> None:
    subprocess.run(["uv", "--quiet", *arguments], cwd=cwd, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bundle", description=__doc__)
    parser.add_argument("servers", nargs="*", metavar="SERVER", help="default: every server")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", metavar="DIR")
    arguments = parser.parse_args()
    try:
        for server in [load_server(name) for name in arguments.servers or list_server_names()]:
            print(f"Wrote {build_bundle(server, arguments.output)}")
    except (ToolError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"scripts/bundle: {error}")


if __name__ == "__main__":
    main()
