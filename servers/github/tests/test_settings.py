"""Hosts, tokens and toolsets."""

import json
import os
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from toolcrib_github import SERVER
from toolcrib_github.api.base_urls import get_rest_url, get_web_host
from toolcrib_shared import ToolError
from toolcrib_shared.testing import Wire, build_minimal_env, command_of, connect, node, npm_install

from .fake import FakeGitHub, Response


@pytest.mark.parametrize(
    ("host", "rest", "web"),
    [
        (None, "https://api.github.com", "github.com"),
        ("https://www.GitHub.com/", "https://api.github.com", "github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "acme.ghe.com"),
        ("git.example:8443", "https://git.example:8443/api/v3", "git.example:8443"),
        ("https://notgithub.com/api/v3", "https://notgithub.com/api/v3", "notgithub.com"),
    ],
)
def test_base_urls_are_derived_from_the_host(host, rest, web):
    assert (get_rest_url(None, host), get_web_host(rest)) == (rest, web)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--api-url", "http://git.example"], "must use https"),
        (["--gh-host", "http://git.example"], "must use https"),
        (["--repo", "site"], "OWNER/NAME"),
        (["--repo", ""], "--repo is blank"),  # An unset variable must not disable the allowlist.
        (["--toolsets", "isues"], "Did you mean issues?"),
    ],
)
def test_invalid_setting_fails_at_startup(arguments, message):
    with pytest.raises(ToolError, match=message):
        connect(SERVER, *arguments)


def test_enterprise_server_url_layout_is_supported():
    with FakeGitHub("/api/v3") as github:
        site = github.add_repository("acme/site", {".github/workflows/ci.yml": "x"})
        site.add_pull("A", "fix", {"a": "x"})
        env = {"GITHUB_HOST": github.url.removesuffix("/api/v3"), "GITHUB_TOKEN": github.token}
        with connect(SERVER, "--repo", "acme/site", env=env) as host:
            assert "Threads: 0 open" in host.call("get_pull_request", pull_number=1)
            assert "will soon show it" in host.call("run_workflow", workflow_id="ci.yml")


def test_missing_token_sends_no_request(github):
    with connect(SERVER, *github.arguments) as host:
        for tool in ("get_me", "list_issues"):
            assert "GITHUB_PERSONAL_ACCESS_TOKEN" in host.refusal(tool)
    assert github.exchanges == []


def test_token_is_redacted_from_results(host, site, github):
    site.add_issue("A", body=f"I pasted {github.token} by mistake")
    assert "I pasted [secret:credential:" in host.call("get_issue", issue_number=1)


@pytest.mark.skipif(os.name == "nt", reason="the gh stub is a shell script")
def test_token_is_read_from_gh(github, home, tmp_path, monkeypatch):
    stub, log = tmp_path / "gh", tmp_path / "log"
    stub.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\necho {github.token}\n')
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with connect(SERVER, *github.arguments) as host:
        assert "no GitHub token" in host.refusal("get_me") and not log.exists()
        (home / ".config" / "gh").mkdir(parents=True)
        (home / ".config" / "gh" / "hosts.yml").touch()
        assert "@developer" in host.call("get_me")
        github.inject_failure("GET /user", Response(403, {"message": github.token}))
        assert "[secret:credential:" in host.refusal("get_me")
    assert log.read_text() == f"auth token --hostname {github.url.removeprefix('http://')}\n"


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


@pytest.mark.parametrize("form", ["variable", "one line", "file saved on Windows"])
def test_github_app_token_is_fetched_and_renewed(github, site, key, tmp_path, form):
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    pem = key.private_bytes(*formats, serialization.NoEncryption()).decode()
    (tmp_path / "key.pem").write_text(pem, "utf-8-sig", newline="\r\n")
    env = {"GITHUB_APP_ID": "1", "GITHUB_APP_INSTALLATION_ID": "2"} | {
        "variable": {"GITHUB_APP_PRIVATE_KEY": pem},
        "one line": {"GITHUB_APP_PRIVATE_KEY": pem.replace("\n", "\\n")},
        "file saved on Windows": {"GITHUB_APP_PRIVATE_KEY_PATH": str(tmp_path / "key.pem")},
    }[form]
    github.app_public_key = key.public_key()
    with connect(SERVER, *github.arguments, "--repo", "acme/site", env=env) as host:
        results = host.at_once([("list_branches", {})] * 4)
        assert (
            not any(result.is_error for result in results)
            and len(github.list_requests("POST")) == 1
        )
        assert "A GitHub App at" in host.call("get_me")
        github.token = "revoked"
        assert "401" in host.refusal("list_branches")
        host.call("list_branches")


def test_invalid_app_setting_is_named(github):
    env = {"GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": "not a key at all"}
    with connect(SERVER, *github.arguments, env=env) as host:
        assert "incomplete" in host.refusal("get_me")
    with connect(SERVER, *github.arguments, env=env | {"GITHUB_APP_INSTALLATION_ID": "2"}) as host:
        assert "not an RSA private key" in host.refusal("get_me")


def list_tool_names(toolsets):
    settings = SERVER.settings.parse([], {"GITHUB_TOOLSETS": toolsets})
    return {tool.name for tool in SERVER.select_tools(settings)}


def test_toolsets_select_tools():
    assert "get_job_logs" in list_tool_names("") and "list_tags" not in list_tool_names("")
    assert list_tool_names("default, releases") == list_tool_names("") | list_tool_names("releases")
    assert list_tool_names("context,copilot") == {"get_me"}
    assert len(list_tool_names("security")) == 3 and len(list_tool_names("all")) == len(
        SERVER.tools
    )


def test_default_tool_list_is_within_budget():
    with Wire(command_of(SERVER)) as wire:
        listed = wire.request("tools/list")["result"]
    assert len(json.dumps(listed, separators=(",", ":"))) <= 20_000


def test_reference_server_arguments_are_accepted():
    packages = npm_install("@modelcontextprotocol/server-github@2025.4.8")
    program = packages / "@modelcontextprotocol" / "server-github" / "dist" / "index.js"
    with Wire([node(), str(program)]) as wire:
        listed = wire.request("tools/list")["result"]["tools"]
    reference_schemas = {tool["name"]: tool["inputSchema"] for tool in listed}
    kept = [tool for tool in SERVER.tools if tool.name in reference_schemas]
    assert len(kept) == 21
    for tool in kept:
        assert reference_schemas[tool.name]["properties"].keys() <= tool.schema["properties"].keys()
        assert set(tool.schema.get("required", ())) <= set(reference_schemas[tool.name]["required"])


def test_check_reports_user_and_permissions(github, site):
    command = command_of(SERVER, *github.arguments, "--repo", "acme/site", "--check")
    process = subprocess.run(
        command, capture_output=True, text=True, env=build_minimal_env(github.env)
    )
    assert "@developer" in process.stdout and "acme/site: read and push" in process.stdout
