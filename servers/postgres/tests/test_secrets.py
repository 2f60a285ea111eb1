"""Secrets in the database are masked in every result, before any truncation."""

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import (
    SAMPLE_SECRETS,
    SAMPLE_SECRETS_TEXT,
    assert_no_secret_leaks,
    connect,
    find_leaked_fragments,
)

from .response_parsers import query_value

LITERAL = f"$secrets${SAMPLE_SECRETS_TEXT}$secrets$"


@pytest.fixture(scope="module")
def url(get_cluster):
    return get_cluster(15).create(
        "secrets",
        f"""CREATE EXTENSION pg_stat_statements;
        CREATE TABLE setting (id int PRIMARY KEY, value text DEFAULT {LITERAL},
          parent int REFERENCES setting);
        INSERT INTO setting VALUES (0);
        COMMENT ON TABLE setting IS {LITERAL};
        CREATE FUNCTION get_secrets() RETURNS text RETURN {LITERAL};
        CREATE TABLE token (id serial, value text);""",
        *(f"INSERT INTO token (value) VALUES ($s${text}$s$);" for text in SAMPLE_SECRETS.values()),
    )


@pytest.fixture(scope="module")
def host(url):
    with connect(SERVER, url, apps=True) as host:
        yield host


def test_no_reading_tool_returns_a_secret(host):
    filtered = f"SELECT * FROM setting WHERE value = {LITERAL}"
    calls = [
        ("query", {"sql": "TABLE setting", "cell_chars": 9000, "format": "json"}),
        *(("query", {"sql": "TABLE token", "cell_chars": chars}) for chars in (20, 30, 45, 100)),
        ("query", {"sql": "SELECT to_jsonb(t), ARRAY[value] FROM token t"}),
        ("query", {"sql": f"EXPLAIN {filtered}"}),
        ("chart_query", {"sql": "SELECT id || ' ' || value, id FROM token"}),
        ("list_tables", {}),
        ("describe_table", {"table": "setting, get_secrets"}),
        ("diagram_tables", {}),
        ("explain_query", {"sql": filtered}),
        ("advise_indexes", {"queries": [filtered]}),
        ("top_queries", {"limit": 100}),
        ("check_health", {}),
    ]
    assert_no_secret_leaks(host, calls)


def test_error_is_masked_before_it_is_truncated(host):
    for index, secret in enumerate(SAMPLE_SECRETS.values(), 1):
        sql = f"SELECT (repeat(' ', 930) || value)::int FROM token WHERE id = {index}"
        assert not find_leaked_fragments(host.refusal("query", sql=sql))
        sql = f"SELECT $s${secret}$s$ {' ' * 30} FORM x y"
        assert not find_leaked_fragments(host.refusal("query", sql=sql))


def test_chart_is_drawn_from_masked_labels(host):
    sql = "SELECT value, 1 FROM token WHERE id = 1"
    mask = query_value(host, "SELECT value FROM token WHERE id = 1")
    assert "[secret:" in mask
    images = [
        host.result("chart_query", sql=text, title="t").content[1].data
        for text in (sql, f"SELECT $s${mask}$s$ AS value, 1")
    ]
    assert images[0] == images[1]


def test_show_secrets_and_exports_keep_the_values(url, tmp_path):
    with connect(SERVER, url, "--show-secrets") as host:
        sql = "SELECT value FROM setting"
        assert query_value(host, sql, cell_chars=9000) == SAMPLE_SECRETS_TEXT
    with connect(SERVER, url, "--export-dir", tmp_path) as host:
        host.call("export_query", sql="TABLE token", path="a.csv")
    assert find_leaked_fragments((tmp_path / "a.csv").read_text("utf-8-sig"))
