import shutil
import subprocess

import pytest

from .temp_repository import TempRepository, find_backup_ref


def test_commit_stores_message_verbatim(repo, host):
    repo.git("config", "commit.cleanup", "strip")
    for n, message in enumerate(
        ["C:\\new\\table $(id) `id` 日本語\n", "#12 fix  \r\n\n\n# kept\n\n", "--amend\n"]
    ):
        repo.write_file("app.py", str(n))
        host.call("git_add", files=["app.py"])
        host.call("git_commit", message=message)
        assert (repo.git("cat-file", "commit", "HEAD") + "\n").partition("\n\n")[2] == message
    assert "NUL" in host.refusal("git_commit", message="a\0b")
    assert "empty" in host.refusal("git_commit", message=" \n")
    assert "Nothing is staged" in host.refusal("git_commit", message="Nothing")


def test_commit_reports_diffstat_with_index_v4(repo, host):
    repo.git("update-index", "--index-version", "4")
    repo.write_file("app.py", "one\n2\n")
    host.call("git_add", files=[str(repo.path / "app.py")])
    assert host.call("git_commit", message="Shorten") == (
        f"Committed on main: {repo.get_commit_id()[:7]} Shorten\n1 file, +1 -2\nM app.py +1 -2"
    )


def test_amend_can_be_undone(repo, host):
    before = repo.get_commit_id()
    repo.write_file("more")
    host.call("git_add", files=["more"])
    result = host.call("git_commit", message="", amend=True)
    assert repo.git("log", "--format=%s") == "Start" and repo.git("ls-files") == "app.py\nmore"
    host.call("git_reset", target=find_backup_ref(result), mode="soft")
    assert repo.get_commit_id() == before and repo.git("status", "-s") == "A  more"


@pytest.mark.linux
def test_add_matches_git_add(repo, host, tmp_path):
    repo.commit("More", {"to_folder": "f\n", "to_file/a": "a\n", "to_link/a": "b\n", "gone": "g\n"})
    repo.git("config", "core.autocrlf", "input")
    for name in ("to_file", "to_link"):
        shutil.rmtree(repo.path / name)
    for name in ("to_folder", "gone"):
        (repo.path / name).unlink()
    (
        repo.write_file("to_folder/b"),
        repo.write_file("to_file"),
        repo.write_file("crlf", "a\r\nb\r\n"),
    )
    repo.write_script("run", "true")
    (repo.path / "to_link").symlink_to("to_folder")
    reference_copy = TempRepository(shutil.copytree(repo.path, tmp_path / "twin", symlinks=True))
    reference_copy.git("add", "-A")
    host.call("git_add", files=["."])
    assert repo.git("ls-files", "-s") == reference_copy.git("ls-files", "-s")
    assert repo.git("show", ":crlf") == "a\nb"


def test_add_reports_skipped_paths(repo, host):
    repo.write_file(".gitignore", "*.log\n"), repo.write_file("debug.log")
    TempRepository.create(repo.path / "nested").commit("Inner")
    assert "nested repositories: nested/" in host.call("git_add", files=["."])
    assert "excludes them: debug.log" in host.refusal("git_add", files=["debug.log"])
    assert "under .git" in host.refusal("git_add", files=[".git/config"])
    assert "not in the working tree" in host.refusal("git_add", files=["app.py", "absent"])
    assert "matches: *.rs" in host.refusal("git_add", files=["*.rs"])
    assert repo.git("ls-files") == ".gitignore\napp.py"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_signing_is_applied_or_the_write_fails(repo, host, home):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key"], check=True)
    repo.git("branch", "side")
    for key, value in (("gpg.format", "ssh"), ("commit.gpgsign", "true"), ("tag.gpgsign", "true")):
        repo.git("config", key, value)
    repo.git("config", "user.signingkey", home / "absent")
    repo.write_file("more")
    host.call("git_add", files=["more"])
    assert "Nothing was committed" in host.refusal("git_commit", message="Signed")
    repo.git("config", "user.signingkey", home / "key")
    host.call("git_commit", message="Signed")
    host.call("git_checkout", branch_name="side")
    host.call("git_merge", branch="main", mode="no-ff")
    host.call("git_tag", action="create", name="v1")
    for name in ("main", "side", "v1"):
        assert "BEGIN SSH SIGNATURE" in repo.git("cat-file", "-p", name)


