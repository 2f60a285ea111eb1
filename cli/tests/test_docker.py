import csv
import os
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from toolcrib_cli.hosts.docker.mounts import to_container_path

from .helpers import open_host_config, read_launch_command, update_entry

pytestmark = pytest.mark.linux


@pytest.fixture(autouse=True)
def docker(tmp_path, monkeypatch):
    (program := tmp_path / "bin" / "docker").parent.mkdir()
    program.write_text(
        f"#!{sys.executable}\n{Path(__file__).with_name('fake_docker.py').read_text()}"
    )
    program.chmod(0o755)
    program.with_name("git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"):
        monkeypatch.delenv(name, raising=False)
    return program


def get_flag_values(launch, flag):
    return [value for argument, value in pairwise(launch.arguments) if argument == flag]


def test_docker_entry_mounts_directories_and_the_state_volume(run_cli, work_directory, docker):
    for name in ('a, "b"', "kept"):
        (work_directory / name).mkdir()
    run_cli("install", "cursor", "filesystem", 'a, "b"', "--read-only-dir", "kept", "--docker")
    launch, quoted_directory, read_only_directory = (
        read_launch_command("cursor", "filesystem"),
        work_directory / 'a, "b"',
        work_directory / "kept",
    )
    assert launch.command == str(docker) and launch.env == {}
    assert list(csv.reader(get_flag_values(launch, "--mount"))) == [
        ["type=volume", "source=toolcrib-state", "target=/state"],
        ["type=bind", f"source={quoted_directory}", f"target={quoted_directory}"],
        ["type=bind", f"source={read_only_directory}", f"target={read_only_directory}", "readonly"],
    ]
    assert get_flag_values(launch, "--user") == [f"{os.getuid()}:{os.getgid()}"]
    assert get_flag_values(launch, "--pull") == ["never"]
    assert get_flag_values(launch, "--env") == ["TZ=Asia/Tokyo"]
    assert launch.arguments[-4:] == [
        "toolcrib-filesystem",
        str(quoted_directory),
        "--read-only-dir",
        str(read_only_directory),
    ]
    assert "ok" in run_cli("doctor").out


def test_docker_secret_is_mounted_read_only_and_survives_reinstall(run_cli, monkeypatch):
    monkeypatch.setenv("SENTRY_ACCESS_TOKEN", "a-sample-token")
    run_cli("install", "codex", "sentry", "--docker")
    monkeypatch.delenv("SENTRY_ACCESS_TOKEN")
    update_entry("codex", "sentry", env={"DOCKER_CONTEXT": "mine"})
    assert "up to date" in run_cli("install", "codex", "sentry", "--docker").out
    launch = read_launch_command("codex", "sentry")
    (path,) = (
        pair.removeprefix("SENTRY_ACCESS_TOKEN_FILE=")
        for pair in get_flag_values(launch, "--env")
        if "TOKEN" in pair
    )
    assert f"type=bind,source={path},target={path},readonly" in launch.arguments
    assert Path(path).read_text() == "a-sample-token"
    assert "a-sample-token" not in open_host_config("codex").path.read_text()


def test_docker_entry_translates_deny_rules_and_denies_app_directories(run_cli, home):
    run_cli("install", "cursor", "filesystem", "~", "--deny", "~/diary", "--read-only", "--docker")
    launch = read_launch_command("cursor", "filesystem")
    app_directories = [
        str(home / "toolcrib" / content_type) for content_type in ("config", "state", "cache")
    ]
    assert get_flag_values(launch, "--deny") == [str(home / "diary"), *app_directories]
    assert get_flag_values(launch, "--mount")[1].endswith(",readonly")


def test_docker_reports_invalid_mounts_and_missing_image_or_executable(
    run_cli, run_failing_cli, docker
):
    assert "Create it first" in run_failing_cli(
        "install", "cursor", "filesystem", "gone", "--docker"
    )
    assert "cannot mount /" in run_failing_cli("install", "cursor", "filesystem", "/", "--docker")
    assert "needs a directory" in run_failing_cli("install", "cursor", "filesystem", "--docker")
    assert "saved login" in run_failing_cli("install", "cursor", "drive", "--docker")
    run_cli("install", "cursor", "filesystem", ".", "--docker")
    update_entry(
        "cursor",
        "filesystem",
        args=[*read_launch_command("cursor", "filesystem").arguments[:-2], "toolcrib-x"],
    )
    assert "has the image toolcrib-x" in run_failing_cli("doctor")
    docker.unlink()
    assert "not on the PATH" in run_failing_cli("install", "cursor", "git", "--docker")


def list_bind_sources(launch):
    mounts = csv.reader(get_flag_values(launch, "--mount"))
    return [fields[1].removeprefix("source=") for fields in mounts if fields[0] == "type=bind"]


