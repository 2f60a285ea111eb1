"""One call for each writing tool and action, and the repository state that it can change."""

import os
from pathlib import Path

from .temp_repository import TempRepository

FIXED_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "1700000000 +0000")
# Each is the git commands that prepare it, the tool and its arguments.
_CLEAN = ["stash -qu"]
_REBASE_CONFLICT = [*_CLEAN, "rebase conflicting"]
SCENARIOS = {
    "checkout": ([], "git_checkout", {"branch_name": "side"}),
    "create_branch": (
        [],
        "git_create_branch",
        {"branch_name": "new", "base_branch": "side", "checkout": True},
    ),
    "merge": (["reset -q"], "git_merge", {"branch": "side"}),
    "rebase": (_CLEAN, "git_rebase", {"upstream": "side"}),
    "rebase_autostash": (["config rebase.autoStash true"], "git_rebase", {"upstream": "side"}),
    "rebase_continue": (
        [*_REBASE_CONFLICT, "checkout --theirs .", "add ."],
        "git_rebase",
        {"action": "continue"},
    ),
    "rebase_skip": (_REBASE_CONFLICT, "git_rebase", {"action": "skip"}),
    "rebase_abort": (_REBASE_CONFLICT, "git_rebase", {"action": "abort"}),
    "cherry_pick": (["reset -q"], "git_cherry_pick", {"commits": ["main..side"]}),
    "revert": (["reset -q"], "git_revert", {"commits": ["HEAD~3..HEAD"]}),
    "reset_hard": ([], "git_reset", {"target": "side", "mode": "hard"}),
    "reset_mixed": ([], "git_reset", {"target": "HEAD~2"}),
    "restore": ([], "git_restore", {"paths": ["."], "source": "side", "staged": True}),
    "stash_push": ([], "git_stash", {"action": "push", "include_untracked": True}),
    "stash_pop": (_CLEAN, "git_stash", {"action": "pop"}),
    "stash_drop": (_CLEAN, "git_stash", {"action": "drop"}),
    "add": ([], "git_add", {"files": ["."]}),
    "commit": ([], "git_commit", {"message": "Commit"}),
    "pull": (_CLEAN, "git_pull", {"branch": "side", "mode": "rebase"}),
    "fetch": (["update-ref -d refs/remotes/origin/side"], "git_fetch", {}),
    "push": ([], "git_push", {}),
    "remote": ([], "git_remote", {"action": "remove", "name": "origin"}),
    "tag": ([], "git_tag", {"action": "create", "name": "v1"}),
    "rename_branch": ([], "git_rename_branch", {"branch_name": "main", "new_name": "trunk"}),
    "delete_branch": ([], "git_delete_branch", {"branch_name": "side"}),
    "worktree": ([], "git_worktree", {"action": "add", "path": "../linked", "branch": "new"}),
    "clone": ([], "git_clone", {"url": "project", "repo_path": "copy"}),
    "init": ([], "git_init", {"repo_path": "copy"}),
}


def create_scenario(root, name):
    """Create `root/project` with three branches and every kind of uncommitted change."""
    repo = TempRepository.create(root / "project")
    names = ["edited", "staged", "removed", "shared", "becomes_directory", "old/file"]
    repo.commit("Start", dict.fromkeys(names, "start\n") | {".gitattributes": "*.f filter=slow\n"})
    repo.commit("Filtered", {f"{letter}.f": "start\n" for letter in "ahz"})
    repo.git("switch", "-qc", "conflicting")
    repo.commit("Conflict", {"shared": "theirs\n", "a.f": "theirs\n"})
    repo.git("switch", "-qc", "side", "main")
    repo.commit("Delete", {"becomes_directory": None, "old/file": None})
    for index in range(3):
        files = {"becomes_directory/x": f"{index}\n", f"new/{index}.f": "side\n"}
        repo.commit(f"Side {index}", files | {"z.f": f"side {index}\n"})
    repo.git("switch", "-q", "main")
    repo.commit("Ours", {"shared": "ours\n"})
    for index in range(3):
        repo.commit(f"Main {index}", {f"main{index}": "main\n", "h.f": f"main {index}\n"})
    repo.git("remote", "add", "origin", TempRepository.create(root / "remote.git", "--bare").path)
    repo.git("push", "-q", "origin", "side")
    repo.write_file("staged", "staged\n")
    repo.git("add", ".")
    for file_name in ("edited", "staged", "untracked.f"):
        repo.write_file(file_name, "uncommitted\n")
    (repo.path / "removed").unlink()
    commands, tool, arguments = SCENARIOS[name]
    for command in commands:
        repo.git(*command.split(), check=False)
    return repo, tool, {"repo_path": "project"} | arguments


def read_state(repo):
    """Read everything that a user could observe, apart from reflogs and backup refs."""
    files = {}
    for directory, subdirectories, names in os.walk(repo.path.parent):
        subdirectories[:] = [name for name in subdirectories if not name.endswith(".git")]
        files[directory] = None
        files |= {f"{directory}/{name}": Path(directory, name).read_bytes() for name in names}
    git_dir = repo.path / ".git"
    operation_files = [*git_dir.glob("rebase-merge/*"), *git_dir.glob("sequencer/*")]
    return {
        "files": files,
        "index": repo.git("ls-files", "--stage"),
        "head": repo.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"),
        "refs": repo.git("for-each-ref", "refs/heads", "refs/tags", "refs/remotes", "refs/stash"),
        "operation": {path.name: path.read_bytes() for path in operation_files},
        "pseudorefs": [
            repo.git("rev-parse", "-q", "--verify", name, check=False)
            for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
        ],
        "locks": list(git_dir.rglob("*.lock")),
    }
