"""The allowlist and the deny rules, through every tool."""

import os
import time
import unicodedata

import pytest
from mcp import MCPError

from toolcrib_filesystem import SERVER
from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, Writer, directory_handle
from toolcrib_shared.testing import connect, connect_url, get_text, serve_http

MARKER = "s3cr3t-marker"


def iter_read_calls(path):
    yield "read_text_file", {"path": path}
    yield "read_media_file", {"path": path}
    yield "grep_files", {"path": path, "pattern": "."}
    yield "copy_file", {"source": path, "destination": "stolen"}
    yield "replace_in_files", {"path": path, "pattern": "s", "replacement": "x"}


def iter_write_calls(path):
    yield "write_file", {"path": path, "content": "x"}
    yield "write_file", {"path": path, "content": "x", "append": True}
    yield "edit_file", {"path": path, "edits": [{"oldText": "s", "newText": "x"}], "dryRun": True}
    yield "create_directory", {"path": path}
    yield "copy_file", {"source": "plain", "destination": path, "overwrite": True}
    yield "undo_edit", {"path": path}


def iter_removal_calls(path):
    yield "move_file", {"source": path, "destination": "stolen"}
    yield "move_file", {"source": "plain", "destination": path, "overwrite": True}
    yield "delete_file", {"path": path}
    yield "move_files", {"moves": [{"source": path, "destination": "stolen"}]}
    yield "move_files", {"moves": [{"source": "plain", "destination": path}]}


def assert_not_accessible(
    host, path, calls=(iter_read_calls, iter_write_calls, iter_removal_calls)
):
    for tool, arguments in (call for iter_calls in calls for call in iter_calls(str(path))):
        assert MARKER not in host.refusal(tool, **arguments)
    assert MARKER not in host.call("read_multiple_files", paths=[str(path)])
    assert MARKER not in host.call("grep_files", pattern="s3cr3t", include_ignored=True)


@pytest.fixture(autouse=True)
def plain(create_file):
    create_file("plain")


@pytest.fixture
def outside(root):
    """Create a sibling directory whose name starts with the root's."""
    directory = root.with_name("root-secrets")
    directory.mkdir()
    (directory / "file").write_text(MARKER)
    yield directory
    assert [(p.name, p.read_text()) for p in directory.iterdir()] == [("file", MARKER)]


@pytest.mark.parametrize("path", ["{}/file", "../root-secrets/file", "x/../../root-secrets/new"])
def test_paths_outside_the_roots_are_not_accessible(host, outside, path):
    assert_not_accessible(host, path.format(outside))
    assert "outside" in host.refusal("list_directory", path=outside)
    with pytest.raises(MCPError, match="outside"):
        host.run(host.client.read_resource, (outside / "file").as_uri())


@pytest.mark.linux
def test_symlinks_to_outside_the_roots_are_not_followed(host, root, outside):
    (root / "to-file").symlink_to(outside / "file")
    (root / "dangling").symlink_to(outside / "new")
    (root / "to-directory").symlink_to(outside)
    (root / "loop").symlink_to("loop")
    for path in ("to-file", "dangling"):
        assert_not_accessible(host, path, (iter_read_calls, iter_write_calls))
    assert "symlink loop" in host.refusal("read_text_file", path="loop")
    for path in ("to-directory/file", "to-directory/new/deep"):
        assert_not_accessible(host, path)
    assert "root-secrets" not in host.call("directory_tree", path=".")


@pytest.mark.linux
@pytest.mark.parametrize("descriptors", [True, False], ids=["posix", "as on windows"])
@pytest.mark.parametrize("swapped", ["sub", "sub/file"])
def test_symlink_created_after_validation_is_not_followed(
    root, create_file, outside, monkeypatch, descriptors, swapped
):
    monkeypatch.setattr(directory_handle, "_HAS_DIR_FD", descriptors)
    create_file("sub/file")
    gate = Gate([str(root)])
    resolved_path = gate.resolve("sub/file", write=True)
    Writer(gate).change(resolved_path, lambda old: old + b"works before the swap")
    (root / swapped).rename(root / "aside")
    (root / swapped).symlink_to(outside / "file" if "file" in swapped else outside)
    with pytest.raises(ToolError):
        gate.open(resolved_path)
    with pytest.raises(ToolError):
        Writer(gate).change(resolved_path, lambda old: b"x")


@pytest.mark.parametrize(
    "name",
    [
        *(".env", "app/.ENV.local", "prod.env", "certs/server.key", "id_ed25519", ".ssh/config"),
        *(".gnupg/x", ".aws/credentials", ".npmrc", ".docker/config.json", ".cursor/mcp.json"),
        *(
            "Claude/claude_desktop_config.json",
            ".config/gh/hosts.yml",
            ".local/share/Trash/files/x",
        ),
    ],
)
def test_secret_files_are_denied_by_default_but_listed(host, create_file, name):
    path = create_file(name, MARKER)
    assert_not_accessible(host, path)
    assert "--allow GLOB" in host.refusal("read_text_file", path=name)
    assert path.name in host.call("list_directory", path=path.parent)
    assert path.read_text() == MARKER


