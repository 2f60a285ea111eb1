import json
import os
import re
import stat
import tomllib
from pathlib import Path

import pytest
import yaml

from toolcrib_cli.discovery import find_command_path, list_server_names, load_server
from toolcrib_cli.hosts.arguments import list_options
from toolcrib_cli.hosts.config_paths import list_config_paths
from toolcrib_cli.hosts.registry import HOSTS, find_host
from toolcrib_cli.main import INSTALL_OPTIONS
from toolcrib_shared.files import Gate
from toolcrib_shared.testing import Wire

from .helpers import (
    HOSTS_WITH_CONFIG_FILES,
    open_host_config,
    read_launch_command,
    update_entry,
    write_host_config,
)

URL = "https://mcp.example.com/mcp"


@pytest.mark.parametrize("host", HOSTS_WITH_CONFIG_FILES)
def test_install_and_uninstall_are_idempotent(run_cli, work_directory, host):
    run_cli("install", host, "filesystem", ".", "--read-only")
    launch, path = read_launch_command(host, "filesystem"), open_host_config(host).path
    assert launch.command == find_command_path(load_server("filesystem"))
    assert launch.arguments == [str(work_directory), "--read-only"]
    written = path.read_bytes(), path.stat().st_mtime_ns
    assert "up to date" in run_cli("install", host, "filesystem", ".", "--read-only").out
    assert (path.read_bytes(), path.stat().st_mtime_ns) == written
    run_cli("uninstall", host, "filesystem")
    assert open_host_config(host).entries == {}
    assert "no entry" in run_cli("uninstall", host, "filesystem").out


def test_entry_starts_in_a_minimal_environment(run_cli, work_directory):
    (work_directory / "my notes").mkdir()
    (work_directory / "my notes" / "a.txt").write_text("hello")
    run_cli("install", "claude-desktop", "filesystem", "my notes")
    command, arguments, env = read_launch_command("claude-desktop", "filesystem")
    with Wire(
        [command, *arguments], env=env | {"PATH": ""}, cwd=Path(work_directory.anchor)
    ) as wire:
        assert wire.call("read_text_file", path="a.txt")["content"][0]["text"] == "hello"


def test_print_renders_each_hosts_entry_format(run_cli, work_directory, monkeypatch):
    monkeypatch.delenv("TOOLCRIB_HOME")
    monkeypatch.setenv("TOOLCRIB_MAX_CHARS", "5000")
    command, env = find_command_path(load_server("filesystem")), {"TOOLCRIB_MAX_CHARS": "5000"}
    plain = {"command": command, "args": [str(work_directory)], "env": env}

    def print_entry(host):
        return run_cli("install", host, "filesystem", ".", "--print", "--name", "x").out

    for host in ("claude-desktop", "cursor", "windsurf", "gemini", "cherry-studio"):
        assert json.loads(print_entry(host)) == {"mcpServers": {"x": plain}}
    assert json.loads(print_entry("claude-code")) == {
        "mcpServers": {"x": plain | {"type": "stdio"}}
    }
    assert json.loads(print_entry("vscode")) == {
        "mcpServers": {"x": plain | {"type": "stdio", "tools": ["*"]}}
    }
    assert json.loads(print_entry("cline")) == {"mcpServers": {"x": plain}}
    assert json.loads(print_entry("zed")) == {"context_servers": {"x": plain}}
    assert tomllib.loads(print_entry("codex"))["mcp_servers"]["x"] == plain | {
        "startup_timeout_sec": 60,
    }
    assert json.loads(print_entry("opencode"))["mcp"]["x"] == (
        {
            "type": "local",
            "command": [command, str(work_directory)],
            "environment": env,
            "timeout": 60_000,
        }
    )
    assert yaml.safe_load(print_entry("goose"))["extensions"]["x"] == (
        {"type": "stdio", "name": "x", "description": "", "enabled": True, "timeout": 300}
        | {"cmd": command, "args": [str(work_directory)], "envs": env}
    )
    assert not any(Path.home().iterdir())


