"""Table search and descriptions, as a role that has only SELECT."""

import mcp_types as types
import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import connect

from .response_parsers import get_lines


def test_list_tables_groups_partitions_and_names_kinds(reader):
    listed = get_lines(reader.call("list_tables"))
    assert {
        "hr.salaries ~50 rows, no SELECT privilege",
        'public."Order Notes"',
        "public.best materialized view, ~5 rows",
        "public.customers ~500 rows -- People who have ordered",
        "public.events 2 partitions, ~300 rows",
        "public.revenue view",
    } <= set(listed)
    assert not [line for line in listed if "events_20" in line or "pg_catalog" in line]


@pytest.mark.parametrize(
    ("search", "first"),
    [
        ("ORDERS", "public.orders ~20,000 rows"),
        ("invoice", "public.customers ~500 rows (matches name) -- People who have ordered"),
        ("people", "public.customers ~500 rows -- People who have ordered"),
        ("status (total)", "public.orders ~20,000 rows (matches status, total)"),
    ],
)
def test_search_ranks_the_best_match_first(reader, search, first):
    assert get_lines(reader.call("list_tables", search=search))[0] == first


def test_search_without_matches_says_so(reader):
    assert reader.call("list_tables", search="x'; --zzz", schema="hr") == "No table matches."
    assert "Did you mean public?" in reader.refusal("list_tables", schema="pubic")


def test_a_long_list_is_paged(get_cluster):
    script = (
        "SELECT format('CREATE VIEW v%s AS SELECT 1', n) FROM generate_series(100, 399) n \\gexec"
    )
    with connect(SERVER, get_cluster(18).create("many", script), "--max-chars", "2000") as host:
        pages = host.pages("list_tables")
    assert len(pages) > 2
    listed = [line for page in pages for line in get_lines(page)]
    assert listed == [f"public.v{n} view" for n in range(100, 400)]


def test_describe_table_lists_columns_keys_and_indexes(reader):
    assert get_lines(reader.call("describe_table", table="orders")) == [
        "public.orders: table, ~20,000 rows",
        "  id integer NOT NULL serial",
        "  customer_id integer NOT NULL",
        "  status public.status enum('new', 'paid', 'won''t pay') NOT NULL"
        " DEFAULT 'new'::public.status",
        "  total numeric(10,2)",
        "PRIMARY KEY (id)",
        "CHECK (total >= 0::numeric)",
        "FOREIGN KEY (customer_id) REFERENCES public.customers (id) ON DELETE CASCADE",
        "REFERENCED BY public.events (order_id) ON (id)",
        "INDEX orders_unpaid (id) WHERE status <> 'paid'::public.status",
    ]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("customers", "  name text -- As on the invoice"),
        ("events", "partitioned table, 2 partitions, ~300 rows, by RANGE (at)"),
        ("events_2025", "part of public.events FOR VALUES FROM ('2025-01-01')"),
        ("events_2025", "REFERENCES public.orders (id)"),
        ("revenue", "AS SELECT "),
        ("tickets", "has row security"),
        ("salaries", "hr.salaries: table"),
        ("order notes", '  "Note" text'),
        ('log, public."Order Notes"', '\n\npublic."Order Notes": table'),
    ],
)
def test_describe_table_includes_each_detail(reader, table, expected):
    assert expected in reader.call("describe_table", table=table)


@pytest.mark.parametrize("table", ["", '"', "a.b.c.d", "x'); DROP TABLE log; --", "\0", "."])
def test_table_argument_is_not_interpreted_as_sql(reader, table):
    assert reader.refusal("describe_table", table=table).startswith("There is no table")


def test_diagram_lists_foreign_keys(reader):
    keys = [
        '"hr.salaries" }o--o| "public.customers" : "customer_id → id"',
        '"public.events" }o--o| "public.orders" : "order_id → id"',
        '"public.orders" }o--|| "public.customers" : "customer_id → id"',
    ]
    assert get_lines(reader.call("diagram_tables")) == ["erDiagram", *keys]
    assert get_lines(reader.call("diagram_tables", schema="hr"))[1:] == keys[:1]
    assert get_lines(reader.call("diagram_tables", table="events"))[1:] == keys[1:2]
    assert get_lines(reader.call("diagram_tables", table="events", depth=2))[1:] == keys[1:]
    assert "no foreign keys" in reader.call("diagram_tables", table="log")


def test_tables_are_resources_with_completion(reader):
    listed = {r.name: r.uri for r in reader.run(reader.client.list_resources).resources}
    (content,) = reader.run(reader.client.read_resource, listed['public."Order Notes"']).contents
    assert '"Note" text' in content.text
    template = types.ResourceTemplateReference(uri="postgres://{database}/{table}")
    completed = reader.run(reader.client.complete, template, {"name": "table", "value": "cust"})
    assert completed.completion.values == ["public.customers"]


@pytest.mark.parametrize(
    ("name", "argument"), [("answer_question", "question"), ("tune_query", "sql")]
)
def test_prompts_include_their_arguments(reader, name, argument):
    arguments = {argument: "the subject", "database": "default"}
    text = reader.run(reader.client.get_prompt, name, arguments).messages[0].content.text
    assert "the subject" in text
    assert 'database="default"' in text


def test_functions_are_listed_without_those_of_extensions(reader):
    listed = get_lines(reader.call("list_tables"))
    assert "public.spent(who integer) function returning numeric" in listed
    assert "public.all_joined(text) aggregate returning text" in listed
    assert "public.tickets has row security" in listed
    assert not [line for line in listed if "crosstab" in line]


@pytest.mark.parametrize("name", ["joined", "public.joined(text, text)"])
def test_describe_table_describes_a_function(reader, name):
    assert get_lines(reader.call("describe_table", table=name)) == [
        "public.joined(text, text) function returning text, sql, volatile",
        "AS SELECT concat_ws('+', $1, $2)",
    ]


def test_partitions_are_described_in_bound_order(cluster):
    url = cluster.create(
        "partitions",
        r"""CREATE TABLE t (n int) PARTITION BY RANGE (n);
        CREATE TABLE other PARTITION OF t DEFAULT;
        CREATE TABLE lowest PARTITION OF t FOR VALUES FROM (MINVALUE) TO (-20);
        SELECT format('CREATE TABLE %I PARTITION OF t FOR VALUES FROM (%s) TO (%s)', n, n, n + 10)
        FROM generate_series(-20, 400, 10) n \gexec""",
    )
    with connect(SERVER, url) as host:
        lines = get_lines(host.call("describe_table", table="t"))[2:]
    assert lines[:2] == [
        "PARTITION public.lowest FOR VALUES FROM (MINVALUE) TO ('-20')",
        """PARTITION public."-20" FOR VALUES FROM ('-20') TO ('-10')""",
    ]
    assert lines[20].startswith("[5 more partitions")
    assert lines[-2:] == [
        'PARTITION public."400" FOR VALUES FROM (400) TO (410)',
        "PARTITION public.other DEFAULT",
    ]