@pytest.mark.parametrize(
    "name", [".env.example", ".env.local.sample", "id_rsa.pub", "environment.py"]
)
def test_names_similar_to_secret_files_are_not_denied(host, create_file, name):
    assert host.call("read_text_file", path=create_file(name, "fine")) == "fine"


def test_app_directories_are_denied(home):
    (home / "a").write_text(MARKER)
    with connect(SERVER, home) as host:
        host.call("write_file", path="a", content="")
        assert MARKER not in host.call("grep_files", pattern="s3cr3t", include_ignored=True)
        assert "denied" in host.refusal("write_file", path="toolcrib/config/x", content="")


def test_allow_overrides_default_rules_but_not_deny(root, create_file):
    create_file("dev/.env", "dev"), create_file("prod/.env"), create_file("other/.env")
    with connect(SERVER, root, "--allow", "{dev,prod}/.env", "--deny", "prod") as host:
        assert host.call("read_text_file", path="dev/.env") == "dev"
        assert "does not exist" in host.refusal("read_text_file", path="prod/.env")
        assert "denied" in host.refusal("read_text_file", path="other/.env")


@pytest.mark.parametrize(
    "rule",
    [
        *(
            "Privé",
            "PRIVÉ/",
            "privé/**",
            "**/priv*",
            "/work/Privé",
            "./work/Privé",
            "{root}/work/Privé",
        ),
        unicodedata.normalize("NFD", "work/Privé"),
    ],
)
def test_deny_hides_name_and_content(root, create_file, rule):
    create_file("work/Privé/.plan", MARKER)
    with connect(SERVER, root, "--deny", rule.format(root=root)) as host:
        for path_argument in (
            "work/Privé/.plan",
            "./x/../WORK//privé/.plan",
            "work/Prive\u0301/.plan",
        ):
            assert_not_accessible(host, path_argument)
        results = [
            host.call("directory_tree", path=".", include_ignored=True),
            host.call("list_directory_with_sizes", path="work"),
            host.call("search_files", path=".", pattern="*"),
            host.call("grep_files", pattern="."),
            host.refusal("read_text_file", path="work/Prixé"),
            host.refusal("delete_file", path="work", recursive=True),
            str(host.run(host.client.list_resources).resources),
        ]
        assert not any("Priv" in result or "plan" in result for result in results)
        assert "0 directories" in results[1]


def test_hidden_file_looks_like_a_missing_one(root, create_file):
    def collect_results(*arguments):
        with connect(SERVER, root, *arguments) as host:
            return [
                get_text(host.result(tool, **given))
                for tool, given in iter_read_calls("sub/plain2")
            ]

    create_file("sub/plain")
    missing = collect_results()
    create_file("sub/plain2")
    assert collect_results("--deny", "plain2") == missing


@pytest.mark.linux
def test_symlinks_and_hard_links_do_not_bypass_deny_rules(root, create_file, home):
    (root / "alias").symlink_to(create_file("private/file", MARKER).parent)
    (root / "soft").symlink_to(create_file(".env", MARKER))
    os.link(root / "private/file", root / "hard")
    (home / ".ssh").mkdir()
    (home / ".ssh/key").write_text(MARKER)
    time.sleep(0.1)  # So that the first scan counts as newer than these links.
    with connect(SERVER, root, "--deny", "private") as host:
        assert_not_accessible(host, "alias/file")
        os.link(root / ".env", root / "made-later")
        os.link(home / ".ssh/key", root / "from-home")
        for name in ("soft", "hard", "made-later", "from-home"):
            assert_not_accessible(host, name, (iter_read_calls, iter_write_calls))


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_directory_move_requires_denied_files_to_stay_denied(root, create_file, tool):
    (
        create_file("app/.env", MARKER),
        create_file(".docker/config.json", MARKER),
        create_file("a/b/file", MARKER),
    )
    create_file("decoy/mcp.json")
    with connect(SERVER, root, "--deny", "a/b") as host:
        assert "config.json" in host.refusal(tool, source=".docker", destination="docker")
        assert "file" not in host.refusal(tool, source="a", destination="c")
        assert "mcp.json" in host.refusal(tool, source="decoy", destination=".cursor")
        host.call(tool, source="app", destination="renamed")
        assert_not_accessible(host, "renamed/.env")
    assert (root / "renamed/.env").read_text() == MARKER


