"""Submodules, and the user's settings that change what a command destroys or prints."""

import pytest

from .temp_repository import TempRepository, find_backup_ref


def set_global(repo, *settings):
    for setting in settings:
        repo.git("config", "--global", *setting.split("=", 1))


@pytest.fixture
def submodule(repo, tmp_path):
    library = TempRepository.create(tmp_path / "library")
    library.commit("Library", {"file": "original\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "lib")
    repo.commit("Add the library")
    set_global(repo, "submodule.recurse=true", "diff.ignoreSubmodules=all")
    submodule = TempRepository(repo.path / "lib")
    submodule.write_file("file", "edited\n")
    return submodule


def test_modified_submodule_is_shown_and_its_edit_is_kept(repo, submodule, host):
    assert "M lib (submodule: modified files;" in host.call("git_status")
    assert host.call("git_diff_unstaged").endswith("-dirty")
    assert "M lib" in host.call("git_diff", target="HEAD", stat=True)
    host.call("git_reset", mode="hard")
    host.call("git_restore", paths=["."])
    host.call("git_checkout", branch_name="HEAD~1")
    host.call("git_checkout", branch_name="main")
    assert submodule.read_file("file") == "edited\n"


@pytest.mark.parametrize("replacement", ["lib", "lib/file"])
def test_submodule_is_not_replaced_by_files(repo, submodule, host, replacement):
    blob = repo.get_commit_id("HEAD:app.py")
    repo.git("rm", "-q", "--cached", "lib")
    repo.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{replacement}")
    commit = repo.git("commit-tree", "-p", "HEAD", "-m", "Vendor it", repo.git("write-tree"))
    repo.git("reset", "-q", "--no-recurse-submodules")
    assert "lib/" in host.refusal("git_reset", target=commit, mode="hard")
    assert "lib/" in host.refusal("git_checkout", branch_name=commit)
    assert submodule.read_file("file") == "edited\n"


def test_status_says_when_a_submodule_cannot_be_checked(submodule, host):
    submodule.git("config", "filter.x.clean", "cat")
    assert host.call("git_status").endswith("(see --trust): lib]")


def test_fetch_loses_no_local_ref(repo, origin, host):
    repo.git("tag", "unpushed")
    set_global(repo, "fetch.prune=true", "fetch.pruneTags=true")
    host.call("git_fetch")
    assert repo.git("tag") == "unpushed"
    repo.git("config", "--add", "remote.origin.fetch", "+refs/tags/*:refs/tags/*")
    assert repo.get_commit_id(find_backup_ref(host.call("git_fetch"))) == repo.get_commit_id()


def test_settings_for_an_editor_do_not_alter_commits(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Side", {"side": "s\n"})
    repo.git("switch", "-q", "main")
    set_global(repo, "branch.main.mergeOptions=--no-commit --no-ff", "revert.reference=true")
    set_global(repo, "commit.verbose=true", "diff.orderFile=absent")
    host.call("git_merge", branch="side")
    assert repo.get_commit_id("HEAD^2") == repo.get_commit_id("side")
    host.call("git_revert", commits=["side"])
    assert repo.git("log", "-1", "--format=%s") == 'Revert "Side"'
    message = f"Subject\n\n# {'-' * 24} >8 {'-' * 24}\nKept\n"
    host.call("git_commit", message=message, amend=True)
    assert repo.git("log", "-1", "--format=%B") == message


def test_continue_keeps_lines_that_start_with_the_configured_comment_character(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Fix\n\n; kept\n# kept", {"app.py": "side\n"})
    repo.git("switch", "-q", "main")
    repo.commit("Main", {"app.py": "main\n"})
    set_global(repo, "core.commentChar=;")
    host.refusal("git_cherry_pick", commits=["side"])
    repo.write_file("app.py", "resolved\n")
    host.call("git_add", files=["."])
    host.call("git_cherry_pick", action="continue")
    assert repo.git("log", "-1", "--format=%B") == "Fix\n\n; kept\n# kept\n"


def test_reads_notice_a_config_change(repo, host):
    assert host.call("git_remote") == "No remotes."
    repo.git("remote", "add", "origin", "https://example.com/a")
    assert host.call("git_remote") == "origin https://example.com/a"
    set_global(repo, "remote.origin.pushurl=https://example.com/b")
    assert host.call("git_remote").endswith("(push: https://example.com/b)")
    (repo.path / ".git/HEAD").unlink()
    assert "damaged" in host.refusal("git_log")
