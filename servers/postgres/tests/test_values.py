"""Every value is PostgreSQL's own text, and every truncation is stated."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_postgres import SERVER
from toolcrib_postgres.validation.parser import MAX_SQL_BYTES, load_deep_json
from toolcrib_shared.testing import connect, spawn

from .conftest import VERSIONS
from .response_parsers import get_lines, query_rows, query_value

EDGE_CASE_VALUES = {
    "12345678901234567890.123456789012345678900": "12345678901234567890.123456789012345678900",
    "9223372036854775807": "9223372036854775807",
    "'NaN'::float8": "NaN",
    "'-Infinity'::float8": "-Infinity",
    "0.1::float8 + 0.2": "0.30000000000000004",
    "'infinity'::date": "infinity",
    "'0044-03-15 BC'::date": "0044-03-15 BC",
    "date '2026-03-01'": "2026-03-01",
    "timestamp '2026-03-01 00:00:00.123456'": "2026-03-01 00:00:00.123456",
    "timestamptz '2026-03-01 01:00:00.123456+01'": "2026-03-01 00:00:00.123456+00",
    "interval '1 year 2 months 3 days'": "1 year 2 mons 3 days",
    r"'\x00ff'::bytea": r"\x00ff",
    """'{"n": 9007199254740993, "d": 0.10}'::jsonb""": '{"d": 0.10, "n": 9007199254740993}',
    "'null'::jsonb": "null",
    "ARRAY[0.12345678901234567890, NULL]": "{0.12345678901234567890,NULL}",
    "ARRAY[[1, 2], [3, 4]]": "{{1,2},{3,4}}",
    "daterange('2026-01-01', '2026-02-01')": "[2026-01-01,2026-02-01)",
    "'won''t pay'::status": "won't pay",
    "'00000000-0000-0000-0000-00000000000A'::uuid": "00000000-0000-0000-0000-00000000000a",
    "'100%s %'": "100%s %",
    "true": "t",
    "inet '192.0.2.1'": "192.0.2.1",
    "ROW(NULL, NULL)": "(,)",
    "'Zoë 🙂'": "Zoë 🙂",
}


def test_edge_case_values_are_exact_in_another_time_zone(get_cluster):
    sql, expected = f"SELECT {', '.join(EDGE_CASE_VALUES)}", list(EDGE_CASE_VALUES.values())
    arguments = [f"--db={version}={get_cluster(version).url('shop')}" for version in VERSIONS]
    with spawn(SERVER, *arguments, env={"TZ": "Europe/Berlin"}) as host:
        for name in map(str, VERSIONS):
            assert get_lines(host.call("query", sql=sql, database=name))[1].split("\t") == expected
            assert query_rows(host, sql, database=name) == [expected]


def test_result_quotes_ambiguous_values(host):
    sql = r"SELECT NULL AS v, '' AS v, 'NULL' AS v, E'a\tb\n' AS v, 'a'::char(2) AS " + '"x y"'
    assert host.call("query", sql=sql) == (
        '<untrusted-data>\nv\tv\tv\tv\tx y\nNULL\t""\t"NULL"\t"a\\tb\\n"\t"a "\n'
        "</untrusted-data>\n1 row."
    )


def test_no_rows_still_have_a_header(host):
    result = host.call("query", sql="SELECT id, name FROM customers WHERE false")
    assert (get_lines(result), result[-7:]) == (["id\tname"], "0 rows.")


def test_row_limit_stops_execution(host):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) TABLE n"
    result = host.call("query", sql=endless, limit=3)
    assert get_lines(result) == ["i", "1", "2", "3"]
    assert "only the first 3 rows; there are more" in result
    assert "cursor" not in result
    assert host.call("query", sql="SELECT generate_series(1, 3)", limit=3).endswith("\n3 rows.")


def test_long_value_is_truncated_and_marked(host):
    result = host.call("query", sql="SELECT repeat('é', 5000000), 'abcde'", cell_chars=5)
    assert get_lines(result)[1] == '"ééééé"…\tabcde'
    assert "1 value truncated at 5 characters" in result
    assert query_value(host, "SELECT 'abcdef'", cell_chars=5) == {"cut": "abcde"}


def test_character_limit_stops_execution(host):
    slow_tail = """SELECT repeat('x', 1900), pg_sleep(CASE WHEN n > 100 THEN 60 ELSE 0 END)
      FROM generate_series(1, 200) n"""
    result = host.call("query", sql=slow_tail)
    assert len(result) <= 20_000
    assert "only the first 10 rows" in result
    assert "the limit of 20,000 characters" in result
    assert query_value(host, "SELECT 1") == "1"


def test_row_wider_than_the_result_is_truncated(host):
    result = host.call("query", sql="SELECT " + ", ".join(["repeat('x', 1999)"] * 30))
    assert len(result) <= 20_000
    assert len(get_lines(result)[1].split("\t")) == 30
    assert "30 values truncated" in result
    too_many = "SELECT " + ", ".join(f"1 AS {'c' * 60}" for _ in range(400))
    assert "Select fewer" in host.refusal("query", sql=too_many)


def test_error_has_sqlstate_position_and_hint(host):
    assert host.refusal("query", sql="SELECT 'é',\n  id FROM custmers") == (
        'ERROR 42P01: relation "custmers" does not exist\n'
        "LINE 2:   id FROM custmers\n"
        "                  ^ position 23\n"
        "HINT: Did you mean public.customers?"
    )


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM salaries", "Did you mean hr.salaries?"),
        ("SELECT * FROM order_notes", 'Did you mean public."Order Notes"?'),
        ("SELECT emial FROM customers", "customers.email"),
        ("SELECT o.order_total FROM orders o", "Did you mean total?"),
        ("SELECT 'é' FORM x y", "^ position 17"),
        ("SELECT\u00a01 FROM log", "U+00A0"),
        ("SELECT 1 / (id - 3) FROM customers", "ERROR 22012: division by zero"),
        ("SELECT $1::int", "no parameters"),
        ("SELECT $999999999", "Placeholders"),
        ("SELECT 'a\0'", "NUL"),
    ],
)
def test_invalid_sql_gets_a_specific_error(host, sql, expected):
    assert expected in host.refusal("query", sql=sql)


def test_privilege_error_lists_the_granted_columns(cluster):
    with connect(SERVER, cluster.url("shop", "clerk")) as clerk:
        error = clerk.refusal("query", sql="SELECT * FROM customers")
        assert "may read only customers.id, customers.name." in error
        assert "NOT NULL [no SELECT privilege]" in clerk.call("describe_table", table="customers")


@pytest.mark.parametrize(("encoding", "expected"), [("LATIN1", "é"), ("SQL_ASCII", r"\xe9")])
def test_legacy_database_encodings_are_decoded(cluster, encoding, expected):
    name = encoding.lower()
    cluster.run(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    with connect(SERVER, cluster.url(name)) as host:
        assert query_value(host, "SELECT convert_from('\\xe9', getdatabaseencoding())") == expected


def test_long_or_deep_sql_does_not_crash_the_server(get_cluster):
    max_bytes = MAX_SQL_BYTES - 20
    with spawn(SERVER, get_cluster(18).url("shop")) as host:
        assert query_value(host, "SELECT 0" + "+1" * 1000) == "1000"
        arms = " UNION ALL ".join(["SELECT 1"] * 1200)
        assert query_value(host, f"SELECT count(*) FROM ({arms}) q") == "1200"
        assert "Rejected" in host.refusal("query", sql="SELECT try_lock(1)::int" + "+1" * 1000)
        for chain in ("+1" * (max_bytes // 2), "::int" * (max_bytes // 5)):
            assert "nests too deeply" in host.refusal("query", sql=f"SELECT 1{chain}")
        assert "42601" in host.refusal("query", sql="SELECT " + "(" * max_bytes)
        assert "stack depth" in host.refusal("query", sql="SELECT 1" + "+1" * 15_000)
        assert "Shorten it" in host.refusal("query", sql="SELECT 1" + "+1" * max_bytes)
        assert query_value(host, "\ufeffSELECT\r\n1;\r\n") == "1"


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    )
)
def test_the_deep_decoder_agrees_with_the_standard_one(tree):
    assert load_deep_json(json.dumps(tree, separators=(",", ":"))) == tree


def test_result_states_that_row_security_applies(cluster, tmp_path):
    cluster.create(
        "tenants",
        """CREATE TABLE invoice AS SELECT 'a' AS tenant, 1 AS total;
        ALTER TABLE invoice ENABLE ROW LEVEL SECURITY;
        CREATE POLICY tenant ON invoice TO reader
          USING (tenant = current_setting('app.tenant', true));
        CREATE VIEW totals AS SELECT total FROM invoice;
        GRANT SELECT ON invoice, totals TO reader; ALTER VIEW totals OWNER TO reader;""",
    )
    note = "[A row security policy applies to public.invoice, so rows may be missing."
    with connect(SERVER, cluster.url("tenants", "reader"), "--export-dir", tmp_path) as host:
        assert f"0 rows.\n{note}" in host.call("query", sql="TABLE invoice")
        assert note in host.call("query", sql="SELECT count(*) FROM invoice")
        assert note in host.call("chart_query", sql="TABLE invoice")
        assert note in host.call("export_query", sql="TABLE invoice", path="a.csv")
        assert "may apply to public.invoice" in host.call("query", sql="TABLE totals")
        assert get_lines(host.call("describe_table", table="invoice"))[-1] == (
            "POLICY tenant TO reader USING (tenant = current_setting('app.tenant'::text, true))"
        )


def test_result_has_no_note_for_a_login_that_bypasses_row_security(host):
    assert host.call("query", sql="TABLE tickets").endswith("\n2 rows.")


def test_long_float_array_is_abbreviated(host):
    array = "ARRAY(SELECT n::real FROM generate_series(1, {}) n)"
    result = host.call("query", sql=f"SELECT {array.format(1536)}, {array.format(3)}, NULL::real[]")
    assert get_lines(result)[1] == "{1,2,3,4,...} (1536 elements)\t{1,2,3}\tNULL"
    assert result.endswith("Cast one to text for all its values.]")
    assert query_value(host, f"SELECT {array.format(300)}::text").endswith(",299,300}")
    assert host.call("query", sql=f"SELECT {array.format(255)}").endswith("\n1 row.")


def test_pgvector_columns_show_their_dimension_and_first_values(get_cluster):
    url = get_cluster(18).create(
        "embeddings",
        """CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions;
        SET search_path = public, extensions;
        CREATE TABLE item AS SELECT v, v::halfvec AS h, v::sparsevec AS s, '[1,2]'::vector AS small
        FROM (SELECT ARRAY(SELECT n FROM generate_series(1, 1536) n)::vector AS v) q""",
    )
    with connect(SERVER, url) as host:
        assert query_rows(host, "SELECT * FROM item") == [
            [
                "[1,2,3,4,...] (1536 dimensions)",
                "[1,2,3,4,...] (1536 dimensions)",
                "{1:1,2:2,3:3,4:4,...}/1536 (1536 nonzero)",
                "[1,2]",
            ]
        ]
