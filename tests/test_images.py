"""Every image, built for real and called through its entry point.

As root, with Debian's buildah and mmdebstrap: `scripts/test -m slow tests/test_images.py`
"""

import importlib
import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

import psutil
import pytest
from benchmarks.harness import call_tool

from toolcrib_cli.discovery import list_server_names, load_server
from toolcrib_shared.testing import Wire, command_of, connect_url, serve_http

from . import container_parity as parity
from .buildah import ROOT, ImageStore

pytestmark = [pytest.mark.slow, pytest.mark.linux, pytest.mark.timeout(1800)]
USER_ID, OTHER_USER_ID = 4321, 4322  # Neither is in any image's /etc/passwd.
SERVER_BY_EXCLUSIVE_PACKAGE = {
    "pyromark": "notes",
    "pygithub": "github",
    "psycopg": "postgres",
    "google-api-python-client": "drive",
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("store")
    yield ImageStore(directory)
    shutil.rmtree(directory)


def change_owner(directory, user):
    subprocess.run(["chown", "-hR", f"{user}:{user}", directory], check=True)


def open_session(image, user, *arguments, **options):
    return Wire(image.build_run_command(*map(str, arguments), user=f"{user}:{user}", **options))


@pytest.mark.parametrize("name", list_server_names())
def test_image_passes_its_checks(store, name, tmp_path_factory, home, monkeypatch):
    """Run all checks in one test, so that only one image is on disk at a time."""
    checks = [check_image_contents, check_every_tool_as_unknown_user, check_http_transport]
    checks += {
        "filesystem": [check_owners_and_state, check_undo_stays_in_its_project],
        "git": [check_repository_of_another_owner, check_staging_without_user_config],
    }.get(name, [])
    with store.build_image(name) as image:
        for check in checks:
            check(image, name, tmp_path_factory.mktemp(name))
        if name in parity.SCRIPTS:
            check_unwritable_state_fails(image, tmp_path_factory.mktemp(name))
            parity.configure_user(home, monkeypatch)
            check_same_results_as_host(image, name, tmp_path_factory.mktemp(name), home)


def test_serve_image_gives_the_same_results_as_the_host(store, tmp_path, home, monkeypatch):
    parity.configure_user(home, monkeypatch)
    expected = run_on_host(tmp_path / "host", list(parity.SCRIPTS))
    with store.build_image("serve") as image:
        for project, expected_state in zip(
            parity.create_projects(tmp_path / "image"), expected, strict=True
        ):
            config, tables, mounts = tmp_path / "toolcrib.toml", [], {}
            for name in parity.SCRIPTS:
                arguments, volumes, env = parity.install_entry(home, name, project)
                tables.append(f"[servers.{name}]\nargs = {json.dumps(arguments)}\n")
                mounts |= volumes
            config.write_text("".join(tables))
            change_owner(project, USER_ID)
            options = {"mounts": mounts | {"/config.toml:ro": config}, "env": env}
            with open_session(image, USER_ID, "--config", "/config.toml", **options) as wire:
                for name in parity.SCRIPTS:
                    parity.run_script(wire, name, prefix=f"{name}_")
            assert parity.read_project(project) == expected_state


def test_extras_are_installed(store):
    with store.build_image("notes", extras="semantic") as image:
        command = image.build_run_command(
            "-c", "import model2vec", program="/opt/toolcrib/bin/python"
        )
        assert subprocess.run(command, stdin=subprocess.DEVNULL).returncode == 0


def run_on_host(directory, names):
    projects = parity.create_projects(directory)
    for project in projects:
        for name in names:
            with Wire(command_of(load_server(name), project), env=dict(os.environ)) as wire:
                parity.run_script(wire, name)
    return list(map(parity.read_project, projects))


def check_same_results_as_host(image, name, directory, home):
    """Run the entry that the installer writes, on two projects that share the state volume."""
    projects = parity.create_projects(directory / "image")
    initial_states = list(map(parity.read_project, projects))
    for project in projects:
        arguments, mounts, env = parity.install_entry(home, name, project)
        change_owner(project, USER_ID)
        assert run_check(image, *arguments, mounts=mounts, env=env).returncode == 0
        with open_session(image, USER_ID, *arguments, mounts=mounts, env=env) as wire:
            parity.run_script(wire, name)
    states = list(map(parity.read_project, projects))
    assert states == run_on_host(directory / "host", [name]) != initial_states
    assert parity.run_git(projects[0], "cat-file", "blob", "HEAD:model.bin").startswith("version ")


def run_check(image, *arguments, **options):
    command = image.build_run_command(*arguments, "--check", user=f"{USER_ID}:{USER_ID}", **options)
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def check_unwritable_state_fails(image, directory):
    for name in ("data", "state", "tmp"):
        (directory / name).mkdir(mode=0o755)
    subprocess.run(["git", "init", "-q", directory / "data"], check=True)
    for name in ("data", "tmp"):
        change_owner(directory / name, USER_ID)
    mounts = {f"/{path.name}": path for path in directory.iterdir()}
    process = run_check(image, "/data", mounts=mounts)
    assert process.returncode == 1 and "/state" in process.stderr, process.stdout


def check_undo_stays_in_its_project(image, name, directory):
    """Two projects are mounted at the same path, with one state volume."""
    first, second = projects = [directory / name for name in parity.PROJECT_NAMES]
    for project in projects:
        project.mkdir()
    (first / "notes.txt").write_text("first")
    change_owner(directory, USER_ID)
    start = partial(open_session, image, USER_ID, "/data")
    with start(mounts={"/data": first}) as wire:
        call_tool(wire, "delete_file", path="notes.txt")
    with start(mounts={"/data": second}) as wire:
        assert wire.call("undo_edit", path="notes.txt")["isError"]
    with start(mounts={"/data": first}) as wire:
        call_tool(wire, "undo_edit", path="notes.txt")
    assert (first / "notes.txt").read_text() == "first" and not any(second.iterdir())


def check_staging_without_user_config(image, name, directory):
    subprocess.run(["git", "init", "-q", directory], check=True)
    (directory / "maybe-ignored").write_text("untracked")
    change_owner(directory, USER_ID)
    with open_session(image, USER_ID, "/data", mounts={"/data": directory}) as wire:
        assert "--ignore-file" in wire.call("git_add", files=["."])["content"][0]["text"]
    assert "no author" in run_check(image, "/data", mounts={"/data": directory}).stderr


def check_image_contents(image, name, directory):
    assert image.config["User"] == "10001:10001" and "/state" in image.config["Volumes"]
    labels = image.config["Labels"]
    assert labels["org.opencontainers.image.title"] == f"toolcrib-{name}"
    assert labels["io.modelcontextprotocol.server.name"] == f"local/toolcrib-{name}"
    assert (image.root / "usr/share/zoneinfo/Asia/Tokyo").exists()
    for program in ("git", "git-lfs", "ssh"):
        assert (image.root / "usr/bin" / program).exists() is (name == "git")

    (packages,) = image.root.glob("opt/toolcrib/lib/python*/site-packages")
    installed = dict(
        path.stem.lower().replace("_", "-").rsplit("-", 1) for path in packages.glob("*.dist-info")
    )
    assert installed.pop("toolcrib-shared") and installed.pop(f"toolcrib-{name}")
    pins = re.findall(r"(\S+)==(\S+)", (ROOT / "docker/constraints.txt").read_text())
    assert installed.items() <= set(pins)
    assert {
        server for package, server in SERVER_BY_EXCLUSIVE_PACKAGE.items() if package in installed
    } <= {name}
    for source in packages.rglob("*.py"):
        assert any(source.parent.glob(f"__pycache__/{source.stem}.*.pyc")), source


def check_every_tool_as_unknown_user(image, name, directory):
    """Run the benchmark's workload, which also exercises lazily imported libraries."""
    case = importlib.import_module(f"benchmarks.cases.{name}")
    with case.open_workload(directory, 1) as workload:
        change_owner(directory, USER_ID)
        options = {"mounts": {directory: directory}, "env": workload.env}
        with open_session(image, USER_ID, *workload.arguments, **options) as wire:
            for tool, arguments in workload.steps:
                with allow_repository_owner():
                    arguments = arguments() if callable(arguments) else arguments
                change_owner(directory, USER_ID)
                assert call_tool(wire, tool, **arguments)
    assert {step.tool for step in workload.steps} == {tool.name for tool in load_server(name).tools}


@contextmanager
def allow_repository_owner():
    """Let the workload's set-up run git as root in a repository that USER_ID owns."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUDO_UID", str(USER_ID))
        yield


def check_http_transport(image, name, directory):
    assert "TOOLCRIB_HOST=0.0.0.0" in image.config["Env"]
    # The container has this machine's network, so it is kept to loopback.
    env = {"TOOLCRIB_AUTH_TOKEN": "a-token-for-tests", "TOOLCRIB_HOST": "127.0.0.1"}
    with serve_http(image.build_run_command(env=env)) as running:
        with connect_url(running.url, "a-token-for-tests") as host:
            assert host.tools()
        server = psutil.Process(running.process.pid).children(recursive=True)[-1]
        assert server.uids().real == 10001
        server.send_signal(signal.SIGTERM)
        assert running.process.wait(60) == 0


def check_owners_and_state(image, name, directory):
    """Each session is a new process that shares only the volumes with the one before."""
    for user in (USER_ID, OTHER_USER_ID):
        for file in ("edited", "deleted"):
            (directory / file).write_text("before")
        change_owner(directory, user)
        start = partial(open_session, image, user, "/data", mounts={"/data": directory})
        with start() as wire:
            call_tool(wire, "write_file", path="edited", content="after")
            result = call_tool(wire, "delete_file", path="deleted")
        assert (directory / "edited").stat().st_uid == user
        trashed_path = re.search(r"/state/(\S+/deleted)", result)[1]
        assert trashed_path.startswith(f"user-{user}/") and (image.state / trashed_path).exists()
        with start() as wire:
            call_tool(wire, "undo_edit", path="edited")
            call_tool(wire, "undo_edit", path="deleted")
        assert [path.read_text() for path in directory.iterdir()] == ["before", "before"]

    (directory / "edited").chmod(0o666)
    directory.chmod(0o777)
    for user in (10001, 0):
        with open_session(image, user, "/data", mounts={"/data": directory}) as wire:
            call_tool(wire, "write_file", path="edited", content=f"by {user}")
        assert (directory / "edited").stat().st_uid == OTHER_USER_ID


def check_repository_of_another_owner(image, name, directory):
    subprocess.run(["git", "init", "-q", directory], check=True)
    (directory / "new.txt").write_text("untracked")
    directory.chmod(0o755)
    with open_session(
        image, USER_ID, "/data", mounts={"/data": directory}
    ) as wire:  # Root owns it.
        assert "new.txt" in call_tool(wire, "git_status")
    # -G only prints the settings. For a user that it cannot look up, ssh stops before that.
    ssh = image.build_run_command("-G", "localhost", user=str(USER_ID), program="ssh")
    assert subprocess.run(ssh, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
