"""Plans, index advice, the workload and health."""

import threading

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import connect

from .response_parsers import get_lines, query_value, require_package, wait_until

SLOW = "SELECT * FROM sales WHERE buyer = 7"
SALES = """CREATE EXTENSION pg_stat_statements;
CREATE TABLE sales AS SELECT n AS id, n % 5000 AS buyer, md5(n::text) AS "Code", now() AS at
FROM generate_series(1, 30000) n; ANALYZE sales;"""


@pytest.fixture(scope="module")
def with_hypopg(get_cluster):
    cluster = get_cluster(15)
    require_package(cluster.has_extension("hypopg"), "postgresql-15-hypopg")
    with connect(SERVER, cluster.create("sales", SALES, "CREATE EXTENSION hypopg")) as host:
        yield host


def test_explain_runs_the_query_only_with_analyze(reader):
    sql = "SELECT * FROM orders WHERE id = 7"
    assert "actual" not in reader.call("explain_query", sql=sql)
    assert "actual time" in reader.call("explain_query", sql=sql, analyze=True)
    assert "without EXPLAIN" in reader.refusal("explain_query", sql=f"EXPLAIN {sql}")


def test_placeholders_get_the_generic_plan_and_leave_nothing_prepared(reader):
    sql = "SELECT * FROM orders WHERE id = $1"
    assert "Index Cond: (id = $1)" in reader.call("explain_query", sql=sql)
    assert query_value(reader, "SELECT count(*) FROM pg_prepared_statements") == "0"
    assert "placeholders" in reader.refusal("explain_query", sql=sql, analyze=True)


def test_a_hypothetical_index_lasts_for_one_call(with_hypopg):
    def explain_with_indexes(*indexes):
        return with_hypopg.result("explain_query", sql=SLOW, hypothetical_indexes=indexes)

    assert "btree_sales_buyer" in str(explain_with_indexes("CREATE INDEX ON sales (buyer)"))
    assert explain_with_indexes(
        "CREATE INDEX ON sales (buyer)", "CREATE INDEX ON sales (missing)"
    ).is_error
    assert "Seq Scan" in str(explain_with_indexes())
    assert "has the form" in str(explain_with_indexes("DROP TABLE sales"))
    assert "Rejected" in str(
        explain_with_indexes("CREATE INDEX ON sales (pg_read_file('PG_VERSION'))")
    )


def test_index_advice_is_verified_with_hypopg(with_hypopg):
    queries = [SLOW, """SELECT id FROM sales s WHERE lower(s."Code") = 'id' AND id > 0"""]
    advised = get_lines(with_hypopg.call("advise_indexes", queries=queries))[1:]
    assert sorted(line.partition(" --")[0] for line in advised) == [
        "CREATE INDEX ON public.sales (buyer);",
        'CREATE INDEX ON public.sales (lower("Code"));',
    ]
    useless = ["SELECT * FROM sales WHERE id > 0"]
    assert "No index" in with_hypopg.call("advise_indexes", queries=useless)
    assert query_value(with_hypopg, "SELECT count(*) FROM hypopg()") == "0"


def test_index_advice_defaults_to_the_recorded_workload(with_hypopg):
    with_hypopg.call(
        "query", sql="SELECT * FROM sales WHERE id = 9 AND at > now() - interval '1 day'"
    )
    assert "CREATE INDEX ON public.sales (id" in with_hypopg.call("advise_indexes")


def test_missing_extension_is_reported(cluster, reader):
    indexes = ["CREATE INDEX ON orders (total)"]
    error = reader.refusal("explain_query", sql="TABLE orders", hypothetical_indexes=indexes)
    assert "CREATE EXTENSION hypopg" in error
    guesses = reader.call("advise_indexes", queries=["SELECT 1 FROM orders WHERE total = 1"])
    assert "not checked" in guesses
    assert "CREATE INDEX ON public.orders (total);" in guesses
    with connect(SERVER, cluster.url()) as bare:
        assert "shared_preload_libraries" in bare.refusal("top_queries")


def test_top_queries_cover_all_roles_and_omit_internal_statements(cluster):
    url = cluster.create("busy", "CREATE EXTENSION pg_stat_statements")
    cluster.run("SELECT pg_sleep(0.3)", "busy", "writer")
    with connect(SERVER, url) as host:
        host.call("query", sql="SELECT md5('typed')")
        header, *top = (line.split("\t") for line in get_lines(host.call("top_queries", limit=100)))
    queries = [row[-1] for row in top]
    assert header == ["total_ms", "calls", "mean_ms", "rows", "blocks_read", "query"]
    assert {"SELECT pg_sleep($1)", "SELECT md5($1)"} <= set(queries)
    assert [float(row[0]) for row in top] == sorted((float(row[0]) for row in top), reverse=True)
    assert not [query for query in queries if "toolcrib" in query]


def test_check_health_reports_each_problem(cluster):
    url = cluster.create(
        "unhealthy",
        """CREATE TABLE parent (id serial PRIMARY KEY); INSERT INTO parent DEFAULT VALUES;
        SELECT setval('parent_id_seq', 2000000000);
        CREATE SEQUENCE falling AS int INCREMENT -1; SELECT setval('falling', -2147483000);
        CREATE SEQUENCE healthy INCREMENT -1; SELECT nextval('healthy');
        CREATE SEQUENCE unowned; CREATE TABLE small (id smallint DEFAULT nextval('unowned'));
        SELECT setval('unowned', 32000);
        CREATE TABLE child (parent_id int REFERENCES parent, a int, b text);
        INSERT INTO child SELECT 1, n, md5(n::text) FROM generate_series(1, 30000) n;
        CREATE INDEX narrow ON child (a); CREATE INDEX wide ON child (a, b);
        ANALYZE child; UPDATE child SET b = '' WHERE a % 2 = 0;
        UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'parent_pkey'::regclass;
        SELECT pg_create_physical_replication_slot('forgotten', true);""",
    )
    with connect(SERVER, url) as host:
        wait_until(lambda: "## dead rows" in host.call("check_health", only="vacuum"))
        report = host.call("check_health")
    cluster.run("SELECT pg_drop_replication_slot('forgotten')")
    for finding in (
        "\nforgotten\t",
        "\npublic.child\t15000\t",
        "## stale planner statistics",
        "\npublic.parent_pkey\tpublic.parent\n",
        "\npublic.narrow\tpublic.wide\n",
        "\npublic.wide\t",
        "\npublic.child\tchild_parent_id_fkey\t",
        "\npublic.parent_id_seq\t2000000000\t2147483647\n",
        "\npublic.falling\t-2147483000\t-2147483648\n",
        "\npublic.unowned\t32000\t32767\n",
        "## sequences running out (3).",
        "None found: blocked sessions",
    ):
        assert finding in report


def test_check_health_names_the_blocking_session(cluster, host, reader):
    with cluster.connect("shop", "writer") as blocker, blocker.transaction():
        blocker.execute("LOCK log")
        waiter = threading.Thread(target=cluster.run, args=("TABLE log", "shop", "writer"))
        waiter.start()
        wait_until(lambda: "## blocked" in host.call("check_health", only="sessions"))
        blocked = f"TABLE log\t{blocker.info.backend_pid}\tidle in transaction\tLOCK log"
        assert blocked in host.call("check_health")
        limited = reader.call("check_health")
        assert "GRANT pg_monitor" in limited
        assert "not checked" not in limited
    waiter.join()
