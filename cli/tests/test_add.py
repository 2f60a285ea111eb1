"""`toolcrib add`, `remove`, `install --all`, `list`, `--version` and `--help`."""

import re
import tomllib
from pathlib import Path

import pytest

from toolcrib_cli.discovery import list_server_names
from toolcrib_cli.hosts.registry import HOSTS
from toolcrib_cli.serve import get_default_config_path
from toolcrib_shared.testing import Wire

from .helpers import HOSTS_WITH_CONFIG_FILES, open_host_config, parse_statuses, read_launch_command

TOKEN = "a-sample-token"


def read_servers(path=None):
    return tomllib.loads((path or get_default_config_path()).read_text("utf-8"))["servers"]


def test_five_servers_reach_a_second_host_without_a_prompt(
    run_cli, work_directory, terminal_inputs
):
    (work_directory / "a.txt").write_text("hello")
    terminal_inputs += [TOKEN, "postgresql://me:s3cret@127.0.0.1:1/shop"]
    for argv in ("filesystem .", "notes .", "git .", "github --repo acme/*", "postgres"):
        run_cli("add", *argv.split())
    assert terminal_inputs == []  # Another prompt would raise IndexError.
    run_cli("install", "cursor", "--all")
    report = run_cli("install", "claude-desktop", "--all").err
    command, arguments, env = read_launch_command("claude-desktop", "toolcrib")
    with Wire([command, *arguments], env=env, cwd=Path(work_directory.anchor)) as wire:
        names = [tool["name"] for tool in wire.request("tools/list")["result"]["tools"]]
        result = wire.call("filesystem_read_text_file", path="a.txt")
    assert result["content"][0]["text"] == "hello"
    assert {name.partition("_")[0] for name in names} == set(read_servers())
    assert f"offers {len(names)} tools" in report
    (token_path,) = read_servers()["github"]["env"].values()
    assert Path(token_path).read_text() == TOKEN
    configs = get_default_config_path().read_text() + open_host_config("cursor").path.read_text()
    assert TOKEN not in configs and "s3cret" not in configs


def test_add_and_remove_keep_comments(run_cli, work_directory):
    original = '# Mine\n[servers.git]  # work\nargs = ["~/code"]\n\n# The end\n'
    (path := work_directory / "team.toml").write_bytes(original.encode())
    run_cli("add", "filesystem", ".", "--name", "files", "--config", "team.toml", "--read-only")
    expected = {"server": "filesystem", "args": [str(work_directory), "--read-only"]}
    assert read_servers(path)["files"] == expected
    run_cli("remove", "files", "--config", "team.toml")
    assert path.read_bytes() == original.encode()


def test_each_instance_keeps_its_own_secret_until_removed(run_cli, monkeypatch):
    for name in ("work", "home"):
        monkeypatch.setenv("GITHUB_TOKEN", f"token-of-{name}")
        run_cli("add", "github", "--name", name)
    monkeypatch.delenv("GITHUB_TOKEN")
    assert "up to date" in run_cli("add", "github", "--name", "work").out
    assert "Updated" in run_cli("add", "github", "--name", "work", "--read-only").out
    paths = [Path(table["env"]["GITHUB_TOKEN_FILE"]) for table in read_servers().values()]
    assert [path.read_text() for path in paths] == ["token-of-work", "token-of-home"]
    run_cli("remove", "work")
    assert [path.exists() for path in paths] == [False, True]


def test_add_keeps_variable_references_and_ignores_process_settings(run_cli, monkeypatch):
    (path := get_default_config_path()).parent.mkdir(parents=True)
    path.write_text('[servers.github]\nenv = { GITHUB_TOKEN = "${WORK_TOKEN}" }\n')
    monkeypatch.setenv("TOOLCRIB_AUDIT_LOG", "audit.log")
    monkeypatch.setenv("GITHUB_READ_ONLY", "1")
    run_cli("add", "github")
    expected = {"GITHUB_READ_ONLY": "1", "GITHUB_TOKEN": "${WORK_TOKEN}"}
    assert read_servers()["github"]["env"] == expected


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("add filesytem", "Did you mean filesystem?"),
        ("add filesystem notes", "notes is a server's name"),
        ("add filesystem --name My.Files", "must start with a lowercase letter"),
        ("add filesystem --name git", "--force"),
        ("add filesystem --audit-log a.log", "applies to the process"),
        ("add filesystem --read-onyl", "--read-onyl"),
        ("add filesystem ${HOME}", "did not expand"),
        ("remove gti", "has no server called gti"),
        ("install cursor --all --tools nothing", "No tool matches nothing"),
        ("install cursor --all --docker", "cannot be combined"),
    ],
)
def test_invalid_arguments_change_nothing(run_cli, run_failing_cli, argv, message):
    run_cli("add", "git")
    content = get_default_config_path().read_bytes()
    assert message in run_failing_cli(*argv.split())
    assert get_default_config_path().read_bytes() == content
    assert open_host_config("cursor").entries == {}


@pytest.mark.parametrize("host", HOSTS_WITH_CONFIG_FILES)
def test_install_all_writes_one_entry(run_cli, host):
    run_cli("add", "git")
    run_cli("install", host, "--all", "--tools", "git_status")
    assert "up to date" in run_cli("install", "--all", host, "--tools", "git_status").out
    expected = ["serve", "--config", str(get_default_config_path()), "--tools", "git_status"]
    assert read_launch_command(host, "toolcrib").arguments == expected
    run_cli("uninstall", host, "toolcrib")
    assert open_host_config(host).entries == {}


def test_serve_entry_is_listed_and_checked(run_cli, work_directory, monkeypatch):
    monkeypatch.setenv("TOOLCRIB_CONFIG", "team.toml")
    run_cli("add", "filesystem", ".", "--tools", "list_directory,write_file")
    run_cli("install", "zed", "postgres", "--db", "shop=postgresql://me:s3cret@db/shop")
    assert "separately: postgres" in run_cli("install", "zed", "--all", "--read-only").err
    output = run_cli("list").out
    assert re.search(r"team.toml:\n  filesystem  2 tools  filesystem \S+work --tools", output)
    assert re.search(
        r"\n  zed  toolcrib  1 tool +serve --config \S+team.toml --read-only\n", output
    )
    assert re.search(r"\n  zed  postgres  \d+ tools +postgres --db shop\n", output)
    run_cli("uninstall", "zed", "postgres")
    assert parse_statuses(run_cli("doctor").out) == {"zed toolcrib": "ok"}


def test_version_and_help(run_cli):
    assert re.match(r"toolcrib \d+\.\d+\.\d+", run_cli("--version").out)
    for argv in (["--help"], ["install", "--help"]):
        words = set(re.findall(r"[\w-]+", run_cli(*argv).out))
        assert {*list_server_names(), *(host.name for host in HOSTS)} <= words
