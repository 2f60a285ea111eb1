import json
import os
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import pytest

from toolcrib_cli.discovery import load_server
from toolcrib_shared import Credential, Option, Secret, Settings

from .helpers import (
    HOSTS_WITH_CONFIG_FILES,
    open_host_config,
    read_launch_command,
    read_saved_secrets,
    write_host_config,
)

TOKEN, VARIABLE = "a-sample-token", "SENTRY_ACCESS_TOKEN"
DATABASE = "postgresql://reader:s3cret@db.example.com/shop"


@pytest.mark.parametrize("host", HOSTS_WITH_CONFIG_FILES)
def test_shell_token_reaches_the_server_but_not_the_config(run_cli, monkeypatch, host):
    monkeypatch.setenv("SENTRY_AUTH_TOKEN", TOKEN)
    result = run_cli("install", host, "sentry")
    assert TOKEN not in open_host_config(host).path.read_text() + result.out + result.err
    _, arguments, env = read_launch_command(host, "sentry")
    assert load_server("sentry").settings.parse(arguments, env).token.get() == TOKEN


@pytest.mark.linux
def test_secret_file_is_readable_only_by_its_owner(run_cli, monkeypatch):
    monkeypatch.setenv(VARIABLE, TOKEN)
    run_cli("install", "cursor", "sentry")
    path = Path(read_launch_command("cursor", "sentry").env[f"{VARIABLE}_FILE"])
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]


def test_secret_is_prompted_once_then_reused_rotated_and_deleted(
    run_cli, terminal_inputs, monkeypatch
):
    terminal_inputs.append(TOKEN)
    monkeypatch.setenv("SENTRY_URL", "https://sentry.example.com")
    run_cli("install", "cursor", "sentry")
    monkeypatch.delenv("SENTRY_URL")
    run_cli("install", "cursor", "sentry", "--read-only")
    assert read_saved_secrets("cursor", "sentry") == {VARIABLE: TOKEN}
    assert read_launch_command("cursor", "sentry").env["SENTRY_URL"] == "https://sentry.example.com"
    monkeypatch.setenv("SENTRY_AUTH_TOKEN", "rotated")
    run_cli("install", "cursor", "sentry")
    assert read_saved_secrets("cursor", "sentry") == {"SENTRY_AUTH_TOKEN": "rotated"}
    directory = Path(read_launch_command("cursor", "sentry").env["SENTRY_AUTH_TOKEN_FILE"]).parent
    assert [path.name for path in directory.iterdir()] == ["SENTRY_AUTH_TOKEN"]
    run_cli("uninstall", "cursor", "sentry")
    assert not directory.exists()


def test_user_supplied_secret_file_is_referenced_and_never_deleted(
    run_cli, work_directory, monkeypatch
):
    (work_directory / "token").write_text(TOKEN)
    monkeypatch.setenv(f"{VARIABLE}_FILE", "token")
    run_cli("install", "cursor", "sentry")
    assert read_launch_command("cursor", "sentry").env[f"{VARIABLE}_FILE"] == str(
        work_directory / "token"
    )
    run_cli("uninstall", "cursor", "sentry")
    assert (work_directory / "token").exists()


def test_reinstall_extracts_a_plaintext_token_and_keeps_a_variable_reference(run_cli):
    def build_entry(value):
        return {"command": "toolcrib-sentry", "env": {VARIABLE: value}}

    servers = {"sentry": build_entry(TOKEN), "other": build_entry("${env:MINE}")}
    path = write_host_config("cursor", json.dumps({"mcpServers": servers}))
    run_cli("install", "cursor", "sentry")
    assert TOKEN not in path.read_text() and read_saved_secrets("cursor", "sentry") == {
        VARIABLE: TOKEN
    }
    run_cli("install", "cursor", "sentry", "--name", "other")
    assert read_launch_command("cursor", "other").env[VARIABLE] == "${env:MINE}"


def test_install_without_a_terminal_names_the_missing_credential(run_cli):
    assert f"{VARIABLE} is not set" in run_cli("install", "cursor", "sentry").err
    assert "toolcrib-drive login" in run_cli("install", "cursor", "drive").err


def test_print_saves_nothing_and_pasting_saves_the_secret(run_cli, home, monkeypatch):
    monkeypatch.setenv(VARIABLE, TOKEN)
    assert TOKEN not in run_cli("install", "cursor", "sentry", "--print").out
    assert not any(home.iterdir())
    env = json.loads(run_cli("install", "cherry-studio", "sentry").out)["mcpServers"]["sentry"][
        "env"
    ]
    assert (path := Path(env[f"{VARIABLE}_FILE"])).read_text() == TOKEN
    run_cli("uninstall", "cherry-studio", "sentry")
    assert not path.exists()


