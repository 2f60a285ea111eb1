"""Configuration, passwords, cancellation, reconnection, standbys and poolers."""

import shlex
import subprocess
import sys

import psycopg
import pytest

from toolcrib_postgres import SERVER
from toolcrib_shared import ToolError
from toolcrib_shared.testing import Wire, build_minimal_env, command_of, connect, get_text, spawn

from .cluster import PASSWORD, find_free_port, find_pgbouncer, run_pgbouncer, run_standby
from .response_parsers import get_lines, query_rows, query_value, require_package, wait_until

CURRENT_LOGIN = "SELECT current_user || '@' || current_database()"
SLEEPING_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"


@pytest.fixture(scope="module")
def cluster(get_cluster):
    return get_cluster(18)


def run_cli(*arguments):
    process = subprocess.run(
        command_of(SERVER, *arguments), capture_output=True, text=True, env=build_minimal_env()
    )
    return process.stdout + process.stderr


@pytest.mark.parametrize("arguments", [[], [""], ["--db", "unset"], ["--password-command", "x"]])
def test_unconfigured_server_opens_no_connection(monkeypatch, arguments):
    attempts = []
    monkeypatch.setattr(psycopg, "connect", attempts.append)
    monkeypatch.setenv("PGPASSWORD", "alone, this names no database")
    with connect(SERVER, *arguments, env={"DATABASE_URL": " "}) as host:
        assert "DATABASE_URL" in host.refusal("query", sql="SELECT 1")
    assert attempts == []


def test_url_is_read_from_each_environment_variable(cluster, tmp_path):
    url = cluster.url("shop", "reader")
    (tmp_path / "url").write_text(f"\ufeff{url}\r\n", "utf-8")
    keywords = f"host=127.0.0.1 port={cluster.port} dbname=shop user=reader password={PASSWORD}"
    for env in (
        {"DATABASE_URL": url.replace("postgresql:", "postgresql+asyncpg:")},
        {"DATABASE_URI": keywords},
        {"DATABASE_URL_FILE": str(tmp_path / "url")},
    ):
        with connect(SERVER, env=env) as host:
            assert query_value(host, CURRENT_LOGIN) == "reader@shop"


@pytest.mark.parametrize(
    ("parameters", "search_path"),
    [
        ("schema=hr", "{hr}"),
        ("pgbouncer=true&connection_limit=1&pool_timeout=0&sslmode=disable", "{public}"),
        ("sslaccept=accept_invalid_certs&schema=public&socket_timeout=5", "{public}"),
        ("currentSchema=hr%2Cpublic", "{hr,public}"),
    ],
)
def test_prisma_and_jdbc_parameters_are_accepted(cluster, parameters, search_path):
    with connect(SERVER, f"{cluster.url('shop')}?{parameters}") as host:
        assert query_value(host, "SELECT current_schemas(false)") == search_path


def test_prisma_strict_certificate_check_is_kept(cluster):
    with connect(SERVER, cluster.url("shop") + "?sslaccept=strict") as host:
        assert "SSL was required" in host.refusal("query", sql="SELECT 1")


def test_libpq_variables_come_from_the_servers_own_environment(cluster):
    env = {"PGHOST": "127.0.0.1", "PGPORT": str(cluster.port), "PGDATABASE": "shop"}
    with connect(SERVER, env=env | {"PGUSER": "clerk", "PGPASSWORD": PASSWORD}) as host:
        assert query_value(host, CURRENT_LOGIN) == "clerk@shop"


def test_libpq_variables_and_files_are_used(cluster, tmp_path):
    (tmp_path / "services").write_text(f"[shop]\nhost=127.0.0.1\nport={cluster.port}\nuser=clerk\n")
    (tmp_path / "passwords").touch(0o600)
    (tmp_path / "passwords").write_text(f"*:*:*:clerk:{PASSWORD}\n")
    files = {"PGSERVICEFILE": str(tmp_path / "services"), "PGPASSFILE": str(tmp_path / "passwords")}
    with spawn(SERVER, env=files | {"PGSERVICE": "shop", "PGDATABASE": "shop"}) as host:
        assert query_value(host, CURRENT_LOGIN) == "clerk@shop"


