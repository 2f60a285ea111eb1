"""Sign-in, refresh and transport against `emulate`, an emulator of Google that others wrote."""

import json
import os
import socket
import subprocess
import time
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from toolcrib_drive import SERVER
from toolcrib_drive.api.oauth_login import get_login_path
from toolcrib_shared import ToolError
from toolcrib_shared.testing import connect, node, npm_install

from .fake import READ_SCOPE, WRITE_SCOPE
from .fake.store import FOLDER
from .samples import extract_content, extract_ids

USER = "user@example.com"
FOLDERS = [
    {
        "id": file_id,
        "name": file_id,
        "user_email": USER,
        "mime_type": FOLDER,
        "parent_ids": [parent],
    }
    for file_id, parent in [("allowed", "root"), ("inner", "allowed"), ("private", "root")]
]


@pytest.fixture(scope="module")
def google(tmp_path_factory):
    directory = tmp_path_factory.mktemp("emulate")
    seed = {"google": {"users": [{"email": USER, "name": "User"}], "drive_items": FOLDERS}}
    (directory / "seed.json").write_text(json.dumps(seed))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = npm_install("emulate@0.12.2") / "emulate" / "dist" / "index.js"
    options = ["--host", "127.0.0.1", "-p", str(port), "-s", "google", "--seed", "seed.json"]
    command = [node(), script, "start", *options]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
        try:
            while not _is_listening(port):
                assert process.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def login(google, tmp_path, monkeypatch):
    """Runs `login` with a browser whose user agrees. `form` changes what that browser sends."""
    monkeypatch.setenv("OAUTHLIB_INSECURE_TRANSPORT", "1")  # The emulator has no TLS.
    urls = {"auth_uri": f"{google}/o/oauth2/v2/auth", "token_uri": f"{google}/oauth2/token"}
    client = {"installed": {"client_id": "client", "client_secret": "client-secret", **urls}}
    (tmp_path / "client.json").write_text(json.dumps(client))

    def run_login(*flags, **form):
        auth_parameters = {}

        def visit_url(url):
            auth_parameters.update(parse_qsl(urlsplit(url).query))
            assert USER in httpx.get(url).text
            if "error" in form:
                return httpx.get(
                    auth_parameters["redirect_uri"],
                    params=form | {"state": auth_parameters["state"]},
                )
            agreed = httpx.post(f"{urls['auth_uri']}/callback", data=auth_parameters | consent)
            return httpx.get(agreed.headers["location"])

        consent = {"email": USER} | form
        with ThreadPoolExecutor(1) as pool:
            browser = SimpleNamespace(open=lambda url, **options: pool.submit(visit_url, url))
            monkeypatch.setattr(webbrowser, "get", lambda using=None: browser)
            arguments = ["--client-file", str(tmp_path / "client.json"), *flags]
            SERVER.commands["login"](SERVER.settings.parse(arguments, {}))
        return auth_parameters

    return run_login


def test_login_asks_only_to_read_and_saves_a_private_file(login, capsys):
    auth_parameters = login()
    assert (auth_parameters["scope"], auth_parameters["access_type"]) == (READ_SCOPE, "offline")
    assert auth_parameters["code_challenge_method"] == "S256"
    saved, printed = json.loads(get_login_path().read_text()), capsys.readouterr().out
    assert (saved["format"], saved["scopes"]) == (1, [READ_SCOPE])
    assert os.name == "nt" or get_login_path().stat().st_mode & 0o777 == 0o600
    assert "Signed in to read. " in printed
    assert saved["refresh_token"] not in printed


def test_login_is_refreshed_and_supports_reads_and_writes(login, google):
    assert login("--allow-write")["scope"] == f"{READ_SCOPE} {WRITE_SCOPE}"
    with connect(SERVER, "--api-url", google, "--allow-write") as host:
        new = {"name": "a.txt", "type": "file", "content": "Größe\n"}
        (outside,) = extract_ids(host.call("create_drive_file", **new, folder="private"))
    with connect(SERVER, "--api-url", google, "--allow-write", "--folder", "allowed") as host:
        (file_id,) = extract_ids(host.call("create_drive_file", **new))
        host.call("move_drive_file", file=file_id, folder="inner", name="b.txt")
        assert extract_ids(host.call("list_drive_folder", folder="inner")) == [file_id]
        assert extract_content(host.call("read_drive_file", file=file_id)) == "Größe\n"
        assert "No file" in host.refusal("read_drive_file", file=outside)


def test_revoked_login_asks_to_sign_in_again(login, google):
    login()
    token = json.loads(get_login_path().read_text())["refresh_token"]
    httpx.post(f"{google}/oauth2/revoke", data={"token": token}).raise_for_status()
    with connect(SERVER, "--api-url", google) as host:
        assert "Sign in again" in host.refusal("search_drive")


def test_declined_write_scope_saves_a_read_only_login(login, capsys):
    login("--allow-write", scope=READ_SCOPE)
    assert json.loads(get_login_path().read_text())["scopes"] == [READ_SCOPE]
    assert "Signed in to read. " in capsys.readouterr().out


@pytest.mark.parametrize(
    "form", [{"error": "access_denied"}, {"state": "another"}, {"scope": "email"}]
)
def test_failed_login_keeps_the_previous_login(login, form):
    login()
    before = get_login_path().read_bytes()
    with pytest.raises(ToolError, match=r"nothing was saved|no offline access"):
        login(**form)
    assert get_login_path().read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"web": {}}, "Desktop app"),
        ({"type": "service_account"}, "needs no login"),
        ({"installed": {"client_id": "a"}}, "has no client_secret"),
    ],
)
def test_wrong_client_file_type_is_rejected(tmp_path, content, message):
    (tmp_path / "client.json").write_text(json.dumps(content))
    settings = SERVER.settings.parse(["--client-file", str(tmp_path / "client.json")], {})
    with pytest.raises(ToolError, match=message):
        SERVER.commands["login"](settings)
