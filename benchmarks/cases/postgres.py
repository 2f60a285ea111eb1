"""The Postgres server beside dbhub, on a temporary PostgreSQL 15 with a superuser's login.

The data is Pagila (devrimgunduz/pagila, or a copy under TOOLCRIB_TEST_DATA), a table of 5 million
rows and a database of 10,000 tables. dbhub is read-only, with max_rows = 1000, as it otherwise
runs out of memory. The TPC-H and TPC-DS queries are those of tobymao/sqlglot's fixtures, run on
empty tables; one counts if PostgreSQL itself accepts it. The workload is 200 tables and 100,000
rows, once or ten times. Network delay is added by a loopback proxy, and each delayed call has a
different constant.
"""

import ast
import itertools
import os
import re
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg
from servers.postgres.tests.cluster import primary
from servers.postgres.tests.delay_proxy import run_delay_proxy
from servers.postgres.tests.pagila import QUESTIONS, load_pagila

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import Wire, command_of, node, npm_install

from ..harness import (
    Figure,
    Job,
    Step,
    Workload,
    call_tool,
    clone_repository,
    get_peak_megabytes,
    measure_job,
    measure_medians,
    measure_tools_list,
)

CUSTOMERS = "SELECT * FROM customer ORDER BY customer_id LIMIT 100"
REMOTE_QUERIES = {
    "table": "SELECT * FROM customer WHERE customer_id IN (1, {})",
    "view": "SELECT * FROM customer_list WHERE id IN (1, {})",
}
JOINED_TABLES = ("payment", "rental", "inventory", "film_category", "category")
JOINED_COLUMNS = f"""SELECT table_name, string_agg(column_name || ' ' || data_type, ', ')
FROM information_schema.columns WHERE table_name IN {JOINED_TABLES} GROUP BY 1"""
TOP_CATEGORY = """SELECT name, sum(amount) FROM payment JOIN rental USING (rental_id)
JOIN inventory USING (inventory_id) JOIN film_category USING (film_id)
JOIN category USING (category_id) GROUP BY 1 ORDER BY 2 DESC LIMIT 3"""
MONTHLY_REVENUE = "SELECT date_trunc('month', payment_date), sum(amount) FROM payment GROUP BY 1"
SALES = """CREATE UNLOGGED TABLE sales AS SELECT n AS id, n % 5000 AS buyer, md5(n::text) AS code,
  timestamptz '2026-01-01' + n * interval '1 s' AS sold_at FROM generate_series(1, {}) n;
ANALYZE sales;"""
TABLES = r"""SELECT format('CREATE TABLE part_%s (id int, owner int, created date, amount numeric,
  status varchar(20), field_%1$s int)', n) FROM generate_series(1, {}) n \gexec
ANALYZE pg_class, pg_attribute;"""
LINKED_TABLES = r"""CREATE TABLE part_0 (id int PRIMARY KEY);
SELECT format('CREATE TABLE part_%s (id int PRIMARY KEY, parent int REFERENCES part_%s, note text)',
  n, n / 4) FROM generate_series(1, {}) n \gexec
ANALYZE;"""


@contextmanager
def start_servers(url, directory):
    config = directory / "dbhub.toml"
    config.write_text(
        f'[[sources]]\nid = "db"\ndsn = "{url}?sslmode=disable"\n'
        '[[tools]]\nname = "execute_sql"\nsource = "db"\nreadonly = true\nmax_rows = 1000\n'
        '[[tools]]\nname = "search_objects"\nsource = "db"\n'
    )
    script = npm_install("@bytebase/dbhub@2.1.0") / "@bytebase/dbhub/dist/index.js"
    dbhub = [node(), str(script), "--transport", "stdio", "--config", str(config)]
    with Wire(command_of(SERVER, url)) as server, Wire(dbhub, cwd=directory) as dbhub_server:
        yield server, dbhub_server


def read_pagila_files(directory):
    names = ["pagila-schema.sql", "pagila-data.sql"]
    if data := os.environ.get("TOOLCRIB_TEST_DATA"):
        return [Path(data, "pagila", name).read_text("utf-8") for name in names]
    clone = clone_repository("devrimgunduz/pagila", directory / "pagila")
    show = ["git", "-C", clone, "show"]
    return [subprocess.check_output([*show, f"e0e35a6:{name}"]).decode() for name in names]


