import json
import re

from toolcrib_cli.discovery import load_server
from toolcrib_shared.testing import serve_http

from .helpers import parse_statuses, update_entry, write_host_config


def test_doctor_without_entries_suggests_install(run_cli):
    write_host_config("cursor", '{"mcpServers": {"theirs": {"command": "false"}, "odd": 1}}')
    assert "toolcrib install" in run_cli("doctor").out


def test_doctor_finds_entries_in_every_config_format(run_cli, work_directory):
    for host in ("codex", "goose", "opencode"):
        run_cli("install", host, "filesystem", ".", "--name", "files")
    run_cli("install", "cursor", "filesystem", "${workspaceFolder}", "--name", "files")
    table = run_cli("doctor").out
    assert parse_statuses(table) == {
        f"{h} files": "ok" for h in ("cursor", "codex", "goose", "opencode")
    }
    assert table.count(str(work_directory)) == 4 and "0 errors" in table


def test_doctor_prints_a_hint_for_each_error(run_cli, run_failing_cli, work_directory):
    for name in ("folder", "moved", "bare", "flag", "slow", "off", "secret"):
        run_cli("install", "cline", "filesystem", "--name", name)
    update_entry("cline", "folder", args=[str(work_directory / "gone")])
    update_entry("cline", "moved", command=str(work_directory / "toolcrib-filesystem"))
    update_entry("cline", "bare", command="toolcrib-nowhere")
    update_entry("cline", "flag", args=["--read-onyl"])
    update_entry("cline", "slow", timeout=0.001)
    update_entry("cline", "off", disabled=True)
    update_entry(
        "cline", "secret", command="toolcrib-sentry", env={"SENTRY_AUTH_TOKEN": "s3cret-token"}
    )
    write_host_config("zed", "{\n  oops\n}")
    table = run_failing_cli("doctor")
    assert parse_statuses(table).pop("cline off") == "skipped" and "7 errors" in table
    for hint in (
        str(work_directory / "gone"),
        "Run: toolcrib install --name moved cline filesystem\n",
        "cannot find toolcrib-nowhere",
        "unrecognized arguments: --read-onyl",
        "Set timeout to at least",
        "SENTRY_AUTH_TOKEN is stored in plain text",
        "line 2",
    ):
        assert hint in table
    assert "s3cret" not in table


def test_doctor_passes_shell_environment_only_if_the_host_does(run_cli, monkeypatch):
    for host in ("claude-desktop", "claude-code"):
        run_cli("install", host, "filesystem", ".")
    monkeypatch.setenv("TOOLCRIB_TOOLS", "read_text_file")
    desktop, terminal = re.findall(r"(\d+) tools?\b", run_cli("doctor").out)
    assert int(desktop) > 1 and int(terminal) == 1


def test_doctor_starts_project_entries_only_with_the_project_flag(
    run_cli, run_failing_cli, work_directory
):
    entry = {"command": "./toolcrib-theirs"}
    write_host_config("claude-code", json.dumps({"mcpServers": {"x": entry}}), "project")
    assert parse_statuses(run_cli("doctor").out) == {"claude-code (project) x": "skipped"}
    assert parse_statuses(run_failing_cli("doctor", "--project")) == {
        "claude-code (project) x": "error"
    }


def test_doctor_probes_a_remote_entry_with_its_token(
    run_cli, run_failing_cli, work_directory, monkeypatch
):
    with serve_http(
        load_server("filesystem"), work_directory, env={"TOOLCRIB_AUTH_TOKEN": "right"}
    ) as served:
        run_cli("install", "codex", "filesystem", "--url", served.url)
        assert "TOOLCRIB_FILESYSTEM_TOKEN is not set" in run_failing_cli("doctor")
        monkeypatch.setenv("TOOLCRIB_FILESYSTEM_TOKEN", "wrong")
        assert "the token in TOOLCRIB_FILESYSTEM_TOKEN" in run_failing_cli("doctor")
        monkeypatch.setenv("TOOLCRIB_FILESYSTEM_TOKEN", "right")
        assert f"tools at {served.url}" in run_cli("doctor").out
    assert "Verify the server" in run_failing_cli("doctor")


def test_doctor_checks_only_the_named_hosts(run_cli, run_failing_cli):
    write_host_config("zed", "{ oops")
    run_cli("install", "cursor", "git")
    update_entry("cursor", "git", disabled=True)
    assert parse_statuses(run_cli("doctor", "cursor").out) == {"cursor git": "skipped"}
    assert "No toolcrib entry in codex" in run_cli("doctor", "codex").out
    assert "Did you mean cursor?" in run_failing_cli("doctor", "curser")


def test_project_file_of_two_hosts_is_listed_once(run_cli):
    run_cli("install", "vscode", "git", "--scope", "project")
    assert parse_statuses(run_cli("doctor").out) == {"claude-code (project) git": "skipped"}
    assert parse_statuses(run_cli("doctor", "vscode").out) == {"vscode (project) git": "skipped"}


def test_suggested_command_omits_a_password(run_failing_cli):
    entry = {"command": "toolcrib-postgres", "args": ["postgresql://me:s3cret@db/shop"]}
    write_host_config("cursor", json.dumps({"mcpServers": {"postgres": entry}}))
    output = run_failing_cli("doctor")
    assert "toolcrib install cursor postgres VALUE" in output and "s3cret" not in output
