"""One script of filesystem, notes and git calls, to run on the host and in the images."""

import json
import os
import subprocess
import sysconfig
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.harness import call_tool

from toolcrib_cli.hosts.docker.entry import get_server_env
from toolcrib_cli.hosts.docker.mounts import parse_mount
from toolcrib_cli.hosts.entries import LaunchCommand
from toolcrib_shared.testing import conda_prefix

PROJECT_NAMES = ("first", "second")
FIXED_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1700000000 +0000")
SCRIPTS = {
    "filesystem": [
        ("write_file", {"path": "src/new.py", "content": "print('é')\n"}),
        ("edit_file", {"path": "crlf.txt", "edits": [{"oldText": "one", "newText": "1"}]}),
        ("move_file", {"source": "notes.local", "destination": "src/moved.local"}),
        ("delete_file", {"path": "Plan.md"}),
        ("undo_edit", {"path": "Plan.md"}),
    ],
    "notes": [
        ("write_note", {"path": "Ideas", "content": "See [[Plan]].\n"}),
        ("move_note", {"path": "Plan", "new_path": "Roadmap"}),
        ("daily_note", {"append": "Entry"}),
    ],
    "git": [
        ("git_add", {"files": ["."]}),
        ("git_commit", {"message": "Update"}),
        ("git_create_branch", {"branch_name": "old", "base_branch": "HEAD~1", "checkout": True}),
        ("git_checkout", {"branch_name": "main"}),
    ],
}


def configure_user(home, monkeypatch):
    """Set a global identity, ignore file, autocrlf, LFS and a time zone, and fake docker."""
    (bin_directory := home / "bin").mkdir()
    (bin_directory / "git-lfs").symlink_to(conda_prefix("git-lfs") / "bin" / "git-lfs")
    (bin_directory / "docker").write_text("#!/bin/sh\necho {}\n")
    (bin_directory / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{bin_directory}:{os.environ['PATH']}")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    # At any time, one of these zones has another date than UTC.
    monkeypatch.setenv("TZ", "Etc/GMT+12" if time.gmtime().tm_hour < 11 else "Etc/GMT-14")
    for name, value in FIXED_DATES.items():
        monkeypatch.setenv(name, value)
    (home / ".config/git").mkdir(parents=True, exist_ok=True)
    (home / ".config/git/ignore").write_text("*.local\n")
    (home / ".gitconfig").write_text(
        "[user]\nname = Maintainer\nemail = maintainer@example.com\n[core]\nautocrlf = true\n"
        "[safe]\ndirectory = *\n"
    )
    run_git(home, "lfs", "install", "--skip-repo")


def run_git(directory, *arguments):
    return subprocess.check_output(["git", "-C", directory, *arguments], text=True)


def create_projects(directory):
    projects = [directory / name for name in PROJECT_NAMES]
    for project in projects:
        project.mkdir(parents=True)
        run_git(project, "init", "-q", "-b", "main")
        run_git(project, "lfs", "track", "*.bin")
        files = {"crlf.txt": "one\r\ntwo\r\n", "Plan.md": f"{project.name}\r\n", "model.bin": "1"}
        for name, content in files.items():
            (project / name).write_bytes(content.encode())
        run_git(project, "add", ".")
        run_git(project, "commit", "-qm", "Start")
        (project / "model.bin").write_bytes(b"\0weights" * 400_000)
        (project / "notes.local").write_text("ignored globally\n")
        (project / "new.txt").write_bytes(b"new\r\n")
        os.utime(project / "crlf.txt", (1, 1))
    return projects


def run_script(wire, name, prefix=""):
    for tool, arguments in SCRIPTS[name]:
        call_tool(wire, tool if tool.startswith(prefix) else prefix + tool, **arguments)


def read_project(project):
    paths = (path for path in project.rglob("*") if path.is_file() and ".git" not in path.parts)
    files = {str(path.relative_to(project)): path.read_bytes() for path in paths}
    return files, run_git(project, "for-each-ref", "refs/heads"), run_git(project, "status", "-s")


def install_entry(home, name, project):
    """Run `toolcrib install --docker` and return the entry's arguments, mounts and environment."""
    toolcrib = Path(sysconfig.get_path("scripts"), "toolcrib")
    subprocess.run([toolcrib, "install", "cursor", name, project, "--docker"], check=True)
    argv = json.loads((home / ".cursor/mcp.json").read_text())["mcpServers"][name]["args"]
    mounts = (parse_mount(value) for flag, value in pairwise(argv) if flag == "--mount")
    volumes = {
        mount["target"] + (":ro" if "readonly" in mount else ""): mount["source"]
        for mount in mounts
        if mount["type"] == "bind"
    }
    env = get_server_env(LaunchCommand("docker", argv, {})) | FIXED_DATES
    return argv[argv.index(f"toolcrib-{name}") + 1 :], volumes, env
