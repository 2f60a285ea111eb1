"""Three real servers, on copies of examples/, called over stdio as a host calls them."""

import json
import shutil
import subprocess
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from toolcrib_cli.discovery import find_command_path, load_server
from toolcrib_shared.testing import get_text, spawn

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "toolcrib demo"), ("EMAIL", "demo@localhost"))
}
FIX = {"oldText": "line.cents for", "newText": "line.cents * line.quantity for"}
Calls = list[tuple[str, dict[str, Any]]]

FILESYSTEM: Calls = [
    ("grep_files", {"pattern": "def total", "context": 1}),
    ("edit_file", {"path": "src/shop/cart.py", "edits": [FIX]}),
    ("read_text_file", {"path": ".env"}),
]
GIT: Calls = [
    ("git_create_branch", {"branch_name": "fix-total", "checkout": True}),
    ("git_add", {"files": ["."]}),
    ("git_commit", {"message": "Count quantities in the total"}),
    ("git_blame", {"path": "src/shop/cart.py", "start_line": 11}),
]
NOTES: Calls = [
    ("search_notes", {"query": "What have I written about busy beavers?", "limit": 3}),
    ("move_note", {"path": "Busy beavers", "new_path": "Ideas/Beaver numbers"}),
    ("read_note", {"path": "Meetings/Budget review.md"}),
]


def run_calls(temp_directory: Path, name: str, arguments: list[str], calls: Calls) -> None:
    print(f"\n== toolcrib-{name} {' '.join(arguments)}")
    # A temporary HOME isolates the demo from the user's undo history and git config.
    env = {"HOME": str(temp_directory), "TOOLCRIB_HOME": str(temp_directory / "toolcrib"), **AUTHOR}
    with spawn(load_server(name), *arguments, env=env, cwd=temp_directory) as host:
        for tool, tool_arguments in calls:
            result = host.result(tool, **tool_arguments)
            print(f"\n> {tool} {json.dumps(tool_arguments)}")
            print(textwrap.indent(("Error: " if result.is_error else "") + get_text(result), "  "))


def create_repository(project: Path) -> None:
    env = {"GIT_CONFIG_NOSYSTEM": "1", "HOME": str(project.parent), **AUTHOR}
    git = [shutil.which("git") or "git", "-C", str(project)]
    for argv in ("init -qb main", "add -- . :!.env", "commit -qm Start"):
        subprocess.run([*git, *argv.split()], env=env, check=True)


def render_host_config() -> str:
    servers = {
        "filesystem": [str(EXAMPLES / "project")],
        "notes": [str(EXAMPLES / "vault"), "--private", "Meetings"],
    }
    entries = {
        name: {"command": find_command_path(load_server(name)), "args": arguments}
        for name, arguments in servers.items()
    }
    return json.dumps({"mcpServers": entries}, indent=2)


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        temp_directory = Path(shutil.copytree(EXAMPLES, directory, dirs_exist_ok=True))
        create_repository(temp_directory / "project")
        run_calls(temp_directory, "filesystem", ["project"], FILESYSTEM)
        run_calls(temp_directory, "git", ["project"], GIT)
        run_calls(temp_directory, "notes", ["vault", "--private", "Meetings"], NOTES)
    print("\n== To paste into a host's config, with your own directories:\n")
    print(render_host_config())
    print("\nOr let toolcrib write it: .venv/bin/toolcrib install HOST filesystem DIRECTORY")


if __name__ == "__main__":
    main()
