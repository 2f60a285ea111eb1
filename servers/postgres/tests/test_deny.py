"""Tables that --deny hides are not readable through views, functions or statistics."""

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import connect

from .conftest import SHOP
from .response_parsers import query_libpq, query_rows, query_value


@pytest.fixture(scope="module")
def host(cluster):
    with connect(SERVER, cluster.url("shop"), "--deny", "HR") as host:
        yield host


@pytest.fixture(scope="module")
def host_without_hr(cluster):
    url = cluster.create("without_hr", SHOP, "DROP SCHEMA hr CASCADE")
    with connect(SERVER, url) as host:
        yield host


@pytest.mark.parametrize(
    "sql",
    [
        "TABLE hr.salaries",
        "SELECT no_such_column FROM hr.salaries",
        "TABLE payroll",
        "TABLE payroll_copy",
        "EXPLAIN SELECT (SELECT 1 FROM payroll)",
    ],
)
def test_a_hidden_table_looks_absent(host, host_without_hr, sql):
    assert host.refusal("query", sql=sql) == host_without_hr.refusal("query", sql=sql)


def test_cte_with_the_same_name_does_not_expose_a_hidden_table(host):
    for columns in ("*", "no_such_column"):
        sql = f"WITH payroll AS (TABLE payroll) SELECT {columns} FROM payroll"
        assert 'relation "payroll" does not exist' in host.refusal("query", sql=sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT top_earner()",
        "SELECT any_earner()",
        "TABLE earner",
        "SELECT table_to_xml('hr.salaries', true, true, '')",
        "SELECT * FROM crosstab('SELECT 1, 1, person FROM payroll') t(k int, a text)",
    ],
)
def test_indirect_read_of_a_hidden_table_is_rejected(cluster, host, sql):
    assert "classified" in str(query_libpq(cluster, sql))
    error = host.refusal("query", sql=sql)
    assert error.startswith("Rejected")
    assert "salaries" not in error


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT most_common_vals::text FROM pg_stats WHERE most_common_vals::text ~* 'classified'",
        "SELECT 1 FROM pg_catalog.pg_statistic WHERE stavalues1::text ~* 'classified'",
        "SELECT most_common_vals FROM pg_stats_ext",
        "SELECT stxoid FROM pg_statistic_ext_data",
        "SELECT 1 FROM pg_stat_user_tables WHERE relname = 'salaries'",
        "SELECT 1 FROM information_schema.columns WHERE table_name IN ('salaries', 'payroll')",
        "SELECT 1 FROM pg_class WHERE relname ~ 'salaries'",
        "SELECT 1 FROM pg_stat_statements WHERE query ~ ('INTO hr.sala' || 'ries')",
    ],
)
def test_statistics_and_catalogs_omit_a_hidden_table(cluster, host, sql):
    assert query_libpq(cluster, sql)
    assert query_rows(host, sql) == []


def test_no_tool_names_a_hidden_table(host):
    results = [
        host.call("list_tables"),
        host.call("list_tables", search="person amount"),
        host.call("describe_table", table="customers"),
        host.call("diagram_tables"),
        host.call("top_queries", limit=100),
        host.call("check_health"),
        host.refusal("describe_table", table="salariez"),
        host.refusal("list_tables", schema="hrr"),
        host.refusal("query", sql="TABLE payrol"),
        str(host.run(host.client.list_resources)),
    ]
    assert not [text for text in results if "salaries" in text or "payroll" in text]
    assert "no table" in host.refusal("describe_table", table="hr.salaries")


def test_other_tables_stay_readable(cluster, host):
    assert query_value(host, "WITH payroll AS (SELECT 1) TABLE payroll") == "1"
    assert query_value(host, "SELECT n_distinct FROM pg_stats WHERE attname = 'status'") == "1"
    with connect(SERVER, cluster.url("shop", "reader"), "--deny", "hr.*") as reader:
        assert query_value(reader, "SELECT body FROM tickets") == "mine"


@pytest.mark.parametrize(
    ("glob", "hidden", "visible"),
    [("events", "events_2025", "orders"), ("public.events_2025", "events", "events_2026")],
)
def test_deny_covers_partitions_and_their_parents(cluster, glob, hidden, visible):
    with connect(SERVER, cluster.url("shop"), "--deny", glob) as host:
        assert "42P01" in host.refusal("query", sql=f"TABLE {hidden}")
        assert query_rows(host, f"TABLE {visible}")
