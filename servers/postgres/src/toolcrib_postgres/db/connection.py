"""One libpq connection. It uses only the extended protocol, which rejects multiple statements.

Commands are sent in batches, each ended by a sync message. Several batches can be in flight, so
that they share one round trip, and an error aborts only the rest of its own batch.
"""

import selectors
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, repeat

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

from toolcrib_shared import ToolError, checkpoint

from .errors import MAX_FIELD_BYTES, RECOVERY_CONFLICT, ConnectionLostError, SqlError
from .message_size import MAX_MESSAGE_BYTES, MessageMeter, MessageTooLargeError
from .types import Column, Command, Description, Row, decode_text

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 5
_TEXT_OID = 25


class QueryTimeoutError(ToolError):
    """The database did not respond before the client-side deadline."""


class Connection:
    def __init__(self, parameters: Mapping[str, str], schemas: Sequence[str] = ()) -> None:
        self._psycopg_connection = psycopg.connect(psycopg.conninfo.make_conninfo("", **parameters))
        self._psycopg_connection.add_notice_handler(self._record_notice)
        self._pg = self._psycopg_connection.pgconn
        self._pg.enter_pipeline_mode()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._pg.socket, selectors.EVENT_READ)
        self._transformer = Transformer()  # Decodes UTF-8 in C.
        self._deadline = 0.0
        self._last_log_detail = ""
        self.version = self._pg.server_version // 10_000
        self.schemas = schemas
        """The search path that the URL sets, if any."""
        self.timeout = 0.0
        """The statement timeout. The client's deadline is later, and covers network failures."""
        self.pending_batches = 0
        self.is_new = True

    @property
    def is_idle(self) -> bool:
        return not self.pending_batches and self._pg.transaction_status == TransactionStatus.IDLE

    def close(self) -> None:
        if self.pending_batches:
            with suppress(psycopg.Error):
                self._psycopg_connection.cancel_safe(timeout=_GRACE_SECONDS)
        self._selector.close()
        self._psycopg_connection.close()

    def send_batch(self, commands: Sequence[Command], describe_sql: str | None = None) -> None:
        """Send `commands`, then `describe_sql`, which is parsed but neither planned nor run."""
        self.pending_batches += 1
        self._deadline = time.monotonic() + self.timeout + _GRACE_SECONDS
        with _translate_connection_errors():
            for command in commands:
                self._pg.send_query_params(command.sql.encode(), command.encode_parameters())
            if describe_sql is not None:
                self._pg.send_prepare(b"", describe_sql.encode())
                self._pg.send_describe_prepared(b"")
            self._pg.pipeline_sync()
            while self._pg.flush():
                if self._wait_for_input(0.001):
                    self._pg.consume_input()

    def receive_rows(self) -> list[list[Row]]:
        """Return the rows of each command of the oldest pending batch."""
        with _translate_connection_errors():
            results = self._read_until_sync()
        _raise_first_error(results)
        return list(map(self._decode_rows, results))

    def receive_description(self) -> Description | None:
        """Return the oldest pending batch's description, or None if a command before it failed."""
        self._last_log_detail = ""
        with _translate_connection_errors():
            *setup_results, parse_result, result = self._read_until_sync()
        if any(map(_parse_error, setup_results)):
            return None
        columns = [
            Column(
                decode_text(result.fname(index) or b""), result.ftype(index), result.fsize(index)
            )
            for index in range(result.nfields)
        ]
        error = _parse_error(parse_result) or _parse_error(result)
        return Description(columns, self._last_log_detail, error)

    def stream_rows(self, setup_count: int, chunk_rows: int) -> Generator[Row, None, None]:
        """Yield the rows of the command after `setup_count` others, reading them in chunks."""
        started_at = time.monotonic()
        with _translate_connection_errors():
            for _ in range(setup_count):
                if (result := self._read_result()).status == ExecStatus.FATAL_ERROR:
                    _raise_first_error(self._read_until_sync(result))
                self._read_next()
            self._pg.set_chunked_rows_mode(chunk_rows)
            result = self._read_result()
            first_row_seconds = time.monotonic() - started_at
            try:
                while result.status == ExecStatus.TUPLES_CHUNK:
                    yield from self._decode_rows(result)
                    result = self._read_result()
            except GeneratorExit:
                self._drain_batch(_POLL_SECONDS + min(2 * first_row_seconds, 0.5))
                raise
            _raise_first_error(self._read_until_sync(result))

    def _decode_rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._transformer.set_pgresult(result, set_loaders=False)
        self._transformer.set_loader_types([_TEXT_OID] * result.nfields, Format.TEXT)
        try:
            rows = self._transformer.load_rows(0, result.ntuples, list)
        except UnicodeDecodeError:
            rows = [_decode_invalid_row(result, index) for index in range(result.ntuples)]
        finally:
            self._transformer.set_pgresult(None)
        if sum(map(len, filter(None, chain.from_iterable(rows)))) > MAX_MESSAGE_BYTES:
            raise MessageTooLargeError
        return rows

    def _drain_batch(self, seconds: float) -> None:
        """Read the rest of a batch if that is quicker than reconnecting. Else it stays pending."""
        deadline, self._deadline = self._deadline, time.monotonic() + seconds
        with suppress(QueryTimeoutError, MessageTooLargeError, psycopg.OperationalError):
            while self._read_result().status != ExecStatus.PIPELINE_SYNC:
                if time.monotonic() > self._deadline:
                    return
            self.pending_batches -= 1
            self._deadline = deadline

    def _read_until_sync(self, result: PGresult | None = None) -> list[PGresult]:
        results = []
        result = result or self._read_result()
        while result.status != ExecStatus.PIPELINE_SYNC:
            if _is_session_terminated(result):
                _raise_first_error([result])
            results.append(result)
            result = self._read_result()
        self.pending_batches -= 1
        return results

    def _read_result(self) -> PGresult:
        while (result := self._read_next()) is None:
            if self._psycopg_connection.closed:
                raise ConnectionLostError
        return result

    def _read_next(self) -> PGresult | None:
        """Return the next result, or None at the end of one statement's results."""
        meter, has_read = None, False
        while self._pg.is_busy():
            if not self._wait_for_input(_POLL_SECONDS):
                continue
            if has_read:  # Most results arrive in one read, and need no meter.
                meter = meter or MessageMeter(self._pg.socket)
                meter.record_readable_bytes()
            self._pg.consume_input()
            has_read = True
            if meter:
                meter.check_limit()
        return self._pg.get_result()

    def _wait_for_input(self, seconds: float) -> bool:
        checkpoint()
        if time.monotonic() > self._deadline:
            raise QueryTimeoutError(f"The database did not finish within {self.timeout:g} s.")
        return bool(self._selector.select(seconds))

    def _record_notice(self, notice: psycopg.errors.Diagnostic) -> None:
        if notice.severity_nonlocalized == "LOG":
            self._last_log_detail = notice.message_detail or ""


