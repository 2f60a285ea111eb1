"""Encoding detection, and what may be written under a guess."""

import pytest

from toolcrib_shared import ToolError
from toolcrib_shared.text import choose_encoding, decode, decode_exactly, detect_encoding

CZECH = "Jiří Dvořák;Plzeň\n"


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1250", CZECH),
        ("cp949", "이름,도시\n김민수,서울\n"),
        ("big5", "姓名,城市\n陳大文,台北\n"),
        ("cp1253", "όνομα;πόλη\nΓιώργος;Αθήνα\n"),
        ("koi8-r", "имя;город\nИван Петров;Москва\n"),
        ("euc-jp", "名前,都市\n山田さん,東京です\n"),
    ],
)
def test_legacy_encoding_is_decoded_and_labelled_as_a_guess(codec, text):
    encoding = detect_encoding(text.encode(codec)).encoding
    assert encoding.decode(text.encode(codec)) == text
    assert "a guess" in encoding.notice and "pass encoding" in encoding.notice


def test_guess_names_the_first_byte_that_is_invalid_in_utf_8():
    line = "Привет, как дела?\n".encode()
    encoding = detect_encoding(line * 1000 + b"\xd0\n" + line * 1000).encoding
    assert f"byte 0xd0 at offset {len(line) * 1000}" in encoding.notice
    assert 'encoding="utf-8"' in encoding.notice


@pytest.mark.parametrize("character", ["ü", "日", "🙂"])
@pytest.mark.parametrize("offset", range(199_995, 200_002))
def test_utf_8_character_at_the_end_of_the_sample_is_utf_8(character, offset):
    data = ("line\n" * 50_000)[:offset].encode() + f"{character} and more\n".encode()
    for prefix in (data, data[:200_000]):
        assert detect_encoding(prefix).encoding.codec == "utf-8"


def test_legacy_text_after_a_long_ascii_prefix_is_detected():
    text = "plain\n" * 50_000 + "Un café très chaud à côté\n"
    assert decode(text.encode("cp1252")) == text


def test_guess_encodes_only_characters_that_the_file_contains():
    data = CZECH.encode("cp1250")
    for encoding in (decode_exactly(data)[1], choose_encoding(data)):
        assert encoding.encode("Dvořák, ok") == "Dvořák, ok".encode("cp1250")
        with pytest.raises(ToolError, match='encoding="cp1250"') as failure:
            encoding.encode("Žofie")
        assert failure.value.code == "encoding_guess"
    assert decode_exactly(data, "cp1250")[1].encode("Žofie") == "Žofie".encode("cp1250")


def test_one_legacy_line_among_ascii_lines_is_detected():
    text = "".join(f"{number};John Smith;London\n" for number in range(500)) + CZECH
    assert decode(text.encode("cp1250")) == text
