"""Each way to install gives a server that works outside the checkout. Needs the package index."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from toolcrib_shared.testing import Wire, build_minimal_env

ROOT = Path(__file__).parent.parent
SERVERS = sorted(path.parent.name for path in ROOT.glob("servers/*/pyproject.toml"))
FIRST_RELEASE = "d31d01bbcfb426e8d6ca55d363500b70bb868354"
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
# Taken before a test swaps HOME, where pip and uv find their settings and caches.
USER_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(
        ("VIRTUAL_ENV", "UV_PROJECT", "PYTHONPATH", "PYTEST_", "GIT_DIR", "GIT_INDEX")
    )
} | {"UV_PYTHON": os.path.realpath(sys.executable)}
pytestmark = pytest.mark.timeout(900)


def run_command(*command, cwd, env=USER_ENVIRONMENT):
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stdout[-8000:]}\n{result.stderr[-8000:]}"
    return result.stdout


def create_virtualenv(directory, *, with_pip=False):
    """Create a virtual environment in `directory`. Return its scripts directory."""
    run_command(
        "uv", "venv", "--no-project", *(["--seed"] if with_pip else []), "env", cwd=directory
    )
    return directory / "env" / SCRIPTS


def assert_reads_file(command, directory, env=None):
    (directory / "hello.txt").write_text("from outside")
    with Wire([*map(str, command), str(directory)], cwd=directory, env=env) as wire:
        assert wire.call("read_text_file", path="hello.txt")["content"][0]["text"] == "from outside"


def assert_lists_tools(command, directory):
    with Wire([str(command)], cwd=directory) as wire:
        assert wire.request("tools/list")["result"]["tools"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it would be if all of it were committed."""
    directory = tmp_path_factory.mktemp("repository")
    listed = run_command(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    )
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    env = USER_ENVIRONMENT | {"GIT_CONFIG_GLOBAL": os.devnull}
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        run_command("git", *step, cwd=directory, env=env)
    return directory


@pytest.fixture(scope="module")
def wheels(repository, tmp_path_factory):
    """By package. Each is built from its source archive, so that is tested too."""
    directory = tmp_path_factory.mktemp("dist")
    run_command("uv", "build", "--all-packages", "--out-dir", directory, cwd=repository)
    return {path.name.partition("-")[0]: path for path in directory.glob("*.whl")}


@pytest.fixture(scope="module")
def installed(wheels, tmp_path_factory):
    """The commands of a toolcrib that pip installed from its wheel, and that knows no checkout."""
    scripts = create_virtualenv(tmp_path_factory.mktemp("installed"), with_pip=True)
    run_command(scripts / "pip", "install", "--no-compile", wheels["toolcrib"], cwd=scripts)
    return scripts


def test_pip_installs_everything_from_a_git_url(repository, tmp_path):
    scripts = create_virtualenv(tmp_path, with_pip=True)
    run_command(
        scripts / "pip", "install", "--no-compile", f"git+{repository.as_uri()}", cwd=tmp_path
    )
    assert_reads_file([scripts / "toolcrib-filesystem"], tmp_path)
    assert "read_text_file(" in run_command(
        scripts / "toolcrib", "tools", "filesystem", cwd=tmp_path
    )


def test_pip_installs_everything_from_the_wheel(installed, tmp_path):
    assert_reads_file([installed / "toolcrib-filesystem"], tmp_path)
    for name in SERVERS:
        assert_lists_tools(installed / f"toolcrib-{name}", tmp_path)


def test_uvx_runs_one_server_from_a_git_url(repository, tmp_path):
    source = f"git+{repository.as_uri()}#subdirectory=servers/filesystem"
    command = ["uvx", "--from", source, "toolcrib-filesystem"]
    assert_reads_file(command, tmp_path, USER_ENVIRONMENT | {"TOOLCRIB_HOME": str(tmp_path)})


@pytest.mark.parametrize("from_git_url", [True, False])
def test_uv_installs_the_cli_with_only_the_chosen_servers(repository, tmp_path, from_git_url):
    prefix = f"git+{repository.as_uri()}#subdirectory=" if from_git_url else "./"
    env = USER_ENVIRONMENT | {
        "UV_TOOL_DIR": str(tmp_path),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
    }
    servers = [f"--with={prefix}servers/{name}" for name in ("filesystem", "git")]
    run_command("uv", "tool", "install", f"{prefix}cli", *servers, cwd=repository, env=env)
    assert not list(tmp_path.glob("toolcrib-cli/**/site-packages/googleapiclient"))

    def run_toolcrib(*argv):
        return run_command(tmp_path / "bin/toolcrib", *argv, cwd=tmp_path, env=build_minimal_env())

    assert "servers:\n  filesystem, git\n" in run_toolcrib("--help")
    assert run_toolcrib("--version").startswith("toolcrib 0.")
    (tmp_path / "hello.txt").write_text("from outside")
    run_toolcrib("add", "filesystem", ".")
    run_toolcrib("install", "cursor", "--all")
    run_toolcrib("install", "cursor", "filesystem", ".")
    assert "0 errors" in run_toolcrib("doctor", "cursor")
    output = run_toolcrib("call", "serve", "filesystem_read_text_file", "path=hello.txt")
    assert output == "from outside\n"


def iter_imports(package):
    """Yield every imported module, including lazy imports that start-up does not execute."""
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


