"""The default deny rules, for local and remote paths."""

import pytest

from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, RemotePathRules, Standing

HOST_CREDENTIAL_FILES = """
    .claude/backups/.claude.json.backup.1798911000 .claude.json.backup .codex/.credentials.json
    .codex/secrets/mcp_oauth.age .codex/shell_snapshots/a.sh .gemini/mcp-oauth-tokens.json
    .gemini/gemini-credentials.json .local/share/opencode/auth.json
    .local/share/opencode/mcp-auth.json .local/share/opencode/opencode.db-wal
    .cline/data/secrets.json .cline/data/settings/providers.json .copilot/mcp-config.json
    .copilot/config.json .copilot/mcp-secrets/index.json .config/goose/gemini_oauth/tokens.json
    AppData/Roaming/Block/goose/config/githubcopilot/info.json
"""


@pytest.mark.parametrize("name", HOST_CREDENTIAL_FILES.split())
def test_host_credential_file_is_denied_by_default(tmp_path, name):
    assert Gate([str(tmp_path)]).get_access_level(str(tmp_path / name)) is Standing.WITHHELD
    assert RemotePathRules().is_denied(name)


@pytest.mark.parametrize("name", [".claude/CLAUDE.md", "src/providers.json", "app/config.json"])
def test_ordinary_file_is_not_denied(name):
    assert not RemotePathRules().is_denied(name)


def test_remote_rules_apply_allow_and_deny():
    rules = RemotePathRules(allow=["dev/.env"], deny=["/hr/**"])
    rules.require_accessible("dev/.env")
    for path, message in [("dev/../.env", "--allow"), ("/.ENV", "--allow"), ("hr/a", "not exist")]:
        with pytest.raises(ToolError, match=message):
            rules.require_accessible(path)


def test_deny_globs_of_one_gate_bind_another_with_different_roots(tmp_path):
    globs = Gate([str(tmp_path / "vault")], deny=["diary"]).list_deny_globs()
    other = Gate([str(tmp_path)], deny=globs)
    assert other.get_access_level(str(tmp_path / "vault/a/diary/x")) is Standing.HIDDEN
    assert other.get_access_level(str(tmp_path / "code/diary")) is Standing.OPEN
