import pytest

from .temp_repository import find_backup_ref


def test_restore_backs_up_files(repo, host):
    repo.write_file("app.py", "staged\n")
    repo.git("add", ".")
    repo.write_file("app.py", "unstaged\n")
    ref = find_backup_ref(host.call("git_restore", paths=["app.py"]))
    assert repo.read_file("app.py") == "staged\n"
    host.call("git_restore", paths=["app.py"], source=ref)
    assert repo.read_file("app.py") == "unstaged\n"
    result = host.call("git_restore", paths=["."], staged=True)
    assert repo.git("status", "-s") == "" and f"staged is in {find_backup_ref(result)}^2" in result
    assert repo.git("show", f"{find_backup_ref(result)}^2:app.py") == "staged"
    assert ref in host.call("git_list", kind="saved")
    assert host.call("git_restore", paths=["."]).startswith("Nothing to restore")


def test_hard_reset_backs_up_commits_edits_and_untracked_collisions(repo, host):
    repo.commit("Tracked then", {"notes": "old\n", "was_file": "old\n"})
    tip = repo.commit("Ignored now", {"notes": None, "was_file": None, ".gitignore": "notes\n"})
    local_files = {"app.py": "edit\n", "notes": "mine\n", "was_file/inner": "in\n"}
    for name, content in local_files.items():
        repo.write_file(name, content)
    result = host.call("git_reset", target="HEAD~1", mode="hard")
    assert repo.read_file("notes") == "old\n"
    _, commits, files = result.splitlines()
    host.call("git_reset", target=find_backup_ref(commits), mode="hard")
    host.call("git_restore", paths=["."], source=find_backup_ref(files))
    assert (
        repo.get_commit_id() == tip
        and {name: repo.read_file(name) for name in local_files} == local_files
    )


def test_restore_backs_up_assume_unchanged_files(repo, host):
    repo.git("update-index", "--assume-unchanged", "app.py")
    repo.write_file("app.py", "local\n")
    ref = find_backup_ref(host.call("git_restore", paths=["app.py"]))
    assert repo.git("show", f"{ref}:app.py") == "local"


def test_unstaging_backs_up_index_only_version(repo, host):
    repo.write_file("app.py", "staged\n"), repo.write_file("other")
    repo.git("add", ".")
    assert host.call("git_reset", paths=["other"]) == "Unstaged 1 file: other"
    repo.write_file("app.py", "later\n")
    ref = find_backup_ref(host.call("git_reset"))
    assert (repo.git("show", f"{ref}^2:app.py"), repo.read_file("app.py")) == ("staged", "later\n")
    assert host.call("git_reset") == "Nothing is staged."


def test_dropped_stash_can_be_restored(repo, host):
    assert host.call("git_stash", action="push").startswith("Nothing to stash")
    repo.write_file("app.py", "edit\n"), repo.write_file("new")
    host.call("git_stash", action="push", message="-wip", include_untracked=True)
    assert repo.git("status", "-s") == ""
    assert host.call("git_stash", action="list").endswith("On main: -wip")
    ref = find_backup_ref(host.call("git_stash", action="drop"))
    assert host.call("git_stash", action="list") == "No stashes."
    repo.git("gc", "-q", "--prune=now")
    host.call("git_stash", action="apply", stash=ref)
    assert (repo.read_file("app.py"), repo.read_file("new")) == ("edit\n", "text\n")
    host.call("git_stash", action="push", paths=["app.py"])
    repo.commit("Clash", {"app.py": "other\n"})
    assert "kept.\nConflicts:\napp.py" in host.refusal("git_stash", action="pop")


def test_deleted_branch_and_tag_can_be_restored(repo, host):
    repo.git("switch", "-qc", "work")
    tip = repo.commit("Unmerged")
    assert "current branch" in host.refusal("git_delete_branch", branch_name="work")
    repo.git("switch", "-q", "main")
    host.call("git_tag", action="create", name="v1", message="# Notes")
    tag = repo.get_commit_id("v1")
    assert host.call("git_tag", action="list").endswith("# Notes")
    branch_ref = find_backup_ref(host.call("git_delete_branch", branch_name="work"))
    tag_ref = find_backup_ref(host.call("git_tag", action="delete", name="v1"))
    assert repo.git("for-each-ref", "refs/tags", "refs/heads/work") == ""
    host.call("git_create_branch", branch_name="work", base_branch=branch_ref)
    host.call("git_tag", action="create", name="v1", target=tag_ref)
    assert (repo.get_commit_id("work"), repo.get_commit_id("v1")) == (tip, tag)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("git_checkout", {"branch_name": "side"}),
        ("git_merge", {"branch": "side"}),
        ("git_rebase", {"upstream": "side"}),
        ("git_cherry_pick", {"commits": ["side"]}),
    ],
)
def test_ignored_file_is_never_overwritten(repo, host, tool, arguments):
    repo.git("switch", "-qc", "side")
    repo.commit("Track it", {"local.ini": "theirs\n"})
    repo.git("switch", "-q", "main")
    repo.commit("Ignore it", {".gitignore": "local.ini\n"})
    repo.write_file("local.ini", "mine\n")
    assert host.refusal(tool, **arguments).endswith("first: local.ini")
    assert repo.read_file("local.ini") == "mine\n"


def test_directory_replacing_tracked_file_is_backed_up(repo, host):
    (repo.path / "app.py").unlink()
    repo.write_file("app.py/new", "mine\n")
    assert "app.py/new" in host.refusal("git_stash", action="push")
    ref = find_backup_ref(host.call("git_restore", paths=["."]))
    assert repo.git("show", f"{ref}:app.py/new") == "mine"


def test_failed_backup_prevents_discarding(repo, host):
    repo.git("branch", "work")
    repo.git("update-ref", "refs/toolcrib", "HEAD")  # No ref can be made below it now.
    repo.write_file("app.py", "mine\n")
    host.refusal("git_restore", paths=["."])
    host.refusal("git_reset", mode="hard")
    host.refusal("git_delete_branch", branch_name="work")
    assert repo.read_file("app.py") == "mine\n" and repo.get_commit_id("work")
