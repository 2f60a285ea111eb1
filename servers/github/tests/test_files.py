import base64

import pytest

from .fake import Response
from .response_parsers import extract_cursor, extract_untrusted

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def push_files(host, *files, branch="main"):
    return host.call("push_files", branch=branch, message="Change", files=list(files))


def build_edit(path, old, new, **more):
    return {"path": path, "edits": [{"old_text": old, "new_text": new, **more}]}


def get_modes(site):
    return {entry.path: entry.mode for entry in site.git.list_entries("main", "-r")}


@pytest.mark.parametrize("path", ["a b/c#d?e%41.txt", "日本/ü.md", "-x/$(y).txt"])
def test_special_characters_in_paths_round_trip(host, site, path):
    host.call("create_or_update_file", path=path, content="x\n", message="Add", branch="main")
    assert site.git.read_blob(f"main:{path}") == b"x\n"
    assert extract_untrusted(host.call("get_file_contents", path=f"/{path}")) == "x\n"
    assert extract_untrusted(host.call("get_file_contents", path=path.split("/")[0])) == f"{path}\n"


def test_file_is_read_by_line_range(host, site):
    site.git.commit_files("main", {"a.txt": "one\r\ntwo\x0c\u2028\nthree", "empty": ""})
    assert extract_untrusted(host.call("get_file_contents", path="a.txt", end_line=1)) == "one\r\n"
    result = host.call("get_file_contents", path="a.txt", start_line=2, end_line=9)
    assert "from line 2 of 3" in result and extract_untrusted(result) == "two\x0c\u2028\nthree\n"
    assert "only 3 lines" in host.refusal("get_file_contents", path="a.txt", start_line=4)
    assert "is empty" in host.call("get_file_contents", path="empty")


def test_file_over_one_megabyte_is_read_and_edited(host, site):
    site.git.commit_files("main", {"big.csv": "".join(f"{n},value\n" for n in range(1, 120_001))})
    pages = host.pages("get_file_contents", path="big.csv", start_line=115_000)
    assert extract_untrusted(*pages) == "".join(f"{n},value\n" for n in range(115_000, 120_001))
    push_files(host, build_edit("big.csv", "\n77777,value", "\n77777,edited"))
    assert b"\n77777,edited\n77778" in site.git.read_blob("main:big.csv")


def test_cursor_is_stale_after_the_file_changes(host, site):
    site.git.commit_files("main", {"a.txt": "line\n" * 3000})
    first = host.call("get_file_contents", path="a.txt")
    site.git.commit_files("main", {"a.txt": "new\n" + "line\n" * 3000})
    assert "stale" in host.refusal("get_file_contents", path="a.txt", cursor=extract_cursor(first))


def test_directories_are_listed_completely(host, site):
    assert extract_untrusted(host.call("get_file_contents")) == ".github/\nREADME.md\nsrc/\n"
    assert "\nsrc/app.py\n" in host.call("get_file_contents", recursive=True)
    site.git.commit_files("main", {f"many/{n:04}": "x" for n in range(1200)})
    listed = extract_untrusted(*host.pages("get_file_contents", path="many"))
    assert listed == "".join(f"many/{n:04}\n" for n in range(1200))


def test_images_binaries_symlinks_and_submodules_are_identified(host, site):
    files = {"a.png": PNG, "a.bin": bytes(range(256)) * 4, "link": "elsewhere"}
    site.git.commit_files("main", files, modes={"link": "120000"})
    (image,) = host.result("get_file_contents", path="a.png").content
    assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", PNG)
    assert "is binary" in host.call("get_file_contents", path="a.bin")
    assert "symbolic link" in host.call("get_file_contents", path="link")
    tree = site.git.write_tree("main", {"library": ("160000", "1" * 40)})
    site.git.update_branch("main", site.git.write_commit(tree, "Add a submodule", "main"))
    assert "submodule, at commit 111111111111" in host.call("get_file_contents", path="library")


