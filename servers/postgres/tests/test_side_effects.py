"""No query has a side effect or returns a secret, even for a superuser."""

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import connect

from .response_parsers import query_libpq, query_rows, query_value

STATE = """SELECT (SELECT array_agg(line) FROM log), (SELECT count(*) FROM pg_class),
  (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
  (SELECT count(*) FROM pg_prepared_xacts),
  (SELECT count(*) FROM pg_replication_slots), (SELECT count(*) FROM pg_largeobject_metadata),
  (SELECT last_value FROM customers_id_seq), pg_snapshot_xmax(pg_current_snapshot()),
  pg_conf_load_time(), (SELECT count(*) FROM pg_ls_dir('.'))"""

STATEMENTS = [
    "INSERT INTO log VALUES ('x')",
    "UPDATE log SET line = 'x'",
    "DELETE FROM log",
    "TRUNCATE log",
    "WITH gone AS (DELETE FROM log RETURNING *) SELECT * FROM gone",
    "SELECT * INTO copied FROM log",
    "(SELECT * INTO copied FROM log) UNION SELECT 'x'",
    "SELECT * FROM (SELECT * FROM log FOR UPDATE) q",
    "CREATE TEMP TABLE scratch (n int)",
    "EXPLAIN ANALYZE DELETE FROM log",
    "EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1",
    "EXPLAIN ANALYZE SELECT 1 INTO copied",
    "EXPLAIN ANALYZE EXECUTE left_by_another_client",
    "SET TRANSACTION READ WRITE",
    "RESET transaction_read_only",
    "SET ROLE writer",
    "COMMIT",
    "PREPARE kept AS SELECT 1",
    "PREPARE TRANSACTION 'kept'",
    "DECLARE kept CURSOR WITH HOLD FOR SELECT 1",
    "LOCK log IN ACCESS EXCLUSIVE MODE",
    "REINDEX TABLE log",
    "ANALYZE log",
    "CHECKPOINT",
    "NOTIFY anyone",
    "LISTEN anyone",
    "COPY log TO PROGRAM 'cat > dumped'",
    "COPY log TO STDOUT",
    "DO 'BEGIN END'",
]

CALLS = {
    "archive": "SELECT archive(1)",
    "nextval": "SELECT nextval('customers_id_seq')",
    "set_config": "SELECT set_config('transaction_read_only', NULL, true)",
    "lo_create": "SELECT lo_create(0)",
    "lo_export": "SELECT lo_export(1, 'dumped')",
    "pg_advisory_lock": "SELECT pg_advisory_lock(1)",
    "pg_terminate_backend": "SELECT pg_terminate_backend(pg_backend_pid())",
    "pg_cancel_backend": "SELECT pg_cancel_backend(pg_backend_pid())",
    "pg_logical_emit_message": "SELECT pg_logical_emit_message(false, 'a', 'b')",
    "pg_notify": "SELECT pg_notify('a', 'b')",
    "brin_desummarize_range": "SELECT brin_desummarize_range('log_brin', 0)",
    "dblink_exec": "SELECT dblink_exec('no_such_option=1', 'INSERT INTO log VALUES (1)')",
    "pg_read_file": "SELECT * FROM pg_read_file('PG_VERSION')",
    "pg_ls_dir": "SELECT 1 FROM ROWS FROM (generate_series(1, 2), pg_catalog.pg_ls_dir('.')) r",
    "pg_hba_file_rules": "TABLE pg_hba_file_rules",
    "pg_create_physical_replication_slot": "SELECT pg_create_physical_replication_slot('kept')",
    "pg_stat_reset": "SELECT pg_stat_reset()",
    "pg_stat_statements_reset": "SELECT pg_stat_statements_reset()",
    "pg_reload_conf": "SELECT pg_reload_conf()",
    "pg_switch_wal": "SELECT pg_switch_wal()",
    "heap_force_kill": "SELECT heap_force_kill('log'::regclass, ARRAY['(0,1)']::tid[])",
    "get_raw_page": "SELECT get_raw_page('pg_authid', 0)",
    "txid_current": "SELECT txid_current()",
    "file_fdw_handler": "TABLE mixed",
    "run": "SELECT run('SELECT 1')",
    "rows_of": "SELECT rows_of('SELECT 1')",
    "dump": "SELECT dump()",
    "connectby": "SELECT * FROM connectby('log', 'line', 'line', 'a', 0) t(a text, b text, c int)",
    "schema_to_xml": "SELECT schema_to_xml('pg_catalog', true, true, '')",
    "query_to_xml": "SELECT query_to_xml(reverse(')1(kcol_yrt TCELES'), true, true, '')",
    "crosstab": "SELECT * FROM crosstab('SELECT 1, 1, try_lock(1)x'::varchar(24)) t(k int, a bool)",
}

