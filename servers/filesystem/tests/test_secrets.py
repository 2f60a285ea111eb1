"""Secrets are masked in every result, and a mask never replaces the value in a file."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcrib_filesystem import SERVER
from toolcrib_shared.testing import (
    SAMPLE_SECRETS,
    SAMPLE_SECRETS_TEXT,
    Wire,
    assert_no_secret_leaks,
    command_of,
)

TOKEN = next(value for value in SAMPLE_SECRETS.values() if value.startswith("ghp_"))


def test_no_result_contains_a_secret(host, create_file):
    create_file("config.txt", f"start\n{SAMPLE_SECRETS_TEXT}\nend\n")
    create_file("long.txt", "x" * 290 + f" {TOKEN} " + "y" * 400)
    create_file("table.csv", f"name,value\ntoken,{TOKEN}\n"), create_file(f"named/{TOKEN}")
    line_count = SAMPLE_SECRETS_TEXT.count("\n") + 2
    edits = [{"oldText": "\n", "newText": " \n", "replace_all": True}]
    calls = [
        *(("read_text_file", {"path": "config.txt", "tail": n}) for n in range(1, line_count)),
        ("read_multiple_files", {"paths": ["config.txt", "long.txt"]}),
        *(("grep_files", {"pattern": pattern}) for pattern in (".", "^x", "y$", r"^\w{40}")),
        ("grep_files", {"pattern": "end", "context": 50}),
        ("replace_in_files", {"pattern": "xx |,", "replacement": f" {TOKEN} "}),
        ("edit_file", {"path": "config.txt", "edits": edits, "dryRun": True}),
        ("query_table", {"path": "table.csv", "sql": "SELECT * FROM data"}),
        ("search_files", {"path": ".", "pattern": "*"}),
        ("list_changes", {}),
        ("list_allowed_directories", {}),
        ("get_file_info", {"path": f"named/{TOKEN}"}),
        *((tool, {"path": "named"}) for tool in ("list_directory", "list_directory_with_sizes")),
        ("directory_tree", {"path": "."}),
    ]
    assert_no_secret_leaks(host, calls, exempt=["read_media_file"])


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([*SAMPLE_SECRETS.values(), "é", "key =", "", "[secret]"]), min_size=2),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_reading_and_writing_back_changes_no_byte(host, create_file, lines, ending, codec):
    content = "\n".join(lines[:12]).replace("\n", ending).encode(codec)
    path = create_file("a.txt", content)
    text = re.sub(r"\A\[Encoding.*\n", "", host.call("read_text_file", path="a.txt"))
    host.call("write_file", path="a.txt", content=text)
    assert path.read_bytes() == content
    host.call("write_file", path="a.txt", content=text.replace("\r\n", "\n"))
    assert path.read_bytes() == content


def test_mask_is_restored_by_another_process_and_rejected_in_another_file(host, create_file, root):
    path = create_file("a.py", f"token = '{TOKEN}'\n")
    text = host.call("read_text_file", path="a.py")
    with Wire(command_of(SERVER, root)) as wire:
        assert not wire.call("write_file", path="a.py", content=f"# new\n{text}")["isError"]
    assert path.read_text() == f"# new\ntoken = '{TOKEN}'\n"
    create_file("c.py")
    for arguments in ({"path": "b.py"}, {"path": "c.py", "append": True}):
        assert host.get_error_code("write_file", content=text, **arguments) == "secret_mask"


def test_edit_matches_a_mask_and_keeps_the_value(host, create_file):
    path = create_file("a.py", f"token = '{TOKEN}'\n")
    old = host.call("read_text_file", path="a.py")
    host.call("edit_file", path="a.py", edits=[{"oldText": old, "newText": "api_" + old}])
    assert path.read_text() == f"api_token = '{TOKEN}'\n"


@pytest.mark.parametrize("word", ["token", "secret", "github", TOKEN[4:9]])
def test_replacement_changes_neither_a_secret_nor_its_mask(host, create_file, word):
    path = create_file("a.py", f"{word} = '{TOKEN}'\n")
    host.call("replace_in_files", pattern=word, replacement="key")
    assert path.read_text() == f"key = '{TOKEN}'\n"


def test_grep_does_not_match_inside_a_secret_and_says_how_to_find_it(host, create_file):
    create_file("a.py", f"token = '{TOKEN}'\n")
    assert host.call("grep_files", pattern=TOKEN[:7]).startswith("No matches.\n[Masked secrets")
    assert host.call("grep_files", pattern=r"\[secret:", files_only=True) == "a.py"
