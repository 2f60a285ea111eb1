import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcrib_notes.markdown.frontmatter_editor import set_properties

from .vault_files import read_text

BEFORE = "# about 🦫 é\nzip: 01234\nbig: 12345678901234567890   # keep\n"
AFTER = "\n# next\nwhen: 12:30\nok: no\n"


@pytest.mark.parametrize(
    ("old", "value", "new"),
    [
        ("k: 1  # why\n", 2, "k: 2  # why\n"),
        ("'K' : 'old'\n", "new words", "'K' : new words\n"),
        ("k:\n", True, "k: true\n"),
        ("k: a\n", "007", 'k: "007"\n'),
        ("k: a\n", "no", 'k: "no"\n'),
        ("k: a\n", "[[A: b]]", 'k: "[[A: b]]"\n'),
        ("k: a\n", "2026-01-02", "k: 2026-01-02\n"),
        ("k: [a, b] # why\n", ["a", "c,d"], 'k: [a, "c,d"] # why\n'),
        ("k:\n- a\n- b\n", ["c"], "k:\n- c\n"),
        ("k: a\n", ["a", 1], "k:\n  - a\n  - 1\n"),
        ("k:\n    - a\n", [], "k: []\n"),
        ("k: |\n  one\n  two\n", "x\ny", 'k: "x\\ny"\n'),
        ("k: one\n  two\n", "x", "k: x\n"),
        ("k:\n  zip: 1\n  b: [2]\n", {"a": 1}, 'k: {"a": 1}\n'),
        ("k: {{date}}\n", "x", "k: x\n"),
        ("k:\n  - a\n  -\n", None, ""),
        ("k: 1 # why\n", None, ""),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_set_properties_changes_only_the_value(host, add_file, old, value, new, ending):
    def build_note(entry):
        return f"\ufeff---\n{BEFORE}{entry}{AFTER}---\nk: body".replace("\n", ending)

    path = add_file("a.md", build_note(old))
    host.call("set_properties", path="a", properties={"k": value})
    assert read_text(path) == build_note(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", "---\nk: v\n---\n"),
        ("body\r\n", "---\r\nk: v\r\n---\r\nbody\r\n"),
        ("---\n---\nbody", "---\nk: v\n---\nbody"),
        ("---\n# note\n---", "---\n# note\nk: v\n---"),
        ("---\n  a: 1\n---\n", "---\n  a: 1\n  k: v\n---\n"),
    ],
)
def test_set_properties_adds_a_missing_property(old, new):
    assert set_properties(old, {"k": "v"}) == new


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("---\na: 1\ntitle: a: b\n---\n", "on its line 2"),
        ("---\njust words\n---\n", "name: value"),
        ("---\na: 1\n", "no closing"),
        ('---\n{"a": 1}\n---\n', "JSON"),
    ],
)
def test_set_properties_rejects_uneditable_front_matter(host, add_file, content, cause):
    path = add_file("a.md", content)
    assert cause in host.refusal("set_properties", path="a", properties={"k": 1})
    assert read_text(path) == content


TEXTS = st.text() | st.text("ab :#,-'\"[]\n", max_size=6)
VALUES = TEXTS | st.integers() | st.booleans() | st.lists(TEXTS, max_size=3)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.dictionaries(TEXTS.filter(str.strip).map(str.lower), VALUES, max_size=3))
def test_set_properties_round_trips_through_yaml(changes):
    old = "---\nflow: [a]\nz: 1\n---\n"
    new = set_properties(old, changes)
    assert yaml.safe_load(new[4:-4]) == {"flow": ["a"], "z": 1} | changes
    if not {"flow", "z"} & changes.keys():
        assert set_properties(new, dict.fromkeys(changes)) == old