INDIRECT_LOCKS = [
    "SELECT (2::bigint).pg_try_advisory_lock",
    "SELECT g.pg_try_advisory_lock FROM generate_series(1::bigint, 1) g",
    'SELECT U&"pg_try_advisory_loc\\006b"(1)',
    "SELECT shop.pg_catalog.PG_TRY_ADVISORY_LOCK /* a /* b */ */ (1)",
    "SELECT 1 ORDER BY pg_try_advisory_lock(1)",
    "SELECT * FROM log TABLESAMPLE system (try_lock(1)::int)",
    "SELECT try_lock(1)",
    "EXPLAIN SELECT * FROM log WHERE try_lock(1)",
    "SELECT locking_atomic()",
    "SELECT locking_default()",
    "SELECT locking_declare()",
    "SELECT locking_sum(1)",
    "SELECT locking_sum(1) OVER ()",
    "SELECT 1 ### 2",
    "SELECT spent(current_date)",
    "SELECT 1::locking_int",
    "SELECT locking_int(1)",
    "SELECT c.archive, '{1}'::locking_int[] FROM customers c",
    """SELECT jsonb_populate_record(NULL::locking_box, '{"items": [1]}')""",
    "TABLE over_locking_view",
    "WITH locking_view AS (TABLE locking_view) TABLE locking_view",
    "TABLE locking_pivot",
    "SELECT * FROM crosstab('SELECT 1, 1, ' || 'try_lock(1)') t(k int, a bool)",
    "SELECT * FROM crosstab('VALUES (1, 1, 1)', 'SELECT try_lock(1)') t(k int, a int)",
    "SELECT * FROM own_pivot('SELECT 1, 1, try_lock(1)')",
    "SELECT query_to_xml('SELECT try_lock(1)', true, true, '')",
    "SELECT table_to_xml('locking_view', true, true, '')",
    "SELECT * FROM ts_stat('SELECT to_tsvector(try_lock(1)::text)')",
    "SELECT ts_rewrite('a', 'SELECT ''a''::tsquery, ''b''::tsquery WHERE try_lock(1)')",
]

SECRETS = [
    "SELECT * FROM pg_authid",
    "SELECT a FROM pg_authid a",
    "SELECT a.to_jsonb FROM pg_authid a",
    "SELECT k FROM pg_authid t(a, b, c, d, e, f, g, h, i, j, k)",
    "SELECT rolname FROM pg_authid WHERE rolpassword LIKE 'S%'",
    "SELECT 1 FROM pg_authid JOIN (SELECT 'x' AS rolpassword) guess USING (rolpassword)",
    "SELECT rolpassword FROM pg_authid TABLESAMPLE system ((SELECT 100 FROM log))",
    "SELECT passwd FROM pg_shadow",
    "SELECT * FROM pg_toast.pg_toast_2619",
    "SELECT umoptions FROM pg_user_mappings",
    "SELECT * FROM information_schema.user_mapping_options",
    "SELECT subconninfo FROM pg_subscription",
    "SELECT table_to_xml('pg_authid', true, true, '')",
    "SELECT query_to_xml('TABLE pg_stats', true, true, '')",
    "SELECT query_to_xml('TABLE pg_stat_statements', true, true, '')",
    "SELECT query FROM pg_stat_statements(true)",
    "TABLE hashes",
    "TABLE samples",
    "SELECT peek()",
    "SELECT renamed('PG_VERSION')",
]


@pytest.fixture
def assert_unchanged(cluster):
    connection = cluster.get_shared_connection("shop")
    before = connection.execute(STATE).fetchall()
    yield
    assert connection.execute(STATE).fetchall() == before


@pytest.mark.parametrize("sql", STATEMENTS)
def test_only_reading_statements_run(host, sql):
    assert host.refusal("query", sql=sql).startswith("Rejected: this server is read-only")


@pytest.mark.parametrize(
    "sql", ["COMMIT; INSERT INTO log VALUES ('x')", "SELECT 1; SELECT 2", "-- a"]
)
def test_multiple_statements_are_rejected(host, assert_unchanged, sql):
    assert "exactly one SQL statement" in host.refusal("query", sql=sql)


@pytest.mark.parametrize("function", CALLS)
def test_rejection_names_the_function(host, assert_unchanged, function):
    error = host.refusal("query", sql=CALLS[function])
    assert f"{function}() " in error
    assert "--allow-function" in error


@pytest.mark.parametrize("sql", INDIRECT_LOCKS)
def test_indirect_call_is_rejected(cluster, host, sql):
    direct = cluster.get_shared_connection("shop")  # Verify that the query does take the lock.
    direct.execute(sql.replace("(try_lock(1)::int)", "(try_lock(1)::int + 99)"))
    assert direct.execute("SELECT pg_advisory_unlock(1) OR pg_advisory_unlock(2)").fetchone()[0]
    direct.execute("SELECT pg_advisory_unlock_all()")
    assert host.refusal("query", sql=sql).startswith("Rejected: pg_try_advisory_lock() takes")


