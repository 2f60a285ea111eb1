"""The official conformance suite, the Inspector, and the curl example in the docs."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from shared.tests.example_server import COMMAND as EXAMPLE_COMMAND

from toolcrib_cli.serve import SERVER as SERVE
from toolcrib_filesystem import SERVER
from toolcrib_shared.testing import command_of, node, npm_install, serve_http

# The scenarios that do not need the suite's own fixture tools.
LISTS = ["tools-list", "resources-list", "prompts-list"]
COMMON = [*LISTS, "dns-rebinding-protection"]
SCENARIOS = {
    "2025-11-25": [*COMMON, "server-initialize", "ping"],
    "2026-07-28": [
        *COMMON,
        *("caching", "http-header-validation", "sep-2164-resource-not-found", "server-stateless"),
        "server-sse-multiple-streams",  # Before this revision it needs a session.
    ],
}
NEED_FIXTURE_TOOLS = """server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
"""
# These run only if the server supports subscriptions, as the notes server does.
NEED_FIXTURE_TOOLS_WITH_SUBSCRIPTIONS = f"""{NEED_FIXTURE_TOOLS}
  - server-stateless:sep-2575-server-sends-prompts-list-changed-on-subscription
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
"""


@pytest.fixture(scope="module")
def packages():
    pinned = ["conformance@0.2.0-alpha.12", "inspector@2.19.0"]
    return npm_install(*(f"@modelcontextprotocol/{n}" for n in pinned)) / "@modelcontextprotocol"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    (directory / "a.txt").write_text("served")
    return directory


@pytest.fixture(scope="module")
def url(directory):
    with serve_http(SERVER, directory, "--no-auth") as running:
        yield running.url


@pytest.fixture(scope="module")
def serve_url(directory, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "toolcrib.toml"
    tables = (
        f"[servers.{name}]\nargs = ['{directory}']\n" for name in ("filesystem", "notes", "git")
    )
    config.write_text("".join(tables))
    env = {"TOOLCRIB_HOME": str(config.parent)}
    with serve_http(SERVE, "--config", config, "--no-auth", env=env) as running:
        yield running.url


@pytest.mark.parametrize(
    ("revision", "scenario"), [(r, s) for r, scenarios in SCENARIOS.items() for s in scenarios]
)
@pytest.mark.parametrize("url_fixture", ["url", "serve_url"])
def test_conformance(packages, request, url_fixture, tmp_path, revision, scenario):
    is_serve = url_fixture == "serve_url"
    baseline = NEED_FIXTURE_TOOLS_WITH_SUBSCRIPTIONS if is_serve else NEED_FIXTURE_TOOLS
    (tmp_path / "baseline.yml").write_text(baseline)
    run_scenario(packages, request.getfixturevalue(url_fixture), tmp_path, revision, scenario)


def test_completion_conformance(packages, tmp_path):
    with serve_http(EXAMPLE_COMMAND, "--no-auth") as running:  # It has the fixture prompt.
        for revision in SCENARIOS:
            run_scenario(packages, running.url, tmp_path, revision, "completion-complete")


def run_scenario(packages, url, tmp_path, revision, scenario):
    command = [node(), packages / "conformance/dist/index.js", "server", "--url", url]
    command += ["--scenario", scenario, "--spec-version", revision]
    command += ["--expected-failures", "baseline.yml"] if scenario == "server-stateless" else []
    completed = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    assert re.search(r"Passed: [1-9]", completed.stdout), completed.stdout


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_inspector(packages, url, directory, era, transport):
    def inspect(*arguments):
        command = [node(), packages / "inspector/clients/launcher/build/index.js", "--cli"]
        command += [url] if transport == "http" else command_of(SERVER, directory)
        env = os.environ | {"MCP_INSPECTOR_SECRET_STORE": "memory"}
        return json.loads(
            subprocess.check_output([*command, "--protocol-era", era, *arguments], env=env)
        )

    assert len(inspect("--method", "tools/list", "--strict")["tools"]) == len(
        SERVER.select_tools(SERVER.settings())
    )
    read = ["--method", "tools/call", "--tool-name", "read_text_file", "--tool-arg", "path=a.txt"]
    assert inspect(*read)["content"] == [{"type": "text", "text": "served"}]


@pytest.mark.linux
def test_documented_curl_request_lists_the_tools(url):
    page = (Path(__file__).parent.parent / "docs" / "protocol.md").read_text("utf-8")
    command = re.search(r"^curl .*?(?=\n```)", page, re.M | re.S)[0]
    response = subprocess.check_output(
        command.replace("http://127.0.0.1:8000/mcp", url), shell=True
    )
    assert json.loads(response)["result"].keys() >= {"tools", "resultType", "ttlMs", "cacheScope"}