@pytest.mark.parametrize(
    ("host", "system", "path"),
    [
        (
            "claude-desktop",
            "darwin",
            "Library/Application Support/Claude/claude_desktop_config.json",
        ),
        ("claude-desktop", "win32", "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("vscode", "linux", ".copilot/mcp-config.json"),
        ("zed", "darwin", ".config/zed/settings.json"),
        ("zed", "win32", "AppData/Roaming/Zed/settings.json"),
        ("goose", "darwin", ".config/goose/config.yaml"),
        ("goose", "win32", "AppData/Roaming/Block/goose/config/config.yaml"),
        ("opencode", "win32", ".config/opencode/opencode.jsonc"),
        ("codex", "freebsd14", ".codex/config.toml"),
    ],
)
def test_config_paths_depend_on_the_operating_system(home, host, system, path):
    assert list_config_paths(find_host(host), "user", system, {})[0] == home / path


def test_claude_desktop_msix_config_takes_precedence(home):
    (package := home / "AppData/Local/Packages/Claude_abc").mkdir(parents=True)
    first = list_config_paths(find_host("claude-desktop"), "user", "win32", {})[0]
    assert first == package / "LocalCache/Roaming/Claude/claude_desktop_config.json"


def test_install_uses_directory_overrides_and_existing_files(
    run_cli, home, work_directory, monkeypatch
):
    write_host_config("codex", "")
    monkeypatch.setenv("CODEX_HOME", str(work_directory / "codex"))
    run_cli("install", "codex", "filesystem")
    assert "filesystem" in (work_directory / "codex" / "config.toml").read_text()
    (work_directory / "opencode.jsonc").write_text("{}")
    run_cli("install", "opencode", "filesystem", "--scope", "project")
    assert "filesystem" in (work_directory / "opencode.jsonc").read_text()
    assert not (work_directory / "opencode.json").exists()


def test_no_server_can_read_a_hosts_config_or_its_backup(run_cli, home):
    write_host_config("cursor", "{}")
    backup = run_cli("install", "cursor", "filesystem").out.rpartition(": ")[2].strip()
    assert Path(backup).read_text() == "{}"
    paths = [
        path
        for host in HOSTS
        for system in ("linux", "darwin", "win32")
        for path in (
            *list_config_paths(host, "user", system, {}),
            *list_config_paths(host, "project"),
        )
    ]
    gate = Gate([str(home)])
    assert [
        path for path in (backup, *paths) if not gate.get_access_level(str(path)).is_denied
    ] == []


@pytest.mark.linux
def test_install_preserves_a_symlink_and_its_targets_mode(run_cli, home):
    (real := home / "dotfiles" / "zed.json").parent.mkdir()
    real.write_text("// mine\n{}\n")
    real.chmod(0o640)
    (link := write_host_config("zed", "")).unlink()
    link.symlink_to(real)
    run_cli("install", "zed", "filesystem")
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.read_text().startswith('// mine\n{\n  "context_servers"')
    assert os.listdir(real.parent) == ["zed.json"]


def test_failed_write_leaves_the_config_intact(run_failing_cli, monkeypatch):
    path = write_host_config("cursor", '{"mcpServers": {}}')

    def raise_disk_full(source, target, replace=os.replace, **directories):
        if str(target).endswith(os.sep + path.name) or target == path.name:
            raise OSError(28, "No space left on device")
        replace(source, target, **directories)

    monkeypatch.setattr(os, "replace", raise_disk_full)
    assert "No space left" in run_failing_cli("install", "cursor", "filesystem")
    assert path.read_text() == '{"mcpServers": {}}' and os.listdir(path.parent) == [path.name]


def test_malformed_config_is_not_modified(run_failing_cli):
    path = write_host_config(
        "claude-desktop", broken := '{\n  "mcpServers": {\n    "a": {} "b": {}\n}}'
    )
    assert f"{path}: line 3" in run_failing_cli("install", "claude-desktop", "filesystem")
    assert path.read_text() == broken


def test_replacing_or_removing_another_servers_entry_requires_force(run_cli, run_failing_cli):
    other_entry = {"command": "npx", "args": ["server", "toolcrib-filesystem"], "env": {"KEY": "k"}}
    path = write_host_config(
        "cursor", text := json.dumps({"mcpServers": {"filesystem": other_entry}})
    )
    assert "--force" in run_failing_cli("install", "cursor", "filesystem")
    assert "--force" in run_failing_cli("uninstall", "cursor", "filesystem")
    assert path.read_text() == text
    run_cli("install", "cursor", "filesystem", "--force")
    assert "KEY" not in read_launch_command("cursor", "filesystem").env
    assert "--force" in run_failing_cli("install", "cursor", "git", "--name", "filesystem")


def test_reinstall_preserves_user_customizations(run_cli, work_directory):
    run_cli("install", "cline", "filesystem")
    update_entry(
        "cline", "filesystem", timeout=5, autoApprove=["read_text_file"], env={"LANG": "C"}
    )
    assert "Updated" in run_cli("install", "cline", "filesystem", ".").out
    entry = open_host_config("cline").entries["filesystem"]
    assert (entry["timeout"], entry["autoApprove"]) == (5, ["read_text_file"])
    assert (entry["args"], entry["env"]["LANG"]) == ([str(work_directory)], "C")


def test_install_makes_only_path_arguments_absolute(run_cli, home, work_directory):
    argv = ["--deny=-x", "~", "--name", "n", "--read-only-dir=b", "--deny", "b", "--", "c"]
    result = run_cli("install", "--scope", "project", "cursor", "filesystem", *argv)
    assert read_launch_command("cursor", "n", "project").arguments == (
        [
            "--deny=-x",
            str(home),
            "--read-only-dir",
            str(work_directory / "b"),
            "--deny",
            "b",
            str(work_directory / "c"),
        ]
    )
    assert f"{work_directory / 'c'} does not exist" in result.err


def test_host_variables_are_kept_and_ambiguous_paths_are_rejected(
    run_cli, run_failing_cli, work_directory
):
    run_cli("install", "cursor", "filesystem", "${workspaceFolder}")
    assert read_launch_command("cursor", "filesystem").arguments == ["${workspaceFolder}"]
    assert "did not expand" in run_failing_cli(
        "install", "codex", "filesystem", "${workspaceFolder}"
    )
    (work_directory / "$HOME").mkdir()
    assert "as a variable" in run_failing_cli("install", "gemini", "filesystem", "$HOME")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["curser", "filesystem"], "Did you mean cursor?"),
        (["cursor", "filesytem"], "Did you mean filesystem?"),
        (["cursor", "filesystem", "--read-onyl"], "unrecognized arguments: --read-onyl"),
        (["cursor", "filesystem", "--exclude-tools", "write_fiel"], "Did you mean write_file?"),
        (["cursor", "filesystem", "--transport", "http"], "use --url"),
        (["cursor", "filesystem", ""], "A path is empty"),
        (["cursor", "filesystem", "git", "work"], "git is a server's name"),
        (["cursor", "postgres", "git"], "git is a server's name"),
        (["vscode", "filesystem", "${workspaceFolder}"], "add --scope project"),
        (["vscode", "filesystem", "${input:path}"], "no longer expands ${input:path}"),
        (["cursor", "--all"], "toolcrib add SERVER"),
        (["cursor", "git", "--all"], "either git or --all"),
        (["cursor", "filesystem", "--name", "../x"], "Invalid name"),
        (["goose", "filesystem", "--scope", "project"], "no project config"),
        (["cursor", "filesystem", ".", "--url", URL], "cannot be combined"),
        (["cursor", "filesystem", "--url", "https://me:secret@example.com"], "plain URL"),
        (["cursor", "filesystem", "--url", "http://example.com/mcp"], "must use https"),
        (["claude-desktop", "filesystem", "--url", URL], "Connectors"),
    ],
)
def test_invalid_arguments_write_nothing(run_failing_cli, home, argv, message):
    assert message in run_failing_cli("install", *argv)
    assert not any(home.iterdir())


