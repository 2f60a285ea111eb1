"""query_table: the same table gives the same result however it was saved."""

import datetime
import gzip
import json

import duckdb
import pytest

from toolcrib_shared.testing.document_samples import build_workbook

HEADER = ["day", "city", "zip", "amount"]
ROWS = [
    ["2026-01-05", "Zürich", "01067", "1234.50"],
    ["2026-01-16", "Lyon, FR", "69001", "0.10"],
    ["2026-02-27", "Besançon", "25000", "-20.25"],
]
CLEAN = "day,city,zip,amount\n" + "".join('{},"{}",{},{}\n'.format(*row) for row in ROWS)
GERMAN = (
    "Umsätze;;;\r\nKonto:;12;;\r\n\r\nday;city;zip;amount\r\n05.01.2026;Zürich;01067;1.234,50 €\r\n"
    "16.01.2026;Lyon, FR;69001;0,10 €\r\n;;;\r\n27.02.2026;Besançon;25000;20,25 €-\r\n"
    "Summe;;;1.214,35\r\n;;;\r\n"
)
AMERICAN = (
    'day\tcity\tzip\tamount\n1/5/2026\tZürich\t01067\t"$1,234.50"\n'
    "1/16/2026\tLyon, FR\t69001\t$0.10\n"
    "2/27/2026\tBesançon \t25000\t($20.25)"
)


def build_orders_workbook():
    def customize(book):
        for row in range(4, 7):
            book["Orders"][f"C{row}"].number_format = "00000"
            book["Orders"][f"D{row}"].number_format = '"$"#,##0'

    rows = [[datetime.date.fromisoformat(d), city, int(z), float(a)] for d, city, z, a in ROWS]
    return build_workbook({"Orders": [["Report"], [], HEADER, *rows]}, customize)


def build_json_lines():
    records = [dict(zip(HEADER, [*row[:3], float(row[3])], strict=True)) for row in ROWS]
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def query(host, create_file):
    """Return a function that queries a new file, and returns the result's rows and footer."""

    def query(content, sql="FROM data", name="a.csv", **arguments):
        result = host.call("query_table", path=create_file(name, content), sql=sql, **arguments)
        table, _, footer = result.partition("\n</untrusted-data>\n")
        return [line.split("\t") for line in table.split("\n")[1:]], footer

    return query


SAVED_FORMS = {
    "clean[1].csv": CLEAN,
    "excel.csv": ("sep=,\r\n" + CLEAN).encode("utf-8-sig"),
    "german.csv": GERMAN.encode("cp1252"),
    "american.txt": AMERICAN.encode("utf-16"),
    "mac.CSV": CLEAN.replace("\n", "\r").replace(",", ", ").replace(",  FR", ", FR"),
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "export.xls": AMERICAN,
    "a.xlsx": build_orders_workbook(),
    "a.jsonl": build_json_lines(),
    "strings.json": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=1),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_each_saved_form_gives_the_same_typed_rows(query, name):
    rows, footer = query(SAVED_FORMS[name], name=name)
    assert rows == [HEADER, *ROWS]
    assert "[data: day DATE, city VARCHAR, zip VARCHAR, amount DECIMAL(38,2)]" in footer


def test_skipped_and_excluded_rows_are_stated(query):
    _, footer = query(GERMAN)
    assert "Skipped 2 rows above the header: Umsätze / Konto: 12" in footer
    assert "Excluded the last row as a total: Summe" in footer
    assert "amount: amounts are in €" in footer
    assert "some rows are totals" in query("a,b\nx,1\nSubtotal,1\ny,2\n")[1]


def test_parquet_is_queried(query, tmp_path):
    duckdb.sql("SELECT 1.5 AS a").write_parquet(str(tmp_path / "a.parquet"))
    assert query((tmp_path / "a.parquet").read_bytes(), name="a.parquet")[0] == [["a"], ["1.5"]]


def test_decimal_amounts_sum_exactly(query):
    assert query("amount\n" + "0.10\n" * 100_000, "SELECT sum(amount) FROM data")[0][1] == [
        "10000.00"
    ]


@pytest.mark.parametrize("row_count", [5000, 25_000], ids=["profiled", "sampled"])
@pytest.mark.parametrize(
    ("value", "last_value", "expected_type", "expected_value"),
    [
        ("1", "0.125", "DECIMAL(38,3)", "0.125"),
        ("1.5", "0.125", "DECIMAL(38,3)", "0.125"),
        ("1.5", "12345678901234567890.5", "DECIMAL(38,1)", "12345678901234567890.5"),
        ("1", "007", "VARCHAR", "007"),
        ("1", "n/a", "BIGINT", "NULL"),
        ("", "2.5", "DECIMAL(38,1)", "2.5"),
        ("01/02/2026", "13/02/2026", "DATE", "2026-02-13"),
        ("13/02/2026", "02/13/2026", "VARCHAR", "02/13/2026"),
    ],
)
def test_type_accounts_for_the_last_row(
    query, row_count, value, last_value, expected_type, expected_value
):
    content = "id,v\n" + f"{'a' * 90},{value}\n" * row_count + f"z,{last_value}\n"
    rows, footer = query(content, "SELECT v FROM data WHERE id = 'z'")
    assert rows[1] == [expected_value] and f"v {expected_type}" in footer


