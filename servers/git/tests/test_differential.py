"""Compares the read tools with plain git, on the clone that TOOLCRIB_TEST_REPOSITORY names.

The globs suit a Python project with a `tests` directory, such as PyGithub/PyGithub.
"""

import os
import random
import re

import pytest

from toolcrib_git import SERVER
from toolcrib_shared.testing import connect

from .temp_repository import TempRepository

REPOSITORY = os.environ.get("TOOLCRIB_TEST_REPOSITORY")
pytestmark = [
    pytest.mark.skipif(not REPOSITORY, reason="needs TOOLCRIB_TEST_REPOSITORY"),
    pytest.mark.slow,
    pytest.mark.timeout(1800),
]
# Our `paths`, and the pathspecs that a user of git would write.
SELECTIONS = [
    ([], []),
    (["*.py"], ["*.py"]),
    (["!tests"], [":!tests", ":!*/tests/*"]),
    ([":!*.txt"], [":!*.txt"]),
    (["*.{md,rst}"], ["*.md", "*.rst"]),
    (["tests", "!*.txt"], ["tests", ":!*.txt"]),
    (["tests/*.py"], [":(glob)tests/*.py"]),
    (["**/Repository.*", "README.md"], ["*/Repository.*", "README.md"]),
    (["*.py", "!tests/**", "!{setup,conf}.py"], ["*.py", ":!tests", ":!setup.py", ":!*/conf.py"]),
]
PATTERNS = [r"def get_\w+s\(", r"\bTODO\b", r"^import (os|re)$", r"Copyright 201[23] [A-D]"]


def pick_options(generator, **choices):
    """Pick some tool arguments. Each choice is a value and the equivalent option of git."""
    picked = {name: choice for name, choice in choices.items() if generator.random() < 0.4}
    return {name: value for name, (value, _) in picked.items()}, [o for _, o in picked.values()]


def compare_diff(read, repo, generator, commit, paths, pathspecs):
    target = f"{commit}~{generator.randint(1, 4)}{generator.choice(['..', '...'])}{commit}"
    arguments, options = pick_options(
        generator, ignore_whitespace=(True, "-w"), context_lines=(0, "-U0")
    )
    actual = read("git_diff", target=target, paths=paths, **arguments)
    expected = repo.git("diff", *options, target, "--", *pathspecs)
    pattern = re.compile(r"^(?:diff --git .*|@@ [^@]* @@|[-+ ].*)", re.M)
    return pattern.findall(actual), pattern.findall(expected)


def compare_log(read, repo, generator, commit, paths, pathspecs):
    arguments, options = pick_options(
        generator, first_parent=(True, "--first-parent"), skip=(7, "--skip=7")
    )
    actual = read("git_log", revision=commit, paths=paths, max_count=400, **arguments)
    expected = repo.git("log", "-400", "--format=%h", *options, commit, "--", *pathspecs)
    return re.findall(r"(?m)^[0-9a-f]{7,}", actual), expected.split()


def compare_grep(read, repo, generator, commit, paths, pathspecs):
    pattern = generator.choice(PATTERNS)
    arguments, options = pick_options(generator, ignore_case=(True, "-i"), context=(1, "-C1"))
    actual = read("git_grep", pattern=pattern, revision=commit, paths=paths, **arguments)
    command = ("grep", "-PIn", "--heading", *options, pattern, commit, "--", *pathspecs)
    expected = repo.git(*command, check=False).replace(f"{commit}:", "")
    # Long lines are truncated around the match, so only their numbers are compared.
    rows = re.compile(r"^(?:\d+[:-](?:[^…\n]{0,100}$)?|[\w./]+\.\w+$)", re.M)
    return rows.findall(actual), rows.findall(expected.replace("\r", ""))


def compare_file(read, repo, generator, commit, paths, pathspecs):
    names = repo.git("grep", "-l", "^class ", commit, "--", "*.py").splitlines()
    location = generator.choice(names)
    lines = repo.git("show", location).split("\n")
    start = generator.randint(1, len(lines))
    line_range = {"start_line": start, "end_line": min(start + 40, len(lines))}
    name = location.partition(":")[2]
    blame = read("git_blame", path=name, revision=commit, **line_range)
    actual = [read("git_show", revision=location, **line_range)]
    actual += re.findall(r"(?m)^# ([0-9a-f]{9})", blame)
    ids = repo.git("blame", "--root", "-sl", f"-L{start},{line_range['end_line']}", commit, name)
    ids = [line[:9] for line in ids.split("\n")]
    runs = [one for index, one in enumerate(ids) if not index or one != ids[index - 1]]
    return actual, ["\n".join(lines[start - 1 : start + 40]) or "(empty)", *runs]


@pytest.mark.parametrize("compare", [compare_diff, compare_log, compare_grep, compare_file])
def test_read_tool_matches_plain_git(git_program, compare):
    repo, generator = TempRepository(REPOSITORY), random.Random(compare.__name__)
    commits = repo.git("rev-list", "--first-parent", "-900", "HEAD").split()
    nonempty_count = 0
    with connect(SERVER, repo.path, "--read-only", "--show-secrets", "--allow", "*") as host:

        def read(tool, **arguments):
            return "".join(host.pages(tool, **arguments))

        for _ in range(60):
            case = generator.choice(commits), *generator.choice(SELECTIONS)
            actual, expected = compare(read, repo, generator, *case)
            assert actual == expected, case
            nonempty_count += bool(expected)
    assert nonempty_count > 20
