"""The servers and the installer on Windows CPython, under Wine."""

import re
import shutil

import pytest
from servers.postgres.tests.cluster import primary

from toolcrib_cli.discovery import list_server_names
from toolcrib_shared.testing import Wire

from .wine.environment import REQUIRED_COMMANDS, start_wine, to_windows_path

pytestmark = [
    pytest.mark.slow,
    pytest.mark.linux,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(
        not all(map(shutil.which, REQUIRED_COMMANDS)),
        reason="needs Debian's wine, wine64 and binutils-mingw-w64-x86-64",
    ),
]


@pytest.fixture(scope="module")
def wine():
    with start_wine() as wine:
        yield wine


def get_result_text(wire, tool, **arguments):
    result = wire.call(tool, **arguments)
    assert not result.get("isError"), result
    return result["content"][0]["text"]


@pytest.mark.parametrize(
    "path", ["shared", "servers/filesystem", "servers/notes", "cli", "tests/test_http.py"]
)
def test_suite_passes(wine, path):
    options = ("-q", "--tb=short", "-p", "no:cacheprovider", "-p", "tests.wine.plugin")
    output = wine.run_command("python", "-m", "pytest", *options, path)
    print(summary := output.splitlines()[-1])
    assert re.search(r"\d+ passed", summary)


def test_every_test_module_imports(wine):
    wine.run_command("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--collect-only")


@pytest.mark.parametrize("name", list_server_names())
def test_server_starts_and_lists_its_tools(wine, name):
    with Wire(wine.build_command(f"toolcrib-{name}"), env=wine.env) as wire:
        assert wire.request("tools/list")["result"]["tools"]


def test_postgres_queries_rejects_writes_and_exports(wine, tmp_path):
    with primary(15) as cluster:
        cluster.run("CREATE TABLE towns AS SELECT 'Plzeň' AS name")
        arguments = cluster.url(), "--export-dir", to_windows_path(tmp_path)
        with Wire(wine.build_command("toolcrib-postgres", *arguments), env=wine.env) as wire:
            assert "Plzeň" in get_result_text(wire, "query", sql="SELECT * FROM towns")
            assert "name" in get_result_text(wire, "describe_table", table="towns")
            assert wire.call("query", sql="DELETE FROM towns")["isError"]
            get_result_text(wire, "export_query", sql="TABLE towns", path="towns.csv")
    assert (tmp_path / "towns.csv").read_text("utf-8-sig").split() == ["name", "Plzeň"]


def test_installer_writes_to_appdata_and_the_entry_starts(wine, tmp_path):
    (tmp_path / "my files").mkdir()
    directories = {"APPDATA": "roaming", "LOCALAPPDATA": "local", "USERPROFILE": "home"}
    # Wine resets these variables for each new Unix process, so set them on the Windows side.
    env = {name: to_windows_path(tmp_path / path) for name, path in directories.items()}
    env["TOOLCRIB_HOME"] = to_windows_path(tmp_path / "toolcrib")
    script = f"import os; os.environ.update({env!r}); from toolcrib_cli.main import main; main()"

    def run_toolcrib(*argv):
        return wine.run_command("python", "-c", script, *argv, cwd=tmp_path)

    run_toolcrib("add", "filesystem", "my files")
    run_toolcrib("install", "claude-desktop", "--all")
    run_toolcrib("install", "goose", "filesystem", "my files")
    assert (tmp_path / "roaming/Claude/claude_desktop_config.json").is_file()
    assert (tmp_path / "roaming/Block/goose/config/config.yaml").is_file()
    output = run_toolcrib("doctor")
    assert len(re.findall(r" ok +\d+ tools", output)) == 2 and "my files" in output


def test_change_set_is_all_old_or_all_new_after_a_crash_at_any_mutation(wine, tmp_path):
    old = {"edited": b"edited", "deleted": b"deleted", "dir/inner": b"inner"}
    new = {"edited": b"new", "made/file": b"created", "moved/inner": b"inner"}
    recover = "from toolcrib_shared.files import *; print(Writer(Gate(['.'])).recover())"

    def read_tree(root):
        return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}

    partial_count = 0
    for fatal_call in range(1, 50):
        (root := tmp_path / str(fatal_call)).joinpath("dir").mkdir(parents=True)
        for name, content in old.items():
            (root / name).write_bytes(content)
        arguments = "-m", "tests.wine.crash_driver", to_windows_path(root), fatal_call
        output = wine.run_command("python", *arguments)
        partial_count += read_tree(root) not in (old, new)
        wine.run_command("python", "-c", recover, cwd=root)
        assert read_tree(root) in (old, new), fatal_call
        if "finished" in output:
            break
    assert read_tree(root) == new and partial_count > 2
