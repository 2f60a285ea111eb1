import pytest

from toolcrib_filesystem import SERVER
from toolcrib_shared.testing import connect


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def create_file(root):
    """Return a function that writes text or bytes to a path under the root."""

    def create_file(name, content="text\n"):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return create_file


@pytest.fixture
def host(root):
    with connect(SERVER, root) as host:
        yield host
