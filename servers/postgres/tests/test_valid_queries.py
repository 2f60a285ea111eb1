"""Validation rejects no read-only query and changes no result."""

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import connect

from .pagila import QUESTIONS, load_pagila
from .response_parsers import query_libpq, query_rows, query_value

VALID_QUERIES = [
    "SELECT spent(1), doubled(2), factorial_of(5), pivoted()",
    "SELECT * FROM busy('new', 'paid')",
    "SELECT all_joined(name ORDER BY id) FROM customers WHERE id < 4",
    "SELECT c.archive FROM customers c WHERE c.email = 'BUYER1@example.com'",
    "WITH locking_view AS (SELECT 1 AS nextval) SELECT v.nextval FROM locking_view v",
    "SELECT 'pg_read_file(x)' AS pg_advisory_lock -- ; pg_terminate_backend(1)",
    "TABLE pivot",
    "TABLE tickets",
    "TABLE best;;",
    "; VALUES (1, 'é'), (2, NULL) ; -- done",
    "(SELECT 1) UNION ALL (SELECT 2)",
    "SELECT FROM log",
    "SELECT id FROM orders ORDER BY total DESC, id LIMIT 150 OFFSET 3",
    "SELECT count(*) FROM events",
    "SELECT 'a=>1'::hstore -> 'a', length(gen_random_uuid()::text), length(gen_random_bytes(4))",
    "SELECT query_to_xml('SELECT 1 AS n', true, true, ''), table_to_xml('log', true, true, '')",
    "SELECT ts_rewrite('a & b', 'a', 'c'), pg_sleep(0), clock_timestamp() >= now()",
    "SELECT current_user, session_user, current_schema, current_setting('jit')",
    "SHOW search_path",
    "SHOW TIME ZONE",
    "SELECT usename, passwd FROM pg_user WHERE usename = 'reader'",
    "SELECT rolpassword FROM pg_roles WHERE rolname = 'reader'",
    "SELECT * FROM widths WHERE tablename = 'orders' ORDER BY 2",
    "SELECT * FROM pg_catalog.pg_stats WHERE tablename = 'orders' AND attname = 'status'",
    "SELECT a.state FROM pg_stat_activity a WHERE pid = pg_backend_pid()",
    "EXPLAIN (SELECT 1)",
    "EXPLAIN (FORMAT json) TABLE log",
]


@pytest.mark.parametrize("sql", VALID_QUERIES)
def test_result_equals_libpq_result(cluster, host, reader, sql):
    assert query_rows(host, sql) == query_libpq(cluster, sql)
    assert query_rows(reader, sql) == query_libpq(cluster, sql, user="reader")


def test_row_security_applies_to_the_login(host, reader):
    assert query_value(host, "SELECT count(*) FROM tickets") == "2"
    assert query_value(reader, "SELECT count(*) FROM tickets") == "1"


def test_non_secret_columns_of_pg_authid_are_readable(host):
    assert query_rows(host, "SELECT rolsuper FROM pg_authid WHERE rolname = 'reader'") == [["f"]]
    assert query_value(host, "SELECT count(*) FROM pg_shadow WHERE usename = 'reader'") == "1"


def test_every_system_view_is_readable_but_those_with_files_or_passwords(cluster, host):
    system = "SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname <> 'public'"
    rejected = {
        name.partition(".")[2]
        for (name,) in cluster.run(system, "shop")
        if host.result("query", sql=f"SELECT * FROM {name} LIMIT 0").is_error
    }
    files = {"pg_file_settings", "pg_hba_file_rules"}
    files |= {"pg_ident_file_mappings"} if cluster.version >= 15 else set()
    passwords = {"pg_shadow", "pg_user_mappings", "_pg_user_mappings", "user_mapping_options"}
    assert rejected == files | passwords


def test_unsafe_operator_or_cast_does_not_block_other_overloads(cluster):
    url = cluster.create(
        "overloads",
        """CREATE TYPE odd AS (n int);
        CREATE FUNCTION same(odd, odd) RETURNS bool LANGUAGE sql
          AS 'SELECT pg_try_advisory_lock(1)';
        CREATE OPERATOR = (LEFTARG = odd, RIGHTARG = odd, FUNCTION = same);
        CREATE FUNCTION whole(odd) RETURNS int LANGUAGE sql
          AS 'SELECT pg_try_advisory_lock(1)::int';
        CREATE CAST (odd AS int) WITH FUNCTION whole AS IMPLICIT;
        CREATE TABLE odds (o odd);""",
    )
    log_size = (cluster.directory / "log").stat().st_size
    with connect(SERVER, url) as host:
        assert query_value(host, "SELECT 1 = 1") == "t"
        assert "42703" in host.refusal("query", sql="SELECT missing FROM odds")
        for sql in ("SELECT 1 FROM odds a JOIN odds b USING (o)", "SELECT chr(o) FROM odds"):
            assert "pg_try_advisory_lock" in host.refusal("query", sql=sql)
    assert b"{QUERY" not in (cluster.directory / "log").read_bytes()[log_size:]


def test_pagila_queries_equal_libpq_results(cluster, outside_data):
    files = (outside_data / "pagila" / f"pagila-{part}.sql" for part in ("schema", "data"))
    url = load_pagila(cluster, *(file.read_text("utf-8") for file in files))
    assert len(QUESTIONS) == 50
    with connect(SERVER, url) as host:
        for sql in QUESTIONS:
            assert sorted(query_rows(host, sql), key=str) == sorted(
                query_libpq(cluster, sql, "pagila"), key=str
            ), sql
        assert "runs CREATE" in host.refusal("query", sql="SELECT * FROM rewards_report(1, 1)")
