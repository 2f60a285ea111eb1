"""Server state: discovery and caching of the accessible organizations."""

import asyncio
from collections.abc import Sequence

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.upstream import Json, Refused

from .api.client import Endpoint, SentryClient, capture_error
from .api.credentials import REGION_URLS, SENTRY_IO_URL
from .api.glitchtip import GlitchTipOrganization, is_glitchtip
from .api.identifiers import IssueReference, parse_issue_reference
from .api.organization import Organization


class SentryState:
    def __init__(
        self, client: SentryClient, allowed_org: str | None, projects: Sequence[str]
    ) -> None:
        self.client = client
        self.allowed_projects = [slug.lower() for slug in projects]
        self._allowed_org = (allowed_org or "").lower()
        self._organizations_by_slug: dict[str, Organization] = {}
        self._all_organizations: list[Organization] = []
        self.link_lock = asyncio.Lock()
        """Serializes checking for a link and creating it."""

    async def get_organization(self, slug: str | None = None) -> Organization:
        slug = (slug or self._allowed_org or self.client.credentials.default_org).lower()
        if self._allowed_org and slug != self._allowed_org:
            raise NotFound(f"This server is limited by --org to {self._allowed_org}.")
        if not slug:
            first, *other_organizations = organizations = await self.list_organizations()
            if other_organizations:
                slugs = ", ".join(organization.slug for organization in organizations)
                raise ToolError(f"The token has several organizations. Pass org: {slugs}.")
            return first
        if slug not in self._organizations_by_slug:
            base_url, subject = (
                self.client.credentials.url,
                f"organization {slug[:100]} for this token",
            )
            endpoint = Endpoint(base_url, ("organizations", slug), "org:read", subject)
            self._organizations_by_slug[slug] = self._build_organization(
                await self.client.fetch_json(endpoint, detailed=0), base_url
            )
        return self._organizations_by_slug[slug]

    async def list_organizations(self) -> list[Organization]:
        if self._allowed_org:
            return [await self.get_organization()]
        if not self._all_organizations:
            organizations = {org.slug: org for org in await self._list_in_all_regions()}
            self._organizations_by_slug |= organizations
            self._all_organizations = list(organizations.values())
        return self._all_organizations

    async def resolve_issue_reference(
        self, issue: str, org: str | None
    ) -> tuple[Organization, IssueReference]:
        """Parse `issue` (a numeric id, short id or URL) and return its organization with it."""
        reference = parse_issue_reference(issue)
        if org and reference.org and org.lower() != reference.org:
            raise ToolError(f"The URL is in {reference.org}, not {org}. Omit org.")
        organization = await self.get_organization(reference.org or org)
        if reference.host and not organization.has_web_host(reference.host):
            raise ToolError(
                f"That URL is on {reference.host}, but this server uses "
                f"{self.client.credentials.url}. If both are the same Sentry, "
                "pass the numeric issue id."
            )
        return organization, reference

    async def get_issue(self, issue: str, org: str | None) -> tuple[Organization, Json]:
        organization, reference = await self.resolve_issue_reference(issue, org)
        return organization, await organization.get_issue(reference.issue)

    async def _list_in_all_regions(self) -> list[Organization]:
        origins = (
            await self._list_region_urls()
            if self.client.credentials.url == SENTRY_IO_URL
            else [self.client.credentials.url]
        )
        organizations: list[Organization] = []
        # An integration token is valid only in its own region, so other regions may return 401.
        auth_errors: list[Refused] = []
        for result in await asyncio.gather(
            *(capture_error(self._list_in_region(origin)) for origin in origins)
        ):
            if isinstance(result, Refused) and result.reply.status == 401:
                auth_errors.append(result)
            elif isinstance(result, ToolError):
                raise result
            else:
                organizations += result
        if len(auth_errors) == len(origins):
            raise auth_errors[0]
        if not organizations:
            raise ToolError("The token lists no organization. An integration token requires --org.")
        return organizations

    async def _list_region_urls(self) -> Sequence[str]:
        endpoint = Endpoint(SENTRY_IO_URL, ("users", "me", "regions"), "org:read", "regions")
        response = await capture_error(self.client.fetch_json(endpoint))
        regions = [] if isinstance(response, ToolError) else list(response["regions"])
        return (
            sorted({self.client.resolve_region_url(region["url"].text) for region in regions})
            or REGION_URLS
        )

    async def _list_in_region(self, origin: str) -> list[Organization]:
        endpoint = Endpoint(origin, ("organizations",), "org:read", "API at that SENTRY_URL")
        return [
            self._build_organization(record, origin)
            async for record in self.client.iter_items(endpoint)
        ]

    def _build_organization(self, record: Json, default_origin: str) -> Organization:
        if not record["slug"]:
            raise ToolError("The response is not an organization. Check SENTRY_URL.")
        region = record["links"]["regionUrl"].text
        origin = self.client.resolve_region_url(region) if region else default_origin
        organization_class = GlitchTipOrganization if is_glitchtip(record) else Organization
        return organization_class(self.client, record, origin, self.allowed_projects)
