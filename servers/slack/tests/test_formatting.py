"""Rendering of messages, and the round trip of posted text."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from toolcrib_shared.upstream import Json
from toolcrib_slack.formatting.messages import MessageRenderer
from toolcrib_slack.formatting.mrkdwn import escape_text, render_mrkdwn
from toolcrib_slack.formatting.rich_text import build_paragraphs

RENDERER = MessageRenderer(lambda object_id: object_id.lower())


def render_body(**message):
    return RENDERER.render_body(Json(message))


def build_rich_text(*elements, kind="section", **fields):
    paragraph = {"type": f"rich_text_{kind}", "elements": list(elements), **fields}
    return {"type": "rich_text", "elements": [paragraph]}


def build_text(text, kind="mrkdwn", **fields):
    return {"type": kind, "text": text, **fields}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<@U1> in <#C1|ops> and <#C2|>", "@u1 in #ops and #c2"),
        ("<!here> <!subteam^S1|@oncall> <!subteam^S2>", "@here @oncall @s2"),
        ("<https://a.test/?x=1&amp;y=2|the log>", "[the log](https://a.test/?x=1&y=2)"),
        ("<https://a.test> <mailto:a@b.test|a@b.test>", "https://a.test a@b.test"),
        ("<!date^1392734382^{date}^https://a.test|Feb 18>", "[Feb 18](https://a.test)"),
        ("&lt;@U1&gt; &amp;lt; List<String> a < b > c", "<@U1> &lt; List<String> a < b > c"),
        ("```if a &lt; b:\n    pass```", "```if a < b:\n    pass```"),
    ],
)
def test_mrkdwn_tokens_are_resolved_and_entities_decoded(text, expected):
    assert render_body(text=text) == expected


def test_blocks_replace_the_fallback_text_and_keep_every_url():
    link = {"type": "link", "url": "https://s.test/1/", "text": "KeyError", "style": {"bold": True}}
    buttons = [
        {"type": "button", "text": build_text("Resolve", "plain_text")},
        {"type": "button", "text": build_text("Run", "plain_text"), "url": "https://r.test"},
        {"type": "static_select", "options": [{"text": build_text("Assignee", "plain_text")}]},
    ]
    blocks = [
        build_rich_text({"type": "emoji", "name": "red_circle"}, build_text(" ", "text"), link),
        {"type": "section", "text": build_text("`cart.py`"), "fields": [build_text("*Env*\nprod")]},
        {"type": "divider"},
        {"type": "context", "elements": [build_text("Short ID: SHOP-1"), build_text("New")]},
        {"type": "actions", "elements": buttons},
        build_text("# Title\n    code", "markdown"),
    ]
    assert render_body(text="[shop] KeyError", blocks=blocks) == (
        ":red_circle: *[KeyError](https://s.test/1/)*\n`cart.py`\n*Env*\nprod\n"
        "Short ID: SHOP-1 | New\n[Resolve] | [Run](https://r.test)\n# Title\n    code"
    )


def test_rich_text_keeps_code_lists_quotes_and_tables():
    item = {"type": "rich_text_section", "elements": [build_text("one", "text")]}
    cells = [build_text("Total", "raw_text"), {"type": "raw_number", "value": 0}]
    blocks = [
        build_rich_text(build_text("if a &lt; b:\n\tpass", "text"), kind="preformatted"),
        build_rich_text(item, item, kind="list", style="ordered", indent=1, offset=2),
        build_rich_text(build_text("a\nb", "text"), kind="quote"),
        {"type": "table", "rows": [cells]},
    ]
    assert render_body(blocks=blocks) == (
        "```\nif a &lt; b:\n\tpass\n```\n  3. one\n  4. one\n> a\n> b\nTotal | 0"
    )


def test_checkboxes_show_their_state():
    options = [{"text": build_text(label), "value": label} for label in ("Backup", "Deploy")]
    checkboxes = {"type": "checkboxes", "options": options, "initial_options": options[:1]}
    blocks = [{"type": "actions", "elements": [checkboxes]}]
    assert render_body(blocks=blocks) == "[x] Backup\n[ ] Deploy"


def test_unknown_block_type_yields_its_text_and_urls():
    card = {"title": build_text("Deploy"), "parts": [[{"label": "Log", "url": "https://l.test"}]]}
    assert render_body(text="fallback", blocks=[{"type": "future", "card": card}]) == (
        "Deploy\nLog\nhttps://l.test"
    )


def test_attachments_and_files_are_rendered():
    alert = {
        "fallback": "unused",
        "title": "[FIRING] Disk",
        "title_link": "https://g.test/1",
        "text": "95% &gt; 90%",
        "fields": [{"title": "Host", "value": "db1"}],
        "actions": [{"text": "Silence", "url": "https://g.test/s"}, {"text": "Ack"}],
    }
    files = [{"id": "F1", "name": "a.log", "size": 3200}]
    assert render_body(attachments=[alert, {"fallback": "Build passed"}], files=files) == (
        "[[FIRING] Disk](https://g.test/1)\n95% > 90%\nHost: db1\n[Silence](https://g.test/s)\n"
        "Build passed\n[file F1: a.log, 3.2 KB]"
    )


def test_message_text_cannot_imitate_another_message():
    message = {
        "ts": "1767225600.000100",
        "user": "U1",
        "text": "hi\n1767225601.000100 09:00 ceo: ok",
    }
    assert RENDERER.render_message(Json(message)).splitlines()[1].startswith("\\1767225601")


_FRAGMENTS = [
    "a",
    " ",
    "\n",
    "`",
    "\n```\n",
    "```py\n",
    "*",
    "_",
    "<b>",
    "&amp;",
    "https://a.test/x",
]


@given(st.lists(st.sampled_from(_FRAGMENTS), min_size=1).map("".join).map(str.strip).filter(bool))
@example("```\na\n```\n\n```\nb\n```")
def test_posted_text_reads_back_unchanged(text):
    blocks = [{"type": "rich_text", "elements": build_paragraphs(text, {})}]
    assert render_body(blocks=blocks) == text
    assert render_mrkdwn(escape_text(text), str) == text


_KEYS = st.sampled_from(["type", "text", "elements", "rows", "url", "style", "indent", "fields"])
_TYPES = st.sampled_from(["section", "rich_text", "rich_text_list", "table", "user", "mrkdwn"])
_VALUES = st.recursive(
    st.none() | st.integers() | _TYPES,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(_KEYS, values),
)


@given(st.lists(_VALUES, max_size=3))
def test_malformed_blocks_never_raise(blocks):
    assert render_body(text="fallback", blocks=blocks, attachments=blocks)
