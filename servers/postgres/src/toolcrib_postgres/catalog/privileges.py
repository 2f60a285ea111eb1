"""The --check report: the login's write privileges, and a script for a read-only role."""

from collections.abc import Iterator

from toolcrib_shared import count

from ..db.transaction import ReadOnlyTransaction
from ..db.types import Record
from .table_lookup import IS_READABLE_KIND, IS_USER_SCHEMA

_READER_ROLE = "toolcrib_reader"
_LOGIN = f"""SELECT current_setting('server_version') AS version, pg_is_in_recovery() AS is_standby,
    quote_ident(current_database()) AS database,
    (SELECT bool_or(rolsuper) FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')) AS superuser,
    rolcreaterole AS createrole, rolcreatedb AS createdb, rolreplication AS replication,
    has_database_privilege(current_database(), 'CREATE') AS creates_schemas,
    ARRAY(SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'MEMBER') AND rolname ~
      '^pg_(.*_server_.*|signal_.*|write_all_data|checkpoint|maintain)$' ORDER BY 1) AS roles,
    ARRAY(SELECT nspname FROM pg_namespace
      WHERE {IS_USER_SCHEMA} AND has_schema_privilege(oid, 'CREATE') ORDER BY 1) AS creates_in,
    (SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE {IS_READABLE_KIND} AND {IS_USER_SCHEMA}
        AND (has_any_column_privilege(c.oid, 'INSERT, UPDATE')
          OR has_table_privilege(c.oid, 'DELETE, TRUNCATE'))) AS writable
  FROM pg_roles WHERE rolname = current_user"""
_SCHEMAS = f"""SELECT quote_ident(nspname) AS name,
    count(*) FILTER (WHERE c.oid <> ALL($1) AND NOT relispartition) AS visible,
    array_agg(c.oid::regclass ORDER BY relname) FILTER (WHERE c.oid = ANY($1)) AS hidden
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE {IS_READABLE_KIND} AND {IS_USER_SCHEMA} GROUP BY nspname ORDER BY nspname"""


def iter_privilege_report(transaction: ReadOnlyTransaction, name: str) -> Iterator[str]:
    (login,) = transaction.fetch_records(_LOGIN)
    schemas = transaction.fetch_records(_SCHEMAS, transaction.hidden_oids)
    tables = count(
        sum(schema["visible"] for schema in schemas), "table or view", "tables and views"
    )
    yield (
        f"{name}: {login['database']} as {transaction.session.user}, "
        f"on PostgreSQL {login['version']}"
        f"{' (standby)' if login['is_standby'] else ''}. {tables}."
    )
    for rule in transaction.policy.deny.rules:
        if rule not in transaction.hidden.matched_rules:
            yield f"--deny {rule} matches nothing here."
    for table in transaction.hidden.restricted_tables.values():
        yield f"Hidden in {table.label}: {', '.join(table.hidden.values())}."
    privileges = (
        ["do anything, as a superuser"]
        if login["superuser"]
        else list(_iter_write_privileges(login))
    )
    if not privileges:
        yield "This login has no privilege to write."
        return
    yield f"Beyond reading, this login could {'; '.join(privileges)}."
    yield "The server rejects all writes, but only a read-only role is a security boundary:"
    yield f"  CREATE ROLE {_READER_ROLE} LOGIN;  -- then, in psql: \\password {_READER_ROLE}"
    yield f"  GRANT CONNECT ON DATABASE {login['database']} TO {_READER_ROLE};"
    for schema in schemas:
        if schema["visible"]:
            yield f"  GRANT USAGE ON SCHEMA {schema['name']} TO {_READER_ROLE};"
            yield f"  GRANT SELECT ON ALL TABLES IN SCHEMA {schema['name']} TO {_READER_ROLE};"
            if schema["hidden"]:
                yield f"  REVOKE SELECT ON {', '.join(schema['hidden'])} FROM {_READER_ROLE};"
    for oid, table in transaction.hidden.restricted_tables.items():
        yield f"  REVOKE SELECT ON {table.label} FROM {_READER_ROLE};"
        if oid not in transaction.hidden_oids and (columns := ", ".join(table.readable.values())):
            yield f"  GRANT SELECT ({columns}) ON {table.label} TO {_READER_ROLE};"
    yield f"  -- For others' queries and replicas' lag: GRANT pg_read_all_stats TO {_READER_ROLE};"


def _iter_write_privileges(login: Record) -> Iterator[str]:
    if login["writable"]:
        yield f"write to {count(login['writable'], 'table')}"
    if login["creates_in"]:
        yield f"create objects in {', '.join(login['creates_in'])}"
    if login["roles"]:
        yield f"act as {', '.join(login['roles'])}"
    flags = {
        "creates_schemas": "create schemas",
        "createrole": "create roles",
        "createdb": "create databases",
        "replication": "copy the whole cluster by replication",
    }
    yield from (privilege for flag, privilege in flags.items() if login[flag])
