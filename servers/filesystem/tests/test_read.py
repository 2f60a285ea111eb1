import base64
import gzip
import json
import os
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_filesystem import SERVER, line_ranges
from toolcrib_shared.testing import Wire, command_of, connect

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(30)


def extract_cursor(result):
    return re.search(r'cursor="([\w-]+)"\]$', result)[1]


def test_tool_list_is_small():
    with Wire(command_of(SERVER)) as wire:
        assert (
            len(json.dumps(wire.request("tools/list")["result"], separators=(",", ":"))) <= 10_000
        )


@pytest.mark.parametrize("text", ["a\r\nb\n\tc", "naïve 日本語 🙂\n", "\x1b[31mred\x1b[0m\n" * 9])
def test_text_is_returned_verbatim(host, create_file, text):
    assert host.call("read_text_file", path=create_file("a.txt", text)) == text


@pytest.mark.parametrize(
    ("codec", "text", "heading"),
    [
        ("utf-8-sig", "café\n", ""),
        ("utf-16", "café\r\n", "[Encoding: utf-16-le]\n"),
        ("utf-32", "café\n", "[Encoding: utf-32-le]\n"),
        ("cp1252", "Un café très “spécial” à Noël\n", "[Encoding: cp1252, a guess]\n"),
        ("cp1251", "Привет, как у тебя сегодня дела?\n", "[Encoding: cp1251, a guess]\n"),
        ("cp932", "これは日本語の文章です。\n", "[Encoding: cp932, a guess]\n"),
    ],
)
def test_other_encodings_are_read_and_named(host, create_file, codec, text, heading):
    result = host.call("read_text_file", path=create_file("a.txt", text.encode(codec)))
    assert re.sub(r"a guess because byte 0x.*\]", "a guess]", result) == heading + text


def test_encoding_can_be_given(host, create_file):
    path = create_file("a.txt", "Żółć".encode("iso8859-2"))
    assert host.call("read_text_file", path=path, encoding="latin2").endswith("\nŻółć")
    assert "Unknown encoding" in host.refusal("read_text_file", path=path, encoding="base64")


def test_undecodable_bytes_are_reported(host, create_file):
    path = create_file("a.log", b"plain\n" * 50_000 + b"caf\xe9\n")
    result = host.call("read_text_file", path=path, tail=1)
    assert "caf\ufffd" in result and "not valid utf-8" in result


def test_binary_is_described_in_a_line(host, create_file):
    result = host.call("read_text_file", path=create_file("a.png", PNG))
    assert result == "[Binary file: image/png, 46 B; read_media_file shows it.]"


def test_compressed_file_is_not_detected_as_utf_16(host, create_file):
    path = create_file("a.bin", gzip.compress(Path(__file__).read_bytes(), mtime=0))
    assert host.call("read_text_file", path=path).startswith("[Binary file: application/gzip")


@given(
    st.text("aé\u0a0a🙂\n\n", min_size=1, max_size=60),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.integers(1, 9),
    st.integers(0, 9),
)
def test_ranges_agree_with_slicing(host, create_file, monkeypatch, text, codec, first, more):
    monkeypatch.setattr(line_ranges, "_BLOCK_BYTES", 8)
    path, all_lines = create_file("a.txt", text.encode(codec)), text.splitlines(keepends=True)
    numbered = [f"{number}\t{line}" for number, line in enumerate(all_lines, 1)]

    def read_range(**line_range):
        result = host.call("read_text_file", path=path, encoding=codec, **line_range)
        return re.sub(r"\A\[Encoding.*\n", "", result)

    assert read_range(head=first) == "".join(all_lines[:first])
    assert read_range(tail=first) == "".join(all_lines[-first:])
    assert read_range(tail=first, line_numbers=True) == "".join(numbered[-first:])
    if first <= len(all_lines):
        selected = read_range(start_line=first, end_line=first + more, line_numbers=True)
        assert selected == "".join(numbered[first - 1 : first + more])


def test_lines_that_end_in_a_lone_cr_are_lines(host, create_file):
    path = create_file("a.csv", "one\rtwo\rthree\r")
    assert host.call("read_text_file", path=path, start_line=2, end_line=2) == "two\r"
    assert host.call("read_text_file", path=path, tail=1, line_numbers=True) == "3\tthree\r"
    assert host.call("grep_files", pattern="^two$") == "a.csv\n2:two"


def test_invalid_line_ranges_are_rejected(host, create_file):
    path = create_file("a.txt", "1\n2\n")
    assert "has 2 lines" in host.refusal("read_text_file", path=path, start_line=3)
    assert "only one of" in host.refusal("read_text_file", path=path, head=1, tail=1)
    assert "Did you mean start_line?" in host.refusal("read_text_file", path=path, startLine=1)


