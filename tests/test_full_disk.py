"""On a full disk, a write reports the cause and loses nothing, and succeeds after cleanup."""

import errno
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from servers.postgres.tests.cluster import primary

import toolcrib_filesystem
import toolcrib_git
import toolcrib_notes
import toolcrib_postgres
from toolcrib_shared.testing import Wire, command_of

pytestmark = pytest.mark.linux
UNSHARE_COMMAND = ["unshare", "--map-root-user", "--mount"]
MOUNT_SCRIPT = (
    'for each in work state; do mount -t tmpfs -o size=2m tmpfs $each || exit; done; exec "$@"'
)
LONG_TEXT = "a line that is long enough to need a block of its own\n" * 400


class SmallDiskServer:
    """A server whose `work` and `state` directories are each a small private tmpfs."""

    def __init__(self, wire, directory):
        self.wire = wire
        self.root = Path(f"/proc/{wire.process.pid}/root{directory}")
        self.work = self.root / "work"

    def call(self, tool, **arguments):
        result = self.wire.call(tool, **arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def read_files(self):
        paths = (path for path in self.work.rglob("*") if ".git" not in path.parts)
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def assert_fails_until_space_is_free(self, disk, tool, **arguments):
        before, filler = self.read_files(), self.root / disk / ".filler"
        with pytest.raises(OSError) as failure:
            filler.write_bytes(bytes(3 * 2**20))
        assert failure.value.errno == errno.ENOSPC
        result = self.wire.call(tool, **arguments)
        filler.unlink()
        message = result["content"][0]["text"]
        assert result.get("isError") and ("space" in message or "full" in message), message
        assert self.read_files() == before
        return self.call(tool, **arguments)


@pytest.fixture
def start_on_small_disks(tmp_path):
    (tmp_path / "work").mkdir(), (tmp_path / "state").mkdir()
    if subprocess.run(
        [*UNSHARE_COMMAND, "sh", "-c", MOUNT_SCRIPT, "sh", "true"], cwd=tmp_path
    ).returncode:
        pytest.skip("needs a mount namespace")

    @contextmanager
    def start_on_small_disks(server, *arguments):
        command = [
            *UNSHARE_COMMAND,
            "sh",
            "-c",
            MOUNT_SCRIPT,
            "sh",
            *command_of(server, *arguments),
        ]
        env = {"TOOLCRIB_HOME": str(tmp_path / "state")}
        with Wire(command, env=env, cwd=tmp_path) as wire:
            yield SmallDiskServer(wire, tmp_path)

    return start_on_small_disks


@pytest.mark.parametrize("disk", ["work", "state"])
def test_filesystem(start_on_small_disks, disk):
    with start_on_small_disks(toolcrib_filesystem.SERVER, "work") as server:
        server.call("write_file", path="a", content="first\n")
        (server.work / "linked").hardlink_to(server.work / "a")
        edits = [{"oldText": "first\n", "newText": LONG_TEXT}]
        server.assert_fails_until_space_is_free(disk, "edit_file", path="a", edits=edits)
        server.assert_fails_until_space_is_free(
            disk, "write_file", path="a", content=LONG_TEXT, append=True
        )
        server.assert_fails_until_space_is_free(disk, "write_file", path="b", content=LONG_TEXT)
        server.assert_fails_until_space_is_free(
            disk, "write_file", path="b", content=LONG_TEXT.upper()
        )
        server.assert_fails_until_space_is_free(disk, "undo_edit", path="b")
        if disk == "work":
            server.assert_fails_until_space_is_free(disk, "copy_file", source="b", destination="c")
        else:
            server.assert_fails_until_space_is_free(disk, "delete_file", path="b")
        assert (server.work / "linked").read_text() == LONG_TEXT * 2


@pytest.mark.parametrize("disk", ["work", "state"])
def test_notes(start_on_small_disks, disk):
    with start_on_small_disks(toolcrib_notes.SERVER, "work") as server:
        for name in ("Otter", "One", "Two"):
            server.call("write_note", path=name, content="See [[Otter]].\n" + LONG_TEXT)
        server.assert_fails_until_space_is_free(
            disk, "move_note", path="Otter.md", new_path="Stoat.md"
        )
        assert "Backlinks to Stoat.md: 2" in server.call("get_links", path="Stoat")


def test_git(start_on_small_disks):
    with start_on_small_disks(toolcrib_git.SERVER, "work") as server:
        server.call("git_init", repo_path=".")
        with (server.work / ".git" / "config").open("a") as config:
            config.write("[user]\nname = A\nemail = a@example.com\n")
        (server.work / "a").write_text("first\n")
        server.assert_fails_until_space_is_free("work", "git_add", files=["a"])
        server.assert_fails_until_space_is_free("work", "git_commit", message="First")
        (server.work / "a").write_text(LONG_TEXT)
        assert "Saved first" in server.assert_fails_until_space_is_free(
            "work", "git_restore", paths=["a"]
        )


def test_postgres_export(start_on_small_disks):
    with (
        primary(15) as cluster,
        start_on_small_disks(
            toolcrib_postgres.SERVER, cluster.url(), "--export-dir", "work"
        ) as server,
    ):
        sql = "SELECT generate_series(1, 100000)"
        result = server.assert_fails_until_space_is_free(
            "work", "export_query", sql=sql, path="a.csv"
        )
        assert "100,000 rows" in result
