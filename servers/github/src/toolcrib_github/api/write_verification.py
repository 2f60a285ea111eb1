"""Verification of writes whose response was lost, and reporting of partial updates."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from toolcrib_shared import ToolError
from toolcrib_shared.upstream import Json, Refused

from .client import GitHubClient, WriteVerifier
from .pagination import Paginator

_CLOCK_TOLERANCE = timedelta(seconds=3)
"""GitHub's timestamps have a resolution of one second."""


def get_recent_timestamp() -> str:
    """Return a `since` value that keeps a list short but tolerates a wrong local clock."""
    return _format_timestamp(datetime.now(UTC) - timedelta(days=1))


def build_new_item_verifier(
    paginator: Paginator, fields: Mapping[str, Any], time_field: str | None = "created_at"
) -> WriteVerifier:
    """Build a verifier that searches a list for an item with `fields` that we just created."""
    started_at = time.monotonic()

    async def verify_write() -> Json | None:
        is_our_write = await _build_write_matcher(paginator.api, started_at, time_field)
        items, _ = await paginator.fetch_all()
        matches = [
            candidate
            for candidate in items
            if is_our_write(candidate) and _has_fields(candidate, fields)
        ]
        return max(matches, key=lambda candidate: int(candidate["id"]), default=None)

    return verify_write


def build_new_resource_verifier(api: GitHubClient, path: str) -> WriteVerifier:
    """Build a verifier that checks whether we just created the resource at `path`."""
    started_at = time.monotonic()

    async def verify_write() -> Json | None:
        is_our_write = await _build_write_matcher(api, started_at, "created_at")
        item = await api.find_json(path)
        return item if item and is_our_write(item) else None

    return verify_write


async def _build_write_matcher(
    api: GitHubClient, started_at: float, time_field: str | None
) -> Callable[[Json], bool]:
    """Build a predicate that distinguishes our write from an identical one, by GitHub's clock."""
    try:
        response = await api.fetch_response("/user")
    except Refused as error:  # A GitHub App has no user.
        response = error.reply
    our_login = Json(response.json())["login"]
    date = response.headers.get("date")
    now = parsedate_to_datetime(date) if date else datetime.now(UTC)
    since = _format_timestamp(
        now - timedelta(seconds=time.monotonic() - started_at) - _CLOCK_TOLERANCE
    )

    def is_our_write(item: Json) -> bool:
        creator = item["user"] or item["author"] or item["creator"] or item["actor"]
        is_our_user = not creator or (
            creator["login"] == our_login if our_login else creator["type"] == "Bot"
        )
        is_new = time_field is None or str(item[time_field]) >= since
        return is_our_user and is_new and int(item["id"]) not in api.reported_ids

    return is_our_write


def _format_timestamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def build_state_verifier(api: GitHubClient, path: str, fields: Mapping[str, Any]) -> WriteVerifier:
    """Build a verifier that checks whether the resource at `path` exists and has `fields`."""

    async def verify_write() -> Json | None:
        item = await api.find_json(path)
        return item if item is not None and _has_fields(item, fields) else None

    return verify_write


def build_change_verifier(api: GitHubClient, path: str, name: str, old_value: str) -> WriteVerifier:
    """Build a verifier that checks whether field `name` at `path` differs from `old_value`."""

    async def verify_write() -> Json | None:
        item = await api.get_json(path)
        return item if str(item[name]) != old_value else None

    return verify_write


def _has_fields(item: Json, fields: Mapping[str, Any]) -> bool:
    return all(
        str(item[name]).strip() == str(value).strip()
        for name, value in fields.items()
        if value is not None
    )


@contextmanager
def track_completed_steps() -> Iterator[list[str]]:
    """Yield a list for the completed steps of an update, and append them to any ToolError."""
    completed: list[str] = []
    try:
        yield completed
    except ToolError as error:
        if not completed:
            raise
        raise ToolError(f"{error} Already applied: {'; '.join(completed)}.") from None