@pytest.mark.parametrize("name", list_server_names())
def test_every_server_installs_and_keeps_its_flags(run_cli, name):
    flags = {
        field.flag for field, option in list_options(load_server(name)) if not option.positional
    }
    assert not flags & INSTALL_OPTIONS.keys()
    run_cli("install", "cursor", name, "--read-only")
    assert read_launch_command("cursor", name).server == name


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("claude-code", {"type": "http", "url": URL, "headers": "${T}"}),
        ("cursor", {"url": URL, "headers": "${env:T}"}),
        ("vscode", {"type": "http", "url": URL, "headers": "${T}", "tools": ["*"]}),
        ("cline", {"type": "streamableHttp", "url": URL, "headers": "${env:T}"}),
        ("windsurf", {"serverUrl": URL, "headers": "${env:T}"}),
        ("zed", {"url": URL}),
        ("codex", {"url": URL, "bearer_token_env_var": "T"}),
        ("gemini", {"type": "http", "url": URL, "headers": "${T}"}),
        ("goose", {"type": "streamable_http", "uri": URL, "headers": "${T}", "env_keys": ["T"]}),
        ("opencode", {"type": "remote", "url": URL, "headers": "{env:T}"}),
    ],
)
def test_remote_entry_references_its_token_variable(run_cli, monkeypatch, host, expected):
    monkeypatch.setenv("TOOLCRIB_NOTES_TOKEN", "never-written")
    assert re.search("(?i)token", run_cli("install", host, "notes", "--url", URL).err)
    assert "up to date" in run_cli("install", host, "notes", "--url", URL).out
    assert "never-written" not in open_host_config(host).path.read_text()
    text = json.dumps(open_host_config(host).entries["notes"]).replace("TOOLCRIB_NOTES_TOKEN", "T")
    entry = json.loads(re.sub(r'\{"Authorization": "Bearer (.*?)"\}', r'"\1"', text))
    assert {key: entry[key] for key in expected} == expected
    run_cli("install", host, "notes", "--url", URL, "--no-token")
    assert "TOKEN" not in str(open_host_config(host).entries)


