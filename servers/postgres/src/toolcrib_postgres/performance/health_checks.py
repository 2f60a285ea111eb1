"""Health checks. Each is a query whose rows are the findings."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from toolcrib_shared import MAX_SECRET_LOOKAHEAD_CHARS

from ..db.errors import SqlError
from ..db.transaction import ReadOnlyTransaction
from ..validation import redact_statement_column
from .formatting import format_records

Area = Literal["sessions", "replication", "vacuum", "indexes", "sequences"]
MAX_FINDINGS = 10
MAX_QUERY_CHARS = 300


class HealthCheck(NamedTuple):
    area: Area
    title: str
    hint: str
    sql: str
    """May use the CTEs `activity` (the sessions) and `visible` (the relations not hidden)."""
    needs_primary: bool = False
    """A standby counts only its own activity, so its statistics would mislead."""


_OVERVIEW = """SELECT current_setting('server_version') AS version,
    pg_is_in_recovery() AS is_standby,
    (SELECT count(*) FROM pg_stat_activity WHERE datid IS NOT NULL) AS connections,
    current_setting('max_connections') AS max_connections,
    round(100.0 * blks_hit / nullif(blks_hit + blks_read, 0), 1) AS cache_hits,
    pg_has_role('pg_read_all_stats', 'USAGE') AS sees_all,
    date_trunc('second', pg_last_xact_replay_timestamp())::text AS replayed,
    date_trunc('second', now() - pg_last_xact_replay_timestamp()) AS replayed_ago,
    pg_size_pretty(greatest(pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn(), 0)) AS to_replay
  FROM pg_stat_database WHERE datname = current_database()"""
_WAL_END = (
    "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END"
)

CHECKS = [
    HealthCheck(
        "sessions",
        "blocked sessions",
        "End the blocker's transaction.",
        """SELECT w.pid, date_trunc('second', now() - w.query_start) AS waited, w.query,
          b.pid AS blocker, b.state AS blocker_state, b.query AS blocker_query
        FROM activity w CROSS JOIN unnest(pg_blocking_pids(w.pid)) blocker
        LEFT JOIN activity b ON b.pid = blocker
        WHERE w.pid IN (SELECT pid FROM pg_locks WHERE NOT granted) ORDER BY w.query_start""",
    ),
    HealthCheck(
        "sessions",
        "transactions over 5 minutes",
        "They hold locks and keep vacuum from removing rows.",
        """SELECT pid, state, date_trunc('second', now() - xact_start) AS age, query FROM activity
        WHERE xact_start < now() - interval '5 min' AND backend_type = 'client backend'
        UNION ALL SELECT NULL, 'prepared', date_trunc('second', now() - prepared), gid
        FROM pg_prepared_xacts WHERE prepared < now() - interval '5 min' ORDER BY age DESC""",
    ),
    HealthCheck(
        "replication",
        "replicas behind",
        "Look at the replica's load, network and replay conflicts.",
        f"""SELECT application_name, client_addr, state, replay_lag,
          pg_size_pretty({_WAL_END} - replay_lsn) AS behind
        FROM pg_stat_replication WHERE state <> 'streaming' OR replay_lag > '10 s'
          OR {_WAL_END} - replay_lsn > 16 * 2 ^ 20 ORDER BY replay_lsn""",
    ),
    HealthCheck(
        "replication",
        "replay stopped",
        "This standby's data is getting older.",
        """SELECT pg_is_wal_replay_paused() AS paused,
          EXISTS(SELECT FROM pg_stat_wal_receiver) AS streaming
        WHERE CASE WHEN pg_is_in_recovery()
          THEN pg_is_wal_replay_paused() OR NOT EXISTS(SELECT FROM pg_stat_wal_receiver) END""",
    ),
    HealthCheck(
        "replication",
        "inactive replication slots",
        "They keep WAL until the disk is full. Drop those that are abandoned.",
        f"""SELECT slot_name, wal_status, pg_size_pretty({_WAL_END} - restart_lsn) AS retained
        FROM pg_replication_slots WHERE NOT active ORDER BY restart_lsn""",
    ),
    HealthCheck(
        "vacuum",
        "dead rows",
        "VACUUM these, and see why autovacuum has not.",
        """SELECT relid::regclass AS table, n_dead_tup AS dead, n_live_tup AS live,
          greatest(last_vacuum, last_autovacuum)::date AS vacuumed
        FROM pg_stat_user_tables JOIN visible ON oid = relid
        WHERE n_dead_tup > 1000 + 0.2 * n_live_tup ORDER BY dead DESC""",
        needs_primary=True,
    ),
    HealthCheck(
        "vacuum",
        "stale planner statistics",
        "ANALYZE these.",
        """SELECT relid::regclass AS table, n_mod_since_analyze AS changed, n_live_tup AS live
        FROM pg_stat_user_tables JOIN visible ON oid = relid
        WHERE n_mod_since_analyze > 1000 + 0.2 * n_live_tup ORDER BY changed DESC""",
        needs_primary=True,
    ),
    HealthCheck(
        "vacuum",
        "transaction ID wraparound",
        "VACUUM FREEZE these: writes stop at an age of about 2.1 billion.",
        """SELECT datname AS database, age(datfrozenxid) FROM pg_database
        WHERE age(datfrozenxid) > 1e9 ORDER BY 2 DESC""",
    ),
    HealthCheck(
        "indexes",
        "invalid indexes",
        "Unless a build is under way, REINDEX or drop them.",
        """SELECT indexrelid::regclass AS index, indrelid::regclass AS table
        FROM pg_index JOIN visible ON oid = indrelid WHERE NOT indisvalid ORDER BY indexrelid""",
    ),
    HealthCheck(
        "indexes",
        "redundant indexes",
        "Another index starts with the same columns.",
        """SELECT DISTINCT ON (a.indexrelid) a.indexrelid::regclass AS index,
          b.indexrelid::regclass AS covered_by
        FROM pg_index a JOIN visible ON visible.oid = a.indrelid AND NOT relispartition
        JOIN pg_index b ON b.indrelid = a.indrelid AND b.indexrelid <> a.indexrelid
        WHERE b.indisvalid AND NOT a.indisunique AND NOT a.indisexclusion
          AND a.indnatts = a.indnkeyatts AND num_nonnulls(a.indpred, b.indpred, a.indexprs) = 0
          AND starts_with(b.indkey::text || ' ', a.indkey::text || ' ')
          AND starts_with(b.indclass::text || ' ', a.indclass::text || ' ')
          AND starts_with(b.indoption::text || ' ', a.indoption::text || ' ')
          AND starts_with(b.indcollation::text || ' ', a.indcollation::text || ' ')
          AND (b.indisunique OR b.indnatts > a.indnatts OR b.indexrelid < a.indexrelid)
        ORDER BY a.indexrelid, b.indexrelid""",
    ),
    HealthCheck(
        "indexes",
        "unused indexes",
        "Not scanned here since statistics were reset. Check the replicas before dropping one.",
        """SELECT indexrelid::regclass AS index, pg_size_pretty(pages * 8192::bigint) AS size
        FROM pg_stat_user_indexes JOIN pg_index USING (indexrelid)
        JOIN (SELECT oid, relpages AS pages FROM visible) i ON oid = indexrelid
        WHERE idx_scan = 0 AND NOT indisunique AND NOT indisexclusion AND pages >= 128
        ORDER BY pages DESC""",
        needs_primary=True,
    ),
    HealthCheck(
        "indexes",
        "foreign keys without an index",
        "Deleting a parent row scans the whole table.",
        """SELECT conrelid::regclass AS table, conname AS key, reltuples::bigint AS rows
        FROM pg_constraint JOIN visible ON visible.oid = conrelid
        WHERE contype = 'f' AND reltuples >= 10000 AND confrelid IN (SELECT oid FROM visible)
          AND NOT EXISTS(SELECT FROM pg_index
            WHERE indrelid = conrelid AND indisvalid AND indkey[0] = ANY(conkey))
        ORDER BY reltuples DESC, conname""",
    ),
    HealthCheck(
        "sequences",
        "sequences running out",
        "Widen the column and the sequence to bigint.",
        """SELECT DISTINCT ON (seqrelid) seqrelid::regclass AS sequence, last_value, bound
        FROM pg_sequence LEFT JOIN (
          SELECT objid, refobjid, refobjsubid FROM pg_depend
          WHERE classid = 'pg_class'::regclass AND refobjsubid > 0
          UNION SELECT refobjid, adrelid, adnum FROM pg_depend
          JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND d.oid = objid
        ) used_by ON objid = seqrelid
        LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        LEFT JOIN pg_type t ON t.oid = atttypid
        JOIN visible ON visible.oid = coalesce(attrelid, seqrelid),
        LATERAL (SELECT CASE WHEN 21 IN (t.oid, typbasetype) THEN 32767
          WHEN 23 IN (t.oid, typbasetype) THEN 2147483647 END AS type_max) column_type,
        LATERAL (SELECT greatest(seqmin, -type_max - 1)::numeric AS low,
          least(seqmax, type_max)::numeric AS high) limits,
        LATERAL (SELECT CASE WHEN seqincrement > 0 THEN high ELSE low END AS bound,
          CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE')
            THEN pg_sequence_last_value(seqrelid) END AS last_value) usage
        WHERE NOT seqcycle AND (bound - last_value) * sign(seqincrement) < 0.25 * (high - low)
        ORDER BY seqrelid, high - low""",
        needs_primary=True,
    ),
]


def iter_health_report(transaction: ReadOnlyTransaction, area: Area | None) -> Iterator[str]:
    (server,) = transaction.fetch_records(_OVERVIEW)
    yield (
        f"PostgreSQL {server['version']}, {server['connections']} of {server['max_connections']} "
        f"connections, {server['cache_hits']}% of reads from cache."
    )
    if server["is_standby"]:
        last_replay = (
            f"{server['replayed']} ({server['replayed_ago']} ago)" if server["replayed"] else "none"
        )
        yield (
            f"Standby. Last transaction replayed: {last_replay}. "
            f"Yet to replay: {server['to_replay']}."
        )
    if not server["sees_all"]:
        yield "Other roles' sessions and replicas' lag are not visible without GRANT pg_monitor."
    passed, skipped = [], []
    for check in CHECKS:
        if area not in (None, check.area):
            continue
        if check.needs_primary and server["is_standby"]:
            skipped.append(check.title)
        elif findings := _run_check(transaction, check):
            yield from findings
        else:
            passed.append(check.title)
    if passed:
        yield f"None found: {', '.join(passed)}."
    if skipped:
        yield f"Skipped on a standby: {', '.join(skipped)}."


def _run_check(transaction: ReadOnlyTransaction, check: HealthCheck) -> list[str]:
    query = redact_statement_column(transaction, "pg_stat_activity")
    sql = f"""WITH activity AS (SELECT pid, state, query_start, xact_start, backend_type,
        left({query}, {MAX_QUERY_CHARS + MAX_SECRET_LOOKAHEAD_CHARS + 1}) AS query
        FROM pg_stat_activity),
      visible AS NOT MATERIALIZED (
        SELECT * FROM pg_class WHERE oid >= 16384 AND oid <> ALL($1) AND relpersistence <> 't')
      SELECT *, count(*) OVER () AS total FROM ({check.sql}) findings LIMIT {MAX_FINDINGS}"""
    try:
        rows = transaction.fetch_records(sql, transaction.hidden_oids)
    except SqlError as error:
        return [f"## {check.title}: not checked ({error.message})"]
    if not rows:
        return []
    total = max(row.pop("total") for row in rows)
    summary = f"first {len(rows)} of {total:,}" if total > len(rows) else total
    return [f"## {check.title} ({summary}). {check.hint}", *format_records(rows, MAX_QUERY_CHARS)]
