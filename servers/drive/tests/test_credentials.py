import json
import subprocess

import pytest

from toolcrib_drive import SERVER
from toolcrib_drive.api.oauth_login import get_login_path
from toolcrib_shared import ToolError
from toolcrib_shared.testing import build_minimal_env, command_of, connect

from . import smoke
from .fake import READ_SCOPE, WRITE_SCOPE
from .samples import create_service_account_key, extract_ids

FORMAT_1 = """{
  "format": 1,
  "type": "authorized_user",
  "client_id": "1234.apps.googleusercontent.com",
  "client_secret": "GOCSPX-client-secret",
  "token_uri": "FAKE/token",
  "refresh_token": "1//saved-refresh-token",
  "scopes": [
    "https://www.googleapis.com/auth/drive.readonly"
  ]
}"""


def test_without_credentials_each_call_says_to_log_in(fake):
    with connect(SERVER, "--api-url", fake.url, "--allow-write") as host:
        assert "toolcrib-drive login" in host.refusal("search_drive")
        assert "toolcrib-drive login" in host.refusal("read_drive_file", file="1abc")
        assert "toolcrib-drive login" in host.refusal("create_drive_file", name="A", type="doc")
        assert host.run(host.client.list_resources).resources == []
    assert fake.requests == fake.token_requests == []


def test_saved_format_1_login_is_loaded_without_a_restart(fake):
    file_id, fake.grants["1//saved-refresh-token"] = fake.add_file("Plan"), {READ_SCOPE}
    with connect(SERVER, "--api-url", fake.url) as host:
        host.refusal("search_drive")
        get_login_path().parent.mkdir(parents=True)
        get_login_path().write_text(FORMAT_1.replace("FAKE", fake.url))
        assert extract_ids(host.call("search_drive")) == [file_id]


def test_an_empty_credentials_argument_does_not_fall_back_on_the_saved_login(fake):
    get_login_path().parent.mkdir(parents=True)
    fake.write_login(get_login_path())
    with pytest.raises(ToolError, match="--credentials is blank"):
        connect(SERVER, "--api-url", fake.url, "--credentials", "")


def test_a_token_is_kept_until_it_expires_or_is_rejected(fake, host):
    host.call("search_drive")
    host.call("search_drive")
    assert len(fake.token_requests) == 1
    fake.tokens.clear()
    fake.token_lifetime_seconds = 1
    host.call("search_drive")
    requests, refreshes = len(fake.requests), len(fake.token_requests)
    host.call("search_drive")
    assert len(fake.token_requests) > refreshes
    assert len(fake.requests) == requests + 1


def test_a_revoked_login_says_to_sign_in_again(fake, host, tmp_path):
    host.call("search_drive")
    fake.tokens.clear()
    fake.grants.clear()
    assert "Sign in again: run `toolcrib-drive login" in host.refusal("search_drive")
    fake.write_login(tmp_path / "login.json")
    host.call("search_drive")


def test_reauthentication_error_does_not_mention_gcloud(fake, host):
    fake.issue_token = lambda form: (
        400,
        {"error": "invalid_grant", "error_subtype": "invalid_rapt"},
    )
    assert "(Reauthentication is needed). Sign in again" in host.refusal("search_drive")


def test_credentials_in_file_content_are_redacted(fake, host):
    secrets = "1//refresh-token-0 client-secret-value ya29.access-token-1"
    result = host.call("read_drive_file", file=fake.add_file("Notes", content=secrets))
    assert result.count("[secret:credential:") == 3
    assert not any(secret in result for secret in secrets.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_service_account_key_is_read_from_a_file(fake, tmp_path, encoding):
    (tmp_path / "key.json").write_text(json.dumps(create_service_account_key(fake)), encoding)
    with connect(SERVER, "--api-url", fake.url, "--credentials", tmp_path / "key.json") as host:
        host.call("search_drive")
    assert list(fake.tokens.values()) == [READ_SCOPE]


def test_service_account_key_is_read_from_the_environment(fake):
    env = {"GOOGLE_DRIVE_CREDENTIALS": json.dumps(create_service_account_key(fake))}
    with connect(SERVER, "--api-url", fake.url, "--allow-write", env=env) as host:
        host.call("create_drive_file", name="A", type="folder")
        assert list(fake.tokens.values()) == [WRITE_SCOPE]
        fake.tokens.clear()
        create_service_account_key(fake)
        assert "Google rejected the key" in host.refusal("search_drive")


def test_bad_credentials_are_explained_and_never_sent(fake, tmp_path, host):
    login, key = json.loads((tmp_path / "login.json").read_text()), create_service_account_key(fake)
    for content, message in [
        ("{", "line 1 column 2"),
        ([], "JSON object"),
        (login | {"format": 2}, "nor a login that this version reads"),
        ({"installed": {}}, "toolcrib-drive login"),
        (login | {"refresh_token": None}, "has no refresh_token"),
        (login | {"scopes": [WRITE_SCOPE]}, "no read-only scope"),
        (login | {"token_uri": "ftp://127.0.0.1/token"}, "must use https"),
        (key | {"private_key": "not a key"}, "is invalid"),
    ]:
        (tmp_path / "login.json").write_text(content if content == "{" else json.dumps(content))
        assert message in host.refusal("search_drive")
    (tmp_path / "login.json").unlink()
    assert "Cannot read" in host.refusal("search_drive")
    assert fake.token_requests == []


@pytest.mark.parametrize(
    "arguments", [["--api-url", "ftp://127.0.0.1"], ["--folder", "Team plans"], ["--folder", ""]]
)
def test_invalid_setting_fails_at_startup(arguments):
    with pytest.raises(ToolError, match=arguments[0]):
        SERVER.start(SERVER.settings.parse(arguments, {}))


def test_check_names_the_account_and_each_folder(fake, tmp_path):
    def run_check(folder):
        arguments = [*fake.write_login(tmp_path / "login.json"), "--folder", folder, "--check"]
        command = command_of(SERVER, *arguments)
        return subprocess.run(command, capture_output=True, text=True, env=build_minimal_env())

    assert (
        "Signed in as user@example.com.\nPlans | folder"
        in run_check(fake.add_folder("Plans")).stdout
    )
    failed = run_check(fake.add_file("A file"))
    assert failed.returncode == 1
    assert "share it with user@example.com" in failed.stderr


def test_smoke_script_is_read_only_and_reports_failures(fake, tmp_path, capsys):
    fake.add_file("Plan", parent=fake.add_folder("Plans"), content="private words")
    arguments = [*fake.write_login(tmp_path / "login.json"), "--allow-write"]
    assert smoke.main(arguments) == 0
    printed = capsys.readouterr().out
    assert "read_drive_file" in printed
    assert "private words" not in printed
    assert list(fake.tokens.values()) == [READ_SCOPE]
    fake.grants.clear()
    assert smoke.main(arguments) > 0
