"""Fixtures. Load them with `-p toolcrib_shared.testing.plugin`."""

import os
import sys
from pathlib import Path

import pytest


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "linux: needs symlinks, pipes, modes or names as on Linux")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")


@pytest.fixture(autouse=True)
def home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A temporary home directory, so that no test touches the user's files, settings or trash."""
    directory = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("TOOLCRIB_", "XDG_")) and not name.startswith("TOOLCRIB_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setenv("USERPROFILE", str(directory))
    monkeypatch.setenv("TOOLCRIB_HOME", str(directory / "toolcrib"))
    return directory


@pytest.fixture
def no_retry_delay(monkeypatch: pytest.MonkeyPatch) -> None:
    """Make `Upstream` retry without waiting."""
    monkeypatch.setattr("toolcrib_shared.upstream.client.RETRY_DELAYS_SECONDS", (0, 0, 0))


@pytest.fixture(scope="session")
def outside_data() -> Path:
    """Vendors' schemas and real samples, which are not in the repository."""
    if not (directory := os.environ.get("TOOLCRIB_TEST_DATA")):
        pytest.skip("TOOLCRIB_TEST_DATA is not set")
    return Path(directory)
