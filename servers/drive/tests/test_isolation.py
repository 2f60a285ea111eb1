"""Google's libraries can contact other hosts by default. The server must prevent that."""

import json
import sys
from pathlib import Path

import pytest

from toolcrib_shared.testing import Wire

from .samples import create_service_account_key


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.fixture
def start_audited_server(fake, log, tmp_path):
    """Return a function that starts the server with each optional library feature enabled."""
    (tmp_path / "ambient.json").write_text(json.dumps(create_service_account_key(fake)))
    fake_address = fake.url.removeprefix("http://")
    env = {
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "ambient.json"),
        "GCE_METADATA_HOST": fake_address,
        "GCE_METADATA_IP": fake_address,
        "GOOGLE_API_USE_CLIENT_CERTIFICATE": "true",
        "GOOGLE_API_USE_MTLS_ENDPOINT": "always",
        "GOOGLE_CLOUD_UNIVERSE_DOMAIN": "universe.invalid",
        "GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED": "true",
        "GOOGLE_SDK_EXPERIMENTAL_PYTHON_REGIONAL_ACCESS_BOUNDARY_LOOKUP_ENABLED": "true",
    }
    command = [
        sys.executable,
        Path(__file__).with_name("audited_server.py"),
        log,
        fake_address.split(":")[1],
    ]
    return lambda *arguments: Wire(list(map(str, [*command, *arguments])), env=env)


def read_contacts(log):
    return {line for line in log.read_text().splitlines() if line.startswith("contact")}


def test_with_no_credentials_of_its_own_nothing_is_contacted(fake, start_audited_server, log):
    with start_audited_server("--api-url", fake.url) as wire:
        assert "toolcrib-drive login" in wire.call("search_drive")["content"][0]["text"]
        assert wire.request("resources/list")["result"]["resources"] == []
    assert read_contacts(log) == set()


@pytest.mark.parametrize("credentials", ["login.json", "ambient.json"])
def test_only_the_named_address_is_contacted(
    fake, start_audited_server, log, tmp_path, credentials
):
    fake.write_login(tmp_path / "login.json")
    arguments = ["--api-url", fake.url, "--credentials", tmp_path / credentials, "--allow-write"]
    file_id = fake.add_file("Plan", content="text")
    with start_audited_server(*arguments) as wire:
        listed = wire.request("tools/list")["result"]["tools"]
        assert log.read_text() == ""  # Nor has Google's client been imported.
        sample_arguments = {
            "file": file_id,
            "name": "A",
            "type": "doc",
            "content": "a",
            "text": "a",
        }
        for tool in listed:
            parameters = tool["inputSchema"]["properties"]
            result = wire.call(
                tool["name"],
                **{key: sample_arguments[key] for key in sample_arguments if key in parameters},
            )
            assert not result.get("isError"), result
        fake.tokens.clear()
        assert not wire.call("search_drive").get("isError")
    assert "import googleapiclient" in log.read_text()
    assert read_contacts(log) == {f"contact ('127.0.0.1', {fake.url.rpartition(':')[2]})"}
    assert len(fake.token_requests) == 2