def test_database_argument_selects_a_named_database(cluster, tmp_path, monkeypatch):
    (tmp_path / "url").write_text(cluster.url("shop", "clerk"))
    monkeypatch.setenv("DATABASE_URL_FRONT_DESK_FILE", str(tmp_path / "url"))
    monkeypatch.setenv("DATABASE_URL_BI", cluster.url("shop", "reader"))
    with connect(
        SERVER, "--db", f"admin={cluster.url()}", "--db", "front-desk", "--db", "bi"
    ) as host:
        assert query_value(host, CURRENT_LOGIN) == "postgres@postgres"
        assert query_value(host, CURRENT_LOGIN, database="front-desk") == "clerk@shop"
        assert query_value(host, CURRENT_LOGIN, database="bi") == "reader@shop"
        assert host.call("list_tables").startswith("In database admin. Others: front-desk, bi.")
        assert "admin or front-desk or bi" in host.refusal(
            "query", sql=CURRENT_LOGIN, database="shop"
        )


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:hunter2@127.0.0.1:{port}/d",
        "postgresql://u:a@hunter2@127.0.0.1:{port}/d",
        "postgresql://127.0.0.1:1/hunter2@127.0.0.1:{port}/d",
        "postgresql://u:hunter2%zz@127.0.0.1:{port}/d",
        "postgresql://u:hunter2@[::1:{port}/d",
        "postgresql://u:hunter2@127.0.0.1:{port}/d?unknown=public",
        "postgresql://127.0.0.1:hunter2",
        "mysql://u:hunter2@127.0.0.1:{port}/d",
        "host=127.0.0.1 port={port} password=a hunter2",
    ],
)
def test_no_error_shows_the_password(url, caplog):
    url = url.format(port=find_free_port())
    for arguments in ([url], ["--db", f"named={url}"]):
        with connect(SERVER, *arguments) as host:
            assert "hunter2" not in host.refusal("query", sql="SELECT 1") + caplog.text


def test_usage_errors_omit_the_password():
    url = f"postgresql://u:hunter2@127.0.0.1:{find_free_port()}/d?sslmode=disable"
    for arguments in (["--db", url], [url, url], [url, "--check"]):
        output = run_cli(*arguments)
        assert "toolcrib-postgres" in output
        assert "hunter2" not in output
    with pytest.raises(ToolError, match="Two databases"):
        connect(SERVER, "--db", "a", "--db", "a")


def test_password_is_redacted_unless_it_is_a_plain_word(cluster, host):
    assert query_value(host, f"SELECT '{PASSWORD}'").startswith("[secret:credential:")
    cluster.run("CREATE ROLE developer LOGIN PASSWORD 'developer'")
    with connect(
        SERVER, cluster.url("shop", "developer").replace(PASSWORD, "developer")
    ) as developer:
        assert query_value(developer, "SELECT current_user") == "developer"


def test_a_password_command_runs_for_each_connection(cluster, tmp_path):
    cluster.run("CREATE ROLE expiring LOGIN PASSWORD 'token-one'")
    (token := tmp_path / "expiring").write_text("token-one\n")
    script = f"import os; print(open({str(tmp_path)!r} + '/' + os.environ['PGUSER']).read())"
    url = f"postgresql://expiring@127.0.0.1:{cluster.port}/shop"
    terminate_sql = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'expiring'"
    )
    with connect(
        SERVER, url, "--password-command", shlex.join([sys.executable, "-c", script])
    ) as host:
        assert query_value(host, CURRENT_LOGIN) == "expiring@shop"
        cluster.run(f"ALTER ROLE expiring PASSWORD 'token-two'; {terminate_sql}")
        assert "authentication failed" in host.refusal("query", sql=CURRENT_LOGIN)
        token.write_text("token-two")
        assert query_value(host, CURRENT_LOGIN) == "expiring@shop"
        cluster.run(terminate_sql)
        token.unlink()
        assert "printed no password (exit status 1)" in host.refusal("query", sql=CURRENT_LOGIN)


def test_cancelling_the_call_cancels_the_query(cluster):
    with Wire(command_of(SERVER, cluster.url("shop"), "--timeout", "600")) as wire:
        request = wire.send_request(
            "tools/call", name="query", arguments={"sql": "SELECT pg_sleep(500)"}
        )
        wait_until(lambda: cluster.run(SLEEPING_BACKENDS))
        wire.send({"method": "notifications/cancelled", "params": {"requestId": request}})
        wait_until(lambda: not cluster.run(SLEEPING_BACKENDS))
        assert not wire.call("query", sql="SELECT 1").get("isError")


def test_lost_connection_is_reported_and_reopened(cluster):
    with Wire(command_of(SERVER, cluster.url("shop"))) as wire:
        wire.send_request("tools/call", name="query", arguments={"sql": "SELECT pg_sleep(20)"})
        ((pid,),) = wait_until(lambda: cluster.run(SLEEPING_BACKENDS))
        cluster.run(f"SELECT pg_terminate_backend({pid})")
        assert "connection to the database was lost" in str(wire.read_response())
        assert not wire.call("query", sql="SELECT 1").get("isError")


def test_shorter_of_server_and_role_timeout_applies(cluster):
    with connect(SERVER, cluster.url("shop"), "--timeout", "0.5") as host:
        error = host.refusal("query", sql="SELECT pg_sleep(20)")
        assert "57014" in error
        assert "--timeout" in error
    cluster.run(f"CREATE ROLE short_timeout LOGIN PASSWORD '{PASSWORD}'")
    cluster.run("ALTER ROLE short_timeout SET statement_timeout = '7s'")
    with connect(SERVER, cluster.url("shop", "short_timeout")) as host:
        assert query_value(host, "SHOW statement_timeout") == "7s"


