import pytest

from toolcrib_notes import SERVER
from toolcrib_shared.testing import connect

from .vault_files import get_change_id, read_tree, write_file


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "vault").mkdir()
    return tmp_path / "vault"


@pytest.fixture
def add_file(vault):
    """Return a function that writes text or bytes to a file in the vault."""
    return lambda name, content="text\n": write_file(vault, name, content)


@pytest.fixture
def host(vault):
    with connect(SERVER, vault) as host:
        yield host


@pytest.fixture
def search_paths(host):
    """Return a function that lists a search's result paths in rank order."""

    def search_paths(query, **arguments):
        lines = host.call("search_notes", query=query, **arguments).split("\n")
        paths = (line.partition(" | ")[0] for line in lines if not line.startswith((" ", "[")))
        return [path for path in paths if path.endswith(".md")]

    return search_paths


@pytest.fixture
def apply_change(host, vault):
    """Return a function that runs a vault-wide tool, checks its dry run and its undo, and
    returns the result and the files as they were after the change."""

    def apply_change(tool, **arguments):
        before = read_tree(vault)
        assert host.call(tool, dry_run=True, **arguments).startswith("Dry run")
        assert read_tree(vault) == before
        result, after = host.call(tool, **arguments), read_tree(vault)
        host.call("undo_edit", change_id=get_change_id(result))
        assert read_tree(vault) == before
        return result, {path: content.decode(errors="replace") for path, content in after.items()}

    return apply_change
