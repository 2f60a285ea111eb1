"""Constructs that work on a recent 3.11 but silently fail on Debian 12's 3.11.2."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCES = [*ROOT.glob("*/src/**/*.py"), *ROOT.glob("servers/*/src/**/*.py")]


def test_no_pattern_repeats_a_group_possessively():
    """`(?:x)*+` can match wrongly before 3.11.5 (CPython gh-100061). Write `(?>(?:x)*)`."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert SOURCES
    assert [path.name for path in SOURCES if possessive.search(path.read_text("utf-8"))] == []