@pytest.mark.parametrize("url", [DATABASE, "host=db.example.com password='s3cret x'"])
def test_database_urls_move_to_secret_files(run_cli, url):
    run_cli("install", "codex", "postgres", url, "--db", f"my-shop={url}", f"--db=b={url}")
    assert "s3cret" not in open_host_config("codex").path.read_text()
    assert read_launch_command("codex", "postgres").arguments == ["--db", "my-shop", "--db", "b"]
    names = ("DATABASE_URL", "DATABASE_URL_MY_SHOP", "DATABASE_URL_B")
    assert read_saved_secrets("codex", "postgres") == dict.fromkeys(names, url)


def test_reinstall_keeps_only_the_named_databases(run_cli, terminal_inputs, monkeypatch):
    run_cli(
        "install", "codex", "postgres", DATABASE, "--db", f"a={DATABASE}", "--db", f"b={DATABASE}"
    )
    monkeypatch.setenv("DATABASE_URL", "postgresql:///another")
    terminal_inputs.append("postgresql:///c")
    run_cli("install", "codex", "postgres", "--db", "a", "--db", "c")
    assert read_saved_secrets("codex", "postgres") == (
        {"DATABASE_URL_A": DATABASE, "DATABASE_URL_C": "postgresql:///c"}
    )


@pytest.mark.parametrize(
    "argv",
    [
        ["postgres", "--db", DATABASE],
        ["postgres", "--db", f"a-b={DATABASE}", "--db", f"a_b={DATABASE}"],
        ["sentry", "--sentry-url", "https://me:s3cret@sentry.example.com"],
    ],
)
def test_password_in_a_non_secret_argument_is_rejected(run_failing_cli, home, argv):
    assert "s3cret" not in run_failing_cli("install", "cursor", *argv)
    assert not any(home.iterdir())


def test_libpq_variables_are_inherited_except_pgpassword(run_cli, monkeypatch):
    for name, value in {"PGHOST": "db.example.com", "PGPASSWORD": "s3cret"}.items():
        monkeypatch.setenv(name, value)
    assert "PGPASSWORD is not copied" in run_cli("install", "codex", "postgres").err
    assert read_launch_command("codex", "postgres").env["PGHOST"] == "db.example.com"
    assert "s3cret" not in open_host_config("codex").path.read_text()


@dataclass(frozen=True, kw_only=True)
class ForkSettings(Settings):
    directory: Annotated[str, Option("A directory.", "DIR", positional=True, is_path=True)] = ""
    database_url: Annotated[Secret, Credential("A URL.", ["DATABASE_URL"])] = field(
        default_factory=Secret
    )


def test_positional_directory_is_not_saved_as_the_database_url(
    run_cli, work_directory, monkeypatch
):
    fork = replace(load_server("filesystem"), settings=ForkSettings)
    monkeypatch.setattr("toolcrib_cli.commands.install.load_server", lambda name: fork)
    monkeypatch.setenv("DATABASE_URL", DATABASE)
    monkeypatch.setenv("PGHOST", "db.example.com")
    run_cli("install", "cursor", "filesystem", ".")
    launch = read_launch_command("cursor", "filesystem")
    assert launch.arguments == [str(work_directory)] and "PGHOST" not in launch.env
    assert read_saved_secrets("cursor", "filesystem") == {"DATABASE_URL": DATABASE}


@pytest.mark.linux
def test_credential_command_is_kept_with_an_absolute_executable(run_cli, tmp_path, monkeypatch):
    (executable := tmp_path / "my bin" / "vault-cli").parent.mkdir()
    executable.write_text('#!/bin/sh\necho "token-for-$1"')
    executable.chmod(0o755)
    monkeypatch.setenv(VARIABLE, TOKEN)
    run_cli("install", "cursor", "sentry")
    monkeypatch.delenv(VARIABLE)
    with monkeypatch.context() as shell:
        shell.setenv("PATH", str(executable.parent), prepend=os.pathsep)
        shell.setenv(f"{VARIABLE}_COMMAND", "vault-cli sentry | cat")
        assert "is not set" not in run_cli("install", "cursor", "sentry").err
    assert "up to date" in run_cli("install", "cursor", "sentry").out
    assert read_saved_secrets("cursor", "sentry") == {}
    env = read_launch_command("cursor", "sentry").env | {"PATH": "/usr/bin:/bin"}
    assert load_server("sentry").settings.parse([], env).token.get() == "token-for-sentry"


def test_credential_command_is_rejected_for_a_container(run_failing_cli, monkeypatch):
    monkeypatch.setenv(f"{VARIABLE}_COMMAND", "echo a")
    assert "inside a container" in run_failing_cli("install", "cursor", "sentry", "--docker")
