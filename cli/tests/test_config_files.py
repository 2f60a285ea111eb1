import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_cli.config_files import JSON, JSONC, TOML, YAML, ConfigFile
from toolcrib_shared import ToolError
from toolcrib_shared.testing import node, npm_install

ENTRY = {"command": 'C:\\a "b"\\é😀', "args": ["1e3", "no", "// #x"], "env": {"A": "*/"}, "n": 60}
LAYOUTS = [
    (JSON, '{"s":{}}'),
    (JSON, '{"s":{"a":{"b":1}},"z":[1,2]}'),
    (JSON, '{ "s": { "a": 1 } }\n'),
    (JSON, '{\n\t"s": {\n\t\t"a": {}\n\t},\n\t"n": 1.50\n}\n'),
    (JSON, '{\n  "projects": {"s": {"new": 1}},\n  "s": {}\n}'),
    (JSON, '{"s": {"old": 1}, "s": {"a": 1}}'),
    (JSONC, '// top {\n{\n  /* "s": { */\n  "s": {\n    "a": 1 // about a\n  } // end\n}\n'),
    (JSONC, '{\n    "s": {\n        "a": "http://x/*",\n        // "b": 2,\n    },\n}\n'),
    (JSONC, '{\n  "s": {\n    // none yet\n  }\n}\n'),
    (JSONC, '{\n  "s": {\n    "a": 1  \n  }\n}\n'),
    (JSONC, '{"s": {"a": 1,},}'),
    (TOML, ""),
    (TOML, "a = 1\nb = 2"),
    (TOML, "a = 1\n\n\n"),
    (TOML, '# top\nmodel = "x"  # why\n\n[s.a]\ncommand = "a"\n\n# about z\n[z]\nn = 1\n'),
    (TOML, "[[list]]\na = 1\n[s.a]\nb = [\n  [1],\n]\n[[list]]\na = 2\n[s.a.env]\nC = 'd'\n"),
    (TOML, 'text = """\n[s.new]\nx = 1\n"""\n[s]\na = { command = "a" }\n'),
    (TOML, 's.a.command = "a"\n'),
    (YAML, "# top\nm: x\ns:\n  # about a\n  a:\n    args:\n    - 1\n\n# about z\nz: 1\n"),
    (YAML, "---\ns:  # why\n    a: &base\n        text: |\n            new:\n    b: *base\n...\n"),
    (YAML, "s: {}  # none\nz: [1]\n"),
]


def edit_config(tmp_path, editor, content, *steps):
    path = tmp_path / "config"
    path.write_bytes(content.encode())
    for step in steps:
        config = ConfigFile(path, editor, "s")
        step(config)
        config.save()
    return path.read_bytes().decode()


def make_setter(entry):
    return lambda config: config.set_entry("new", entry)


def remove_entry(config):
    config.remove_entry("new")


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("editor", "text"), LAYOUTS)
def test_add_update_remove_round_trip_preserves_bytes(tmp_path, editor, text, newline, start):
    content = start + text.replace("\n", newline)
    added = edit_config(
        tmp_path, editor, content, make_setter({"env": {"B": "c"}}), make_setter(ENTRY)
    )
    assert editor.parse(added.removeprefix(start))["s"]["new"] == ENTRY
    if "\r" in content:
        assert added.count("\n") == added.count("\r\n")
    assert edit_config(tmp_path, editor, added, remove_entry) == content


@pytest.mark.parametrize(
    ("editor", "before", "after"),
    [
        (JSON, "", '{\n  "s": {\n    "new": {\n      "n": 1\n    }\n  }\n}\n'),
        (JSON, '{"s": null}', '{"s": {\n  "new": {\n    "n": 1\n  }\n}}'),
        (JSONC, "// only", '// only\n{\n  "s": {\n    "new": {\n      "n": 1\n    }\n  }\n}\n'),
        (
            JSONC,
            '{\n\t"a": 1 // why\n}',
            '{\n\t"a": 1, // why\n\t"s": {\n\t\t"new": {\n\t\t\t"n": 1\n\t\t}\n\t}\n}',
        ),
        (TOML, "a = 1", "a = 1\n\n[s.new]\nn = 1"),
        (
            TOML,
            "[s.new] # a\r\nn = [\r\n  '#', # b\r\n]\r\nold = 0 # c\r\n",
            "# c\r\n[s.new]  # a\r\nn = 1  # b\r\n",
        ),
        (TOML, "[s.new]\nn = 0\n\n# z\n[z]\n", "[s.new]\nn = 1\n\n# z\n[z]\n"),
        (TOML, "[s]\nnew = {n = 0}\nb = 1\n", "[s]\nb = 1\n\n[s.new]\nn = 1\n"),
        (YAML, "a: 1", "a: 1\ns:\n  new:\n    n: 1\n"),
        (YAML, "s:\na: 1\n", "s:\n  new:\n    n: 1\na: 1\n"),
        (YAML, "s:\n new:\n  t: |\n   x\n\n # b\n b: 1\n", "s:\n new:\n   n: 1\n\n # b\n b: 1\n"),
    ],
)
def test_set_entry_inserts_at_the_expected_position(tmp_path, editor, before, after):
    assert edit_config(tmp_path, editor, before, make_setter({"n": 1})) == after


