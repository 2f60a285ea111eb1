"""Sources of the token and the URL. Requests go only to the fake."""

from pathlib import Path

import pytest

from toolcrib_sentry import SERVER
from toolcrib_sentry.api.credentials import SentryCredentials, load_credentials
from toolcrib_shared import Secret, ToolError
from toolcrib_shared.testing import connect

from .fake import TOKEN
from .samples import build_error_event

SELF_HOSTED_URL = "https://errors.example.test"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    return tmp_path


def load_test_credentials(url=None, token=""):
    return load_credentials(url, Secret(["TOKEN"], {"TOKEN": token}))


def write_config(directory, token="", url=""):
    Path(directory, ".sentryclirc").write_text(f"[defaults]\nurl={url}\n[auth]\ntoken={token}\n")


def test_without_a_token_nothing_is_contacted(sentry):
    with connect(SERVER, env={"SENTRY_URL": sentry.url}) as host:
        assert "SENTRY_ACCESS_TOKEN" in host.refusal("list_issues")
        assert "SENTRY_ACCESS_TOKEN" in host.refusal("get_issue", issue="1", org="acme")
        assert host.run(host.client.list_resources).resources == []
    assert not sentry.requests


def test_saved_token_is_used_and_redacted(sentry, home):
    write_config(home, TOKEN, sentry.url + "/")
    sentry.store.add_event(build_error_event(f"logged {TOKEN}"))
    with connect(SERVER) as host:
        assert "logged [secret:credential:" in host.call("list_issues")


@pytest.mark.parametrize(
    ("value", "url"),
    [
        (None, "https://sentry.io"),
        ("errors.example.test", SELF_HOSTED_URL),
        (f"{SELF_HOSTED_URL}/sentry/api/0/", f"{SELF_HOSTED_URL}/sentry"),
        ("https://acme.sentry.io/issues/", "https://sentry.io"),
        ("DE.sentry.io", "https://de.sentry.io"),
        ("acme.my.sentry.io", "https://acme.my.sentry.io"),
    ],
)
def test_url_is_normalized(value, url):
    assert load_test_credentials(value, TOKEN).url == url


@pytest.mark.parametrize(
    ("url", "token", "expected_message"),
    [
        (SELF_HOSTED_URL, "sntrys_abc", "organization token"),
        (SELF_HOSTED_URL, "https://key@o1.ingest.example.test/2", "a DSN"),
        ("http://errors.example.test", TOKEN, "must use https"),
    ],
)
def test_invalid_url_or_token_is_rejected(url, token, expected_message):
    with pytest.raises(ToolError, match=expected_message):
        load_test_credentials(url, token)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_accepts_comments_indentation_and_encodings(home, encoding):
    text = "# 100% à moi\r\n[auth]\r\n  token = 'abc' ; mine\r\n"
    text += f"[defaults]\r\norg=acme\r\n  url={SELF_HOSTED_URL}"
    (home / ".sentryclirc").write_bytes(text.encode(encoding))
    assert load_test_credentials() == SentryCredentials(SELF_HOSTED_URL, "abc", "acme")


def test_malformed_config_error_omits_content(home):
    (home / ".sentryclirc").write_text(f"token={TOKEN}")
    with pytest.raises(ToolError, match="not an INI file") as error_message:
        load_test_credentials()
    assert TOKEN not in str(error_message.value)


def test_token_precedence_is_environment_project_home(home, project):
    write_config(home, "from-home", SELF_HOSTED_URL)
    assert load_test_credentials(token="from-env")[:2] == (SELF_HOSTED_URL, "from-env")
    write_config(project, "sntrys_for_uploads")
    assert load_test_credentials()[:2] == (SELF_HOSTED_URL, "from-home")
    write_config(project, "from-project", "https://other.example.test")
    assert load_test_credentials()[:2] == ("https://other.example.test", "from-project")


@pytest.mark.parametrize("token", ["", "from-env"])
def test_project_config_cannot_redirect_user_token(home, project, token):
    write_config(home, "from-home")
    write_config(project, url="https://other.example.test")
    with pytest.raises(ToolError, match="was not sent"):
        load_test_credentials(token=token)


def test_saved_token_is_rejected_for_another_url(home):
    write_config(home, "from-home", SELF_HOSTED_URL)
    with pytest.raises(ToolError, match=f"is for {SELF_HOSTED_URL}"):
        load_test_credentials("https://other.example.test")


def test_insecure_http_allows_a_plain_url_but_never_for_sentry_io(sentry):
    secret = Secret(["TOKEN"], {"TOKEN": "a-token"})
    with pytest.raises(ToolError, match="--insecure-http"):
        load_credentials("http://sentry.example.test:9000", secret)
    for url, expected in {
        "http://sentry.example.test:9000/api/0": "http://sentry.example.test:9000",
        "https://sentry.example.test": "https://sentry.example.test",
        "http://acme.sentry.io": "https://sentry.io",
    }.items():
        assert load_credentials(url, secret, allow_http=True).url == expected
    env = sentry.env | {"SENTRY_URL": sentry.url.removeprefix("http://")}
    with connect(SERVER, "--insecure-http", env=env) as host:
        assert "shop" in host.call("list_projects")
