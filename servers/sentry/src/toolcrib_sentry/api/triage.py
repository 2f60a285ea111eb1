"""The multi-request steps of triage: linking a URL and resolving an abbreviated commit."""

from contextlib import aclosing

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.upstream import Json, Refused

from ..formatting.values import format_value
from .links import LINK_COMMENT_PREFIX, build_link_body
from .organization import Organization

_FULL_SHA_CHARS = 40
_MAX_SCANNED_COMMITS = 500


async def create_link(organization: Organization, issue: Json, url: str) -> str:
    """Link `url` through its integration, or else as a comment. Return how it was stored."""
    reason = "no integration handles this URL"
    for integration in await organization.list_integrations(issue):
        if body := build_link_body(integration, url):
            name = format_value(integration["provider"]["name"])
            try:
                await organization.link_external_issue(issue, integration["id"].text, body)
            except Refused as error:
                if error.reply.status != 400:
                    raise
                reason = f"the {name} integration rejected it. {str(error).rstrip('.')}"
            else:
                return f"through the {name} integration"
    await organization.add_comment(issue, LINK_COMMENT_PREFIX + url)
    return f"as a comment, because {reason}"


async def resolve_commit(
    organization: Organization, issue: Json, repository: str, prefix: str
) -> dict[str, str]:
    """Return the `inCommit` object. Sentry matches only a full SHA and the exact name."""
    if len(prefix) >= _FULL_SHA_CHARS:
        return {"repository": repository, "commit": prefix}
    records = await organization.list_repositories(repository)
    records = [item for item in records if item["name"].text.lower() == repository.lower()]
    if not records:
        raise NotFound(f"Sentry has no repository {repository[:200]}. Pass in_release instead.")
    name = records[0]["name"].text
    # The indexed search covers only released commits, and a new merge is not yet released.
    released = await organization.search_released_commits(issue, prefix)
    shas = {item["id"].text for item in released if item["repository"]["name"].text == name}
    for record in records:
        shas |= await _scan_recent_commits(organization, record["id"].text, prefix)
    if len(shas) > 1:
        raise ToolError(f"in_commit {prefix} matches several commits. Pass the full SHA.")
    if not shas:
        raise NotFound(
            f"Sentry has no commit {prefix} in {name}. If it was just merged, retry in a minute. "
            "Otherwise pass the full SHA, or in_release."
        )
    return {"repository": name, "commit": shas.pop()}


async def _scan_recent_commits(
    organization: Organization, repository_id: str, prefix: str
) -> set[str]:
    scanned_count = 0
    async with aclosing(organization.iter_repository_commits(repository_id)) as commits:
        async for commit in commits:
            if commit["id"].text.startswith(prefix):
                return {commit["id"].text}
            if (scanned_count := scanned_count + 1) == _MAX_SCANNED_COMMITS:
                break
    return set()
