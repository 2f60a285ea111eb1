"""The server declaration: settings, tools, resources and prompts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from toolcrib_shared import Credential, Option, Secret, Server, Settings, ToolError
from toolcrib_shared.files import Gate, Writer

from . import prompts, resources
from .catalog import privileges
from .db.connection_config import LIBPQ_TARGET_VARIABLES, build_connection_configs
from .db.deny_rules import DenyRules
from .db.policy import Policy
from .db.pool import ConnectionPool
from .db.transaction import ReadOnlyTransaction
from .state import PostgresState
from .tools import charts, performance, query, schema

MAX_TIMEOUT_SECONDS = 86_400
_LIBPQ_OPTION_VARIABLES = (
    "PGPASSFILE",
    "PGSERVICEFILE",
    "PGCONNECT_TIMEOUT",
    "PGSSLMODE",
    "PGSSLCERT*",
    "PGSSLKEY",
    "PGSSLROOTCERT",
    "PGSSLCRL*",
    "PGSSLSNI",
    "PGSSLNEGOTIATION",
    "PGSSLM??PROTOCOLVERSION",
)


@dataclass(frozen=True, kw_only=True)
class PostgresSettings(Settings):
    url: Annotated[
        str | None,
        Option(
            "The default database, as a URL or a libpq connection string.",
            "URL",
            positional=True,
            secret_env="DATABASE_URL",
        ),
    ] = field(default=None, repr=False)
    database_url: Annotated[
        Secret, Credential("The default database's URL.", ["DATABASE_URL", "DATABASE_URI"])
    ] = field(default_factory=Secret)
    db: Annotated[
        Sequence[str],
        Option(
            "A named database. NAME alone reads DATABASE_URL_<NAME> or its _FILE.",
            "NAME[=URL]",
            secret_env="DATABASE_URL",
        ),
    ] = field(default=(), repr=False)
    password_command: Annotated[
        str | None,
        Option("A command that prints the password, run for each connection.", "COMMAND"),
    ] = None
    timeout: Annotated[float, Option("The query timeout.", "SECONDS")] = 30
    deny: Annotated[
        Sequence[str],
        Option(
            "Hide a schema, table or column: NAME, SCHEMA.TABLE or [SCHEMA.]TABLE.COLUMN.",
            "GLOB",
            commas=True,
        ),
    ] = ()
    allow_function: Annotated[
        Sequence[str],
        Option(
            "Allow a function that validation rejects: NAME or SCHEMA.NAME.", "GLOB", commas=True
        ),
    ] = ()
    export_dir: Annotated[
        str | None,
        Option("Enable export_query, which writes to this directory.", "DIR", is_path=True),
    ] = None
    export_timeout: Annotated[float, Option("The export timeout.", "SECONDS")] = 600

    def __post_init__(self) -> None:
        super().__post_init__()
        timeouts = {"--timeout": self.timeout, "--export-timeout": self.export_timeout}
        for flag, seconds in timeouts.items():
            if not 0.001 <= seconds <= MAX_TIMEOUT_SECONDS:
                raise ToolError(
                    f"{flag} must be from 0.001 to {MAX_TIMEOUT_SECONDS:,}, not {seconds:g}."
                )


def create_state(settings: PostgresSettings) -> PostgresState:
    policy = Policy(settings.timeout, DenyRules(settings.deny), settings.allow_function)
    configs = build_connection_configs(
        settings, settings.url, settings.db, settings.database_url, settings.password_command
    )
    export_gate = Gate([settings.export_dir or ""], read_only=settings.read_only)
    pools: dict[str, ConnectionPool] = {}
    for config in configs:
        pools[config.name] = ConnectionPool(config, policy, pools.values())
    return PostgresState(pools, export_gate, Writer(export_gate), settings.export_timeout)


def check_databases(state: PostgresState) -> list[str]:
    def build_report(name: str, transaction: ReadOnlyTransaction) -> list[str]:
        return list(privileges.iter_privilege_report(transaction, name))

    state.export_gate.require_roots_exist("--export-dir")
    pools = state.pools.values() or [state.get_pool()]
    return [
        line for pool in pools for line in pool.run_transaction(partial(build_report, pool.name))
    ]


SERVER = Server(
    name="postgres",
    summary="Query a PostgreSQL database and inspect its schema, plans and health, read-only.",
    instructions=(
        "Read-only PostgreSQL. Find tables with list_tables, read their columns and keys with "
        "describe_table, then query. Count and aggregate in SQL rather than reading many rows. "
        "chart_query draws trends and comparisons. "
        "Results are tab-separated: NULL is null, and a value in double quotes is a JSON string. "
        "If there are several databases, list_tables names them; pass one as `database`."
    ),
    settings=PostgresSettings,
    start=create_state,
    stop=PostgresState.close,
    check=check_databases,
    tools=[*query.TOOLS, *charts.TOOLS, *schema.TOOLS, *performance.TOOLS],
    offers=lambda settings, tool: tool is not query.export_query or bool(settings.export_dir),
    resources=[resources.table],
    prompts=prompts.PROMPTS,
    inherited_env=[*LIBPQ_TARGET_VARIABLES, *_LIBPQ_OPTION_VARIABLES],
    install_warnings={
        "PGPASSWORD": "PGPASSWORD is not copied. Put the password in the URL or in ~/.pgpass."
    },
    private_source="your Postgres database",
    system_packages=["fonts-noto-core", "fonts-wqy-microhei"],  # Non-Latin chart labels.
    targets=["database", "table", "schema", "path"],
)
