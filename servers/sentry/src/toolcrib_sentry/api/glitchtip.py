"""Overrides for the differences between the GlitchTip and Sentry APIs.

GlitchTip ignores unknown parameters, so those are applied locally or rejected, never sent.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from toolcrib_shared import NotFound, ToolError, did_you_mean, progress
from toolcrib_shared.upstream import Json

from ..formatting.values import iter_pairs, parse_timestamp
from .client import ApiPage, Endpoint
from .identifiers import NAMED_EVENTS
from .organization import Organization, SortBy
from .search_params import SearchParams

_MAX_SCANNED_ISSUES = 5000
_MAX_SCANNED_EVENTS = 1000


def is_glitchtip(organization: Json) -> bool:
    return organization["isAcceptingEvents"].value is not None


class GlitchTipOrganization(Organization):
    product = "GlitchTip"
    counts_by_environment = False
    search_syntax_hint = (
        " GlitchTip supports only is:unresolved, is:resolved, is:ignored, has:, level: and"
        " tag:value, with any plain words last."
    )

    def _build_issue_endpoint(self, issue: str, *segments: str, subject: str = "") -> Endpoint:
        path = ("issues", issue, *segments)
        return Endpoint(self.origin, path, "event:read", subject or f"issue {issue}")

    def format_issue_name(self, issue: Json) -> str:
        return f"{issue['shortId'].text} (id {issue['id'].text})"

    def get_issue_url(self, issue: Json) -> str:
        return f"{self.origin}/{self.slug}/issues/{issue['id'].text}"

    async def _resolve_project_ids(self, name: str | None) -> list[str]:
        return await super()._resolve_project_ids(name) if name or self._allowed_projects else []

    async def list_issues(self, search: SearchParams, sort_by: SortBy) -> ApiPage:
        if sort_by == "userCount":
            raise ToolError("GlitchTip does not count users. Sort by count instead.")
        duration = search.parse_period()
        items, cursor = await self._client.fetch_page(
            self._build_endpoint("issues", subject="issues"),
            query=search.query or None,
            project=await self._resolve_project_ids(search.project),
            environment=list(search.environments) or None,
            sort=f"-{sort_by}",
            limit=search.limit,
            cursor=search.cursor,
        )
        if not duration:
            return ApiPage(items, cursor)
        now = datetime.now(UTC)
        recent = [
            item for item in items if now - (parse_timestamp(item["lastSeen"]) or now) <= duration
        ]
        is_past_period = sort_by == "last_seen" and len(recent) < len(items)
        return ApiPage(recent, None if is_past_period else cursor)

    async def resolve_issue_id(self, issue: str) -> str:
        """Scan the project's issues, latest first: GlitchTip has no lookup by short id."""
        if issue.isdecimal():
            return issue
        project = await self.get_project(issue.rpartition("-")[0].lower())
        endpoint, scanned_count = self._build_endpoint("issues", subject="issues"), 0
        async for item in self._client.iter_items(endpoint, project=project["id"].text, limit=100):
            if item["shortId"].text.upper() == issue:
                return item["id"].text
            if (scanned_count := scanned_count + 1) == _MAX_SCANNED_ISSUES:
                raise ToolError(
                    f"{issue} is not among the latest {scanned_count:,} issues. "
                    "Pass its numeric id."
                )
            progress(scanned_count, None, "issues scanned")
        raise NotFound(f"GlitchTip has no issue {issue} in {self.slug}.")

    async def get_issue(self, issue: str, environments: Sequence[str] = ()) -> Json:
        record = await super().get_issue(issue)
        # The path has no organization, and another one may have a project with the same slug.
        if not await self._find_project(record["project"]["id"].text):
            raise NotFound(f"GlitchTip has no issue {issue} in {self.slug}.")
        return record

    async def _get_issue_event(self, issue: str, event: str, environments: Sequence[str]) -> Json:
        if event in NAMED_EVENTS and event != "latest":
            raise ToolError(f"GlitchTip has no {event} event. Pass latest, or see list_events.")
        if event == "latest" and environments:
            event = await self._find_latest_event_id(issue, environments)
        return await super()._get_issue_event(issue, event, ())

    async def _find_latest_event_id(self, issue: str, environments: Sequence[str]) -> str:
        endpoint, scanned_count = self._build_issue_endpoint(issue, "events"), 0
        async for event in self._client.iter_items(endpoint, limit=100):
            if dict(iter_pairs(event["tags"])).get("environment", Json()).text in environments:
                return (event["event_id"] or event["id"]).text.replace("-", "")
            if (scanned_count := scanned_count + 1) == _MAX_SCANNED_EVENTS:
                raise ToolError(
                    f"None of the latest {scanned_count:,} events is in that environment."
                )
        raise NotFound("GlitchTip has no event in that environment.")

    async def _look_up_error_event(self, event: str) -> Json | None:
        return None

    async def list_events(self, issue: Json, search: SearchParams) -> ApiPage:
        if search.query or search.environments or search.period:
            raise ToolError("GlitchTip cannot filter an issue's events. Pass only issue.")
        endpoint = self._build_issue_endpoint(issue["id"].text, "events")
        return await self._client.fetch_page(endpoint, limit=search.limit, cursor=search.cursor)

    async def list_tags(self, issue: Json, environments: Sequence[str]) -> Json:
        if environments:
            raise ToolError("GlitchTip cannot count tags by environment. Pass the issue's id.")
        return await super().list_tags(issue, ())

    async def list_tag_values(self, issue: Json, key: str, search: SearchParams) -> ApiPage:
        tags = {tag["key"].text: tag for tag in await self.list_tags(issue, search.environments)}
        if key not in tags:
            raise NotFound(f"This issue has no tag {key[:100]}.{did_you_mean(key, tags)}")
        return ApiPage(list(tags[key]["topValues"]))

    async def list_integrations(self, issue: Json) -> list[Json]:
        return []

    async def list_repositories(self, query: str) -> list[Json]:
        raise ToolError("GlitchTip cannot resolve an issue in a commit. Omit in_commit.")

    async def list_project_actors(
        self, project: Json, kind: Literal["teams", "members"]
    ) -> list[Json]:
        raise ToolError("GlitchTip cannot assign issues.")

    async def list_suspect_commits(self, issue: Json, event: Json) -> list[Json]:
        return []

    async def list_comments(self, issue: Json) -> list[Json]:
        if not issue["numComments"]:
            return []
        return list(
            await self._client.fetch_json(self._build_issue_endpoint(issue["id"].text, "comments"))
        )

    async def update_issue(self, issue: Json, body: Mapping[str, Any]) -> None:
        supported_body = dict(body)
        if supported_body.get("substatus") == "archived_forever":
            del supported_body["substatus"]
        if supported_body.keys() != {"status"}:
            raise ToolError(
                'GlitchTip can only resolve, unresolve, or archive with until="forever": it has '
                "no release, commit, condition, assignee or priority. Nothing was changed."
            )
        await super().update_issue(issue, supported_body)

    async def add_comment(self, issue: Json, text: str) -> None:
        endpoint = self._build_issue_endpoint(issue["id"].text, "comments")
        await self._client.send_write("POST", endpoint, {"data": {"text": text}})

    async def list_releases(self, search: SearchParams) -> ApiPage:
        project_slug = (
            (await self.get_project(search.project))["slug"].text if search.project else None
        )
        endpoint = self._build_endpoint("releases", subject="releases", scope="project:releases")
        page = await self._client.fetch_page(endpoint, limit=search.limit, cursor=search.cursor)
        matching = [
            release
            for release in page.items
            if (search.query or "").lower() in release["version"].text.lower()
            and any(
                project_slug in (None, slug) for slug in self.get_allowed_project_slugs(release)
            )
        ]
        return page._replace(items=matching)

    async def get_trace(self, trace_id: str, search: SearchParams) -> Json:
        raise ToolError("GlitchTip has no API for traces.")

    async def search_events(
        self, search: SearchParams, dataset: str, fields: Sequence[str], sort: str
    ) -> ApiPage:
        raise ToolError("GlitchTip has no search over events. Use list_issues and list_events.")