def test_many_calls_share_a_few_connections(host):
    calls = [("query", {"sql": f"SELECT {n}, pg_backend_pid(), pg_sleep(0.02)"}) for n in range(30)]
    results = [get_lines(get_text(result))[1].split("\t") for result in host.at_once(calls)]
    assert [result[0] for result in results] == [str(n) for n in range(30)]
    assert 1 < len({result[1] for result in results}) <= 5


def test_standby_serves_queries_and_health_checks(cluster, host):
    with (
        run_standby(cluster) as standby,
        connect(SERVER, standby.url("shop", "postgres")) as replica,
    ):
        assert query_value(replica, "SELECT count(*) FROM customers") == "500"
        assert "Rejected" in replica.refusal("query", sql="SELECT try_lock(1)")
        assert "public.orders ~20,000 rows" in replica.call("list_tables")
        report = replica.call("check_health")
        assert "Standby. Last transaction replayed" in report
        assert "Skipped on a standby: dead rows" in report
        assert "not checked" not in report

        standby.stop()
        assert "Cannot connect" in replica.refusal("query", sql="SELECT 1")
        standby.start()
        assert query_value(replica, "SELECT pg_is_in_recovery()") == "t"

        standby.run("SELECT pg_wal_replay_pause()")
        cluster.run("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 20000000))")
        wait_until(lambda: "## replicas behind" in host.call("check_health", only="replication"))
        assert "## replay stopped" in replica.call("check_health")


def test_a_standby_hides_its_primarys_password_and_retries_a_conflict(cluster):
    cluster.run("CREATE ROLE watcher LOGIN SUPERUSER PASSWORD 'watcher'")
    cluster.run("CREATE TABLE churn AS SELECT 1 AS n", "shop")
    with run_standby(cluster) as standby:
        standby.run("ALTER SYSTEM SET max_standby_streaming_delay = 0")
        standby.run("SELECT pg_reload_conf()")
        url = standby.url("shop", "watcher").replace(PASSWORD, "watcher")
        with Wire(command_of(SERVER, url)) as wire:
            assert "password='[secret:credential:" in str(
                wire.call("query", sql="SHOW primary_conninfo")
            )
            sql = "SELECT count(pg_sleep(n * 20)) AS sleeps FROM churn"
            wire.send_request("tools/call", name="query", arguments={"sql": sql})
            wait_until(lambda: standby.run(SLEEPING_BACKENDS))
            cluster.run("TRUNCATE churn", "shop")
            assert "sleeps\n0\n" in wire.read_response()["result"]["content"][0]["text"]


def test_pgbouncer_in_transaction_mode_is_left_clean(cluster):
    require_package(find_pgbouncer(), "pgbouncer")
    state = """SELECT current_setting('statement_timeout'), current_setting('search_path'),
      current_setting('transaction_read_only'), (SELECT count(*) FROM pg_prepared_statements),
      (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""
    allowed = ["--allow-function", "try_lock", "--timeout", "600"]
    with run_pgbouncer(cluster) as pooler, connect(SERVER, pooler.url("shop"), *allowed) as host:
        before = pooler.run(state, "shop")
        for _ in range(7):
            assert query_rows(host, "SELECT try_lock(1), c.archive FROM customers c LIMIT 1") == [
                ["t", "f"]
            ]
        host.refusal("query", sql="SELECT 1 / (try_lock(id)::int - 1) FROM customers")
        assert pooler.run(state, "shop") == before
        host.call("explain_query", sql="SELECT * FROM orders WHERE id = $1")
        assert pooler.run(state, "shop") == before
        sleeping = host.portal.start_task_soon(
            host.client.call_tool, "query", {"sql": "SELECT pg_sleep(500)"}
        )
        wait_until(lambda: cluster.run(SLEEPING_BACKENDS))
        sleeping.cancel()
        wait_until(lambda: not cluster.run(SLEEPING_BACKENDS))
        assert query_value(host, "SELECT 1") == "1"


def test_check_reports_privileges_and_prints_a_working_script(cluster):
    assert "no privilege to write" in run_cli(cluster.url("shop", "reader"), "--check")
    assert "create objects in public" in run_cli(cluster.url("shop", "writer"), "--check")
    report = run_cli(cluster.url("shop"), "--check", "--deny", "hr,log,customers.email,misspelt*")
    assert "as a superuser" in report
    assert "--deny misspelt* matches nothing" in report
    assert "Hidden in public.customers: email." in report
    script = "\n".join(line for line in report.splitlines() if line.startswith("  "))
    cluster.run(f"{script}\nALTER ROLE toolcrib_reader PASSWORD '{PASSWORD}'", "shop")
    assert cluster.run("SELECT count(*) FROM orders", "shop", "toolcrib_reader") == [(20000,)]
    assert cluster.run("SELECT max(id) FROM customers", "shop", "toolcrib_reader") == [(500,)]
    for sql in (
        "SELECT email FROM customers",
        "TABLE log",
        "TABLE payroll",
        "TABLE hr.salaries",
        "DELETE FROM orders",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            cluster.run(sql, "shop", "toolcrib_reader")
