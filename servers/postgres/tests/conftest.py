import os
import shutil
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import connect

from .cluster import PASSWORD, primary

VERSIONS = (14, 15, 18)
SHOP = Path(__file__).with_name("shop.sql").read_text("utf-8")


def find_memory_directory():
    """Return a large tmpfs, if there is one. Creating and deleting databases is mostly file I/O."""
    has_space = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 8 * 2**30
    return "/dev/shm" if has_space else None


@pytest.fixture(autouse=True)
def _clear_database_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PG", "DATABASE_UR")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def get_cluster():
    """Return a function that starts, once, a major version's cluster with the shop database."""
    with ExitStack() as stack:

        @cache
        def get_cluster(version):
            cluster = stack.enter_context(primary(version, find_memory_directory()))
            for role in ("reader", "writer", "clerk"):
                cluster.run(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
            cluster.create("shop", SHOP)
            return cluster

        yield get_cluster


@pytest.fixture(scope="session", params=VERSIONS)
def cluster(request, get_cluster):
    return get_cluster(request.param)


@pytest.fixture(scope="module")
def host(cluster):
    """Connect as a superuser."""
    with connect(SERVER, cluster.url("shop")) as host:
        yield host


@pytest.fixture(scope="module")
def reader(cluster):
    """Connect as a role that has only SELECT."""
    with connect(SERVER, cluster.url("shop", "reader")) as host:
        yield host
