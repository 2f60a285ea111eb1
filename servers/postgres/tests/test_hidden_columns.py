"""--deny hides a column exactly where PostgreSQL's own column privileges would."""

import subprocess
from itertools import product
from pathlib import Path

import psycopg
import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import build_minimal_env, command_of, connect, get_text

from .cluster import PASSWORD
from .response_parsers import get_lines, query_libpq, query_rows, query_value

RULES = "person.email,*.ssn,public.visit.note"
SOURCES = [
    "person p",
    "ONLY public.person AS p",
    "staff p",
    "person p(id, name, email)",
    "person p(id, a, b, c)",
    "(SELECT id, name FROM person) p",
    "(TABLE person) p",
    "person p TABLESAMPLE system (100)",
    "person p JOIN purchase u USING (id)",
    "person p JOIN purchase u USING (email)",
    "person p NATURAL JOIN purchase u",
    "person p NATURAL JOIN (SELECT 1 AS id) u",
    "(person JOIN (SELECT 1 AS one) u ON true) p",
    "(person CROSS JOIN (SELECT 1) u) p(id, name, b)",
    "purchase p, person u",
    "person p, LATERAL (SELECT p.ssn) u",
]
TARGETS = """1; count(*); p.id; p.name; p.email; *; p.*; p; (p).id; p.to_jsonb; ROW(p.*); count(p);
  email(p); u.*; U&"\\0065mail"; p.person; p.describe_row; @@@ p; 1 AS email; (SELECT p.email);
  max(p.id) FILTER (WHERE p.ssn > ''); rank() OVER (PARTITION BY p.email)"""
TEMPLATES = [
    *(f"SELECT {target} FROM {{}}" for target in TARGETS.split(";")),
    "SELECT 1 FROM {} WHERE p.email::int = 1",
    "SELECT 1 FROM {} WHERE p IS NULL",
    "SELECT p.id AS email FROM {} ORDER BY email",
    "SELECT p.id FROM {} ORDER BY email",
    "SELECT 1 FROM {} GROUP BY ROLLUP (ssn)",
    "SELECT DISTINCT ON (p.ssn) 1 FROM {}",
    "SELECT 1 WHERE EXISTS (SELECT * FROM {})",
    "SELECT 1 WHERE EXISTS (SELECT FROM {})",
    "WITH c AS (SELECT p.* FROM {}) SELECT 1 FROM c",
    "EXPLAIN SELECT p.name FROM {}",
]
RELATIONS = """names counts over_names contacts over_contacts filtered documents through_function
  visit visit_early"""
CALLS = """sql_name(1) sql_contact() sql_rows() atomic_name() atomic_contact() default_contact()
  table_to_xml('person',true,true,'')"""
OTHER_QUERIES = [
    *(f"TABLE {name}" for name in RELATIONS.split()),
    *(f"SELECT {call}" for call in CALLS.split()),
    "SELECT id FROM contacts",
    "SELECT day, minutes FROM visit_early",
    "SELECT note FROM visit_early",
    "SELECT person FROM person",
    "SELECT staff FROM staff",
    "SELECT public.person.* FROM person",
    "SELECT ctid, person.tableoid FROM person",
    "WITH person AS (SELECT 1 AS email) SELECT * FROM person",
    "SELECT query_to_xml('SELECT name FROM person', true, true, '')",
    "SELECT query_to_xml('SELECT email FROM person', true, true, '')",
    "SELECT * FROM crosstab('SELECT 1, 1, p::text FROM person p') t(k int, a text)",
    "SELECT * FROM ts_stat('SELECT to_tsvector(ssn) FROM staff')",
]
FUNCTION_STATEMENTS = [
    "SELECT name INTO v FROM person WHERE id = 1",
    "SELECT max(p.name) INTO v FROM public.person p JOIN purchase u ON u.id = p.id",
    "v := (SELECT count(*) * 2 FROM person WHERE person.id > 1)",
    "SELECT u.* INTO r FROM purchase u JOIN person ON person.id = u.id",
    "SELECT email INTO v FROM person",
    "v := email FROM person LIMIT 1",
    'v := max(p."ssn") FROM person p',
    "SELECT * INTO r FROM person",
    "SELECT INTO r * FROM person",
    "SELECT p.* INTO r FROM person AS p",
    "v := p FROM person p LIMIT 1",
    "v := staff FROM staff",
    "v := p.to_json FROM person p LIMIT 1",
    "v := b FROM person p(a, b) LIMIT 1",
    "v := p FROM person * p LIMIT 1",
    "v := p FROM ONLY (person) p LIMIT 1",
    "v := j FROM (person CROSS JOIN (SELECT 1) u) j LIMIT 1",
    "v := value FROM person value LIMIT 1",
    "PERFORM 1 FROM person NATURAL JOIN purchase",
    "PERFORM 1 FROM person JOIN purchase USING (email)",
    "PERFORM 1 FROM person p WHERE NULL IS DISTINCT FROM p",
    "FOR r IN TABLE person LOOP END LOOP",
]