def test_cline_entry_with_a_variable_warns_about_its_cli(run_cli):
    assert "Only Cline's VS Code" in run_cli("install", "cline", "notes", "--url", URL).err
    assert "Only Cline's VS Code" not in run_cli("install", "cline", "git").err


@pytest.mark.parametrize("first_line", ["", "#:schema config.json\r\n"])
def test_codex_startup_grace_is_added_once_and_removed_with_the_last_entry(run_cli, first_line):
    original = first_line + 'model = "m"\r\n\r\n[tui]\r\na = 1\r\n'
    path = write_host_config("codex", original)
    run_cli("install", "codex", "git")
    run_cli("install", "codex", "notes", "--url", URL)
    run_cli("uninstall", "codex", "git")
    assert tomllib.loads(path.read_text())["mcp_optional_startup_grace_ms"] == 10_000
    assert path.read_bytes().startswith(first_line.encode())
    run_cli("uninstall", "codex", "notes")
    assert path.read_bytes() == original.encode()


def test_codex_startup_grace_of_the_user_is_kept(run_cli):
    path = write_host_config("codex", original := "mcp_optional_startup_grace_ms = 10000\n")
    run_cli("install", "codex", "git")
    run_cli("uninstall", "codex", "git")
    assert path.read_text() == original


@pytest.mark.parametrize(
    ("host", "environ", "expected"),
    [
        ("vscode", {"COPILOT_HOME": "{}"}, "mcp-config.json"),
        ("cline", {"CLINE_DIR": "{}"}, "data/settings/cline_mcp_settings.json"),
        ("cline", {"CLINE_DATA_DIR": " {} ", "CLINE_DIR": "x"}, "settings/cline_mcp_settings.json"),
        ("cline", {"CLINE_MCP_SETTINGS_PATH": "{}/a.json", "CLINE_DATA_DIR": "x"}, "a.json"),
        ("goose", {"GOOSE_PATH_ROOT": "{}"}, "config/config.yaml"),
    ],
)
def test_config_path_follows_the_hosts_overrides(tmp_path, host, environ, expected):
    environ = {name: value.format(tmp_path) for name, value in environ.items()}
    assert list_config_paths(find_host(host), "user", "linux", environ) == [tmp_path / expected]


def test_relative_goose_path_root_is_ignored(home):
    paths = list_config_paths(find_host("goose"), "user", "linux", {"GOOSE_PATH_ROOT": "a"})
    assert paths == [home / ".config/goose/config.yaml"]


def test_install_reports_the_tools_that_the_entry_offers(run_cli):
    result = run_cli("install", "cursor", "git", "--tools", "git_status,git_log")
    assert re.search(r"git offers 2 tools, [\d.]+ K?B of definitions", result.err)


def test_exceeding_the_hosts_tool_limit_prints_a_warning(run_cli):
    server = load_server("git")
    for index in range(100 // len(server.tools)):
        assert "allows 100" not in run_cli("install", "windsurf", "git", "--name", f"g{index}").err
    assert "allows 100 in total. Install again with --read-only" in (
        run_cli("install", "windsurf", "git").err
    )
    update_entry("windsurf", "g0", disabled=True)
    assert "allows 100" not in run_cli("install", "windsurf", "git").err


def test_existing_directory_may_have_a_servers_name(run_cli, work_directory):
    (work_directory / "git").mkdir()
    run_cli("install", "cursor", "filesystem", "git")
    assert read_launch_command("cursor", "filesystem").arguments == [str(work_directory / "git")]


def test_custom_headers_are_dropped_when_the_url_changes(run_cli):
    run_cli("install", "zed", "notes", "--url", URL)
    update_entry("zed", "notes", headers={"Authorization": "Bearer theirs"})
    assert "up to date" in run_cli("install", "zed", "notes", "--url", URL).out
    run_cli("install", "zed", "notes", "--url", "https://other.example.com/mcp", "--force")
    assert open_host_config("zed").entries["notes"] == {"url": "https://other.example.com/mcp"}