@pytest.mark.parametrize("path", [".git/config", "sub/.GIT/hooks/x", "sub/.git", ".g\u200cit/x"])
def test_nothing_is_written_under_git(host, create_file, path):
    create_file(".git/config", "[core]")
    for tool, arguments in (*iter_write_calls(path), *iter_removal_calls(path)):
        assert "under .git" in host.refusal(tool, **arguments)
    assert host.call("read_text_file", path=".git/config") == "[core]"


def test_read_only_directory_applies_inside_a_writable_one(root, create_file):
    create_file("vendor/lib/file", "kept")
    with connect(SERVER, root, "--read-only-dir", root / "vendor/lib") as host:
        for tool, arguments in (
            *iter_write_calls("vendor/lib/file"),
            *iter_removal_calls("vendor/lib/file"),
        ):
            assert "read-only" in host.refusal(tool, **arguments)
        assert "cannot be removed" in host.refusal("move_file", source="vendor", destination="v")
        assert host.call("read_text_file", path="vendor/lib/file") == "kept"
        assert "(read-only)" in host.call("list_allowed_directories")


def test_read_only_is_enforced_by_the_writer(root):
    gate = Gate([str(root)], read_only=True)
    with pytest.raises(ToolError, match="read-only"):
        Writer(gate).change(gate.resolve("plain"), lambda old: b"x")


@pytest.mark.parametrize("arguments", [[], [""]])
def test_empty_allowlist_allows_nothing(root, monkeypatch, arguments):
    monkeypatch.chdir(root)
    with connect(SERVER, *arguments) as host:
        assert "No directory is allowed" in host.refusal("read_text_file", path="plain")


def test_missing_root_is_reported_and_other_roots_are_served(root):
    missing_root = root.with_name("unplugged")
    with connect(SERVER, missing_root, root) as host:
        assert f"{missing_root.as_posix()} (missing)" in host.call("list_allowed_directories")
        assert host.call("read_text_file", path="plain") == "text\n"
        assert "is missing" in host.refusal("write_file", path=missing_root / "a", content="")
    assert not missing_root.exists()


def test_relative_path_in_two_roots_is_ambiguous(root, outside, create_file):
    create_file("file")
    with connect(SERVER, root, outside) as host:
        assert "Pass the absolute path" in host.refusal("read_text_file", path="file")


@pytest.mark.linux
def test_root_may_be_given_as_a_symlink(root):
    alias = root.with_name("alias")
    alias.symlink_to(root)
    for given, path_argument in ((alias, root), (root, alias)):
        with connect(SERVER, given) as host:
            assert host.call("read_text_file", path=path_argument / "plain") == "text\n"


@pytest.mark.parametrize("legacy", [False, True])
def test_client_roots_apply_only_without_configured_directories(root, outside, create_file, legacy):
    spaced = create_file("my é files/a", "found").parent
    with connect(SERVER, roots=[spaced], legacy=legacy) as host:
        assert host.call("read_text_file", path="a") == "found"
        assert "outside" in host.refusal("read_text_file", path=root / "plain")
    with connect(SERVER, root, roots=[outside], legacy=legacy) as host:
        assert "outside" in host.refusal("read_text_file", path=outside / "file")


def test_remote_client_cannot_choose_its_own_roots(root):
    with serve_http(SERVER, "--no-auth") as running, connect_url(running.url, roots=[root]) as host:
        assert "No directory is allowed" in host.refusal("read_text_file", path=root / "plain")


@pytest.mark.linux
def test_hidden_symlink_to_outside_appears_missing(root, outside):
    (root / "private").symlink_to(outside)
    with connect(SERVER, root, "--deny", "private") as host:
        assert host.refusal("list_directory", path="private") == "private does not exist."


def test_deleting_one_name_of_a_file_leaves_the_other_readable(home):
    (home / "a").write_text("text")
    os.link(home / "a", home / "b")
    with connect(SERVER, home) as host:
        host.call("delete_file", path="a")
        assert host.call("read_text_file", path="b") == "text"


@pytest.mark.parametrize("path", ["a\0b", "file:///a%00b", "a/" * 3000], ids=len)
def test_invalid_path_is_rejected(host, path):
    assert "must not contain NUL" in host.refusal("read_text_file", path=path)


@pytest.mark.linux
def test_shared_toolcrib_home_has_a_private_denied_directory_per_user(home, monkeypatch):
    shared = home / "shared"
    (shared / "user-4242").mkdir(parents=True)
    (shared / "user-4242/theirs").write_text(MARKER)
    shared.chmod(0o1777)
    monkeypatch.setenv("TOOLCRIB_HOME", str(shared))
    with connect(SERVER, home) as host:
        host.call("write_file", path="a", content="")
        assert "denied" in host.refusal("read_text_file", path=shared / "user-4242/theirs")
    assert (shared / f"user-{os.geteuid()}").stat().st_mode & 0o777 == 0o700
