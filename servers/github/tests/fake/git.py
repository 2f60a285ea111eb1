"""A bare repository, accessed through the git executable."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

_STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
_MAX_PATCH_CHARS = 1_000_000
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Developer",
    "GIT_AUTHOR_EMAIL": "developer@example.com",
    "GIT_COMMITTER_NAME": "Developer",
    "GIT_COMMITTER_EMAIL": "developer@example.com",
    "TZ": "UTC",
} | {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}


class Entry(NamedTuple):
    mode: str
    type: str
    sha: str
    size: int
    path: str


class Commit(NamedTuple):
    sha: str
    tree: str
    parents: str
    name: str
    email: str
    date: str
    message: str


class BareRepository:
    def __init__(self, path: Path):
        self.path, self._diffs = path, {}
        path.mkdir(parents=True)
        self.run_command("init", "--bare", "--template=", "--initial-branch=main")

    def run_command(self, *arguments, input=b"", **env):
        command, env = ["git", *map(str, arguments)], _ENVIRONMENT | env
        options = {"cwd": self.path, "env": env, "capture_output": True, "check": True}
        return subprocess.run(command, input=input, **options).stdout

    def run_text(self, *arguments, **options):
        return self.run_command(*arguments, **options).decode().strip()

    def try_run(self, *arguments):
        """Return the output, or None if git fails."""
        try:
            return self.run_text(*arguments)
        except subprocess.CalledProcessError:
            return None

    def resolve_revision(self, name, kind="commit"):
        return self.try_run("rev-parse", "--verify", "--end-of-options", f"{name}^{{{kind}}}")

    def get_branch_sha(self, name):
        return self.resolve_revision(f"refs/heads/{name}")

    def list_refs(self, prefix):
        output = self.run_text("for-each-ref", "--format=%(refname:strip=2) %(objectname)", prefix)
        return dict(line.split() for line in output.splitlines())

    def read_blob(self, name):
        """Read a blob by `branch:path` or SHA."""
        return self.run_command("cat-file", "blob", name)

    def list_entries(self, tree, *options, paths=()):
        output = self.run_command(
            "--literal-pathspecs", "ls-tree", "-lz", *options, tree, "--", *paths
        )
        rows = (row.split("\t", 1) for row in output.decode().split("\0")[:-1])
        return [
            Entry(*head.split()[:3], int(head.split()[3].replace("-", "0")), path)
            for head, path in rows
        ]

    def write_blob(self, data):
        return self.run_text("hash-object", "-w", "--stdin", input=data)

    def write_tree(self, base, entries):
        """`entries` maps a path to its mode and SHA, or to None to remove it."""
        lines = (f"{' '.join(entry or ('0', '0' * 40))}\t{p}\0" for p, entry in entries.items())
        with tempfile.TemporaryDirectory() as directory:
            index = {"GIT_INDEX_FILE": str(Path(directory, "index"))}
            self.run_command("read-tree", base or "--empty", **index)
            self.run_command(
                "update-index", "-z", "--index-info", input="".join(lines).encode(), **index
            )
            return self.run_text("write-tree", **index)

    def write_commit(self, tree, message, *parents):
        flags = [page_items for parent in parents if parent for page_items in ("-p", parent)]
        return self.run_text("commit-tree", tree, *flags, input=message.encode())

    def commit_files(self, branch, files, message="Change files", *, start="main", modes=None):
        """Commit `files` (text, bytes, or None to delete), creating `branch` if necessary."""
        parent, blobs, entries = self.get_branch_sha(branch) or self.get_branch_sha(start), {}, {}
        for path, content in files.items():
            if content is not None and content not in blobs:
                blobs[content] = self.write_blob(
                    content.encode() if isinstance(content, str) else content
                )
            mode = (modes or {}).get(path, "100644")
            entries[path] = None if content is None else (mode, blobs[content])
        return self.update_branch(
            branch, self.write_commit(self.write_tree(parent, entries), message, parent)
        )

    def update_branch(self, branch, sha):
        self.run_command("update-ref", f"refs/heads/{branch}", sha)
        return sha

    def merge_trees(self, ours, theirs):
        """Return the merged tree's SHA, or None on a conflict."""
        return self.try_run("merge-tree", "--write-tree", ours, theirs)

    def list_commits(self, *arguments):
        format_options = [
            "--format=%H%n%T%n%P%n%an%n%ae%n%ad%n%B",
            "--date=format-local:%Y-%m-%dT%H:%M:%SZ",
        ]
        output = self.run_command("log", "-z", *format_options, *arguments).decode(errors="replace")
        return [Commit(*row.split("\n", 6)) for row in output.split("\0")[:-1]]

    def list_changed_files(self, old, new):
        """List changed files in GitHub's format. `old` is None for a root commit."""
        if (old, new) not in self._diffs:
            self._diffs[old, new] = list(
                self._iter_changed_files(old or self.write_tree(None, {}), new)
            )
        return self._diffs[old, new]

    def _iter_changed_files(self, old, new):
        fields = iter(self.run_text("diff-tree", "-r", "-z", "-M", old, new).split("\0")[:-1])
        patch = self.run_command("diff-tree", "-r", "-p", "-M", old, new).decode(errors="replace")
        for section in re.split(r"(?m)^diff --git ", patch)[1:]:
            *_, sha, status = next(fields).split()
            file = {"sha": sha, "status": _STATUSES[status[0]]}
            if status[0] == "R":
                file["previous_filename"] = next(fields)
            hunks = section.partition("\n@@")[2]
            added, deleted = hunks.count("\n+"), hunks.count("\n-")
            file |= {"filename": next(fields), "additions": added, "deletions": deleted}
            if 0 < len(hunks) <= _MAX_PATCH_CHARS:
                file["patch"] = "@@" + hunks.removesuffix("\n")
            yield file | {"changes": added + deleted}
