"""Facts about compiled functions and system tables that the catalog does not record."""

from fnmatch import fnmatchcase

# Labelled VOLATILE because their results vary, not because they change anything.
_VOLATILE_READERS = """
    random random_normal normal_rand array_sample array_shuffle clock_timestamp timeofday
    timezone gen_random_* gen_salt uuidv[47] uuid_generate_* pgp_*_encrypt* fips_mode ssl_*
    current_query currval lastval pg_sequence_last_value pg_get_sequence_data lo_get pg_sleep*
    pg_*_size pg_partition_tree pg_partition_ancestors pg_*collation_actual_version
    pg_lock_status pg_*blocking_pids pg_prepared_xact pg_get_multixact_members
    pg_xact_status txid_status pg_xact_commit_timestamp* pg_last_committed_xact
    pg_is_in_backup pg_is_in_recovery pg_is_wal_replay_paused pg_current_wal_*lsn pg_last_wal_*_lsn
    pg_last_xact_replay_timestamp pg_show_replication_origin_status pg_get_wal_replay_pause_state
    pg_replication_origin_progress pg_get_wal_resource_managers pg_get_wal_summarizer_state
    pg_control_* pg_jit_available pg_notification_queue_usage pg_get_aios pg_get_wait_events
    pg_get_loaded_modules pg_get_shmem_allocations* pg_get_backend_memory_contexts
    pg_stat_get_* pg_stat_have_stats pg_stat_clear_snapshot pg_stat_statements
    pg_stat_statements_info pgstattuple* pgstat*index pg_relpages pgrowlocks pg_freespace
    pg_visibility* pg_buffercache_pages pg_buffercache_summary pg_buffercache_usage_counts
    pg_buffercache_numa_pages hypopg hypopg_get_indexdef hypopg_relation_size hypopg_hidden_indexes
    postgres_fdw_handler postgres_fdw_get_connections st_generatepoints
"""

_SIDE_EFFECTS = {
    "accesses the server's files": "pg_read_* pg_ls_* pg_stat_file pg_file_* file_fdw_* lo_import "
    "lo_export pg_*_file_rules pg_*_file_mappings pg_*_file_settings pg_current_logfile "
    "get_raw_page",
    "takes or releases a lock that outlives the query": "pg_*advisory_*",
    "signals another session": "pg_terminate_backend pg_cancel_backend",
    "runs SQL on another connection, outside the read-only transaction": "dblink*",
    "changes a sequence": "nextval setval",
    "changes the session's settings": "set_config setseed",
}

# The rest are keyed by C symbol, which also matches a function declared under another name.
_UNCHECKABLE = "runs SQL that it builds from its arguments, which cannot be checked"
REJECTED_SYMBOLS = {
    "pg_current_xact_id": "uses up a transaction ID",
    "xslt_process": "can access the server's files",
    **dict.fromkeys(("connectby_text", "connectby_text_serial", "xpath_table"), _UNCHECKABLE),
    **{
        f"{scope}_to_{form}": "reads whole schemas, which cannot be checked"
        for scope in ("schema", "database")
        for form in ("xml", "xmlschema", "xml_and_xmlschema")
    },
}

SQL_ARGUMENTS = {
    "crosstab": {0: "{}"},
    "crosstab_hash": {0: "{}", 1: "{}"},
    "ts_stat1": {0: "{}"},
    "ts_stat2": {0: "{}"},
    "tsquery_rewrite_query": {1: "{}"},
    **{
        f"{source}_to_{form}": {0: template}
        for source, template in (("query", "{}"), ("table", "TABLE {}"))
        for form in ("xml", "xmlschema", "xml_and_xmlschema")
    },
}
"""For functions that run SQL passed as text: each such argument's index and statement template."""

STATEMENT_TEXT_SYMBOLS = ("pg_stat_get_activity", "pg_stat_get_backend_activity")
STATEMENT_TEXT_VIEWS = ("pg_stat_activity", "pg_stat_statements")
"""Other sessions' SQL, which may be `ALTER ROLE … PASSWORD '…'`."""

SECRET_COLUMNS = {
    "pg_authid": "rolpassword",
    "pg_shadow": "passwd",
    "pg_user_mapping": "umoptions",
    "pg_user_mappings": "umoptions",
    "_pg_user_mappings": "umoptions",
    "pg_subscription": "subconninfo",
}
SAMPLE_COLUMNS = {
    "pg_statistic": "stavalues?",
    "pg_statistic_ext_data": "stxdmcv stxdexpr",
    **dict.fromkeys(
        ("pg_stats", "pg_stats_ext", "pg_stats_ext_exprs"),
        "most_common_vals most_common_elems *histogram_bounds range_bounds_histogram",
    ),
}
"""The planner's samples of other tables' values, those of the secret columns among them."""


def matches_any_glob(name: str, globs: str) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs.split())


def is_read_only(volatile_function: str) -> bool:
    return matches_any_glob(volatile_function, _VOLATILE_READERS)


def describe_side_effect(name: str) -> str:
    effects = (effect for effect, globs in _SIDE_EFFECTS.items() if matches_any_glob(name, globs))
    return next(effects, "is compiled code labelled VOLATILE, so it may change something")
