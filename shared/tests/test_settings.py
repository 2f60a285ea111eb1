"""Flags, variables and credentials."""

import sys

import pytest

from toolcrib_shared import ToolError
from toolcrib_shared.testing import connect

from .example_server import SERVER, ExampleSettings


def test_flags_override_environment_and_mix_with_positionals():
    environ = {"TOOLCRIB_PORT": "1", "TOOLCRIB_READ_ONLY": "Yes", "TOOLCRIB_TOOLS": "a, b"}
    settings = ExampleSettings.parse(["x", "--port", "0", "y"], environ)
    assert (settings.names, settings.port) == (("x", "y"), 0)
    assert (settings.read_only, settings.tools) == (True, ("a", "b"))


@pytest.mark.parametrize(
    ("arguments", "environ", "message"),
    [
        (["--port", "x"], {}, "--port must be a number"),
        (["--transport", "ws"], {}, "one of: stdio, http, sse"),
        (["--max-chars", "5"], {}, "at least 1000"),
        ([], {"TOOLCRIB_READ_ONLY": "ture"}, "TOOLCRIB_READ_ONLY must be true or false"),
        (["--tools", ""], {}, "--tools is blank"),
        (["--oauth-issuer", " "], {}, "--oauth-issuer is blank"),
        ([], {"TOOLCRIB_TOOLS": " , "}, "TOOLCRIB_TOOLS is blank"),
        (["${workspaceFolder}"], {}, "the host did not expand it"),
    ],
)
def test_invalid_setting_error_names_the_setting(arguments, environ, message):
    with pytest.raises(ToolError, match=message):
        ExampleSettings.parse(arguments, environ)


def test_secret_file_is_trimmed_reread_and_redacted(tmp_path):
    file = tmp_path / "token"
    settings = ExampleSettings.parse([], {"EXAMPLE_TOKEN_FILE": str(file)})
    with pytest.raises(ToolError, match="Cannot read EXAMPLE_TOKEN_FILE"):
        settings.token.get()
    for token in ("first-token", "second-token"):
        file.write_bytes(f"\ufeff{token}\r\n".encode())
        assert settings.token.get() == token
    assert settings.redact("first-token, second-token") == "[secret], [secret]"
    assert "second-token" not in repr(settings)


def test_unexpanded_secret_variable_is_rejected():
    with pytest.raises(ToolError, match=r"EXAMPLE_TOKEN is the literal text \$\{TOKEN\}"):
        ExampleSettings.parse([], {"EXAMPLE_TOKEN": "${TOKEN}"}).token.get()


def test_usage_error_redacts_passwords(capsys):
    with pytest.raises(SystemExit):
        ExampleSettings.parse(["--bd=postgres://app:p@ss@db/x", "--dsn=password=p@ss"], {})
    message = capsys.readouterr().err
    assert "app:[secret]@db/x" in message and "p@ss" not in message


def build_python_command(code):
    return f'"{sys.executable}" -c "{code}"'


def test_secret_command_runs_once_on_first_use_and_its_output_is_masked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = build_python_command("open('runs', 'a').write('x'); print('from-the-keychain')")
    with connect(SERVER, env={"EXAMPLE_TOKEN_COMMAND": command}) as host:
        host.tools()
        assert not (tmp_path / "runs").exists()
        for _ in range(2):
            assert "name [secret:credential:" in host.call("trigger_failure", kind="print")
    assert (tmp_path / "runs").read_text() == "x"


def test_secret_command_is_rerun_after_its_ttl(monkeypatch):
    monkeypatch.setattr("toolcrib_shared.credentials.COMMAND_TTL_SECONDS", 0)
    command = build_python_command("import uuid; print(uuid.uuid4())")
    secret = ExampleSettings.parse([], {"EXAMPLE_TOKEN_COMMAND": command}).token
    assert secret.get() != secret.get()


def test_secret_variable_overrides_its_command():
    environ = {"EXAMPLE_TOKEN": "direct", "EXAMPLE_TOKEN_COMMAND": "exit 1"}
    assert ExampleSettings.parse([], environ).token.get() == "direct"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.exit('vault is locked')", "exited with status 1: vault is locked"),
        ("pass", "printed nothing"),
    ],
)
def test_failed_secret_command_is_reported_by_name(code, message):
    with connect(SERVER, env={"EXAMPLE_TOKEN_COMMAND": build_python_command(code)}) as host:
        assert f"EXAMPLE_TOKEN_COMMAND {message}" in host.refusal("trigger_failure", kind="print")
        assert host.call("echo", text="alive") == "alive"
