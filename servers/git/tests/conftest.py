import os

import pytest

from toolcrib_git import SERVER
from toolcrib_shared.testing import conda_prefix, connect

from .temp_repository import TempRepository


@pytest.fixture(scope="session")
def current_git():
    return conda_prefix("git") / "bin"


@pytest.fixture(params=["system", "current"])
def git_program(request, home, monkeypatch):
    """Run the test with the system's git and with conda-forge's, with a global identity."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    if request.param == "current":
        if os.name == "nt":
            pytest.skip("conda-forge's git has another layout on Windows")
        current_git = request.getfixturevalue("current_git")
        monkeypatch.setenv("PATH", f"{current_git}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (home / ".gitconfig").write_text(
        "[user]\nname = Maintainer\nemail = maintainer@example.com\n[maintenance]\nauto = false\n"
    )
    return request.param


@pytest.fixture
def root(tmp_path, git_program):
    """Create the allowed directory."""
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def repo(root):
    repo = TempRepository.create(root / "project")
    repo.commit("Start", {"app.py": "one\ntwo\nthree\n"})
    return repo


@pytest.fixture
def host(root):
    with connect(SERVER, root) as host:
        yield host


@pytest.fixture
def origin(repo, tmp_path):
    """Create a user-configured remote outside the allowed directory."""
    origin = TempRepository.create(tmp_path / "remotes" / "project.git", "--bare")
    repo.git("remote", "add", "origin", origin.path)
    repo.git("push", "-q", "-u", "origin", "main")
    return origin


@pytest.fixture
def second_clone(origin, tmp_path):
    return origin.clone(tmp_path / "colleague")