def load_tpc_suite(clone, suite):
    """Return a suite's schema and queries. Every other statement in a fixture is the original."""
    helpers = ast.parse((clone / "tests/helpers.py").read_text())
    name = suite.replace("-", "").upper() + "_SCHEMA"
    (tables,) = (
        n.value for n in helpers.body if isinstance(n, ast.Assign) and n.targets[0].id == name
    )

    def format_column(name, kind):
        kind = {"string": "text", "double": "numeric"}.get(kind, kind)
        return f"{name} {'date' if name.endswith('date') else kind}"

    schema = "".join(
        f"CREATE TABLE {table} ({', '.join(itertools.starmap(format_column, columns.items()))});"
        for table, columns in ast.literal_eval(tables).items()
    )
    fixture = (clone / f"tests/fixtures/optimizer/{suite}/{suite}.sql").read_text()
    statements = re.sub(r"(?m)^(#|--).*$", "", fixture).split(";")
    return schema, [sql for sql in statements[::2] if sql.strip()]


def count_rejections(cluster, database, queries, directory, label):
    def is_valid(sql):
        try:
            return cluster.run(sql, database) is not None
        except psycopg.Error:
            return False

    valid = list(filter(is_valid, queries))
    with start_servers(cluster.url(database), directory) as (server, dbhub_server):
        rejected_count = sum(bool(server.call("query", sql=sql).get("isError")) for sql in valid)
        peer = sum(bool(dbhub_server.call("execute_sql", sql=sql).get("isError")) for sql in valid)
    label = f"{label} rejected, of {len(valid)}"
    if len(valid) < len(queries):
        label += f" ({len(queries) - len(valid)} left out as not PostgreSQL's dialect)"
    return Figure(
        f"{label}; dbhub rejects {peer}",
        "",
        rejected_count,
        "none",
        bool(valid) and not rejected_count,
    )


def iter_figures(directory):
    with primary(15) as cluster:
        url = load_pagila(cluster, *read_pagila_files(directory))
        clone = clone_repository("tobymao/sqlglot", directory / "sqlglot")
        for suite in ("tpc-h", "tpc-ds"):
            schema, queries = load_tpc_suite(clone, suite)
            cluster.create(database := suite.replace("-", ""), schema)
            yield count_rejections(
                cluster, database, queries, directory, f"{suite.upper()} queries"
            )
        yield count_rejections(cluster, "pagila", QUESTIONS, directory, "Analyst queries on Pagila")
        cluster.run(SALES.format(5_000_000), "pagila")
        with start_servers(url, directory) as servers:
            yield from measure_queries(*servers)
        yield from measure_remote_queries(cluster, directory)
        yield from measure_large_values(url, directory)
        with start_servers(cluster.create("wide", TABLES.format(10_000)), directory) as servers:
            yield from measure_table_search(*servers)
    with Wire(command_of(SERVER, "--export-dir", directory)) as server:
        size = measure_tools_list(server)
        yield Figure("`tools/list`, all ten tools", "bytes", size, "at most 5,000", size <= 5000)


def measure_queries(server, dbhub_server):
    def build_callers(sql):
        return partial(call_tool, server, "query", sql=sql), partial(
            call_tool, dbhub_server, "execute_sql", sql=sql
        )

    texts = [call() for call in build_callers(CUSTOMERS)]
    assert all(text.count("@sakilacustomer.org") == 100 for text in texts)
    size, peer = (len(text.encode()) / 1000 for text in texts)
    yield Figure("100 customer rows: size", "KB", size, "at most 11 KB", size <= 11, peer, "dbhub")
    elapsed, peer = measure_medians(*build_callers(CUSTOMERS), rounds=200)
    yield Figure(
        "100 customer rows: time", "ms", elapsed, "no slower", elapsed <= peer, peer, "dbhub"
    )
    label, capped = "`SELECT *` on 5 million rows", "dbhub, capped"
    elapsed, peer = measure_medians(*build_callers("SELECT * FROM sales"))
    yield Figure(f"{label}: time", "ms", elapsed, "under 100 ms", elapsed < 100, peer, capped)
    memory, peer = get_peak_megabytes(server.process), get_peak_megabytes(dbhub_server.process)
    yield Figure(f"{label}: peak memory", "MB", memory, "under 150 MB", memory < 150, peer, capped)


def measure_remote_queries(cluster, directory):
    def query_next_id(server, tool, template):
        assert "SMITH" in call_tool(server, tool, sql=template.format(next(numbers)))

    numbers = itertools.count(2)
    with run_delay_proxy(cluster.port, 0.05) as proxy:
        url = cluster.url("pagila").replace(f":{cluster.port}/", f":{proxy.port}/")
        with start_servers(url, directory) as (server, dbhub_server):
            for kind, template in REMOTE_QUERIES.items():
                elapsed, peer = measure_medians(
                    partial(query_next_id, server, "query", template),
                    partial(query_next_id, dbhub_server, "execute_sql", template),
                    rounds=9,
                )
                label = f"A {kind} query at 50 ms of network delay"
                # Three round trips take at least 150 ms.
                yield Figure(label, "ms", elapsed, "two round trips", elapsed < 150, peer, "dbhub")


