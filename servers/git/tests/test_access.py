"""Which repositories and files can be reached."""

import os
import subprocess

import pytest

from toolcrib_git import SERVER
from toolcrib_git.server import GitSettings, create_state
from toolcrib_shared import ToolError
from toolcrib_shared.testing import Wire, command_of, connect, get_text

from .temp_repository import TempRepository

REFERENCE_TOOLS = {
    "git_status": "",
    "git_diff_unstaged": "context_lines",
    "git_diff_staged": "context_lines",
    "git_diff": "target* context_lines",
    "git_commit": "message*",
    "git_add": "files*",
    "git_reset": "",
    "git_log": "max_count start_timestamp end_timestamp",
    "git_create_branch": "branch_name* base_branch",
    "git_checkout": "branch_name*",
    "git_show": "revision*",
    "git_branch": "branch_type* contains not_contains",
}


def test_schemas_accept_the_reference_servers_arguments():
    schemas = {tool.name: tool.schema for tool in SERVER.tools}
    for name, arguments in REFERENCE_TOOLS.items():
        assert {"repo_path", *arguments.replace("*", "").split()} <= schemas[name][
            "properties"
        ].keys()
        assert all(f"{key}*" in arguments for key in schemas[name].get("required", ()))


def test_repository_is_found_from_roots_cwd_and_flag(repo, tmp_path, monkeypatch):
    repo.commit("Deep", {"src/app.py": "deep\n", "src/only.py": "only\n"})
    monkeypatch.chdir(tmp_path)
    with connect(SERVER) as host:
        assert "No repository is allowed" in host.refusal("git_status", repo_path=repo.path)
    with connect(SERVER, roots=[repo.path]) as host:
        assert host.call("git_status").startswith("On main")
    with connect(SERVER, repo.path / "src") as host:
        assert "not allowed as a whole" in host.refusal("git_status")
    monkeypatch.chdir(repo.path / "src")
    for arguments in ([], ["-r", "."], ["--repository", repo.path]):
        with connect(SERVER, *arguments) as host:
            for path, last in (("app.py", "three"), ("./app.py", "deep"), ("only.py", "only")):
                assert host.call("git_blame", repo_path=repo.path / "src", path=path).endswith(last)