def test_push_files_commits_every_change_type_at_once(host, site):
    before = site.git.commit_files(
        "main", {"run.sh": "old\n", "x.sh": "x\n"}, modes={"run.sh": "100755"}
    )
    result = push_files(
        host,
        build_edit("src/app.py", "return 1", "return 2"),
        {"path": "README.md", "delete": True},
        {"path": "run.sh", "content": "new\n"},
        {"path": "x.sh", "executable": True},
        {"path": "img/a.png", "content": base64.b64encode(PNG).decode(), "encoding": "base64"},
        {"path": "src/__init__.py", "content": ""},
    )
    (commit,) = site.git.list_commits(f"{before}..main")
    assert result == f"Committed {commit.sha[:12]} to main (6 files)."
    assert site.git.read_blob("main:src/app.py") == b"def main():\n    return 2\n"
    assert (
        site.git.read_blob("main:img/a.png") == PNG
        and site.git.read_blob("main:src/__init__.py") == b""
    )
    assert get_modes(site)["run.sh"] == get_modes(site)["x.sh"] == "100755"
    assert "README.md" not in get_modes(site)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_edit_preserves_encoding_and_line_endings(host, site, codec):
    text = "Le café est très chaud à côté.\r\nDeuxième ligne\r\nLa fenêtre est fermée.\n"
    site.git.commit_files("main", {"a.txt": text.encode(codec)})
    assert extract_untrusted(host.call("get_file_contents", path="a.txt")) == text
    push_files(host, build_edit("a.txt", "côté.\nDeuxième", "côté.\nSeconde"))
    assert site.git.read_blob("main:a.txt") == text.replace("Deuxième", "Seconde").encode(codec)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            build_edit("src/app.py", "return 3", "x"),
            "src/app.py: Edit 1: The old text was not found",
        ),
        (build_edit("src/app.py", "n", "x"), "more than once"),
        (build_edit("absent", "a", "b"), "no such file"),
        ({"path": "absent", "delete": True}, "no such file"),
        ({"path": "src", "content": "x"}, "is a directory"),
        ({"path": "src", "delete": True}, "is a directory"),
        ({"path": "link", "content": "x"}, "symbolic link"),
        ({"path": "README.md/x", "content": "x"}, "README.md is not a directory"),
        ({"path": "README.md"}, "exactly one of"),
        ({"path": "README.md", "content": "", "delete": True}, "exactly one of"),
        ({"path": "README.md", "content": "x", "sha": "1234567"}, "has changed"),
        ({"path": "./fine.txt", "content": "again"}, "given twice"),
        ({"path": "fine.txt/x", "content": "x"}, "both a file and a directory"),
        ({"path": "a", "content": "é!", "encoding": "base64"}, "not valid base64"),
        ({"path": "../x", "content": "x"}, "not a path inside"),
        ({"path": ".GIT/config", "content": "x"}, "cannot be the path"),
    ],
)
def test_invalid_change_aborts_the_whole_commit(host, site, github, change, message):
    site.git.commit_files("main", {"link": "README.md"}, modes={"link": "120000"})
    files = [{"path": "fine.txt", "content": "fine"}, change]
    assert message in host.refusal("push_files", branch="main", message="Change", files=files)
    assert github.list_requests("POST", "PATCH") == []


def test_unchanged_content_creates_no_commit(host, site):
    before = site.git.get_branch_sha("main")
    assert "no commit" in push_files(host, {"path": "README.md", "content": "# Site\n"})
    assert site.git.get_branch_sha("main") == before


def test_update_with_an_outdated_sha_is_rejected(host):
    sha = host.call("get_file_contents", path="README.md").partition("sha ")[2][:12]
    update = {"path": "README.md", "message": "Change", "branch": "main", "sha": sha}
    host.call("create_or_update_file", content="one", **update)
    assert "has changed" in host.refusal("create_or_update_file", content="two", **update)


def test_concurrent_push_is_not_overwritten(host, site, github):
    github.on_request = lambda request: (
        request.method == "PATCH" and site.git.commit_files("main", {"theirs": "x"})
    )
    files = [{"path": "ours", "content": "x"}]
    assert "just pushed" in host.refusal("push_files", branch="main", message="Add", files=files)
    assert "theirs" in get_modes(site) and "ours" not in get_modes(site)


def test_concurrent_commits_all_succeed(host, site):
    common = {"content": "x", "message": "Add", "branch": "main"}
    results = host.at_once(("create_or_update_file", {"path": f"f{n}", **common}) for n in range(5))
    assert not any(result.is_error for result in results)
    assert {f"f{n}" for n in range(5)} <= get_modes(site).keys()


def test_new_repository_is_private_and_initialized(connect_server, github):
    with connect_server() as host:
        assert "acme/new (private)" in host.call(
            "create_repository", name="new", organization="acme"
        )
        assert "from main" in host.call("create_branch", repo="acme/new", branch="fix/a#1")
        assert "fix/a#1 " in host.call("list_branches", repo="acme/new")
        assert "already exists" in host.refusal("create_branch", repo="acme/new", branch="fix/a#1")
        assert "already exists" in host.refusal(
            "create_repository", name="new", organization="acme"
        )


def test_empty_repository_accepts_a_first_file(connect_server, github):
    empty = github.add_repository("acme/empty")
    with connect_server("--repo", "acme/empty") as host:
        files = [{"path": "a", "content": "x"}]
        assert "is empty" in host.refusal("push_files", branch="main", message="Add", files=files)
        host.call("create_or_update_file", branch="main", message="Add", **files[0])
    assert empty.git.read_blob("main:a") == b"x"


def test_incomplete_fork_rejects_a_first_commit(connect_server, github, site):
    fork = github.add_repository("developer/site", parent=site)
    fork.git.run_command("update-ref", "-d", "refs/heads/main")
    file = {"path": "a", "content": "x", "message": "Add", "branch": "main"}
    with connect_server("--repo", "developer/site") as host:
        assert "still being forked" in host.refusal("create_or_update_file", **file)
    assert github.list_requests("PUT") == []