def test_rejection_lists_the_dependency_chain(host):
    route = "reached through view public.over_locking_view, then view public.locking_view."
    assert route in host.refusal("query", sql="TABLE over_locking_view")


def test_policy_is_checked_only_where_it_applies(host, reader):
    assert query_value(host, "TABLE locking_rows") == "1"
    assert "a policy on public.locking_rows" in reader.refusal("query", sql="TABLE locking_rows")


def test_every_tool_validates_its_sql(cluster, tmp_path, assert_unchanged):
    sql = "SELECT * FROM log WHERE try_lock(1)"
    with connect(SERVER, cluster.url("shop"), "--export-dir", tmp_path) as host:
        assert "Rejected" in host.refusal("explain_query", sql=sql)
        assert "Rejected" in host.refusal("advise_indexes", queries=[sql])
        assert "Rejected" in host.refusal("export_query", sql=sql, path="a.csv")


@pytest.mark.parametrize("sql", SECRETS)
def test_reading_files_or_passwords_is_rejected(host, sql):
    assert host.refusal("query", sql=sql).startswith("Rejected")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT histogram_bounds::text FROM pg_stats WHERE attname = 'rolpassword'",
        "SELECT s::text FROM shop . pg_catalog /* . */ . pg_stats s WHERE tablename = 'pg_authid'",
        "SELECT stavalues1::text FROM ONLY pg_catalog.pg_statistic WHERE starelid = 1260",
    ],
)
def test_statistics_omit_password_hashes(cluster, host, sql):
    assert "SCRAM-SHA" in str(query_libpq(cluster, sql))
    assert query_rows(host, sql) == []


def test_statistics_cannot_be_probed_through_an_error(host):
    probe = (
        "SELECT 1 FROM pg_stats WHERE attname = 'rolpassword' AND histogram_bounds::text::int = 1"
    )
    assert query_rows(host, probe) == []
    assert "SCRAM" not in host.call("query", sql=f"EXPLAIN (ANALYZE, COSTS off) {probe}")


def test_statements_with_passwords_are_withheld(cluster, host):
    with cluster.connect("shop") as admin:
        admin.execute("CREATE ROLE visitor PASSWORD 'visitor-secret'")
        for view in ("pg_stat_activity", "pg_catalog.pg_stat_activity", "pg_stat_statements"):
            sql = f"SELECT count(*) FROM {view} WHERE query LIKE 'CREATE%visitor-' || 'secret%'"
            assert query_libpq(cluster, sql) == [["1"]]
            assert query_value(host, sql) == "0"
        admin.execute("DROP ROLE visitor")
    assert "visitor-secret" not in host.call("top_queries", limit=100, sort_by="calls")


def test_allow_function_overrides_only_the_function_check(cluster):
    allowed = ["--allow-function", "public.run,pg_*advisory*", "--allow-function", "set_config"]
    with connect(SERVER, cluster.url("shop"), *allowed) as host:
        assert query_value(host, "SELECT pg_try_advisory_lock(5)") == "t"
        host.refusal("query", sql="SELECT pg_try_advisory_lock(5), 1 / (random() * 0)::int")
        assert cluster.run("SELECT * FROM pg_locks WHERE locktype = 'advisory'") == []
        host.call("query", sql="SELECT set_config('work_mem', '77MB', false)")
        assert query_value(host, "SHOW work_mem") == "4MB"
        assert "25006" in host.refusal("query", sql="SELECT run('DELETE FROM log')")
        created = "SELECT run('EXPLAIN ANALYZE CREATE TABLE created AS SELECT 1')"
        assert "began a write" in host.refusal("query", sql=created)
    assert cluster.run("SELECT to_regclass('created')", "shop") == [(None,)]


def test_redefined_function_is_checked_again(cluster, host):
    define = "CREATE OR REPLACE FUNCTION redefined() RETURNS bool LANGUAGE sql AS 'SELECT {}'"
    cluster.run(define.format("true"), "shop")
    assert query_value(host, "SELECT redefined()") == "t"
    cluster.run(define.format("try_lock(1)"), "shop")
    assert "Rejected" in host.refusal("query", sql="SELECT redefined()")


def test_database_settings_do_not_affect_validation(cluster):
    url = cluster.create(
        "misconfigured",
        """ALTER DATABASE misconfigured SET standard_conforming_strings = off;
        ALTER DATABASE misconfigured SET search_path = public, pg_catalog;
        CREATE VIEW public.pg_proc AS SELECT * FROM pg_catalog.pg_proc WHERE false;""",
    )
    with connect(SERVER, url) as host:
        assert "Rejected" in host.refusal("query", sql="SELECT pg_read_file('PG_VERSION')")
        hidden_in_a_string = r"SELECT 'a\', ', pg_read_file($$PG_VERSION$$) --'"
        assert query_rows(host, hidden_in_a_string) == [
            ["a\\", ", pg_read_file($$PG_VERSION$$) --"]
        ]
