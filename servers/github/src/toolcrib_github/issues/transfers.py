"""Transferred issues. GitHub redirects the issue itself, but not the paths below it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.upstream import Json, Refused

from ..api.client import Repo
from ..formatting import get_repository_name


def get_new_location(repo: Repo, number: int, issue: Json) -> tuple[Repo, int] | None:
    """Return the repository and number of `issue` if they differ from the requested ones."""
    full_name, new_number = get_repository_name(issue), int(issue["number"])
    if not (full_name and new_number):
        return None
    if (full_name.lower(), new_number) == (repo.full_name.lower(), number):
        return None
    repo.api.allowlist.require_allowed(full_name, "The issue has moved, and its new location")
    return Repo(repo.api, full_name), new_number


@asynccontextmanager
async def explain_transfer(repo: Repo, number: int) -> AsyncIterator[None]:
    """Replace a 404 or redirect error with the issue's new location, if it was transferred."""
    try:
        yield
    except ToolError as error:
        is_missing = isinstance(error, Refused) and error.reply.status == 404
        if not (is_missing or isinstance(error, NotFound) or error.code == "redirect"):
            raise
        issue = await repo.api.find_json(repo.build_path("issues", number))
        if not issue or not (location := get_new_location(repo, number, issue)):
            raise
        raise ToolError(
            f"{repo}#{number} is now {location[0]}#{location[1]}. Repeat the call with that issue."
        ) from None
