"""The state that is passed to every call."""

from collections.abc import Mapping
from dataclasses import dataclass

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.files import Gate, Writer

from .db.pool import ConnectionPool


@dataclass(frozen=True)
class PostgresState:
    pools: Mapping[str, ConnectionPool]
    export_gate: Gate
    writer: Writer
    export_timeout: float

    def get_pool(self, name: str | None = None) -> ConnectionPool:
        """Return the pool of the database `name`, or of the first database."""
        if not self.pools:
            raise ToolError(
                "No database is configured. Pass this server a URL such as "
                "postgresql://USER@HOST/DATABASE, as its argument or in DATABASE_URL."
            )
        if not name:
            return next(iter(self.pools.values()))
        if name not in self.pools:
            raise NotFound(f"No database is named {name[:100]}. Use {' or '.join(self.pools)}.")
        return self.pools[name]

    def close(self) -> None:
        for pool in self.pools.values():
            pool.close()
