"""Temporary PostgreSQL clusters, standbys and poolers, each on its own loopback port."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from toolcrib_shared.testing import conda_prefix, find_free_port

PASSWORD = "cluster-Pa55word"
PGVECTOR_VERSION = 18
_IS_ROOT = hasattr(os, "getuid") and os.getuid() == 0
_NOBODY = 65534
_UNPRIVILEGED = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if _IS_ROOT else {}
_ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C", "PGPASSWORD": PASSWORD}
_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_preload_libraries = 'pg_stat_statements'
max_prepared_transactions = 2
timezone = 'UTC'
fsync = off
full_page_writes = off
wal_init_zero = off
autovacuum = off
"""


def find_bin_directory(version):
    """Return the bin directory of a major version: the system's, or else conda-forge's."""
    system_directory = Path(f"/usr/lib/postgresql/{version}/bin")
    if version == PGVECTOR_VERSION:
        return conda_prefix(f"postgresql={version}", "pgvector") / "bin"
    if (system_directory / "initdb").exists():
        return system_directory
    return conda_prefix(f"postgresql={version}") / "bin"


def find_pgbouncer():
    return shutil.which("pgbouncer", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")


@contextmanager
def _create_temp_directory(parent=None):
    with tempfile.TemporaryDirectory(prefix="toolcrib-postgres-", dir=parent) as directory:
        if _IS_ROOT:  # PostgreSQL refuses to run as root.
            os.chown(directory, _NOBODY, _NOBODY)
        yield Path(directory)


def _run_program(directory, *command):
    process = subprocess.run(
        command, cwd=directory, env=_ENVIRONMENT, capture_output=True, text=True, **_UNPRIVILEGED
    )
    assert process.returncode == 0, process.stderr


class Cluster:
    def __init__(self, version, directory):
        self._connections = {}
        self.version, self.directory, self.port = version, directory, find_free_port()

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def connect(self, database="postgres", user="postgres"):
        return psycopg.connect(self.url(database, user), autocommit=True, prepare_threshold=None)

    def get_shared_connection(self, database, user="postgres"):
        """Return a connection that stays open, for callers that leave no session state."""
        if (database, user) not in self._connections:
            self._connections[database, user] = self.connect(database, user)
        return self._connections[database, user]

    def run(self, sql, database="postgres", user="postgres"):
        with self.connect(database, user) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def create(self, database, *scripts):
        """Create `database`, run `scripts` in it with psql, and return its URL."""
        self.run(f"CREATE DATABASE {database}")
        psql = [
            find_bin_directory(self.version) / "psql",
            "-Xq",
            "-v",
            "ON_ERROR_STOP=1",
            self.url(database),
        ]
        for script in scripts:
            process = subprocess.run(psql, input=script.encode(), capture_output=True)
            assert process.returncode == 0, process.stderr.decode()
        return self.url(database)

    def has_extension(self, extension):
        return bool(self.run(f"SELECT 1 FROM pg_available_extensions WHERE name = '{extension}'"))

    def start(self, *command):
        postgres = [
            find_bin_directory(self.version) / "postgres",
            "-D",
            "data",
            "-p",
            str(self.port),
        ]
        log = self.directory / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command or postgres,
                cwd=self.directory,
                env=_ENVIRONMENT,
                stderr=output,
                **_UNPRIVILEGED,
            )
        while True:
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                assert self.process.poll() is None, log.read_text()
                time.sleep(0.05)

    def stop(self):
        while self._connections:
            self._connections.popitem()[1].close()
        # PgBouncer has no handler for SIGQUIT, which a background shell job ignores.
        is_postgres = Path(self.process.args[0]).name == "postgres"
        self.process.send_signal(signal.SIGQUIT if is_postgres else signal.SIGKILL)
        self.process.wait()

    @contextmanager
    def run_server(self, *command):
        try:
            self.start(*command)
            yield self
        finally:
            self.stop()


@contextmanager
def primary(version, parent_directory=None):
    if os.name == "nt":
        pytest.skip("the test cluster needs POSIX signals")
    with _create_temp_directory(parent_directory) as directory:
        (directory / "password").write_text(PASSWORD)
        options = ["-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "-N"]
        _run_program(directory, find_bin_directory(version) / "initdb", *options, "data")
        with (directory / "data" / "postgresql.conf").open("a") as settings:
            settings.write(_SETTINGS)
        with Cluster(version, directory).run_server() as cluster:
            yield cluster


@contextmanager
def run_standby(source):
    with _create_temp_directory(source.directory.parent) as directory:
        backup = find_bin_directory(source.version) / "pg_basebackup"
        _run_program(directory, backup, "-d", source.url(), "-D", "data", "-R", "-N", "-c", "fast")
        with Cluster(source.version, directory).run_server() as cluster:
            yield cluster


@contextmanager
def run_pgbouncer(source):
    """Run PgBouncer in transaction mode with one server connection, which all clients share."""
    with _create_temp_directory() as directory:
        pooler = Cluster(source.version, directory)
        (directory / "users").write_text(f'"postgres" "{PASSWORD}"\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={source.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooler.port}\n"
            "unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with pooler.run_server(find_pgbouncer(), "pgbouncer.ini"):
            yield pooler
