import pytest

from toolcrib_github import SERVER
from toolcrib_shared.testing import connect

from . import published_schemas
from .fake import FakeGitHub

FILES = {
    "README.md": "# Site\n",
    "src/app.py": "def main():\n    return 1\n",
    ".github/workflows/ci.yml": "on: [push, workflow_dispatch]\n",
}


@pytest.fixture(autouse=True)
def no_real_gh(monkeypatch):
    """Keep `gh` from running: it needs a config directory, and the temporary home has none."""
    for name in ("GH_CONFIG_DIR", "APPDATA"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def github():
    """A fake GitHub. Every exchange is validated against GitHub's schemas on teardown."""
    with FakeGitHub() as github:
        yield github
    for exchange in github.exchanges:
        if exchange.response:
            published_schemas.validate_exchange(exchange)


@pytest.fixture
def site(github):
    return github.add_repository("acme/site", FILES)


@pytest.fixture
def connect_server(github):
    """A function that connects to a server started with the given arguments."""
    return lambda *arguments, **options: connect(
        SERVER, *github.arguments, "--toolsets", "all", *arguments, env=github.env, **options
    )


@pytest.fixture
def host(connect_server, site):
    """A server restricted to acme/site, so that calls can omit owner and repo."""
    with connect_server("--repo", "acme/site") as host:
        yield host
