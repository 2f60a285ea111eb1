"""What `toolcrib new` writes. tests/test_packaging.py installs such projects and runs them."""

import re
import shutil
import sys
import tomllib
from importlib import import_module

import pytest

from toolcrib_cli.discovery import list_server_names, load_server
from toolcrib_cli.reference import server_reference, with_reference
from toolcrib_cli.scaffold.markdown_links import relocate_links
from toolcrib_cli.scaffold.templates import find_template_root
from toolcrib_shared.testing.contract import tools_snapshot


@pytest.mark.parametrize("original", [None, *list_server_names()])
def test_new_renames_every_reference_to_the_original_package(run_cli, work_directory, original):
    run_cli("new", "team-wiki", *(["--from", original] if original else []))
    directory, old = work_directory / "team-wiki", original or "starter"
    project = tomllib.loads((directory / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["scripts"] == {"toolcrib-team-wiki": "toolcrib_team_wiki:SERVER.main"}
    assert project["entry-points"]["toolcrib.servers"] == {"team-wiki": "toolcrib_team_wiki:SERVER"}
    assert 'name="team-wiki"' in (directory / "src/toolcrib_team_wiki/server.py").read_text("utf-8")
    assert 'ENTRYPOINT ["toolcrib-team-wiki"]' in (directory / "Dockerfile").read_text("utf-8")
    for path in (
        *directory.glob("src/**/*.py"),
        *directory.glob("tests/**/*.py"),
        directory / "README.md",
    ):
        assert not re.search(rf"toolcrib[-_]{old}(?![\w-])", path.read_text("utf-8")), path
    assert not list(directory.rglob("__pycache__"))


def test_readme_has_a_development_section(run_cli, work_directory):
    run_cli("new", "wiki")
    readme = (work_directory / "wiki" / "README.md").read_text("utf-8")
    headings = re.findall(r"(?m)^##? (.*)", readme)
    assert headings == ["toolcrib-wiki", "Development", "Usage", "Reference"]
    assert "](vendor/docs/library.md)" in readme


@pytest.mark.parametrize("original", [None, *list_server_names()])
def test_readme_and_vendored_docs_have_no_broken_links(run_cli, work_directory, original):
    run_cli("new", "wiki", *(["--from", original] if original else []))
    project, link_count = work_directory / "wiki", 0
    for page in (project / "README.md", *project.glob("vendor/docs/**/*.md")):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
        for path in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / path).exists(), f"{page}: {path}"
            link_count += 1
    assert link_count > 20


def test_relocate_links_rewrites_copied_targets_and_unlinks_the_rest():
    destinations = {"servers/a/README.md": "README.md", "docs/b.md": "vendor/docs/b.md"}
    unchanged = " `[d](e.md)` [f](#g) [h](https://example.com)"
    page = "[`b`](../../docs/b.md#c), [git](../git/README.md#limits)" + unchanged
    assert relocate_links(page, "servers/a/README.md", destinations) == (
        "[`b`](vendor/docs/b.md#c), git (`servers/git/README.md` in the toolcrib repository)"
        + unchanged
    )


def test_dockerfile_installs_the_declared_system_packages(run_cli, work_directory):
    run_cli("new", "scm", "--from", "git")
    run_cli("new", "wiki")
    packages = load_server("git").system_packages
    assert "git" in packages
    assert " ".join(packages) in (work_directory / "scm" / "Dockerfile").read_text()
    assert "apt-get" not in (work_directory / "wiki" / "Dockerfile").read_text()


def test_new_inside_a_checkout_adds_a_workspace_member(run_cli, work_directory, monkeypatch):
    for part in ("cli", "shared", "servers"):
        shutil.copytree(
            find_template_root() / part,
            work_directory / part,
            ignore=shutil.ignore_patterns("__py*"),
        )
    shutil.copy(find_template_root() / "pyproject.toml", work_directory)
    monkeypatch.chdir(work_directory / "shared")
    assert "scripts/generate wiki" in run_cli("new", "wiki").out
    member = {path.name for path in (work_directory / "servers" / "wiki").iterdir()}
    assert member == {"README.md", "pyproject.toml", "src", "tests"}
    root = tomllib.loads((work_directory / "pyproject.toml").read_text("utf-8"))
    assert root["project"]["scripts"]["toolcrib-wiki"] == "toolcrib_wiki:SERVER.main"


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["My_Server"], "lowercase letters"),
        (["../up"], "lowercase letters"),
        (["shared"], "already exists"),
        (["git"], "already exists"),
        (["taken"], "taken already exists"),
        (["mine", "--from", "filesytem"], "Did you mean filesystem?"),
    ],
)
def test_invalid_arguments_write_nothing(run_failing_cli, work_directory, argv, message):
    (work_directory / "taken").mkdir()
    assert message in run_failing_cli("new", *argv)
    assert [path.name for path in work_directory.rglob("*")] == ["taken"]


@pytest.mark.parametrize("starter", ["server", "api"])
def test_starter_reference_and_snapshot_are_current(monkeypatch, starter):
    directory = find_template_root() / "cli" / "starter" / starter
    monkeypatch.syspath_prepend(directory / "src")
    server = import_module("toolcrib_starter").SERVER
    for name in [name for name in sys.modules if name.startswith("toolcrib_starter")]:
        del sys.modules[name]  # Both starters have this package name.
    readme = (directory / "README.md").read_text("utf-8")
    assert readme == with_reference(readme, server_reference(server))
    assert (directory / "tests" / "tools.json").read_text("utf-8") == tools_snapshot(server)
