"""The filters that Sentry's list endpoints share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from toolcrib_shared import ToolError

_PERIOD_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class SearchParams:
    query: str | None = None
    project: str | None = None
    environments: Sequence[str] = ()
    period: str | None = None
    limit: int = 25
    cursor: str | None = None

    def parse_period(self) -> timedelta | None:
        if not self.period:
            return None
        if not (match := re.fullmatch("([1-9][0-9]{0,3})([smhdw])", self.period)):
            raise ToolError(
                f"Invalid period {self.period[:100]!r}. Pass a number followed by s, m, h, d or w, "
                "such as 24h or 14d."
            )
        return timedelta(**{_PERIOD_UNITS[match[2]]: int(match[1])})

    def describe_missing(self, default: str) -> str:
        """Return the subject of a 404 error. Sentry also returns 404 for an unknown environment."""
        names = " or ".join(self.environments)[:200]
        return f"environment {names}, or no {default}" if names else default

    def build_params(self) -> dict[str, Any]:
        return {
            "query": self.query,
            "environment": list(self.environments) or None,
            "statsPeriod": self.period if self.parse_period() else None,
            "cursor": self.cursor,
        }


def list_environments(environment: str | None) -> list[str]:
    return [environment] if environment else []
