"""Replacing text, and the diff that reports it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_shared import ToolError
from toolcrib_shared.edits import preserve_line_endings, replace, short_diff

BODIES = st.lists(st.text("abc ", max_size=3), max_size=12)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\n", "b", "x\ny", "a\r\nx\r\ny\r\n"),
        ("a\r\nb\r\n", "\nb", "\nx", "a\r\nx\r\n"),
        ("a\rb\r", "a\nb", "x\ny", "x\ry\r"),
        ("a\nb\r\nc\nd\n", "a\nb\nc\n", "new\na\nb\nc\n", "new\na\nb\r\nc\nd\n"),
        ("cost", "cost", r"$& $$ \1 \g<0>", r"$& $$ \1 \g<0>"),
    ],
)
def test_replacing_keeps_endings_and_takes_text_literally(text, old, new, expected):
    assert replace(text, old, new) == expected


def test_overlapping_matches_are_ambiguous():
    with pytest.raises(ToolError, match="at lines 1, 2"):
        replace("a\na\na\n", "a\na", "b")


def test_unicode_form_mismatch_is_reported():
    with pytest.raises(ToolError, match="another Unicode form"):
        replace("un cafe\u0301 noir\n", "un caf\u00e9 noir", "x")


def test_endings_themselves_can_be_replaced():
    assert replace("a\r\nb\r\n", "\r\n", "\n", replace_all=True) == "a\nb\n"
    assert replace("a\nb\r\n", "\n", "\r\n", replace_all=True) == "a\r\nb\r\n"


@given(BODIES, st.data())
def test_rewriting_with_plain_newlines_changes_no_ending(bodies, data):
    old = "".join(body + data.draw(st.sampled_from(["\n", "\r\n"])) for body in bodies)
    assert preserve_line_endings(old, old.replace("\r\n", "\n")) == old


@given(BODIES, BODIES)
def test_diff_applies(old, new):
    diff = short_diff(
        "".join(f"{line}\n" for line in old), "".join(f"{line}\n" for line in new), 999
    )
    patched = list(old)
    for hunk in reversed(re.split(r"^@@ -", diff, flags=re.M)[1:]):
        start, removed = map(int, re.match(r"(\d+),(\d+)", hunk).groups())
        patched[start - 1 : start - 1 + removed] = re.findall(r"^\+(.*)", hunk, re.M)
    assert patched == new


def test_diff_of_a_long_line_shows_the_change():
    diff = short_diff("x" * 5000 + "old" + "x" * 5000, "x" * 5000 + "new" + "x" * 5000)
    assert "xoldx" in diff and "xnewx" in diff and len(diff) < 500


def test_diff_of_one_line_among_identical_lines_has_one_hunk():
    assert short_diff("one\n" + "x\n" * 999, "two\n" + "x\n" * 999).count("\n") == 3