@pytest.mark.parametrize(
    "text", ["é🙂x" * 100_000, "".join(f"line {n}\r\n" for n in range(30_000))], ids=["one", "many"]
)
def test_long_file_is_paged_without_loss(host, create_file, text):
    pages = host.pages("read_text_file", path=create_file("a.txt", text))
    assert "".join(pages) == text
    assert max(map(len, pages)) <= 20_000


def test_cursor_works_in_another_process_and_on_a_log_that_grew(root, host, create_file):
    path = create_file("a.log", "".join(f"{n}\n" for n in range(3000)))
    first = host.call("read_text_file", path="a.log")
    assert "line 1991 onward" in first
    with path.open("ab") as log:
        log.write(b"new\n")
    with Wire(command_of(SERVER, root)) as other:
        rest = other.call("read_text_file", path="a.log", cursor=extract_cursor(first))
    assert rest["content"][0]["text"] == "".join(f"{n}\n" for n in range(1990, 3000)) + "new\n"


@pytest.mark.parametrize("change", [lambda text: "top\n" + text, lambda text: text[:-9]])
def test_cursor_into_a_changed_file_is_rejected(host, create_file, change):
    text = "".join(f"{n}\n" for n in range(3000))
    cursor = extract_cursor(host.call("read_text_file", path=create_file("a.txt", text)))
    assert "stale" in host.refusal(
        "read_text_file", path=create_file("a.txt", change(text)), cursor=cursor
    )


def test_several_files_are_paged_and_one_failure_stops_nothing(host, create_file):
    long = "".join(f"{n}\n" for n in range(40_000))
    create_file("a", "first"), create_file("b", long), create_file("c", "last\n")
    result = "".join(host.pages("read_multiple_files", paths=["a", "gone", "b", "c"]))
    assert result == (
        "==> a <==\nfirst\n==> gone <==\n[Error: gone does not exist.]\n"
        f"==> b <==\n{long}==> c <==\nlast"
    )


@pytest.mark.parametrize(
    ("on_disk", "path_argument"),
    [
        (unicodedata.normalize("NFD", "Résumé/café.txt"), "Résumé/café.txt"),
        ("Screenshot at 9.41\u202fAM.txt", "Screenshot at 9.41 AM.txt"),
        ("~draft.txt", "~draft.txt"),
    ],
)
def test_name_in_an_equivalent_unicode_form_is_found(host, create_file, on_disk, path_argument):
    create_file(on_disk, "found")
    assert host.call("read_text_file", path=path_argument) == "found"


def test_ambiguous_name_is_rejected(host, create_file):
    create_file("a\u202fb"), create_file("a\u00a0b")
    assert "could be any of" in host.refusal("read_text_file", path="a b")


@pytest.mark.linux
@pytest.mark.parametrize("name", [b"caf\xe9.txt", b"two\nlines.txt"])
def test_unprintable_name_can_be_read_as_it_is_listed(host, create_file, name):
    create_file(os.fsdecode(name), "found")
    assert host.call("read_text_file", path=host.call("list_directory", path=".")) == "found"


def test_misspelt_name_gets_a_suggestion(host, create_file):
    create_file("src/settings.py")
    assert "Did you mean settings.py?" in host.refusal("read_text_file", path="src/setings.py")


@pytest.mark.linux
def test_pipe_is_rejected_without_blocking(host, root):
    os.mkfifo(root / "pipe")
    assert "pipe" in host.refusal("read_text_file", path="pipe")
    assert "pipe" in host.refusal("write_file", path="pipe", content="x")
    assert "pipe" in host.refusal("grep_files", path="pipe", pattern="x")


def test_home_relative_paths_work(home):
    (home / "a.txt").write_text("found")
    with connect(SERVER, "~") as host:
        assert host.call("read_text_file", path="~/a.txt") == "found"


def test_files_are_resources(host, create_file, root):
    create_file("a b#.txt", "text"), create_file("img/a.png", PNG), create_file(".env")
    text, image = host.run(host.client.list_resources).resources
    assert host.run(host.client.read_resource, text.uri).contents[0].text == "text"
    assert base64.b64decode(host.run(host.client.read_resource, image.uri).contents[0].blob) == PNG
    start = root.as_posix().lstrip("/")
    reference = {"type": "ref/resource", "uri": "file:///{+path}"}
    completed = host.run(host.client.complete, reference, {"name": "path", "value": f"{start}/I"})
    assert completed.completion.values == [f"{start}/img/"]
