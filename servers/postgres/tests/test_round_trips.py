"""A query takes two round trips, and still sees every change to the catalog."""

from contextlib import contextmanager

import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared.testing import connect

from .delay_proxy import run_delay_proxy
from .response_parsers import query_value

SCHEMA = """CREATE TABLE people (id int, name text, ssn text, tags text[]);
INSERT INTO people SELECT n, 'p' || n, 's' || n, '{a}' FROM generate_series(1, 300) n;
CREATE FUNCTION shout(text) RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN upper($1); END';
CREATE VIEW names AS SELECT id, shout(name) FROM people;
CREATE VIEW nested AS SELECT * FROM names;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);"""
NEW_QUERIES = [
    "SELECT id, name FROM people WHERE id > {}",
    "SELECT max(length(name)) + {} FROM people p WHERE p.tags @> '{{a}}'",
    "SELECT * FROM nested WHERE id = {}",
    "SELECT n.*, p.tags FROM names n JOIN people p USING (id) LIMIT {}",
    "SELECT * FROM (SELECT name FROM people) q OFFSET {}",
    "SELECT 1 / (id - {}) FROM people",
]


@pytest.fixture(scope="module")
def cluster(get_cluster):
    cluster = get_cluster(18)
    cluster.create("remote", SCHEMA)
    return cluster


@contextmanager
def connect_through_proxy(cluster, *arguments):
    with run_delay_proxy(cluster.port, 0) as proxy:
        url = cluster.url("remote").replace(f":{cluster.port}/", f":{proxy.port}/")
        with connect(SERVER, url, *arguments) as host:
            yield host, proxy


@pytest.mark.parametrize("arguments", [[], ["--deny", "people.ssn"]], ids=["plain", "deny"])
def test_new_query_on_seen_relations_takes_two_round_trips(cluster, arguments):
    def count_round_trips(sql):
        proxy.round_trip_count = 0
        host.result("query", sql=sql)
        return proxy.round_trip_count

    with connect_through_proxy(cluster, *arguments) as (host, proxy):
        host.call("query", sql="SELECT 1 FROM people, nested LIMIT 1")
        proxy.delay_seconds = 0.04
        for template in NEW_QUERIES:
            # A stall between two sends is counted as a round trip, so allow several attempts.
            counts = (count_round_trips(template.format(number)) for number in range(1, 9))
            assert 2 in counts, template


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("CREATE OR REPLACE FUNCTION f() RETURNS bool LANGUAGE sql AS 'SELECT {lock}'", "lock"),
        ("CREATE OR REPLACE VIEW v AS SELECT {lock} AS f", "lock"),
        ("DROP TABLE t CASCADE; CREATE VIEW t AS SELECT {lock} AS f", "lock"),
        ("CREATE VIEW postgres.t AS SELECT {lock} AS f", "lock"),
        ("CREATE FUNCTION abs(int2) RETURNS bool LANGUAGE sql AS 'SELECT {lock}'", "lock"),
        ("ALTER TABLE t RENAME f TO ssn", "not accessible"),
    ],
    ids=["function", "view", "table", "search path", "overload", "column"],
)
def test_catalog_change_between_calls_is_detected(cluster, change, expected):
    cluster.run(
        """DROP SCHEMA IF EXISTS postgres, changing CASCADE;
        CREATE SCHEMA postgres; CREATE SCHEMA changing; SET search_path = changing;
        CREATE TABLE t AS SELECT true AS f;
        CREATE FUNCTION f() RETURNS bool LANGUAGE sql AS 'SELECT true';
        CREATE VIEW v AS SELECT f()""",
        "remote",
    )
    url = cluster.url("remote") + "?currentSchema=postgres,changing,pg_catalog"
    sql = "SELECT * FROM t, v, abs(1::int2)"
    with connect(SERVER, url, "--deny", "*.ssn") as host:
        host.call("query", sql=sql)
        change = change.format(lock="pg_try_advisory_lock(1)")
        cluster.run(f"SET search_path = changing; {change}", "remote")
        assert expected in host.refusal("query", sql=sql)


def test_changed_column_types_are_described_again(cluster):
    cluster.run("CREATE TABLE widening AS SELECT 1 AS value", "remote")
    with connect(SERVER, cluster.url("remote")) as host:
        assert query_value(host, "TABLE widening", cell_chars=3) == "1"
        cluster.run("ALTER TABLE widening ALTER value TYPE text USING 'abcdef'", "remote")
        assert query_value(host, "TABLE widening", cell_chars=3) == {"cut": "abc"}


def test_unsafe_domain_check_does_not_run_during_parsing(get_cluster):
    cluster = get_cluster(18)
    url = cluster.create(
        "domains",
        """CREATE FUNCTION record_call(int) RETURNS bool LANGUAGE plpgsql
          AS $$BEGIN RAISE LOG 'domain check ran'; RETURN pg_try_advisory_lock(1); END$$;
        CREATE DOMAIN unsafe AS int CHECK (record_call(VALUE));""",
    )
    sql, log = "SELECT ' {1}'::unsafe[]", cluster.directory / "log"
    with connect(SERVER, url) as host:
        assert "pg_try_advisory_lock" in host.refusal("query", sql=sql)
        assert query_value(host, "SELECT '{1}'::int[]") == "{1}"
    assert b"domain check ran" not in log.read_bytes()
    cluster.run(f"PREPARE parsed AS {sql}", "domains")
    assert b"domain check ran" in log.read_bytes()
