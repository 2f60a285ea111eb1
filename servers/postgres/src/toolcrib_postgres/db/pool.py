"""A database's connection pool. A connection is checked out for one read-only transaction."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from toolcrib_shared import ToolError, checkpoint

from .connection_config import ConnectionConfig
from .deny_rules import UnmatchedDenyRuleError
from .errors import RECOVERY_CONFLICT, ConnectionLostError, SqlError
from .policy import Policy
from .transaction import CatalogHistory, ReadOnlyTransaction

if TYPE_CHECKING:
    from .connection import Connection

T = TypeVar("T")
MAX_CONNECTIONS = 5
MIN_SERVER_VERSION = 14
_PRIMARY_CONNINFO = "SELECT setting FROM pg_settings WHERE name = 'primary_conninfo'"


class ConnectionPool:
    def __init__(
        self, config: ConnectionConfig, policy: Policy, all_pools: "Collection[ConnectionPool]"
    ) -> None:
        self.name, self._config, self._policy = config.name, config, policy
        self._all_pools = all_pools
        self._history = CatalogHistory()
        self._idle: list[Connection] = []
        self._slots = threading.Semaphore(MAX_CONNECTIONS)

    def run_transaction(
        self, operation: Callable[[ReadOnlyTransaction], T], timeout: float | None = None
    ) -> T:
        """Run `operation` in a transaction, retrying once after a recovery conflict."""
        try:
            return self._run_once(operation, timeout)
        except SqlError as error:
            if error.sqlstate != RECOVERY_CONFLICT:
                raise
        except UnmatchedDenyRuleError as error:
            self._match_rules_elsewhere(error)
        return self._run_once(operation, timeout)

    def close(self) -> None:
        while connection := self._pop_idle_connection():
            connection.close()

    def _match_rules_elsewhere(self, error: UnmatchedDenyRuleError) -> None:
        """Raise `error` unless another database makes every deny rule match."""
        failures = ""
        for pool in self._all_pools:
            if pool is not self:
                try:
                    pool._run_once(lambda transaction: transaction.session, None)
                    return
                except UnmatchedDenyRuleError as other_error:
                    error = other_error
                except ToolError as failure:
                    failures += f" Database {pool.name} could not be checked: {failure}"
        raise UnmatchedDenyRuleError(f"{error}{failures}")

    def _run_once(self, operation: Callable[[ReadOnlyTransaction], T], timeout: float | None) -> T:
        with self._acquire_slot():
            while True:
                connection = self._pop_idle_connection() or self._config.connect()
                connection.timeout = timeout or self._policy.timeout
                transaction = ReadOnlyTransaction(
                    connection, self.name, self._policy, self._history
                )
                try:
                    self._initialize_connection(transaction)
                    result = operation(transaction)
                    break
                except ConnectionLostError:
                    # Retry only if it was closed while idle, for example by a server restart.
                    if connection.is_new or transaction.has_begun:
                        raise
                finally:
                    self._release_connection(transaction)
        if transaction.has_written:
            raise ToolError("The query began a write, and the transaction was rolled back.")
        return result

    @contextmanager
    def _acquire_slot(self) -> Iterator[None]:
        while not self._slots.acquire(timeout=0.05):
            checkpoint()
        try:
            yield
        finally:
            self._slots.release()

    def _pop_idle_connection(self) -> "Connection | None":
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _initialize_connection(self, transaction: ReadOnlyTransaction) -> None:
        connection = transaction.connection
        if not connection.is_new:
            return
        if connection.version < MIN_SERVER_VERSION:
            raise ToolError(f"PostgreSQL {connection.version} is not supported. Use 14 or later.")
        # On a standby, SHOW ALL would return the replication password to a superuser.
        for setting in transaction.fetch_records(_PRIMARY_CONNINFO):
            self._config.guard_conninfo_password(setting["setting"])
        connection.is_new = False

    def _release_connection(self, transaction: ReadOnlyTransaction) -> None:
        connection = transaction.connection
        try:
            transaction.roll_back()
        finally:
            # Closing in mid-transaction also makes a pooler drop its server connection.
            if connection.is_idle and not connection.is_new:
                self._idle.append(connection)
            else:
                connection.close()
