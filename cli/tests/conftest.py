import getpass
import os
import sys
from typing import NamedTuple

import pytest

from toolcrib_cli.main import main

_HOST_PATH_VARIABLES = {
    "APPDATA",
    "LOCALAPPDATA",
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "GEMINI_CLI_HOME",
    "CLINE_DIR",
    "CLINE_DATA_DIR",
    "CLINE_MCP_SETTINGS_PATH",
    "COPILOT_HOME",
    "GOOSE_PATH_ROOT",
}
_CREDENTIAL_PREFIXES = (
    "SLACK_",
    "LINEAR_",
    "GITHUB_",
    "GH_",
    "SENTRY_",
    "DATABASE_",
    "GOOGLE_",
    "PG",
)


class CommandResult(NamedTuple):
    failed: bool
    out: str
    err: str


@pytest.fixture(autouse=True)
def work_directory(tmp_path, monkeypatch):
    """An empty working directory, and an environment without the developer's hosts and tokens."""
    for name in list(os.environ):
        if name in _HOST_PATH_VARIABLES or name.startswith(_CREDENTIAL_PREFIXES):
            monkeypatch.delenv(name)
    (directory := tmp_path / "work").mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def try_cli(capsys):
    """Runs the command in this process."""

    def try_cli(*argv):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in argv])
        out, err = capsys.readouterr()
        code = exit_info.value.code
        return CommandResult(bool(code), out, err + code if isinstance(code, str) else err)

    return try_cli


@pytest.fixture
def run_cli(try_cli):
    def run_cli(*argv):
        result = try_cli(*argv)
        assert not result.failed, result
        return result

    return run_cli


@pytest.fixture
def run_failing_cli(try_cli):
    def run_failing_cli(*argv):
        result = try_cli(*argv)
        assert result.failed, result
        return result.out + result.err

    return run_failing_cli


@pytest.fixture
def terminal_inputs(monkeypatch):
    """The responses that a simulated terminal gives to password prompts."""
    inputs = []
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(getpass, "getpass", lambda prompt: inputs.pop(0))
    return inputs