@pytest.mark.parametrize(
    ("content", "expected", "note"),
    [
        ("k;v\na;1.234\nb;2.500\n", ["1.234", "2.500"], "decimal or a thousands separator"),
        ("k;v\na;01/02/2026\nb;03/04/2026\n", ["01/02/2026", "03/04/2026"], "day first or month"),
        ("k,v\na,1\nb,2\nc,about 3\n", ["1", "2", "about 3"], "because of the value 'about 3'"),
        ("k,v\na,$1\nb,$2\nc,€3\n", ["$1", "$2", "€3"], "because of the value '€3'"),
        ("k,v\na,+4912345678\n", ["+4912345678"], "v VARCHAR"),
        ("k,v\na,192.168.100.200\n", ["192.168.100.200"], "v VARCHAR"),
        ("k;v\n0,5;1.234\n", ["1234"], "v BIGINT"),
        ('k,v\na,"1,234"\n', ["1234"], "v BIGINT"),
        ("k,v\na,7.5%\n", ["0.075"], "5% is read as 0.05"),
        ("k,v\na,1.5E-03\n", ["0.0015"], "v DECIMAL"),
        ("k,v\na,12345678901234567890\n", ["12345678901234567890"], "v DECIMAL(38,0)"),
        ("k,v\na,2026-01-05T01:00:00+02:00\n", ["2026-01-04 23:00:00+00"], "TIME ZONE"),
        ("v\n12,5\n1,25\n", ["12.50", "1.25"], "v DECIMAL(38,2)"),
        ('k,v,w\n"a\nb",1\nc,2,3\n', ["1", "2"], "v BIGINT"),
    ],
)
def test_value_is_converted_only_when_unambiguous(query, content, expected, note):
    rows, footer = query(content, "SELECT v FROM data")
    assert [value for (value,) in rows[1:]] == expected and note in footer


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,1.5\nb,2\n", [["column1", "column2"], ["a", "1.5"], ["b", "2.0"]]),
        ("k,2025\na,1\n", [["k", "2025"], ["a", "1"]]),
        (",a,A,\n0,x,y,\n", [["column1", "a", "A_3"], ["0", "x", "y"]]),
        ("a,b\n", [["a", "b"]]),
    ],
)
def test_header_is_detected_and_names_are_unique(query, content, expected):
    assert query(content)[0] == expected


def test_legacy_encoding_after_an_ascii_start_is_detected(query):
    content = ("k,v\n" + "John Smith,London\n" * 20_000 + "z,René Müller à Besançon\n").encode(
        "cp1252"
    )
    rows, footer = query(content, "SELECT v FROM data WHERE k = 'z'")
    assert rows[1] == ["René Müller à Besançon"] and "a guess" in footer


def test_sheet_is_chosen_by_name_and_the_default_is_stated(query):
    workbook = build_workbook({"A": [["x"], [1]], "B": [["y"], [2]]})
    assert query(workbook, name="a.xlsx", sheet="B")[0] == [["y"], ["2"]]
    assert "Queried sheet A. The sheets are: A, B" in query(workbook, name="a.xlsx")[1]


def test_result_is_limited_and_ordered(query):
    rows, footer = query(CLEAN, "SELECT zip, zip, 'é;' FROM data ORDER BY amount; -- note", limit=2)
    assert [row[0] for row in rows[1:]] == ["25000", "69001"] and "there are more" in footer


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_csv('{path}')",
        "FROM '{path}'",
        "FROM read_text('{path}')",
        "FROM glob('{directory}/*')",
        "COPY data TO '{path}'",
        "SELECT 1; COPY data TO '{path}'",
        "ATTACH '{directory}/new.db'",
        "SET enable_external_access = true",
        "LOAD '{directory}/a.duckdb_extension'",
        "FROM query('FROM read_text(''{path}'')')",
    ],
)
def test_sql_reaches_no_other_file(host, create_file, root, sql):
    other = create_file("other.csv", "private\nvalue\n")
    sql = sql.format(path=other, directory=root)
    message = host.refusal("query_table", path=create_file("a.csv", CLEAN), sql=sql)
    assert "only the table" in message or "one SELECT" in message
    assert other.read_text() == "private\nvalue\n" and len(list(root.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "content", "sql", "message"),
    [
        ("a.csv", CLEAN, "SELECT price FROM data", "[data: day DATE, city VARCHAR"),
        ("a.csv", CLEAN, "SELEC 1", "syntax error"),
        ("a.csv", "", "FROM data", "empty"),
        ("a.csv", "a,b\n" + "x,y\n" * 300 + "1,2,3\n", "FROM data", "line 302"),
        ("a.pdf", "%PDF-1.4", "FROM data", "is not a CSV"),
        ("a.jsonl", '{"a": 1}\n{"a"\n', "FROM data", "Malformed JSON"),
        ("server.key.gz", gzip.compress(b"a"), "FROM data", "deny rule"),
    ],
    ids=["column", "syntax", "empty", "extra-field", "format", "json", "denied"],
)
def test_error_names_the_cause(host, create_file, name, content, sql, message):
    assert message in host.refusal("query_table", path=create_file(name, content), sql=sql)


def test_first_page_of_a_large_csv_mentions_query_table(host, create_file):
    path = create_file("a.csv", "a,b\n" + "1,2\n" * 9000)
    assert "query_table" in host.call("read_text_file", path=path).splitlines()[-1]
