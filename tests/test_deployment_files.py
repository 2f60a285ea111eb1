"""Validates the Docker, Compose, Kubernetes and GitHub files without an engine or a cluster."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from scripts.server_json import build_server_json
from servers.postgres.tests.cluster import primary

from toolcrib_cli.discovery import list_server_names, load_server
from toolcrib_shared.testing import conda_prefix, connect, serve_http

pytestmark = pytest.mark.linux
ROOT = Path(__file__).parent.parent
DOCKER, WORKFLOWS = ROOT / "docker", sorted(ROOT.glob(".github/workflows/*.yaml"))


def run_program(program, *arguments):
    directories = [sysconfig.get_path("scripts")]
    directories.append(str(conda_prefix("actionlint", "docker-compose", "kustomize") / "bin"))
    command = [shutil.which(program, path=":".join(directories)), *arguments]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def parse_settings(name, arguments, environment):
    """Parse with the server's own settings, which must declare each variable."""
    settings = load_server(name).settings
    known = {variable for field in settings.fields() for variable in field.source.env}
    assert {variable.removesuffix("_FILE") for variable in environment} <= known
    return settings.parse(arguments, environment)


@pytest.fixture
def fake_docker(tmp_path, monkeypatch):
    """Replace `docker info`, which prints $FAKE_DOCKER_INFO."""
    (program := tmp_path / "bin" / "docker").parent.mkdir()
    program.write_text('#!/bin/sh\necho "$FAKE_DOCKER_INFO"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


@pytest.fixture
def docker_directory(tmp_path, fake_docker):
    """Copy docker/ and run its `prepare` script."""
    generated_files = shutil.ignore_patterns("secrets", "data", ".env")
    directory = shutil.copytree(DOCKER, tmp_path / "docker", ignore=generated_files)
    subprocess.run([directory / "prepare"], check=True)
    return directory


@pytest.fixture
def compose(docker_directory):
    options = ["--file", docker_directory / "compose.yaml", "--profile", "*"]
    return json.loads(run_program("docker-compose", *options, "config", "--format", "json"))


def test_files_pass_linters_and_schemas():
    run_program("hadolint", DOCKER / "Dockerfile")
    run_program("actionlint", *WORKFLOWS)
    run_program("check-jsonschema", "--builtin-schema", "github-workflows", *WORKFLOWS)
    run_program("check-jsonschema", "--builtin-schema", "compose-spec", DOCKER / "compose.yaml")


def test_every_dependency_is_pinned_within_its_bounds():
    pins = dict(line.split("==") for line in (DOCKER / "constraints.txt").read_text().splitlines())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"]):
        if requirement.marker is None or requirement.marker.evaluate():
            pin = pins.get(canonicalize_name(requirement.name))
            assert pin and pin in requirement.specifier, f"run scripts/pin for {requirement}"


def test_compose_settings_parse_for_each_server(compose):
    services = {name: s for name, s in compose["services"].items() if name != "database"}
    assert services.keys() == set(list_server_names())
    for name, service in services.items():
        assert service["build"]["args"] == {"SERVER": name}
        assert service["ports"][0]["host_ip"] == "127.0.0.1"
        environment = service["environment"]
        assert environment.pop("TZ")
        settings = parse_settings(name, service["command"] or [], environment)
        assert settings.transport == "http" and list(settings.allowed_host) == [name]
        files = {value for variable, value in environment.items() if variable.endswith("_FILE")}
        assert files == {f"/run/secrets/{secret['source']}" for secret in service["secrets"]}


def test_health_check_fails_only_without_a_server(compose):
    _, *command = compose["services"]["filesystem"]["healthcheck"]["test"]
    with serve_http(load_server("filesystem")) as running:
        command[-1] = command[-1].replace("8000", str(httpx.URL(running.url).port))
        assert subprocess.run(command).returncode == 0
    assert subprocess.run(command, capture_output=True).returncode == 1


def test_prepare_keeps_existing_secrets(docker_directory):
    before = {path: path.read_text() for path in (docker_directory / "secrets").iterdir()}
    subprocess.run([docker_directory / "prepare"], check=True)
    assert {path: path.read_text() for path in before} == before
    assert re.fullmatch("[0-9a-f]{64}\n", before[docker_directory / "secrets" / "auth-token"])
    assert (docker_directory / "secrets").stat().st_mode & 0o077 == 0


def test_prepare_copies_the_users_git_settings_and_time_zone(docker_directory, home):
    shutil.rmtree(docker_directory / "data")
    (docker_directory / ".env").write_text("FILES=/files")
    (home / "ignore").write_text("*.local\n")
    (home / ".gitconfig").write_text(
        "[user]\nname = A B\n[core]\nautocrlf = input\nexcludesFile = ~/ignore\n[x]\ntoken = t\n"
    )
    env = {"TZ": "Asia/Tokyo", "FAKE_DOCKER_INFO": "Debian [name=rootless]"}
    env["GIT_CONFIG_NOSYSTEM"] = "1"
    subprocess.run([docker_directory / "prepare"], check=True, env=os.environ | env)
    assert (docker_directory / ".env").read_text() == "FILES=/files\nUSER_IDS=0:0\nTZ=Asia/Tokyo\n"
    git_config = docker_directory / "data/git-config"
    assert (git_config / "ignore").read_text() == "*.local\n"
    listing = subprocess.check_output(["git", "config", "-l", "-f", git_config / "config"])
    assert listing == b"core.autocrlf=input\nuser.name=A B\n"


def test_compose_does_not_own_the_volume_of_host_entries(compose):
    assert "toolcrib-state" not in {volume["name"] for volume in compose["volumes"].values()}


def test_scripts_are_checked_out_with_lf_despite_autocrlf(tmp_path):
    repo = tmp_path / "repo"
    subprocess.run(["git", "init", "-q", repo], check=True)
    for path in (ROOT / ".gitattributes", DOCKER / "prepare"):
        shutil.copy(path, repo)
    subprocess.run(["git", "-C", repo, "add", "."], check=True)
    checkout = ["-c", "core.autocrlf=true", "cat-file", "--filters", ":prepare"]
    assert b"\r" not in subprocess.check_output(["git", "-C", repo, *checkout])


def test_sample_database_role_is_read_only(docker_directory, monkeypatch):
    secrets = docker_directory / "secrets"
    monkeypatch.setenv("READER_PASSWORD_FILE", str(secrets / "database-reader-password"))
    with primary(18) as cluster:
        cluster.create("shop", (DOCKER / "sample-database.sql").read_text())
        url = (secrets / "database-url").read_text().strip()
        url = url.replace("@database/", f"@127.0.0.1:{cluster.port}/")
        with connect(load_server("postgres"), env={"DATABASE_URL": url}) as host:
            assert "1000" in host.call("query", sql="SELECT count(*) FROM orders")
        with psycopg.connect(url, autocommit=True) as reader:
            reader.execute("SET default_transaction_read_only = off")
            for sql in (
                "DELETE FROM orders",
                "TABLE staff_logins",
                "CREATE TABLE t ()",
                "CREATE TEMPORARY TABLE t ()",
            ):
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    reader.execute(sql)


def test_kubernetes_objects_match_schemas_and_settings(tmp_path):
    (manifest := tmp_path / "all.yaml").write_text(
        run_program("kustomize", "build", DOCKER / "kubernetes")
    )
    objects = {item["kind"]: item for item in yaml.safe_load_all(manifest.read_text())}
    report = run_program("kubernetes-validate", "--strict", manifest)
    assert report.count(" passed ") == manifest.read_text().count("\nkind: ")
    (container,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    settings = parse_settings("filesystem", container["args"], objects["ConfigMap"]["data"])
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert objects["Ingress"]["spec"]["ingressClassName"]
    assert settings.port == container["ports"][0]["containerPort"]
    assert httpx.URL(settings.public_url).host == objects["Ingress"]["spec"]["rules"][0]["host"]


@pytest.mark.parametrize("name", list_server_names())
def test_registry_entry_matches_its_server(name):
    server = load_server(name)
    entry = build_server_json(server, "owner/toolcrib", f"images.example/{server.command}:0.1.0")
    (package,) = entry["packages"]
    assert entry["name"] == f"io.github.owner/toolcrib-{name}"
    assert len(entry["description"]) <= 100  # The registry's limit.
    arguments = [argument["value"] for argument in package.get("packageArguments", [])]
    assert arguments == ["/data"] or name not in ("filesystem", "notes", "git")
    parse_settings(name, arguments, {v["name"]: "" for v in package["environmentVariables"]})
