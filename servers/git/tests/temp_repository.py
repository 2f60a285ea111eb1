"""Repositories for tests, made with git itself."""

import os
import re
import subprocess
from pathlib import Path


class TempRepository:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path, *options):
        Path(path).mkdir(parents=True, exist_ok=True)
        repository = cls(path)
        repository.git("init", "-q", "-b", "main", *options)
        return repository

    def git(self, *arguments, check=True, stdin=None, **env):
        process = subprocess.run(
            ["git", "-C", self.path, *arguments],
            input=stdin,
            capture_output=True,
            env=os.environ | env,
        )
        assert not (check and process.returncode), process.stderr.decode()
        return process.stdout.decode(errors="replace").removesuffix("\n")

    def write_file(self, name, content="text\n"):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read_file(self, name):
        return (self.path / name).read_text()

    def read_blob(self, name):
        return subprocess.check_output(["git", "-C", self.path, "cat-file", "blob", name])

    def commit(self, message, files=(), **env):
        """Write these files, delete those given as None, and commit everything."""
        for name, content in dict(files).items():
            (self.path / name).unlink() if content is None else self.write_file(name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, **env)
        return self.get_commit_id()

    def get_commit_id(self, revision="HEAD"):
        return self.git("rev-parse", revision)

    def write_script(self, name, body):
        path = self.write_file(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def clone(self, path):
        self.git("clone", "-q", self.path, path)
        return TempRepository(path)


def find_backup_ref(result):
    return re.search(r"refs/toolcrib/[\w-]+", result)[0]
