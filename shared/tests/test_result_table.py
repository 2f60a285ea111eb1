"""The result table format is lossless, and masks secrets before it truncates."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_shared import MAX_SECRET_LOOKAHEAD_CHARS
from toolcrib_shared.result_table import Limits, format_result, format_row, truncate_row
from toolcrib_shared.testing import SAMPLE_SECRETS

TOKEN = "ghp_" + "Zq7Lm2Xv9Rt4Kb8Nc3Wd6Hy1Fj5Gs0PaUe2T"
SPECIAL_VALUES = ["NULL", '"', " ", "\u202e", "\u200b", "\ufeff", "\U000e0041"]


@given(st.lists(st.none() | st.text() | st.sampled_from(SPECIAL_VALUES), min_size=1))
def test_formatted_row_parses_back_to_its_values(row):
    def parse_cell(cell):
        return None if cell == "NULL" else json.loads(cell) if cell[0] == '"' else cell

    line = format_row(row)
    assert [parse_cell(cell) for cell in line.split("\t")] == row
    assert len(line.splitlines()) == 1
    assert not set(line) & set(SPECIAL_VALUES[3:])
    assert json.loads(format_row(row, "json")) == row


def test_notes_count_toward_the_character_limit():
    rows = [["x" * 20]] * 100
    result = format_result(["a"], rows, Limits(100, 50, 1000), notes=["n" * 400])
    assert len(result) <= 1000
    assert result.endswith("OFFSET.]\n" + "n" * 400)


@pytest.mark.parametrize("kind", SAMPLE_SECRETS)
def test_secret_is_masked_before_truncation(kind):
    secret = SAMPLE_SECRETS[kind]
    (cell,) = truncate_row([secret], len(secret) - 8)
    assert not secret.startswith(cell)


def test_secret_that_the_source_truncated_stays_out_when_masks_shorten_the_value():
    value = (TOKEN + " ") * 200
    (cell,) = truncate_row([value[: 6000 + MAX_SECRET_LOOKAHEAD_CHARS + 1]], 6000)
    assert "ghp_" not in cell
    assert format_row([cell]).endswith('"…')
