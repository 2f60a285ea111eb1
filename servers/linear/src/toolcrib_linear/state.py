"""The state that every call gets: the client and the team allowlist."""

from dataclasses import dataclass
from typing import Any

from toolcrib_shared.upstream import Json

from .api.client import LinearClient


@dataclass(frozen=True)
class Workspace:
    client: LinearClient
    team_keys: tuple[str, ...]
    """The uppercase keys from `--team`. Empty means every team."""

    def is_team_allowed(self, team: Json) -> bool:
        return not self.team_keys or team["key"].text.upper() in self.team_keys

    def is_ticket_allowed(self, ticket: Json) -> bool:
        """Check the returned team, not the identifier: an old identifier survives a move."""
        return bool(ticket) and self.is_team_allowed(ticket["team"])

    @property
    def team_filter(self) -> dict[str, Any]:
        return {"key": {"in": list(self.team_keys)}} if self.team_keys else {}
