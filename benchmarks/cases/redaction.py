"""The cost and the false matches of secret masking.

The time is what masking adds to one 20,000-character page of sympy's source, built line by line:
the median of 2,000 alternating rounds with and without `--show-secrets`. The matches are counted
in every text file of repositories that contain no secret, so each match would be a false one.
PostgreSQL's three directories of test keys are excluded.
"""

from functools import partial

from toolcrib_shared import Page, find_secrets
from toolcrib_shared.redaction.masking import Redactor

from ..harness import Figure, clone_repository, measure_medians

REPOSITORIES = ["sympy/sympy", "obsidianmd/obsidian-help", "github/github-mcp-server"]
POSTGRES_TEST_KEYS = [
    "src/test/ssl",
    "src/test/modules/ssl_passphrase_callback",
    "contrib/pgcrypto",
]


def iter_figures(directory):
    trees = [clone_repository(name, directory / name) for name in REPOSITORIES]
    trees.append(clone_repository("postgres/postgres", directory / "postgres", POSTGRES_TEST_KEYS))
    yield measure_page_cost((trees[0] / "sympy/core/expr.py").read_text().splitlines())
    yield count_matches(trees)


def measure_page_cost(lines):
    def fill_page(redactor):
        with redactor.activate():
            assert len(Page(20_000).fill(lines)) > 19_000

    redactors = [Redactor(lambda: ["a-server-credential"]), Redactor(show_secrets=True)]
    masked, shown = measure_medians(*(partial(fill_page, item) for item in redactors), rounds=2000)
    added = masked - shown
    return Figure("Added to a 20,000-character result", "ms", added, "under 0.2 ms", added < 0.2)


def count_matches(trees):
    byte_count = match_count = 0
    for path in (path for tree in trees for path in tree.rglob("*") if ".git" not in path.parts):
        if path.is_file() and b"\0" not in (data := path.read_bytes()):
            byte_count += len(data)
            match_count += len(find_secrets(data.decode(errors="replace")))
    return Figure(f"Matches in {byte_count / 1e6:.0f} MB", "", match_count, "none", not match_count)