def test_all_files_can_be_deleted_and_others_added(host, site):
    site.git.commit_files("main", {"src/other.py": "x"})
    first, *others = ({"path": path, "delete": True} for path in reversed(get_modes(site)))
    push_files(host, *others)
    assert list(get_modes(site)) == ["src/other.py"]
    push_files(host, first)
    assert get_modes(site) == {}
    push_files(host, {"path": "new/a", "content": "x"})
    assert list(get_modes(site)) == ["new/a"]


def test_file_over_the_size_limit_is_not_downloaded(host, github):
    entry = {"type": "file", "encoding": "none", "sha": "1" * 40, "size": 100 * 2**20 + 1}
    github.inject_failure("GET /contents/huge", Response(200, entry))
    assert "over 100 MB" in host.refusal("get_file_contents", path="huge")
    assert len(github.content_exchanges) == 1


def test_commit_dates_are_clamped_to_the_supported_range(host, github):
    host.call("list_commits", since="0001-01-01", until="9999-12-31")
    query = github.content_exchanges[-1].query
    assert (query["since"], query["until"]) == ("1970-01-01T00:00:00Z", "2099-12-31T23:59:59Z")


def test_commits_are_listed_read_and_compared(host, site):
    file = {"path": "a", "content": "x", "message": "Add", "branch": "fix/one"}
    assert "has no branch fix/one" in host.refusal("create_or_update_file", **file)
    host.call("create_branch", branch="fix/one")
    sha = push_files(host, build_edit("src/app.py", "1", "2"), branch="fix/one").split()[1]
    assert len(extract_untrusted(host.call("list_commits", sha="fix/one")).splitlines()) == 2
    assert "return 2" in host.call("get_file_contents", path="src/app.py", ref=sha)
    assert sha not in host.call("list_commits", sha="fix/one", path="README.md")
    assert "M src/app.py +1 -1\n@@ -1,2 +1,2 @@" in host.call("get_commit", sha=sha)
    compared = host.call("compare_commits", base="main", head="fix/one", patch=True)
    assert "1 commit ahead of main and 0 behind" in compared and "+    return 2" in compared


def test_comparison_reports_its_file_limit(host, site):
    site.git.commit_files("wide", {f"f{n}": "x" for n in range(301)})
    assert "300 files at most" in host.call("compare_commits", base="main", head="wide")
    listed = extract_untrusted(*host.pages("get_commit", sha="wide", patch=False))
    assert listed.count("\nA f") == 301


def test_files_are_readable_as_resources(host, site):
    site.git.commit_files("fix/one", {"a b.png": PNG})

    def read_resource(uri):
        return host.run(host.client.read_resource, uri).contents[0]

    (root,) = host.run(host.client.list_resources).resources
    assert "README.md" in read_resource(root.uri).text
    assert (
        extract_untrusted(read_resource("repo://acme/site/contents/README.md").text) == "# Site\n"
    )
    image = read_resource("repo://acme/site/refs/heads/fix%2Fone/contents/a%20b.png")
    assert base64.b64decode(image.blob) == PNG
    sha = site.git.get_branch_sha("main")
    assert "def main" in read_resource(f"repo://acme/site/sha/{sha}/contents/src/app.py").text


CZECH = "Jméno;Město\nJiří Dvořák;Plzeň\nŠárka Černá;České Budějovice\n"


def test_legacy_encoding_is_labelled_as_a_guess_and_can_be_overridden(host, site):
    site.git.commit_files("main", {"a.csv": CZECH.encode("cp1250")})
    result = host.call("get_file_contents", path="a.csv")
    assert "[Encoding: cp1250, a guess" in result and extract_untrusted(result) == CZECH
    result = host.call("get_file_contents", path="a.csv", encoding="cp1252")
    assert "guess" not in result and "Dvoøák" in result


@pytest.mark.parametrize("is_edit", [True, False])
def test_new_non_ascii_character_requires_a_confirmed_encoding(host, site, is_edit):
    site.git.commit_files("main", {"a.csv": CZECH.encode("cp1250")})
    expected = CZECH.replace("Plzeň", "Žďár")
    change = (
        build_edit("a.csv", "Plzeň", "Žďár") if is_edit else {"path": "a.csv", "content": expected}
    )
    commit = {"branch": "main", "message": "Change"}
    assert host.get_error_code("push_files", **commit, files=[change]) == "encoding_guess"
    push_files(host, change | {"encoding": "cp1250"})
    assert site.git.read_blob("main:a.csv") == expected.encode("cp1250")


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1250"])
def test_whole_content_keeps_the_files_encoding_unless_one_is_given(host, site, codec):
    site.git.commit_files("main", {"a.csv": CZECH.encode(codec)})
    assert "no commit" in push_files(host, {"path": "a.csv", "content": CZECH})
    push_files(host, {"path": "a.csv", "content": CZECH, "encoding": "utf-8"})
    assert site.git.read_blob("main:a.csv") == CZECH.encode()