@pytest.mark.parametrize(
    ("editor", "before", "after"),
    [
        (JSON, '{"s": {"new": 1, "a": 2, "new": 3}}', '{"s": { "a": 2}}'),
        (JSONC, '{"s": {"a": 1, // a\n"new": 2}}', '{"s": {"a": 1 // a\n}}'),
        (JSONC, '{"s": {\n "new": 1,\n // b\n "b": 2\n}}', '{"s": {\n // b\n "b": 2\n}}'),
        (TOML, "[s.new]\na = 1\n# z\n[z]\n[s.new.env]\nB = 'c'\n", "# z\n[z]\n"),
        (
            YAML,
            "s:\n  a: 1\n  new:\n    args:\n    - x\n    e:\n# z\nz: 1\n",
            "s:\n  a: 1\n# z\nz: 1\n",
        ),
    ],
)
def test_remove_entry_handles_manually_written_layouts(tmp_path, editor, before, after):
    assert edit_config(tmp_path, editor, before, remove_entry) == after


@pytest.mark.parametrize(
    ("editor", "content", "message"),
    [
        (JSON, b'{\n"s": {\n"a": 1,\n}}', r"line [34]"),
        (JSON, b"{\n// no\n}", "line 2"),
        (JSONC, b'{\n/* a\nb */ "a" 1}', "line 3"),
        (JSONC, b"{}\n/* open", "line 2"),
        (JSONC, b"{\n,}", "line 2"),
        (JSONC, b'{\n"s": []}', "line 2: s must map"),
        (JSON, b"[]", "line 1"),
        (JSON, b"[" * 100_000, "nested too deeply"),
        (JSON, b'{\n"caf\xe9": 1}', "line 2 is not UTF-8"),
        (JSON, "{}".encode("utf-16"), "line 1 is not UTF-8"),
        (TOML, b"a = 1\nb = \n", "line 2"),
        (TOML, b"a = 1\nb = [", "line 2"),
        (YAML, b"a: 1\n\tb: 2\n", "line 2"),
        (YAML, b"a: 1\n\x00", "line 2"),
        (YAML, b"a: !!int \n", "does not match"),
    ],
    ids=range(15),
)
def test_parse_error_reports_the_line(tmp_path, editor, content, message):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(ToolError, match=message):
        ConfigFile(tmp_path / "config", editor, "s")


@pytest.mark.parametrize(
    ("editor", "text"),
    [
        (TOML, "s = { a = 1 }\n"),
        (YAML, "s: {a: 1}\n"),
        (YAML, "b: &b\n  a: 1\ns: *b\n"),
        (YAML, "s:\n  a: &a\n    b: *a\n"),
    ],
)
def test_unsupported_layout_is_not_modified(tmp_path, editor, text):
    with pytest.raises(ToolError, match="cannot be edited safely"):
        edit_config(tmp_path, editor, text, make_setter(ENTRY))
    assert (tmp_path / "config").read_text() == text


def test_removal_that_would_corrupt_yaml_is_rejected(tmp_path):
    with pytest.raises(ToolError, match="cannot be edited safely"):
        edit_config(tmp_path, YAML, "s:  !\n  new: 1\n", remove_entry)


def test_save_rejects_a_concurrent_modification(tmp_path):
    path = tmp_path / "config"
    with pytest.raises(ToolError, match="Another program changed"):
        edit_config(
            tmp_path, JSON, "{}", lambda c: (c.set_entry("new", ENTRY), path.write_text('{"a": 1}'))
        )
    assert path.read_text() == '{"a": 1}'


WHITESPACE_AND_COMMENTS = st.lists(
    st.sampled_from([" ", "\n", "\r\n", "\t", '/* ,"} */', "// ,}\n"]), max_size=3
)


@st.composite
def generate_jsonc(draw):
    def join_with_gaps(*tokens):
        return "".join("".join(draw(WHITESPACE_AND_COMMENTS)) + token for token in tokens)

    def render_object(pairs):
        members = [join_with_gaps(json.dumps(key), ":", value, "") for key, value in pairs]
        comma = "," if members and draw(st.booleans()) else ""
        return "{" + ",".join(members) + comma + join_with_gaps("}")

    values = st.sampled_from(["1", '"//,}"', "[1,]", '{"new": {}}'])
    pairs = st.lists(st.tuples(st.sampled_from(["a", "b", "new"]), values), max_size=3)
    return join_with_gaps(
        render_object([*draw(pairs), ("s", render_object(draw(pairs))), *draw(pairs)]), ""
    )


@given(generate_jsonc())
def test_jsonc_edits_preserve_other_values_and_comments(text):
    before = JSONC.parse(text)
    added = JSONC.set_entry(text, "s", "new", ENTRY)
    assert JSONC.parse(added) == before | {"s": before["s"] | {"new": ENTRY}}
    removed = JSONC.remove_entry(added, "s", "new")
    if before["s"].pop("new", None) is None:
        assert "".join(removed.split()) == "".join(text.split())
    assert JSONC.parse(removed) == before


def test_jsonc_output_is_accepted_by_the_vscode_parser():
    texts = [
        JSONC.set_entry(text, "s", "new", ENTRY) for editor, text in LAYOUTS if editor is JSONC
    ]
    script = """
        const {parse} = require(process.argv[1]), errors = [];
        const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
        const values = texts.map(text => parse(text, errors, {allowTrailingComma: true}));
        console.log(JSON.stringify([errors, values]));
    """
    command = [node(), "-e", script, npm_install("jsonc-parser@3.3.1") / "jsonc-parser"]
    result = subprocess.run(command, input=json.dumps(texts).encode(), capture_output=True)
    assert json.loads(result.stdout) == [[], [JSONC.parse(text) for text in texts]]
