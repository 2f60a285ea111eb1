import os
import socket
from contextlib import ExitStack

import pytest

from toolcrib_drive import SERVER
from toolcrib_shared.testing import connect

from .fake import serve_fake_drive


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """A test that forgot --api-url must not reach Google."""
    resolve = socket.getaddrinfo

    def resolve_loopback_only(host, *arguments, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def fake(no_retry_delay):
    with serve_fake_drive() as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
def serve(fake, tmp_path):
    """Return a function that starts a server signed in to the fake, with extra arguments."""
    login_arguments = fake.write_login(tmp_path / "login.json")
    with ExitStack() as hosts:
        yield lambda *arguments: hosts.enter_context(connect(SERVER, *login_arguments, *arguments))


@pytest.fixture
def host(serve):
    return serve()


@pytest.fixture
def writer(serve):
    return serve("--allow-write")