@contextmanager
def _translate_connection_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError:
        raise ConnectionLostError from None


def _is_session_terminated(result: PGresult) -> bool:
    """Detect a recovery conflict, which terminates the session when inside a savepoint."""
    return (
        result.status == ExecStatus.FATAL_ERROR
        and result.error_field(DiagnosticField.SEVERITY_NONLOCALIZED) == b"FATAL"
        and result.error_field(DiagnosticField.SQLSTATE) == RECOVERY_CONFLICT.encode()
    )


def _decode_invalid_row(result: PGresult, index: int) -> Row:
    values = map(result.get_value, repeat(index), range(result.nfields))
    return [None if value is None else decode_text(value) for value in values]


def _raise_first_error(results: Sequence[PGresult]) -> None:
    if error := next(filter(None, map(_parse_error, results)), None):
        raise error


def _parse_error(result: PGresult) -> SqlError | None:
    if result.status != ExecStatus.FATAL_ERROR:
        return None

    def get_field(name: DiagnosticField) -> str:
        return decode_text((result.error_field(name) or b"")[:MAX_FIELD_BYTES])

    return SqlError(
        get_field(DiagnosticField.SQLSTATE),
        get_field(DiagnosticField.MESSAGE_PRIMARY),
        get_field(DiagnosticField.MESSAGE_DETAIL),
        get_field(DiagnosticField.MESSAGE_HINT),
        get_field(DiagnosticField.CONTEXT),
        int(get_field(DiagnosticField.STATEMENT_POSITION) or 0),
    )
