"""Bundles pass the official `mcpb` tool, and start as Claude Desktop starts them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from toolcrib_cli.discovery import list_server_names, load_server
from toolcrib_cli.manifests import build_bundle_manifest
from toolcrib_shared.testing import Wire, node, npm_install

ROOT = Path(__file__).parent.parent
# Captured before a test replaces HOME, where uv finds its settings and cache.
USER_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("UV_PROJECT")
} | {"UV_PYTHON": os.path.realpath(sys.executable)}
EXPAND_CONFIG = """
    const {getMcpConfigForManifest} = await import(process.argv[1]);
    const options = {systemDirs: {}, pathSeparator: "/", ...JSON.parse(process.argv[2])};
    console.log(JSON.stringify(await getMcpConfigForManifest(options) ?? null));
"""
pytestmark = pytest.mark.timeout(900)


def run_command(*command):
    result = subprocess.run(command, env=USER_ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def mcpb():
    return npm_install("@anthropic-ai/mcpb@2.1.2") / "@anthropic-ai/mcpb/dist"


def unpack_bundle(mcpb, name, directory):
    run_command(sys.executable, ROOT / "scripts/bundle.py", name, "--output", directory)
    extension, cli = directory / "Claude Extensions" / name, mcpb / "cli/cli.js"
    run_command(node(), cli, "unpack", directory / f"toolcrib-{name}.mcpb", extension)
    run_command(node(), cli, "validate", extension / "manifest.json")
    return extension


def start_bundle(mcpb, extension, user_config):
    options = {
        "manifest": json.loads((extension / "manifest.json").read_text("utf-8")),
        "extensionPath": str(extension),
        "userConfig": user_config,
    }
    script = ["--input-type=module", "-e", EXPAND_CONFIG, (mcpb / "index.js").as_uri()]
    config = json.loads(run_command(node(), *script, json.dumps(options)))
    env = USER_ENVIRONMENT | {"TOOLCRIB_HOME": os.environ["TOOLCRIB_HOME"]} | config["env"]
    return Wire([config["command"], *config["args"]], env=env, cwd=Path(extension.anchor))


@pytest.mark.parametrize("name", list_server_names())
def test_manifest_is_valid(mcpb, name, tmp_path):
    manifest = build_bundle_manifest(load_server(name))
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (entry_point := tmp_path / manifest["server"]["entry_point"]).parent.mkdir()
    entry_point.touch()
    run_command(node(), mcpb / "cli/cli.js", "validate", tmp_path / "manifest.json")


def test_filesystem_bundle_applies_its_settings(mcpb, tmp_path):
    extension = unpack_bundle(mcpb, "filesystem", tmp_path)
    directories = [tmp_path / "my files", tmp_path / "Smith, Jones"]
    for directory in directories:
        directory.mkdir()
        (directory / "a.txt").write_text(directory.name)
    user_config = {"dirs": list(map(str, directories))}
    with start_bundle(mcpb, extension, user_config) as wire:
        for directory in directories:
            result = wire.call("read_text_file", path=str(directory / "a.txt"))
            assert result["content"][0]["text"] == directory.name
        assert not wire.call("write_file", path=str(directory / "b"), content="").get("isError")
    user_config |= {"deny": "*.log, *.txt", "read_only": True, "read_only_dir": ""}
    with start_bundle(mcpb, extension, user_config) as wire:
        assert wire.call("read_text_file", path=str(directory / "a.txt"))["isError"]
        tools = wire.request("tools/list")["result"]["tools"]
        assert "write_file" not in [tool["name"] for tool in tools]


@pytest.mark.slow
@pytest.mark.parametrize("name", list_server_names())
def test_bundle_starts_with_optional_settings_blank(mcpb, name, tmp_path):
    extension = unpack_bundle(mcpb, name, tmp_path)
    user_config = {
        key: [str(tmp_path)] if schema.get("multiple") else "a-sample-credential"
        for key, schema in build_bundle_manifest(load_server(name))["user_config"].items()
        if schema.get("required")
    }
    with start_bundle(mcpb, extension, user_config) as wire:
        assert wire.request("tools/list")["result"]["tools"]