@pytest.mark.parametrize("name", SERVERS)
def test_a_servers_wheel_needs_only_the_shared_wheel(name, wheels, tmp_path):
    scripts, package = create_virtualenv(tmp_path), f"toolcrib_{name.replace('-', '_')}"
    both = wheels["toolcrib_shared"], wheels[package]
    run_command("uv", "pip", "install", "--python", scripts.parent, *both, cwd=tmp_path)
    assert [path.stem for path in scripts.glob("toolcrib*")] == [f"toolcrib-{name}"]
    assert_lists_tools(scripts / f"toolcrib-{name}", tmp_path)
    project = tomllib.loads((ROOT / "servers" / name / "pyproject.toml").read_text("utf-8"))
    if extras := project["project"].get("optional-dependencies"):
        with_extras = both[0], f"{both[1]}[{','.join(extras)}]"
        run_command("uv", "pip", "install", "--python", scripts.parent, *with_extras, cwd=tmp_path)
    modules = set(iter_imports(ROOT / "servers" / name / "src"))
    needed = [module for module in modules if module.split(".")[0] not in sys.stdlib_module_names]
    run_command(scripts / "python", "-c", f"import {', '.join(needed)}", cwd=tmp_path)


def test_no_page_installs_toolcrib_from_an_index():
    by_name = re.compile(
        r"(?:pip install|pipx \w+|uvx|uv (?:add|tool \w+)) (?:--?\S+ )*['\"]?toolcrib"
    )
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("servers/*/README.md")]
    assert [page for page in pages if by_name.search(page.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("page_name", "expected_patterns"),
    [
        ("writing-a-server", ["ARR: Annual recurring", "claude-desktop +jargon +ok +3 tools"]),
        ("wrapping-an-api", ["get_ticket"]),
    ],
)
def test_tutorial_commands_and_code_run(installed, tmp_path, page_name, expected_patterns):
    page, directory, output = (ROOT / f"docs/{page_name}.md").read_text("utf-8"), tmp_path, ""
    for path, language, block in re.findall(
        r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", page, re.DOTALL
    ):
        if language == "python":
            (directory / path).write_text(block)
        for old, new in re.findall(
            r"^-(.*\n)\+(.*\n)", block if language == "diff" else "", re.MULTILINE
        ):
            (directory / path).write_text((directory / path).read_text().replace(old, new))
        for program, *argv in map(shlex.split, block.splitlines() if language == "sh" else []):
            if program == "cd":
                directory /= argv[0]
            elif program == "uv":
                # `uv run` in two steps, so that only uv sees the user's own home.
                run_command("uv", "sync", cwd=directory)
                command = [directory / ".venv" / SCRIPTS / argv[1], *argv[2:]]
                output += run_command(*command, cwd=directory, env=build_minimal_env())
            else:
                run_command(
                    installed / program if program == "toolcrib" else program, *argv, cwd=directory
                )
    assert all(re.search(pattern, output) for pattern in expected_patterns), output
    for check in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy", "src"]):
        run_command("uv", "run", *check, cwd=directory)


def test_new_project_records_the_source_commit(installed, repository, tmp_path):
    run_command(installed / "toolcrib", "new", "wiki", cwd=tmp_path)
    commit = run_command("git", "rev-parse", "HEAD", cwd=repository)
    assert (tmp_path / "wiki/vendor/VERSION").read_text().endswith(f"\ncommit {commit}")


def test_project_from_the_first_release_passes_its_tests_with_a_new_vendor(installed, tmp_path):
    if subprocess.run(["git", "cat-file", "-e", FIRST_RELEASE], cwd=ROOT).returncode:
        pytest.skip("needs the full git history")
    release, project = tmp_path / "release", tmp_path / "jargon"
    run_command("git", "archive", "-o", tmp_path / "release.zip", FIRST_RELEASE, cwd=ROOT)
    shutil.unpack_archive(tmp_path / "release.zip", release)
    python_path = os.pathsep.join(str(release / member / "src") for member in ("cli", "shared"))
    command = [installed / "python", "-c", "from toolcrib_cli.main import main; main()"]
    env = USER_ENVIRONMENT | {"PYTHONPATH": python_path}
    run_command(*command, "new", "jargon", cwd=tmp_path, env=env)
    assert not (project / "vendor/VERSION").exists()
    run_command("uv", "sync", cwd=project)
    run_command(installed / "toolcrib", "new", "upgrade", cwd=project)
    shutil.rmtree(project / "vendor")
    shutil.move(project / "upgrade/vendor", project)
    shutil.rmtree(project / "upgrade")
    for command in ("pytest -q", "python scripts/generate.py", "toolcrib tools jargon"):
        run_command("uv", "run", *command.split(), cwd=project)


def test_a_new_project_installs_with_pip_alone(installed, tmp_path):
    run_command(installed / "toolcrib", "new", "team-wiki", cwd=tmp_path)
    scripts = create_virtualenv(tmp_path, with_pip=True)
    parts = "./vendor/shared", "./vendor/cli", "."
    run_command(scripts / "pip", "install", "--no-compile", *parts, cwd=tmp_path / "team-wiki")
    assert "search_terms(" in run_command(scripts / "toolcrib", "tools", "team-wiki", cwd=tmp_path)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n == "filesystem" else pytest.mark.slow) for n in SERVERS]
)
def test_a_copy_of_a_server_passes_its_tests(name, installed, tmp_path):
    run_command(installed / "toolcrib", "new", "my-copy", "--from", name, cwd=tmp_path)
    run_command("uv", "run", "pytest", "-q", cwd=tmp_path / "my-copy")
    assert run_command("uv", "run", "toolcrib", "tools", "my-copy", cwd=tmp_path / "my-copy")
