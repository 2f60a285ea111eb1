"""Globs and ignore files, with git as the oracle."""

import os
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_shared import ToolError
from toolcrib_shared.files import Gate, GlobSet, Walk, expand_braces
from toolcrib_shared.files.path_normalization import get_windows_path_error, normalize_windows_path

NAMES = ["a", "b", "ab", "a.py", "b.log", ".c", "a b", "[a]", "!a", "#a"]
WILDCARDS = r"* ** ? a* *.py *b* [ab] [!a]* [a-c].* [[:alpha:]] \[a] \!a \#a"
SEGMENTS = NAMES + WILDCARDS.split()


def generate_rule(rng):
    path = "/".join(rng.choices(SEGMENTS, k=rng.choice([1, 1, 2, 3])))
    return rng.choice(["", "", "!", "/", "!/"]) + path + rng.choice(["", "", "/", " "])


@pytest.mark.parametrize("seed", range(60))
def test_walk_ignores_what_git_ignores(tmp_path, seed):
    rng = random.Random(seed)

    def populate_directory(directory, depth):
        rules = [generate_rule(rng) for _ in range(rng.randrange(6))]
        (directory / ".gitignore").write_bytes(rng.choice(["\n", "\r\n"]).join(rules).encode())
        for name in rng.sample(NAMES, 6):
            if depth < 3 and rng.random() < 0.4:
                (directory / name).mkdir()
                populate_directory(directory / name, depth + 1)
            else:
                (directory / name).touch()

    populate_directory(tmp_path, 0)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard"], cwd=tmp_path)
    gate = Gate([str(tmp_path)])
    walk = Walk(gate, gate.resolve("."))
    walked_paths = {
        entry.relative for listing in walk for entry in listing.entries if entry.is_file
    }
    assert walked_paths == set(os.fsdecode(listed).split("\0")) - {""}


def test_pathological_glob_does_not_backtrack():
    globs = GlobSet(["*a" * 40 + "b", "**/a/" * 40 + "b*"])
    assert globs.find_matches("a/" * 200 + "a" * 200, "a" * 200) == []
    assert globs.find_matches("a/" * 200 + "b", "b") == [1]


@given(st.text("ab*?[]!^-\\/:{},", max_size=12))
def test_any_glob_compiles(glob):
    globs = GlobSet([*expand_braces(glob), "known"])
    assert globs.find_matches("known", "known")


def test_braces_expand_within_a_limit():
    assert set(expand_braces("{a,b{1,2}}.x")) == {"a.x", "b1.x", "b2.x"}
    with pytest.raises(ToolError, match="alternatives"):
        expand_braces("{a,b}" * 30)


@pytest.mark.parametrize(
    ("raw_path", "reason"),
    [
        (r"C:\work\.env::$DATA", "stream"),
        (r"C:\work\.git:x\config", "stream"),
        (r"C:\work\.env.", "dot or space"),
        (r"C:\work\.git \config", "dot or space"),
        (r"C:\work\nul.txt", "device"),
        (r"C:\work\COM1", "device"),
        (r"\\.\PhysicalDrive0", "device"),
        (r"\\?\GLOBALROOT\Device\x", "device"),
        ("C:secret", "current directory"),
    ],
)
def test_windows_path_aliases_are_rejected(raw_path, reason):
    assert reason in get_windows_path_error(normalize_windows_path(raw_path))


@pytest.mark.parametrize(
    ("raw_path", "path"),
    [
        ("/c:/work/a.txt", r"c:\work\a.txt"),
        (r"\\?\C:\work\console.txt", r"C:\work\console.txt"),
        (r"\\?\UNC\nas\share\a", r"\\nas\share\a"),
        ("..\\a/b", r"..\a\b"),
    ],
)
def test_valid_windows_paths_are_accepted(raw_path, path):
    assert normalize_windows_path(raw_path) == path
    assert get_windows_path_error(path) is None
