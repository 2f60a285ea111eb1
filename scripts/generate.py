"""The root package's lists, the reference docs, the schema snapshots and the plugin marketplace."""

import json
import sys
from pathlib import Path

from toolcrib_cli import manifests
from toolcrib_cli.discovery import list_server_names, load_server
from toolcrib_cli.reference import render_common_reference, server_reference, with_reference
from toolcrib_cli.root_pyproject import render_root_pyproject
from toolcrib_shared.testing.contract import tools_snapshot

ROOT = Path(__file__).parent.parent


def render_root_package() -> dict[Path, str]:
    return {ROOT / "pyproject.toml": render_root_pyproject(ROOT)}


def render_references(*names: str) -> dict[Path, str]:
    settings = ROOT / "docs" / "settings.md"
    files = {settings: with_reference(settings.read_text("utf-8"), render_common_reference())}
    for name in names or list_server_names():
        server, readme = load_server(name), ROOT / "servers" / name / "README.md"
        files[readme] = with_reference(readme.read_text("utf-8"), server_reference(server))
        files[readme.parent / "tests" / "tools.json"] = tools_snapshot(server)
    return files | render_plugins()


def render_plugins() -> dict[Path, str]:
    servers = [load_server(name) for name in list_server_names()]
    marketplace = json.dumps(manifests.build_marketplace(servers), indent=2) + "\n"
    return {ROOT / manifests.PLUGIN_DIRECTORY / "marketplace.json": marketplace} | {
        ROOT / manifests.get_plugin_script_path(server): manifests.render_plugin_script(
            server, ROOT
        )
        for server in servers
    }


if __name__ == "__main__":
    step = {"bundle": render_root_package, "references": render_references}[sys.argv[1]]
    for path, text in step(*sys.argv[2:]).items():
        if not path.exists() or path.read_text("utf-8") != text:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8", newline="\n")
            print(f"Wrote {path.relative_to(ROOT)}")
