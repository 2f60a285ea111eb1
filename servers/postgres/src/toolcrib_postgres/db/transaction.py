"""One read-only transaction, which is never committed.

All settings are transaction-local, so none reaches the next client of a pooler. The caller's SQL
runs with the login's role and settings; internal catalog queries run with a fixed search path.

BEGIN is sent with the first catalog queries and ROLLBACK with the caller's query, so neither costs
a round trip. A catalog query after that ROLLBACK begins a new transaction.
"""

import json
import re
from collections.abc import Generator, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from toolcrib_shared import ToolError

from .deny_rules import HiddenObjects
from .errors import SqlError
from .policy import Policy
from .types import INTERNAL_TAG, Command, Description, Parameter, Record, Row, quote_identifier

if TYPE_CHECKING:
    from .connection import Connection

_BEGIN = Command("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY")
_SET_SCHEMA = f"SELECT {INTERNAL_TAG} pg_catalog.set_config('search_path', $1, true)"
# The role's timeout is kept if shorter. The parser assumes standard_conforming_strings.
_CONFIGURE = f"""SELECT {INTERNAL_TAG} pg_catalog.to_json(pg_catalog.current_schemas(true)),
  pg_catalog.current_setting('search_path'), current_user,
  pg_catalog.set_config('statement_timeout', CASE
    WHEN pg_catalog.current_setting('statement_timeout')::interval
      BETWEEN '1ms' AND $1::text::interval
    THEN pg_catalog.current_setting('statement_timeout') ELSE $1 END, true),
  pg_catalog.set_config('lock_timeout', '5s', true),
  pg_catalog.set_config('idle_in_transaction_session_timeout', '60s', true),
  pg_catalog.set_config('standard_conforming_strings', 'on', true),
  pg_catalog.set_config('client_encoding', CASE pg_catalog.getdatabaseencoding()
    WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END, true)"""
_SAVEPOINT = Command("SAVEPOINT toolcrib")
_RESET = Command("ROLLBACK TO SAVEPOINT toolcrib")
_INTERNAL_SETTINGS = Command(f"""SELECT {INTERNAL_TAG} pg_catalog.set_config('jit', 'off', true),
  pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)""")
# The tree arrives as a LOG message. Only a superuser can keep it out of the server log.
_LOG_PARSE_TREE = Command(f"""SELECT {INTERNAL_TAG}
  pg_catalog.set_config('debug_print_parse', 'on', true),
  pg_catalog.set_config('debug_pretty_print', 'off', true),
  pg_catalog.set_config('client_min_messages', 'log', true),
  CASE pg_catalog.current_setting('is_superuser')
    WHEN 'on' THEN pg_catalog.set_config('log_min_messages', 'fatal', true) END""")
_CLEAN_UP = Command(f"""SELECT {INTERNAL_TAG} pg_catalog.pg_current_xact_id_if_assigned(),
  pg_catalog.pg_advisory_unlock_all()""")


class Session(NamedTuple):
    """What a transaction reads at its start."""

    user: str
    search_path: tuple[str, ...]
    """The schemas that are searched for an unqualified name, in order."""
    hidden: HiddenObjects


@dataclass
class CatalogHistory:
    """What earlier transactions read. It predicts lookups, and never replaces one."""

    session: Session = field(default_factory=lambda: Session("", (), HiddenObjects()))
    records: dict[Hashable, list[Record]] = field(default_factory=dict)


class DescribeRequest(NamedTuple):
    sql: str
    needs_parse_tree: bool = False
    precondition: Command | None = None
    """An internal query. If it raises an error, `sql` is not parsed."""