def measure_large_values(url, directory):
    value = "repeat('x', 100000000)"
    calls = {
        "an error message": ("query", {"sql": f"SELECT {value}::int"}),
        "a plan": ("explain_query", {"sql": f"SELECT FROM film WHERE title = {value}"}),
        "an export": ("export_query", {"sql": f"SELECT {value}", "path": "large.csv"}),
    }
    for context, (tool, arguments) in calls.items():
        with Wire(command_of(SERVER, url, "--export-dir", directory)) as server:
            assert server.call(tool, **arguments)["isError"]
            memory = get_peak_megabytes(server.process)
        label = f"A 100 MB value in {context}: peak memory"
        yield Figure(label, "MB", memory, "under 250 MB", memory < 250)


def iter_jobs(directory):
    """Answer "which film category earned the most?" on Pagila, and chart monthly revenue.

    Each server lists the tables, reads the columns of the five that the query joins, and runs it.
    dbhub's shortest route to the columns is one query on information_schema. It has no chart tool.
    """

    def answer_question(call):
        assert "film_category" in call("list_tables")
        assert "inventory_id" in call("describe_table", table=",".join(JOINED_TABLES))
        assert "Foreign" in call("query", sql=TOP_CATEGORY)

    def answer_question_with_dbhub(call):
        assert "film_category" in call("search_objects", object_type="table", schema="public")
        assert "inventory_id" in call("execute_sql", sql=JOINED_COLUMNS)
        assert "Foreign" in call("execute_sql", sql=TOP_CATEGORY)

    def chart_revenue(call):
        assert "payment_date" in call("describe_table", table="payment")
        assert "Line chart of 7 rows" in call("chart_query", sql=MONTHLY_REVENUE)

    with primary(15) as cluster:
        url = load_pagila(cluster, *read_pagila_files(directory))
        with start_servers(url, directory) as (server, dbhub_server):
            peer_cost = measure_job(dbhub_server, answer_question_with_dbhub)
            yield Job(
                "Answer a business question",
                measure_job(server, answer_question),
                peer_cost,
                "dbhub",
            )
            yield Job(
                "Chart monthly revenue (counting the PNG's base64)",
                measure_job(server, chart_revenue),
                None,
                "dbhub",
            )


def measure_table_search(server, dbhub_server):
    for kind, word in (("table", "part_7777"), ("column", "field_7777")):
        search_tables = partial(call_tool, server, "list_tables", search=word)
        assert "public.part_7777" in search_tables()
        runners = [search_tables]
        if kind == "table":  # dbhub's column search queries each table in turn.
            search = {"object_type": kind, "pattern": f"%{word}%"}
            runners.append(partial(call_tool, dbhub_server, "search_objects", **search))
        elapsed, *peer = measure_medians(*runners, rounds=7)
        label = f"Finding a table among 10,000, by {'its name' if kind == 'table' else 'a column'}"
        yield Figure(label, "ms", elapsed, "under 500 ms", elapsed < 500, *peer, peer_name="dbhub")


@contextmanager
def open_workload(directory, scale):
    with primary(15) as cluster:
        url = cluster.create(
            "work", LINKED_TABLES.format(200 * scale), SALES.format(100_000 * scale)
        )
        for extension in filter(cluster.has_extension, ["pg_stat_statements", "hypopg"]):
            cluster.run(f"CREATE EXTENSION {extension}", "work")
        numbers = itertools.count()
        slow = "SELECT * FROM sales WHERE buyer = 7 ORDER BY sold_at"
        tenth = "SELECT * FROM sales WHERE id % 10 = 0"
        yield Workload(
            [url, "--export-dir", directory],
            [
                Step("query", {"sql": "SELECT * FROM sales"}),
                Step("export_query", lambda: {"sql": tenth, "path": f"{next(numbers)}.csv"}),
                Step(
                    "chart_query", {"sql": "SELECT buyer, avg(id) FROM sales GROUP BY 1 ORDER BY 1"}
                ),
                Step("list_tables", {}),
                Step("describe_table", {"table": "part_7"}),
                Step("diagram_tables", {}),
                Step("explain_query", {"sql": slow}),
                Step("advise_indexes", {"queries": [slow]}),
                Step("top_queries", {}),
                Step("check_health", {}),
            ],
        )
