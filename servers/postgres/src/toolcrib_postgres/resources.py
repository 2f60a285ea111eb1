"""Tables as resources."""

from functools import partial
from urllib.parse import quote

from toolcrib_shared import Call, Listed, Quoted, resource

from .catalog.table_description import build_table_description
from .catalog.table_search import list_table_labels
from .state import PostgresState


def list_table_resources(state: PostgresState) -> list[Listed]:
    return [
        Listed(f"postgres://{quote(name)}/{quote(label, safe='')}", label)
        for name, pool in state.pools.items()
        for label in pool.run_transaction(list_table_labels)
    ]


def complete_name(state: PostgresState, argument: str, prefix: str) -> list[str]:
    if argument == "database":
        return [name for name in state.pools if name.startswith(prefix)]
    if argument != "table":
        return []
    list_matching = partial(list_table_labels, substring=prefix)
    labels = (
        label for pool in state.pools.values() for label in pool.run_transaction(list_matching)
    )
    return list(dict.fromkeys(labels))


@resource("postgres://{database}/{table}", listing=list_table_resources, complete=complete_name)
def table(call: Call[PostgresState], database: str, table: str) -> str:
    """Describe a table's columns, keys and indexes."""
    lines = call.state.get_pool(database).run_transaction(
        partial(build_table_description, raw_name=table)
    )
    return call.page.fill([Quoted(line) for line in lines])
