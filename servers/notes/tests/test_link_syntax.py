"""Compare the links that a move rewrites with those that markdown-it-py renders."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from toolcrib_notes.changes.link_targets import MoveRewriter

REWRITER = MoveRewriter(["Old.md", "Source.md"], {"Old.md": "New.md"})


def assert_only_links_change(text):
    render = MarkdownIt("commonmark").render
    rewritten, _ = REWRITER.rewrite_file("Source.md", text)
    assert render(rewritten) == re.sub(r'(href|src)="Old\.md(?=[#"])', r'\1="New.md', render(text))


@pytest.mark.parametrize(
    "text",
    [
        "[Source [1]](Old.md)",
        "[a `]` b](Old.md) [c](<Old.md> 'x') [](Old.md) [d](Old.md#a(b)c)",
        "[![i](Old.md)](Old.md)",
        "![a [b](Old.md)](Old.md)",
        "[a [b](Old.md) c](Old.md)",
        "a](Old.md) \\[b](Old.md) [c] (Old.md) [d](Old.md e)",
        '[a](Old.md\n"[b](Old.md)")',
        "> [a](\n> Old.md)",
        "[a](O&#108;d.md) [b](Old\\.md)",
        '<b title="[a](Old.md)"> <https://example.org/[a](Old.md)>',
        "<div>\n[a](Old.md)\n</div>",
        "[é]\n\n[é]:\n  <Old.md>\n  'title'",
        "- [a]: Old.md\n\n[a]",
        "text\n[a]: Old.md\n\n[a]",
        "[a]: Old.md trailing\n\n[a]",
        "[a\\]b]: Old.md '[c]: Old.md'\n\n[a\\]b]",
    ],
)
def test_move_rewrites_exactly_the_commonmark_links(text):
    assert_only_links_change(text)


FRAGMENTS = [
    "[a",
    "]",
    "](Old.md)",
    "(Old.md)",
    "![b",
    "`",
    "\\",
    " ",
    "\n",
    "\n\n",
    "> ",
    "*",
    "é",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from([*FRAGMENTS, "\n\n[a]: Old.md\n\n"]), max_size=12).map("".join))
def test_move_agrees_with_markdown_it_on_generated_text(text):
    assert_only_links_change(text)