@pytest.mark.parametrize("directory", [".git/hooks", ".husky/_"])
def test_commit_runs_hooks_and_returns_their_output(repo, host, directory):
    repo.git("config", "core.hooksPath", directory)
    before = repo.get_commit_id()
    repo.write_script(
        f"{directory}/pre-commit", r"printf '\033[31mlint failed\033[0m\n'; seq 99999; exit 1"
    )
    repo.write_file("app.py", "changed\n")
    host.call("git_add", files=["app.py"])
    error_message = host.refusal("git_commit", message="Try")
    assert (
        "\nlint failed\n" in error_message
        and "omitted" in error_message
        and error_message.endswith("\n99999")
    )
    assert repo.get_commit_id() == before
    assert "Unknown argument" in host.refusal("git_commit", message="Try", no_verify=True)
    repo.write_script(
        f"{directory}/pre-commit", "echo checked $(git diff --cached --name-only -- '*.py')"
    )
    assert host.call("git_commit", message="Try").endswith("\nchecked app.py")


def test_branch_create_rename_and_checkout(repo, host):
    first = repo.get_commit_id()
    repo.commit("Second")
    host.call("git_create_branch", branch_name="old", base_branch="HEAD~1")
    assert (repo.get_commit_id("old"), repo.git("branch", "--show-current")) == (first, "main")
    assert "already exists" in host.refusal("git_create_branch", branch_name="old")
    host.call("git_create_branch", branch_name="修正/ü", checkout=True)
    host.call("git_rename_branch", branch_name="修正/ü", new_name="fix")
    assert repo.git("branch", "--show-current") == "fix"
    assert host.call("git_checkout", branch_name="old").startswith("Switched to old")
    assert "no branch, tag or commit app.py" in host.refusal("git_checkout", branch_name="app.py")
    assert host.call("git_checkout", branch_name="main~1").startswith("Detached HEAD")
    assert host.call("git_status").startswith(f"Detached HEAD at {first[:9]}.")
    unreachable_commit = repo.commit("Adrift")
    assert (
        repo.get_commit_id(find_backup_ref(host.call("git_checkout", branch_name="main")))
        == unreachable_commit
    )


def test_concurrent_writes_are_serialized(repo, host):
    names = [repo.write_file(f"f{n}").name for n in range(12)]
    results = host.at_once(("git_add", {"files": [name]}) for name in names)
    assert not any(result.is_error for result in results)
    assert set(repo.git("ls-files").split()) == {"app.py", *names}


def test_init_and_worktree_lifecycle(repo, root, host):
    assert host.call("git_init", repo_path="a/new", initial_branch="trunk").endswith("on trunk.")
    assert "already" in host.refusal("git_init", repo_path="a/new")
    assert host.refusal("git_status") == "Pass repo_path. Repositories: a/new, project"
    on = {"repo_path": "project"}
    host.call("git_worktree", action="add", path="../second", branch="fix", **on)
    assert host.call("git_status", repo_path="second").startswith("On fix")
    assert f"{root / 'second'} {repo.get_commit_id()[:9]} fix" in host.call(
        "git_list", kind="worktrees", **on
    )
    repo.write_file(".git/info/exclude", "notes\n")
    notes = TempRepository(root / "second").write_file("notes")
    assert "first: notes" in host.refusal("git_worktree", action="remove", path="../second", **on)
    notes.unlink()
    host.call("git_worktree", action="remove", path="../second", **on)
    assert not (root / "second").exists()
    host.call("git_worktree", action="add", path="../second", branch="fix", **on)
    assert "not a linked worktree" in host.refusal("git_worktree", action="remove", path=".", **on)


def test_checkout_succeeds_when_post_checkout_hook_fails(repo, host):
    repo.write_script(".git/hooks/post-checkout", "echo no packages; exit 1")
    result = host.call("git_create_branch", branch_name="fix", checkout=True)
    assert result.endswith("A hook then failed:\nno packages")


def test_init_rejects_directory_with_tracked_files(repo, host):
    repo.commit("Folder", {"src/a": "a\n"})
    assert "part of the repository" in host.refusal("git_init", repo_path="project/src")
