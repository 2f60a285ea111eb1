"""Entries as toolcrib 0.1.0 wrote them are found, moved and removed."""

import json
import re
import shlex

import pytest

from toolcrib_cli.discovery import find_script_path
from toolcrib_cli.hosts.config_paths import list_config_paths
from toolcrib_cli.hosts.registry import find_host
from toolcrib_cli.hosts.secret_store import SecretStore

from .helpers import (
    open_host_config,
    parse_statuses,
    read_launch_command,
    read_saved_secrets,
    update_entry,
)

URL, TOKEN = "https://mcp.example.com/mcp", "a-sample-token"


def write_legacy_vscode_config(scope, servers, **settings):
    (path,) = list_config_paths(find_host("vscode").legacy, scope)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"servers": servers, **settings}, indent=2))
    return path


def build_entry(server, *arguments, **fields):
    command = find_script_path(f"toolcrib-{server}")
    return {"type": "stdio", "command": command, "args": list(arguments), **fields}


def run_suggested_command(run_cli, doctor_output):
    command = re.search(r"run: toolcrib (.*)", doctor_output)[1]
    return run_cli(*shlex.split(command.replace("\\", "/")))


@pytest.fixture
def legacy_sentry():
    """A deprecated VS Code entry with a saved token. Returns its config and its secret's path."""
    store = SecretStore("vscode", "errors", write_legacy_vscode_config("user", {}))
    store.add_secret("SENTRY_ACCESS_TOKEN", TOKEN)
    (secret_path,) = store.save_secrets()
    env = store.env | {"HTTPS_PROXY": "${env:PROXY}", "PROMPTED": "${input:value}"}
    entry = build_entry("sentry", "--org", "acme", env=env, envFile=".env", disabled=True)
    return write_legacy_vscode_config("user", {"errors": entry, "x": {"url": URL}}), secret_path


def test_doctor_prints_the_command_that_moves_a_vscode_entry(run_cli, legacy_sentry):
    config_path, secret_path = legacy_sentry
    output = run_cli("doctor").out
    assert parse_statuses(output) == {"vscode errors": "warning"}
    assert "envFile, disabled, PROMPTED" in run_suggested_command(run_cli, output).err
    launch = read_launch_command("vscode", "errors")
    assert launch.arguments == ["--org", "acme"] and launch.env["HTTPS_PROXY"] == "${PROXY}"
    assert read_saved_secrets("vscode", "errors") == {"SENTRY_ACCESS_TOKEN": TOKEN}
    assert json.loads(config_path.read_text()) == {"servers": {"x": {"url": URL}}}
    assert not secret_path.exists()


def test_print_leaves_a_vscode_entry_in_place(run_cli, legacy_sentry):
    contents = [path.read_bytes() for path in legacy_sentry]
    run_cli("install", "vscode", "sentry", "--name", "errors", "--print")
    assert [path.read_bytes() for path in legacy_sentry] == contents


def test_uninstall_removes_a_vscode_entry_and_its_secret(run_cli, run_failing_cli, legacy_sentry):
    config_path, secret_path = legacy_sentry
    run_cli("uninstall", "vscode", "errors")
    assert "errors" not in config_path.read_text() and not secret_path.exists()
    assert "--force" in run_failing_cli("uninstall", "vscode", "x")


def test_moved_project_entry_has_its_workspace_folder_resolved(run_cli, work_directory):
    write_legacy_vscode_config(
        "project", {"files": build_entry("filesystem", "${workspaceFolder}")}
    )
    run_suggested_command(run_cli, run_cli("doctor").out)
    assert read_launch_command("vscode", "files", "project").arguments == [str(work_directory)]
    assert parse_statuses(run_cli("doctor", "vscode", "--project").out) == {
        "vscode (project) files": "ok"
    }


def test_moved_remote_entry_loses_its_input_prompt(run_cli):
    headers = {"Authorization": "Bearer ${input:TOOLCRIB_NOTES_TOKEN}"}
    path = write_legacy_vscode_config(
        "user",
        {"notes": {"type": "http", "url": URL, "headers": headers}},
        inputs=[{"id": "other"}, {"id": "TOOLCRIB_NOTES_TOKEN", "password": True}],
    )
    run_suggested_command(run_cli, run_cli("doctor").out)
    assert json.loads(path.read_text()) == {"servers": {}, "inputs": [{"id": "other"}]}
    headers = open_host_config("vscode").entries["notes"]["headers"]
    assert headers == {"Authorization": "Bearer ${TOOLCRIB_NOTES_TOKEN}"}


@pytest.mark.parametrize(
    ("host", "variable"), [("cline", "CLINE_DATA_DIR"), ("goose", "GOOSE_PATH_ROOT")]
)
def test_entry_outside_an_override_is_copied_with_its_secret(
    run_cli, tmp_path, monkeypatch, host, variable
):
    with monkeypatch.context() as shell:
        shell.setenv("SENTRY_ACCESS_TOKEN", TOKEN)
        run_cli("install", host, "sentry")
    update_entry(host, "sentry", enabled=False)  # So that doctor does not contact Sentry.
    monkeypatch.setenv(variable, str(tmp_path / "override"))
    output = run_cli("doctor").out
    assert "no longer reads this file" in output
    run_suggested_command(run_cli, output)
    assert parse_statuses(run_cli("doctor").out) == {f"{host} sentry": "skipped"}
    assert read_saved_secrets(host, "sentry") == {"SENTRY_ACCESS_TOKEN": TOKEN}
    run_cli("uninstall", host, "sentry")
    with monkeypatch.context() as shell:
        shell.delenv(variable)
        assert read_saved_secrets(host, "sentry") == {"SENTRY_ACCESS_TOKEN": TOKEN}
    assert "Removed sentry" in run_cli("uninstall", host, "sentry").out


@pytest.mark.parametrize(
    ("host", "key", "value"), [("codex", "required", True), ("cline", "timeout", 60)]
)
def test_harmful_setting_is_reported_and_removed(run_cli, host, key, value):
    run_cli("install", host, "git")
    update_entry(host, "git", enabled=False, **{key: value})
    output = run_cli("doctor").out
    assert parse_statuses(output) == {f"{host} git": "warning"}
    assert f"Removed {key}" in run_suggested_command(run_cli, output).err
    assert key not in open_host_config(host).entries["git"]
    assert parse_statuses(run_cli("doctor").out) == {f"{host} git": "skipped"}