def run_git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def test_git_entry_carries_identity_ignore_file_and_line_endings(run_cli, home, work_directory):
    run_git("init", "repo")
    (work_directory / "repo/sub").mkdir()
    (home / "ignore").write_text("*.local\n")
    (home / ".gitconfig").write_text(
        "[user]\nname = Maintainer\nemail = m@example.com\n"
        "[core]\nautocrlf = input\nexcludesFile = ~/ignore\n[github]\ntoken = not-needed\n"
    )
    run_cli("install", "cursor", "git", "-r", "repo/sub", "--trust", "~", "--docker")
    launch = read_launch_command("cursor", "git")
    assert list_bind_sources(launch) == [str(work_directory / "repo"), str(home / "ignore")]
    assert get_flag_values(launch, "--git-config") == [
        *("user.name=Maintainer", "user.email=m@example.com", "core.autocrlf=input")
    ]
    assert get_flag_values(launch, "--ignore-file") == [str(home / "ignore")]
    assert "ok" in run_cli("doctor").out


def test_git_entry_that_could_not_commit_is_rejected(run_cli, run_failing_cli, work_directory):
    install = ("install", "cursor", "git", ".", "--docker")
    assert "no git repository" in run_failing_cli(*install)
    run_git("init", "first"), run_git("init", "second")
    assert "no author" in run_failing_cli(*install)
    run_cli(*install, "--read-only")
    for key, value in (("user.name", "A"), ("user.email", "a@b"), ("commit.gpgSign", "true")):
        run_git("config", "--global", key, value)
    assert "signing key" in run_failing_cli(*install)
    (work_directory / "work.config").write_text("[user]\nemail = work@b\n")
    run_git("config", "--global", "includeIf.gitdir:second/.path", work_directory / "work.config")
    assert "user.email differently" in run_failing_cli(*install)


def test_reinstall_keeps_the_users_options_and_drops_old_mounts(run_cli, work_directory):
    for name in ("old", "new"):
        (work_directory / name).mkdir()
    run_cli("install", "cursor", "filesystem", "old", "--docker")
    added = ["-v", "/a:/b:ro", "--mount", "type=bind,src=/c,dst=/d", "--memory=1g", "--user", "7:7"]
    _, *arguments = read_launch_command("cursor", "filesystem").arguments
    update_entry("cursor", "filesystem", args=["run", *added, "-e", "AGENT=/d", *arguments])
    run_cli("install", "cursor", "filesystem", "new", "--docker")
    launch = read_launch_command("cursor", "filesystem")
    assert launch.arguments[-len(added) - 2 : -2] == added and "AGENT=/d" in launch.arguments
    assert get_flag_values(launch, "--user") == ["7:7"]
    assert str(work_directory / "old") not in " ".join(launch.arguments)
    assert "up to date" in run_cli("install", "cursor", "filesystem", "new", "--docker").out


def test_rootless_engine_runs_the_container_as_its_root(run_cli, monkeypatch):
    monkeypatch.setattr(os, "getgid", lambda: 1000)
    monkeypatch.setenv("FAKE_DOCKER_INFO", '{"SecurityOptions":["name=rootless"]}')
    run_cli("install", "cursor", "filesystem", ".", "--docker")
    assert get_flag_values(read_launch_command("cursor", "filesystem"), "--user") == ["0:0"]


def test_connection_files_are_mounted(run_cli, run_failing_cli, work_directory, monkeypatch):
    certificates = [work_directory / name for name in ("root ca.pem", "client.pem", "bundle.pem")]
    for path in certificates:
        path.touch()
    url = f"postgresql://u:hunter2@db.invalid/shop?sslrootcert={work_directory}/root%20ca.pem"
    monkeypatch.setenv("PGSSLCERT", str(certificates[1]))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates[2]))
    run_cli("install", "cursor", "postgres", url, "--docker")
    run_cli("install", "cursor", "sentry", "--docker")
    launches = (read_launch_command("cursor", name) for name in ("postgres", "sentry"))
    assert {path for launch in launches for path in list_bind_sources(launch)} > {
        *map(str, certificates)
    }
    for url, reason in (("db.invalid/a?sslrootcert=ca.pem", "absolute"), ("/a", "has no host")):
        assert reason in run_failing_cli(
            "install", "cursor", "postgres", f"postgresql://{url}", "--docker"
        )


@pytest.mark.parametrize(
    "url", ["postgresql://u:p@localhost:5432/a", "postgresql://[::1]/a", "host=127.0.0.1 dbname=a"]
)
def test_loopback_url_gets_the_host_network_or_an_error(run_cli, run_failing_cli, monkeypatch, url):
    install = ("install", "cursor", "postgres", url, "--docker")
    run_cli(*install)
    assert "--network=host" in read_launch_command("cursor", "postgres").arguments
    monkeypatch.setenv("FAKE_DOCKER_INFO", '{"OperatingSystem":"Docker Desktop"}')
    assert "Use host.docker.internal" in run_failing_cli(*install)


def test_saved_secrets_inside_a_mount_are_covered(run_cli, home):
    (home / "toolcrib/config").mkdir(parents=True, exist_ok=True)
    for _ in range(2):
        run_cli("install", "cursor", "filesystem", "~", "--docker")
    mounts = get_flag_values(read_launch_command("cursor", "filesystem"), "--mount")
    assert mounts[2:] == [f"type=tmpfs,target={home / 'toolcrib/config'}"]


def test_to_container_path_converts_windows_paths():
    assert to_container_path("C:\\Users\\me\\My Notes") == "/c/Users/me/My Notes"
    assert to_container_path("\\\\nas\\share\\docs") == "/nas/share/docs"