def test_linked_worktree_and_submodule_may_store_history_outside(repo, tmp_path):
    repo.git("worktree", "add", "-q", tmp_path / "linked", "-b", "fix")
    library = TempRepository.create(tmp_path / "library")
    library.commit("Library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "lib")
    for directory in (tmp_path / "linked", repo.path / "lib"):
        with connect(SERVER, directory) as host:
            assert host.call("git_status").endswith("Nothing to commit.")
            assert "outside the allowed" in host.refusal("git_status", repo_path=repo.path)


@pytest.mark.linux
def test_paths_outside_allowed_directories_are_rejected(repo, root, tmp_path, host):
    outside = TempRepository.create(tmp_path / "root-sibling")
    outside.commit("Private", {"file": "private\n"})
    (root / "link").symlink_to(outside.path)
    for path in (outside.path, "../root-sibling", "link"):
        assert "outside the allowed" in host.refusal("git_log", repo_path=path)
        assert "outside the allowed" in host.refusal("git_init", repo_path=f"{path}/new")
        assert "outside the" in host.refusal("git_clone", url="project", repo_path=f"{path}/new")
    repo.commit("Folder", {"folder/file": "ours\n"})
    (repo.path / "folder").rename(tmp_path / "moved")
    (repo.path / "folder").symlink_to(outside.path)
    for path in (str(outside.path / "file"), "../../root-sibling/file", "folder/file"):
        assert "outside the" in host.refusal("git_add", files=[path])
        assert "outside the" in host.refusal("git_blame", path=path)
        assert "outside the" in host.refusal("git_diff_unstaged", paths=[path, os.devnull])
    assert host.call("git_grep", pattern="private").startswith("No matches")
    assert "outside the" in host.refusal("git_worktree", action="add", path="../../elsewhere")
    TempRepository(root / "pointer").write_file(".git", f"gitdir: {outside.path}/.git\n")
    assert "history outside" in host.refusal("git_log", repo_path="pointer")
    TempRepository.create(root / "bare", "--bare")
    assert "not in a git working tree" in host.refusal("git_log", repo_path="bare")


def test_no_argument_becomes_an_option_or_a_command(repo, origin, root, tmp_path, host):
    """Every text argument of every tool, under each of its actions."""
    marker = tmp_path / "marker"
    defaults = {"repo_path": "project", "path": "app.py", "target": "HEAD", "revision": "HEAD"}
    defaults |= {"url": "project", "name": "other", "branch_name": "main", "files": ["app.py"]}
    for tool in SERVER.tools:
        properties = tool.schema["properties"]
        base = {
            name: defaults.get(name, "x")
            for name in ("repo_path", *tool.schema.get("required", ()))
        }
        base |= {"paths": ["app.py"]} if tool.name == "git_restore" else {}
        texts = [
            n for n, s in properties.items() if s["type"] in ("string", "array") and "enum" not in s
        ]
        actions = properties["action"]["enum"] if "action" in base else [None]
        for name in set(texts) - {"cursor", "repo_path"}:
            for action in actions:
                value = f"--output={marker}"
                arguments = base | {name: [value] if properties[name]["type"] == "array" else value}
                arguments |= {"action": action} if action else {}
                arguments |= {"name": "x"} if "name" in properties and name != "name" else {}
                result = get_text(host.result(tool.name, **arguments))
                assert not any(word in result for word in ("Internal", "usage:", "unknown option"))
    host.call("git_create_branch", repo_path="project", branch_name=f"a;touch${{IFS}}{marker}")
    assert not marker.exists()


def test_inherited_git_dir_is_ignored(repo, root, tmp_path, monkeypatch):
    other = TempRepository.create(tmp_path / "other", "-b", "elsewhere")
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    with connect(SERVER, root) as host:
        assert host.call("git_status").startswith("On main")


def test_read_only_is_enforced_in_the_domain_layer(repo, root):
    manager = create_state(GitSettings(dirs=[str(root)], read_only=True))
    with pytest.raises(ToolError, match="read-only"), manager.open_for_write(None):
        pass
    with connect(SERVER, root, "--read-only") as host:
        assert host.call("git_list", kind="repositories") == "project"


def test_sha256_and_reftable_repositories_work(root, host, git_program):
    options = ["--ref-format=reftable"] * (git_program == "current")
    repo = TempRepository.create(root / "new", "--object-format=sha256", *options)
    repo.commit("One", {"a": "1\n"}), repo.commit("Two", {"a": "2\n"})
    repo.commit("Three", {"a": "3\n"})
    assert host.call("git_show", revision="HEAD~2").endswith("+1")
    assert "A revert is in progress" in host.refusal("git_revert", commits=["HEAD~1"])


def test_check_reports_untrusted_keys_and_verbose_logs_commands(repo, root):
    repo.git("config", "core.sshCommand", "ssh -i key")
    process = subprocess.run(
        command_of(SERVER, root, "--check", "-v"), capture_output=True, text=True
    )
    assert f"{repo.path}: on main; writing needs --trust, for core.sshcommand" in process.stdout
    assert f"{repo.path}: git config" in process.stderr


def test_missing_git_executable_is_reported(repo, root):
    with Wire(command_of(SERVER, root), env={"PATH": str(root)}) as wire:
        assert "Install git" in wire.call("git_status")["content"][0]["text"]


def test_damaged_or_redirected_repository_is_rejected(repo, tmp_path, host):
    (repo.path / "damaged" / ".git").mkdir(parents=True)
    assert "damaged" in host.refusal("git_log", repo_path="project/damaged")
    repo.git("config", "core.worktree", tmp_path)
    assert "core.worktree" in host.refusal("git_status")


@pytest.mark.linux
def test_repository_of_another_user_reports_safe_directory(repo, host):
    if os.geteuid():
        pytest.skip("needs root, to change the repository's owner")
    os.chown(repo.path, 12345, -1)
    for tool in ("git_status", "git_log", "git_reflog", "git_reset"):
        assert "safe.directory" in host.refusal(tool)
