"""Exports are complete, safe to open and never replace a file."""

import csv
import io
from datetime import datetime, time

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_postgres import SERVER
from toolcrib_postgres.db.types import Column
from toolcrib_postgres.query.csv_export import write_csv
from toolcrib_shared.testing import connect


@pytest.fixture
def host(get_cluster, tmp_path):
    with connect(SERVER, get_cluster(18).url("shop"), "--export-dir", tmp_path) as host:
        yield host


def test_export_query_requires_an_export_directory(tmp_path):
    for arguments in ([], ["--export-dir", tmp_path, "--read-only"]):
        with connect(SERVER, *arguments) as host:
            assert "export_query" not in host.tools()


def test_export_is_not_truncated(host, tmp_path):
    sql = "SELECT id, CASE id WHEN 1 THEN repeat('é', 50000) END FROM orders ORDER BY id"
    assert "Wrote 20,000 rows" in host.call("export_query", sql=sql, path="2026/orders.csv")
    rows = (tmp_path / "2026" / "orders.csv").read_text("utf-8-sig").splitlines()
    assert (len(rows), rows[1], rows[-1]) == (20001, "1," + "é" * 50000, "20000,")


def test_no_text_can_run_as_a_formula(host, tmp_path):
    sql = r"""SELECT '=1+1' AS "@a", ' +1', '-2+3', E'\t1', -5.5, '', NULL, 'a,"b"', '＝1'"""
    assert "before 6 values" in host.call("export_query", sql=sql, path="a.csv")
    header, row, _ = (tmp_path / "a.csv").read_bytes().decode().split("\r\n")
    assert header.startswith("\ufeff'@a,")
    assert row == """'=1+1,' +1,'-2+3,"'\t1",-5.5,"",,"a,""b\"\"",'＝1"""


@given(st.lists(st.text('ab1=+-@ \t\r\n,;"é'), min_size=2, max_size=2))
def test_csv_field_is_the_value_with_an_optional_apostrophe(row):
    write_csv(file := io.BytesIO(), [Column("a", 25, -1)] * 2, [row])
    _, parsed_row = csv.reader(io.StringIO(file.getvalue().decode("utf-8-sig"), newline=""))
    for value, field in zip(row, parsed_row, strict=True):
        assert field in (value, f"'{value}")
        assert not field.lstrip().startswith(tuple("=+-@")) or field[1:].isdigit()


def test_export_rejects_existing_and_outside_paths(host, tmp_path):
    (tmp_path / "kept.csv").write_text("mine")
    assert "already exists" in host.refusal("export_query", sql="SELECT 1", path="kept.csv")
    assert "outside" in host.refusal("export_query", sql="SELECT 1", path="../a.csv")
    assert ".csv" in host.refusal("export_query", sql="SELECT 1", path="run.bat")
    assert (tmp_path / "kept.csv").read_text() == "mine"


@pytest.mark.parametrize("path", ["a.csv", "a.xlsx"])
def test_a_failure_leaves_no_file(host, tmp_path, path):
    sql = "SELECT 1 / (1500 - n) FROM generate_series(1, 2000) n"
    assert "division by zero" in host.refusal("export_query", sql=sql, path=path)
    assert list(tmp_path.iterdir()) == []


def test_csv_has_no_prefix_on_non_text_types(host, tmp_path):
    sql = """SELECT (-5.25)::money, '-1 days'::interval, '-Infinity'::float8, '-infinity'::date,
      -1e30::float8, '-1 days'::text"""
    assert "before 1 value " in host.call("export_query", sql=sql, path="a.csv")
    row = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1]
    assert row == "-$5.25,-1 days,-Infinity,-infinity,-1e+30,'-1 days"


def read_xlsx_cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


def test_xlsx_cells_have_their_columns_types(host, tmp_path):
    expected_cells = {
        "'0171'": ("s", "0171"),
        "'+44 20 7946 0000'": ("s", "+44 20 7946 0000"),
        "'=1+1'": ("s", "=1+1"),
        "'{=1+1}'": ("s", "{=1+1}"),
        "'#N/A'": ("s", "#N/A"),
        "'<r><t>x</t></r>'": ("s", "<r><t>x</t></r>"),
        "'<r></r>'": ("s", "<r></r>"),
        "E' 東京\\n🙂 '": ("s", " 東京\n🙂 "),
        "NULL::int": ("n", None),
        "-42": ("n", -42),
        "1234.50": ("n", 1234.5),
        "1e-9::float8": ("n", 1e-9),
        "(-5.25)::money": ("n", -5.25),
        "1 / 3.0": ("n", pytest.approx(1 / 3)),
        "true": ("b", True),
        "date '2026-03-01'": ("d", datetime(2026, 3, 1)),
        "timestamptz '2026-03-01 01:02:03+01'": ("d", datetime(2026, 3, 1, 0, 2, 3)),
        "time '13:45'": ("d", time(13, 45)),
        "9007199254740993": ("s", "9007199254740993"),
        "12345678901234.56": ("s", "12345678901234.56"),
        "'NaN'::numeric": ("s", "NaN"),
        "'-Infinity'::float8": ("s", "-Infinity"),
        "date '1850-01-01'": ("s", "1850-01-01"),
        "date '2026-01-01 BC'": ("s", "2026-01-01 BC"),
        "'infinity'::date": ("s", "infinity"),
    }
    sql = f'SELECT {", ".join(expected_cells)} AS "=header"'
    result = host.call("export_query", sql=sql, path="a.XLSX")
    header, row = read_xlsx_cells(tmp_path / "a.XLSX")
    assert (header[-1].data_type, header[-1].value) == ("s", "=header")
    assert [(cell.data_type, cell.value) for cell in row] == list(expected_cells.values())
    assert not any(cell.quotePrefix for cell in row)
    assert "Wrote 7 values as text" in result
    assert "Rounded 1 fraction" in result


def test_xlsx_dates_do_not_depend_on_the_date_style(get_cluster, tmp_path):
    url = get_cluster(18).url("shop") + "?options=-c%20DateStyle%3DGerman"
    with connect(SERVER, url, "--export-dir", tmp_path) as host:
        host.call("export_query", sql="SELECT date '01.03.2026'", path="a.xlsx")
    assert read_xlsx_cells(tmp_path / "a.xlsx")[1][0].value == datetime(2026, 3, 1)


def test_xlsx_rejects_what_exceeds_a_sheet(host, tmp_path, monkeypatch):
    error = host.refusal("export_query", sql="SELECT repeat('🙂', 20000) AS body", path="a.xlsx")
    assert "Column body of row 1 exceeds the 32,767 characters" in error
    monkeypatch.setattr("toolcrib_postgres.query.xlsx_export.MAX_ROWS", 2)
    assert "at most 2 rows" in host.refusal("export_query", sql="TABLE orders", path="a.xlsx")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("export_query", {"sql": "SELECT repeat('x', 20000001)", "path": "a.csv"}),
        ("explain_query", {"sql": "SELECT FROM log WHERE line = repeat('x', 20000001)"}),
    ],
)
def test_oversized_value_is_rejected(host, tmp_path, tool, arguments):
    assert "exceeds 20.0 MB" in host.refusal(tool, **arguments)
    assert list(tmp_path.iterdir()) == []
    host.call("query", sql="SELECT 1")