@pytest.fixture(scope="module")
def url(cluster):
    cluster.run(f"CREATE ROLE granted LOGIN PASSWORD '{PASSWORD}'")
    functions = "".join(
        f"""CREATE FUNCTION body_{index}() RETURNS int LANGUAGE plpgsql
          AS $$DECLARE v text; r record; BEGIN {statement}; RETURN 1; END$$;"""
        for index, statement in enumerate(FUNCTION_STATEMENTS)
    )
    schema = Path(__file__).with_name("hidden_columns.sql").read_text("utf-8")
    return cluster.create("personal", schema, functions)


@pytest.fixture(scope="module")
def host(url):
    with connect(SERVER, url, "--deny", RULES) as host:
        yield host


def list_disagreements(cluster, host, queries):
    """Compare with the role `granted`. Also return how many queries it may and may not run."""
    disagreements, counts = [], {True: 0, False: 0}
    with cluster.connect("personal", "granted") as oracle:
        for sql in queries:
            try:
                oracle.execute(sql)
                is_denied = False
            except psycopg.errors.InsufficientPrivilege:
                is_denied = True
            except psycopg.Error:
                continue
            counts[is_denied] += 1
            result = host.result("query", sql=sql)
            text = get_text(result)
            is_rejected = bool(result.is_error) and "that is not accessible" in text
            if "classified" in text or (is_rejected, bool(result.is_error)) != (is_denied,) * 2:
                disagreements.append(sql)
    return disagreements, counts


def test_generated_queries_agree_with_column_privileges(cluster, host):
    queries = [template.format(source) for template, source in product(TEMPLATES, SOURCES)]
    disagreements, counts = list_disagreements(cluster, host, queries)
    # Before version 16, the parse tree does not show which columns of a sample are read.
    is_exempt = cluster.version < 16
    assert [
        sql for sql in disagreements if not (is_exempt and "AS email" in sql and "SAMPLE" in sql)
    ] == []
    assert min(counts.values()) > 80


def test_views_functions_and_partitions_agree_with_column_privileges(cluster, host):
    calls = [f"SELECT body_{index}()" for index in range(len(FUNCTION_STATEMENTS))]
    disagreements, counts = list_disagreements(cluster, host, OTHER_QUERIES + calls)
    assert disagreements == []
    assert sum(counts.values()) == len(OTHER_QUERIES + calls)


@pytest.mark.parametrize("sql", ["TABLE person", "SELECT email FROM person", "TABLE contacts"])
def test_error_lists_the_readable_columns(host, sql):
    assert host.refusal("query", sql=sql).endswith(": id, name, person.")


@pytest.mark.parametrize(
    "sql",
    [
        "TABLE stored_contacts",
        "TABLE stored_documents",
        "TABLE stored_calls",
        "SELECT last_digits FROM card",
    ],
)
def test_stored_copy_of_a_hidden_column_is_rejected(cluster, host, sql):
    assert "classified" in str(query_libpq(cluster, sql, "personal"))
    assert "not accessible" in host.refusal("query", sql=sql)


def test_materialized_view_without_hidden_columns_is_readable(host):
    assert query_value(host, "SELECT count(*) FROM stored_names") == "51"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT s::text FROM pg_stats s WHERE s::text ~* 'classified'",
        "SELECT 1 FROM pg_statistic WHERE concat(stavalues1, stavalues2) ~* 'classified'",
        "SELECT most_common_vals FROM pg_stats_ext",
        "SELECT most_common_vals FROM pg_stats_ext_exprs",
        "SELECT stxoid FROM pg_statistic_ext_data",
        "SELECT 1 FROM information_schema.columns WHERE column_name = 'ssn'",
        "SELECT 1 FROM pg_attribute WHERE attname = 'ssn'",
        "SELECT 1 FROM pg_stat_statements WHERE query ~ ('IN ..classi' || 'fied')",
    ],
)
def test_statistics_and_catalogs_omit_hidden_columns(cluster, host, sql):
    cluster.run("CREATE TEMP VIEW v AS SELECT ssn IN ('classified', '') FROM person", "personal")
    assert query_libpq(cluster, sql, "personal")
    assert query_rows(host, sql) == []


