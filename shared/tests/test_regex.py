"""Unicode-aware matching, with Python's `re` as the oracle."""

import random
import re
from itertools import accumulate

import pytest

from toolcrib_shared import ToolError
from toolcrib_shared.regex import Regex, iter_matching_lines, matcher

ATOMS = [
    r"a",
    r"aé",
    r"é",
    r"П",
    r"0",
    r"1",
    r"\(",
    r"\)",
    r".",
    r"\w",
    r"\W",
    r"\d",
    r"\s",
    r"\S",
    r"[\w-]",
    r"[^\W\d]",
    r"[^a\s]",
    r"[\s\S]",
    r"\n",
    r"(a|é)",
    r"(?:\w\b)",
]
ASSERTIONS = [r"\b", r"\b", r"\B", "^", "$"]


def generate_pattern(rng):
    parts = [
        rng.choice(ASSERTIONS)
        if rng.random() < 0.35
        else rng.choice(ATOMS) + rng.choice(["", "", "", "+", "?", "{1,2}", "+?"])
        for _ in range(rng.randint(1, 4))
    ]
    return "".join(parts) + rng.choice(["", "", "", "|é"])


@pytest.mark.parametrize("seed", range(8))
def test_first_match_agrees_with_python(seed):
    rng = random.Random(seed)
    for _ in range(40):
        pattern, ignore_case = generate_pattern(rng), rng.random() < 0.2
        regex = Regex(pattern, ignore_case=ignore_case, groups=True)
        oracle = re.compile(pattern, re.M | (re.I if ignore_case else 0))
        for _ in range(20):
            alphabet = "aéÉпП01٣()_- \u00a0🙂" + ("\n" if regex.is_multiline else "")
            text = "".join(rng.choices(alphabet, k=rng.randint(1, 9))).rstrip("\n") or "a"
            match, spans = oracle.search(text), next(regex.iter_matches(text.encode()), None)
            expected = match and tuple(
                tuple(len(text[:offset].encode()) if offset >= 0 else -1 for offset in span)
                for span in match.regs
            )
            assert spans == expected, (pattern, text)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\bcafé\b", "cafés café\ncafé", ["café", "café"]),
        (r"\bcaf\b", "café caf", ["caf"]),
        (r"\bПривет\b", "Приветы, Привет!", ["Привет"]),
        (r"\b\w+\b", "naïve e\u0301t\n日本 x", ["naïve", "e\u0301t", "日本", "x"]),
        (r"a\s+b", "a\nb a b", ["a b"]),
        (r"a[^\n]*\s+b", "a\nb", []),
        (r"a\n\s+é\b", "a\n  é a\n éa", ["a\n  é"]),
        (r".*", "é\n\nb\n", ["é", "", "b"]),
        (r"\b", "é a", ["", "", "", ""]),
        (r"\Qa.b\E+", "a.bb axb", ["a.bb"]),
        (r"a\\n", "a\\n", ["a\\n"]),
    ],
)
def test_all_matches(pattern, text, expected):
    data = text.encode()
    assert [data[start:end].decode() for start, end in Regex(pattern).iter_spans(data)] == expected


@pytest.mark.parametrize("pattern", [r"ab\w", r"(?i)\bÉa\b", r"^ab|b$", r"\d?ab+$"])
def test_matches_in_many_lines_agree_with_python(pattern):
    text = "".join(random.Random(0).choices("abé1 \n", k=20_000))
    expected = [match.span() for match in re.finditer(pattern, text, re.M)]
    offsets = [0, *accumulate(len(character.encode()) for character in text)]
    spans = list(Regex(pattern).iter_spans(text.encode()))
    assert spans == [(offsets[start], offsets[end]) for start, end in expected] != []


def test_multiline_match_reports_each_of_its_lines_once():
    lines = iter_matching_lines(Regex(r"b\nc|c d\n"), [b"a\r\nb\r\nc c d\r\ne\r\nf\r\n"], context=1)
    assert list(map(str, lines)) == ["1-a", "2:b", "3:c c d", "4-e"]


def test_pattern_with_a_carriage_return_finds_crlf_lines():
    assert [line.number for line in iter_matching_lines(Regex(r"\r$"), [b"a\nb\r\n"])] == [2]


def test_quadratic_iteration_exhausts_the_time_budget(monkeypatch):
    monkeypatch.setattr(matcher, "MATCH_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(ToolError, match="too slow"):
        list(Regex("a.*b|a").iter_spans(b"a" * 200_000))


@pytest.mark.parametrize("pattern", [r"a\C", "(?=a)", r"(a)\1", ""])
def test_unsupported_pattern_is_rejected(pattern):
    with pytest.raises(ToolError, match="pattern"):
        Regex(pattern)