class ReadOnlyTransaction:
    def __init__(
        self, connection: "Connection", database: str, policy: Policy, history: CatalogHistory
    ) -> None:
        self.connection, self.policy, self.history = connection, policy, history
        self.has_begun = self.has_written = False
        self._database = database
        self._session: Session | None = None
        self._is_open = self._has_internal_settings = self._must_discard = False

    @property
    def session(self) -> Session:
        if self._session is None:
            self.fetch_batch([])
        assert self._session
        return self._session

    @property
    def hidden(self) -> HiddenObjects:
        return self.session.hidden if self.policy.deny.rules else HiddenObjects()

    @property
    def hidden_oids(self) -> frozenset[str]:
        """The OIDs of the relations that --deny omits from every listing."""
        return self.hidden.unlisted_oids

    def fetch_records(self, sql: str, *parameters: Parameter) -> list[Record]:
        """Run an internal catalog query and return its rows."""
        return self.fetch_batch([Command(sql, parameters)])[0]

    def fetch_batch(self, queries: Sequence[Command]) -> list[list[Record]]:
        """Run several internal catalog queries in one round trip."""
        return self.fetch_and_describe(queries, None)[0]

    def fetch_and_describe(
        self, queries: Sequence[Command], request: DescribeRequest | None
    ) -> tuple[list[list[Record]], Description | None]:
        """Run internal catalog queries and describe a statement, all in one round trip."""
        is_first = not self._is_open
        deny_queries = self.policy.deny.queries if is_first else []
        if is_first:
            setup = [*self._build_begin_commands(), _SAVEPOINT, _INTERNAL_SETTINGS]
        else:
            setup = [] if self._has_internal_settings else [_RESET, _INTERNAL_SETTINGS]
        as_json = [
            Command(f"SELECT {INTERNAL_TAG} to_json(r) FROM ({sql}) r", parameters)
            for sql, parameters in (*deny_queries, *queries)
        ]
        self._is_open, self._has_internal_settings = True, False  # An error aborts the savepoint.
        self.connection.send_batch([*setup, *as_json])
        if request:
            self._send_describe(request)
        try:
            results = self.connection.receive_rows()
        except SqlError:
            if request and self.connection.pending_batches == 1:
                self.connection.receive_description()
            raise
        self.has_begun = True
        description = self.connection.receive_description() if request else None
        self._has_internal_settings = request is None
        records = [[json.loads(str(text)) for (text,) in rows] for rows in results[len(setup) :]]
        if is_first:
            self._read_session(results[len(setup) - 3][0], records[: len(deny_queries)])
        return records[len(deny_queries) :], description

    def _build_begin_commands(self) -> list[Command]:
        configure = Command(_CONFIGURE, [f"{self.connection.timeout * 1000:.0f}ms"])
        if search_path := ", ".join(map(quote_identifier, self.connection.schemas)):
            return [_BEGIN, Command(_SET_SCHEMA, [search_path]), configure]
        return [_BEGIN, configure]

    def _read_session(self, settings: Row, deny_results: Sequence[list[Record]]) -> None:
        schemas, search_path, user = map(str, settings[:3])
        hidden = self.policy.deny.resolve_objects(self._database, deny_results)
        path = (*json.loads(schemas), *parse_search_path(search_path, user))
        self._session = self.history.session = Session(user, path, hidden)

    def _send_describe(self, request: DescribeRequest) -> None:
        commands = [request.precondition, _RESET, request.needs_parse_tree and _LOG_PARSE_TREE]
        self.connection.send_batch([command for command in commands if command], request.sql)

    def describe_statement(self, sql: str, needs_parse_tree: bool = False) -> Description:
        """Parse `sql` with the login's settings, without planning or running it."""
        self._leave_internal_settings()
        self._send_describe(DescribeRequest(sql, needs_parse_tree))
        if (description := self.connection.receive_description()) is None:
            raise ToolError("The database aborted the transaction. Try again.")
        return description

    def run_commands(self, *commands: Command) -> list[list[Row]]:
        """Run `commands` with the login's settings and return the rows of each."""
        self._leave_internal_settings()
        self.connection.send_batch([_RESET, *commands])
        return self.connection.receive_rows()[1:]

    def stream_final_query(
        self, sql: str, setup: Sequence[Command], chunk_rows: int
    ) -> Generator[Row, None, None]:
        """Yield the rows of `sql` and roll back, in one round trip."""
        self._leave_internal_settings()
        self.connection.send_batch([_RESET, *setup, Command(sql)])
        self._send_rollback()
        try:
            yield from self.connection.stream_rows(1 + len(setup), chunk_rows)
        finally:
            if self.connection.pending_batches == 1:
                self._receive_rollback()

    def _leave_internal_settings(self) -> None:
        if not self._is_open:
            self.fetch_batch([])
        self._has_internal_settings = False

    def discard_connection_after_use(self) -> None:
        """Close the connection at the end. Call this before creating session-level state."""
        self._must_discard = True

    def roll_back(self) -> None:
        """Roll back, unless that is done or the connection must be closed instead."""
        if self._is_open and not self.connection.pending_batches:
            with suppress(ToolError):
                self._send_rollback()
                self._receive_rollback()

    def _send_rollback(self) -> None:
        self._is_open = self._must_discard
        rollback = [] if self._must_discard else [Command("ROLLBACK")]
        self.connection.send_batch([_RESET, _CLEAN_UP, *rollback])

    def _receive_rollback(self) -> None:
        with suppress(ToolError):  # The pool closes a connection that is not idle.
            ((transaction_id, _),) = self.connection.receive_rows()[1]
            self.has_written |= transaction_id is not None

    def find_extension_schema(self, name: str) -> str | None:
        """Return the quoted schema of the extension `name`, or None if it is not installed."""
        sql = "SELECT extnamespace::regnamespace AS schema FROM pg_extension WHERE extname = $1"
        return next((row["schema"] for row in self.fetch_records(sql, name)), None)


def parse_search_path(search_path: str, user: str) -> list[str]:
    names = re.findall(r'"((?:[^"]|"")*)"|([^,\s]+)', search_path)
    schemas = [quoted.replace('""', '"') or plain.lower() for quoted, plain in names]
    return [user if schema == "$user" else schema for schema in schemas]