def test_statistics_of_other_columns_stay_readable(host):
    sql = "SELECT attname FROM pg_stats WHERE tablename = 'visit_early' ORDER BY 1"
    assert query_rows(host, sql) == [["day"], ["minutes"]]


def test_running_statement_on_a_restricted_table_is_withheld(cluster, host):
    with cluster.connect("personal") as other:
        other.execute("EXPLAIN INSERT INTO card VALUES (0, 'classified')")
        sql = f"SELECT query FROM pg_stat_activity WHERE pid = {other.info.backend_pid}"
        assert query_value(host, sql) == "<withheld>"


def test_no_other_tool_names_a_hidden_column(host):
    results = [
        host.call("list_tables"),
        host.call("list_tables", search="ssn note contact"),
        host.call("describe_table", table="person,staff,card,visit,region,region_one,login"),
        host.call("diagram_tables"),
        host.call("check_health"),
        host.refusal("query", sql="SELECT emai FROM person"),
        host.refusal("query", sql="SELECT p.ssm FROM person p"),
    ]
    for name in ("email", "ssn", "note", "last_digits", "classified", "public.contacts"):
        assert not [text for text in results if name in text], name
    assert "The tables here have: id, name, person." in results[-1]
    assert "no table" in host.refusal("describe_table", table="sql_contact")


def test_every_tool_rejects_a_hidden_column(url, tmp_path):
    sql = "SELECT email, id FROM person"
    with connect(SERVER, url, "--deny", "PERSON.Email", "--export-dir", tmp_path) as host:
        for tool, arguments in {
            "chart_query": {"sql": sql},
            "explain_query": {"sql": sql},
            "advise_indexes": {"queries": [sql]},
            "export_query": {"sql": sql, "path": "a.xlsx"},
        }.items():
            assert "not accessible" in host.refusal(tool, **arguments)


def test_rule_on_a_partition_also_covers_its_parent(url):
    with connect(SERVER, url, "--deny", "visit_early.note,names.name") as host:
        assert "not accessible" in host.refusal("query", sql="SELECT note FROM visit")
        assert "not accessible" in host.refusal("query", sql="SELECT name FROM names")
        assert get_lines(host.call("query", sql="SELECT id FROM names"))[1] == "1"


@pytest.mark.parametrize(
    "rule", ["custmers", "customers.emial", "email", "a.b.c.d", "customer_.id"]
)
def test_unmatched_rule_fails_every_call(get_cluster, rule):
    with connect(SERVER, get_cluster(18).url("shop"), "--deny", f"hr,{rule}") as host:
        for _ in range(2):
            assert f"--deny {rule} matches no" in host.refusal("query", sql="SELECT 1")
        assert f"--deny {rule} matches no" in host.refusal("list_tables")


def test_unmatched_rule_fails_the_check(get_cluster):
    command = command_of(SERVER, get_cluster(18).url("shop"), "--check", "--deny", "custmers")
    process = subprocess.run(command, capture_output=True, text=True, env=build_minimal_env())
    assert process.returncode != 0
    assert "--deny custmers matches no" in process.stdout + process.stderr


def test_rule_must_match_in_at_least_one_database(get_cluster):
    cluster = get_cluster(18)
    other_url = cluster.create("renaming", "CREATE TABLE account (iban text); CREATE SCHEMA empty")
    arguments = [cluster.url(), "--db", f"other={other_url}", "--deny", "account.iban,empty,*.new"]
    with connect(SERVER, *arguments) as host:
        assert query_value(host, "SELECT 1") == "1"
        cluster.run("ALTER TABLE account RENAME iban TO number", "renaming")
        for database in ("other", "default"):
            error = host.refusal("query", sql="TABLE account", database=database)
            assert "--deny account.iban matches no" in error
        cluster.run("ALTER TABLE account RENAME number TO iban", "renaming")
        assert query_value(host, "SELECT 1") == "1"
