"""The endpoints of one Sentry organization, restricted by the project allowlist."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import urlsplit

from toolcrib_shared import NotFound, ToolError, did_you_mean
from toolcrib_shared.upstream import Json

from .client import ApiPage, Endpoint, SentryClient, capture_error
from .search_params import SearchParams

SortBy = Literal["last_seen", "first_seen", "count", "userCount"]
_SORT_PARAMS = {"last_seen": "date", "first_seen": "new", "count": "freq", "userCount": "user"}
_SUSPECT_COMMITS_TIMEOUT_SECONDS = 5
_MAX_SCANNED_PROJECTS = 20


class Organization:
    product = "Sentry"
    counts_by_environment = True
    search_syntax_hint = ""
    """Appended to the result of an issue search with no matches."""

    def __init__(
        self, client: SentryClient, record: Json, origin: str, allowed_projects: Sequence[str]
    ) -> None:
        self.slug, self.origin = record["slug"].text, origin
        self._client, self._allowed_projects = client, allowed_projects
        self._web_url = record["links"]["organizationUrl"].text
        self._projects: list[Json] = []

    def _build_endpoint(self, *segments: str, subject: str, scope: str = "event:read") -> Endpoint:
        path = ("organizations", self.slug, *segments)
        return Endpoint(self.origin, path, scope, f"{subject} in {self.slug}")

    def _build_project_endpoint(self, project: Json, *segments: str, subject: str) -> Endpoint:
        path = ("projects", self.slug, project["slug"].text, *segments)
        return Endpoint(self.origin, path, "project:read", subject)

    def _build_issue_endpoint(self, issue: str, *segments: str, subject: str = "") -> Endpoint:
        return self._build_endpoint("issues", issue, *segments, subject=subject or f"issue {issue}")

    def has_web_host(self, host: str) -> bool:
        """Return whether `host` serves this organization. Issue ids repeat across instances."""
        api_host = urlsplit(self._client.credentials.url).hostname or ""
        if "sentry.io" in (api_host, api_host.partition(".")[2]):
            return "sentry.io" in (host, host.partition(".")[2])
        return host in (api_host, urlsplit(self._web_url).hostname)

    def format_issue_name(self, issue: Json) -> str:
        return issue["shortId"].text or issue["id"].text

    def get_issue_url(self, issue: Json) -> str:
        default = (
            f"{self._client.credentials.url}/organizations/{self.slug}/issues/{issue['id'].text}/"
        )
        return issue["permalink"].text or default

    # Projects

    def is_project_allowed(self, slug: str) -> bool:
        return not self._allowed_projects or slug.lower() in self._allowed_projects

    def _build_allowlist_error(self, subject: str) -> NotFound:
        slugs = ", ".join(self._allowed_projects)
        return NotFound(f"{subject} is not in the projects that --project allows: {slugs}.")

    async def list_projects(self) -> list[Json]:
        endpoint = self._build_endpoint("projects", subject="projects", scope="org:read")
        self._projects = [
            p
            async for p in self._client.iter_items(endpoint)
            if self.is_project_allowed(p["slug"].text)
        ]
        return self._projects

    async def _find_project(self, name: str) -> Json | None:
        def find_match(projects: list[Json]) -> Json | None:
            matches = (
                p for p in projects if name.lower() in (p["slug"].text.lower(), p["id"].text)
            )
            return next(matches, None)

        return find_match(self._projects) or find_match(await self.list_projects())

    async def get_project(self, name: str) -> Json:
        if project := await self._find_project(name):
            return project
        hint = did_you_mean(name, (project["slug"].text for project in self._projects))
        raise NotFound(f"No project {name[:100]} is accessible.{hint or ' See list_projects.'}")

    async def _resolve_project_ids(self, name: str | None) -> list[str]:
        if name:
            return [(await self.get_project(name))["id"].text]
        if not self._allowed_projects:
            return ["-1"]  # If omitted, only the projects of the user's teams are searched.
        # An empty list would search every project.
        if not (projects := self._projects or await self.list_projects()):
            raise NotFound(f"{self.slug} has no project matching --project. Check its spelling.")
        return [project["id"].text for project in projects]

    # Issues

    async def list_issues(self, search: SearchParams, sort_by: SortBy) -> ApiPage:
        page = await self._client.fetch_page(
            self._build_endpoint("issues", subject=search.describe_missing("issues")),
            **search.build_params(),
            project=await self._resolve_project_ids(search.project),
            sort=_SORT_PARAMS[sort_by],
            limit=search.limit,
            shortIdLookup=1,
        )
        # A query that contains a short id or an event id matches in any project.
        allowed_items = [
            issue for issue in page.items if self.is_project_allowed(issue["project"]["slug"].text)
        ]
        return page._replace(items=allowed_items)

    async def resolve_issue_id(self, issue: str) -> str:
        """Return the path segment for a numeric or short id. Sentry accepts both."""
        return issue

    async def get_issue(self, issue: str, environments: Sequence[str] = ()) -> Json:
        """Fetch an issue, with its counts and times in `environments` if any are given."""
        issue_id = await self.resolve_issue_id(issue)
        subject = SearchParams(environments=environments).describe_missing(f"issue {issue_id}")
        record = await self._client.fetch_json(
            self._build_issue_endpoint(issue_id, subject=subject),
            environment=list(environments) or None,
        )
        if not record["id"]:
            raise ToolError("The response is not an issue. Check SENTRY_URL.")
        if not self.is_project_allowed(record["project"]["slug"].text):
            raise self._build_allowlist_error(f"Issue {issue}")
        return record

    async def get_issue_with_event(
        self, issue: str, event: str, environments: Sequence[str]
    ) -> tuple[Json, Json | ToolError]:
        """Fetch both concurrently. Events expire before issues, so the event may be an error."""
        issue = await self.resolve_issue_id(issue)
        return await asyncio.gather(
            self.get_issue(issue, environments),
            capture_error(self._get_issue_event(issue, event, environments)),
        )

    async def _get_issue_event(self, issue: str, event: str, environments: Sequence[str]) -> Json:
        subject = f"event {event} of {issue}"
        endpoint = self._build_issue_endpoint(issue, "events", event, subject=subject)
        return await self._client.fetch_json(endpoint, environment=list(environments) or None)

    async def get_event(self, event: str, project: str | None) -> tuple[Json, Json]:
        """Return the issue (empty if there is none) and the event for an event id."""
        record = None if project else await self._look_up_error_event(event)
        record = record or await self._find_project_event(event, project)
        issue_id = record["groupID"].text
        return await self.get_issue(issue_id) if issue_id.isdecimal() else Json(), record

    async def _look_up_error_event(self, event: str) -> Json | None:
        """Search all projects at once. This endpoint omits transactions."""
        endpoint = self._build_endpoint("eventids", event, subject="such event", scope="org:read")
        try:
            record = await self._client.fetch_json(endpoint)
        except NotFound:
            return None
        if not self.is_project_allowed(record["projectSlug"].text):
            raise self._build_allowlist_error(f"Event {event}")
        return record["event"]

    async def _find_project_event(self, event: str, project: str | None) -> Json:
        projects = [await self.get_project(project)] if project else await self.list_projects()
        for record in projects[:_MAX_SCANNED_PROJECTS]:
            endpoint = self._build_project_endpoint(record, "events", event, subject="such event")
            with suppress(NotFound):
                return await self._client.fetch_json(endpoint)
        if len(projects) > _MAX_SCANNED_PROJECTS:
            raise NotFound(
                f"Event {event} was not found, but only {_MAX_SCANNED_PROJECTS} of "
                f"{len(projects)} projects were fully searched. Pass project or issue."
            )
        raise NotFound(f"{self.product} has no event {event} in {project or self.slug}.")

    async def list_events(self, issue: Json, search: SearchParams) -> ApiPage:
        endpoint = self._build_issue_endpoint(issue["id"].text, "events")
        return await self._client.fetch_page(
            endpoint, **search.build_params(), per_page=search.limit
        )

    async def list_tags(self, issue: Json, environments: Sequence[str]) -> Json:
        subject = "summary of tags (pass key instead)"
        return await self._client.fetch_json(
            self._build_issue_endpoint(issue["id"].text, "tags", subject=subject),
            environment=list(environments) or None,
        )

    async def list_tag_values(self, issue: Json, key: str, search: SearchParams) -> ApiPage:
        subject = f"tag {key[:100]} on this issue"
        endpoint = self._build_issue_endpoint(
            issue["id"].text, "tags", key, "values", subject=subject
        )
        return await self._client.fetch_page(endpoint, sort="count", **search.build_params())

    async def list_suspect_commits(self, issue: Json, event: Json) -> list[Json]:
        """Return the authors of suspect commits, each with their commits."""
        path = ("events", event["eventID"].text, "committers")
        endpoint = self._build_project_endpoint(issue["project"], *path, subject="suspect commit")
        try:
            async with asyncio.timeout(_SUSPECT_COMMITS_TIMEOUT_SECONDS):
                return list((await self._client.fetch_json(endpoint))["committers"])
        except TimeoutError:
            raise ToolError(
                f"The request timed out after {_SUSPECT_COMMITS_TIMEOUT_SECONDS} s."
            ) from None

    async def list_comments(self, issue: Json) -> list[Json]:
        """Return the issue's comments, newest first."""
        recent = [entry for entry in issue["activity"] if entry["type"].text == "note"]
        if len(recent) >= int(issue["numComments"]):
            return recent
        # An issue payload includes only its last 100 activities of all types.
        return [
            note
            async for note in self._client.iter_items(
                self._build_issue_endpoint(issue["id"].text, "notes")
            )
        ]

    async def update_issue(self, issue: Json, body: Mapping[str, Any]) -> None:
        # Never use the bulk endpoint, which updates every issue that matches a filter.
        endpoint = self._build_endpoint("issues", issue["id"].text, subject="such issue")
        await self._client.send_write("PUT", endpoint, body)

    async def add_comment(self, issue: Json, text: str) -> None:
        await self._client.send_write(
            "POST", self._build_issue_endpoint(issue["id"].text, "notes"), {"text": text}
        )

    # Links, commits and assignees

    async def list_integrations(self, issue: Json) -> list[Json]:
        endpoint = self._build_issue_endpoint(issue["id"].text, "integrations")
        return [integration async for integration in self._client.iter_items(endpoint)]

    async def link_external_issue(
        self, issue: Json, integration_id: str, body: Mapping[str, str]
    ) -> None:
        endpoint = self._build_issue_endpoint(issue["id"].text, "integrations", integration_id)
        await self._client.send_write("PUT", endpoint, body)

    async def list_repositories(self, query: str) -> list[Json]:
        endpoint = self._build_endpoint("repos", subject="repositories", scope="org:read")
        return [record async for record in self._client.iter_items(endpoint, query=query)]

    def iter_repository_commits(self, repository_id: str) -> AsyncGenerator[Json]:
        path = ("repos", repository_id, "commits")
        return self._client.iter_items(
            self._build_endpoint(*path, subject="commits", scope="org:read")
        )

    async def search_released_commits(self, issue: Json, prefix: str) -> list[Json]:
        endpoint = self._build_project_endpoint(issue["project"], "commits", subject="commits")
        return (await self._client.fetch_page(endpoint, query=prefix)).items

    async def list_project_actors(
        self, project: Json, kind: Literal["teams", "members"]
    ) -> list[Json]:
        """List the teams or members of a project. Sentry rejects any other assignee."""
        endpoint = self._build_project_endpoint(project, kind, subject=f"list of {kind}")
        return [record async for record in self._client.iter_items(endpoint)]

    # Releases, traces and search

    def get_allowed_project_slugs(self, release: Json) -> list[str]:
        return list(
            filter(
                self.is_project_allowed, (project["slug"].text for project in release["projects"])
            )
        )

    async def list_releases(self, search: SearchParams) -> ApiPage:
        page = await self._client.fetch_page(
            self._build_endpoint("releases", subject="releases", scope="project:read"),
            **search.build_params(),
            project=await self._resolve_project_ids(search.project),
            per_page=search.limit,
        )
        allowed_items = [
            item
            for item in page.items
            if not self._allowed_projects or self.get_allowed_project_slugs(item)
        ]
        return page._replace(items=allowed_items)

    def _build_release_endpoint(self, version: str, *segments: str) -> Endpoint:
        subject = f"release {version[:200]}"
        return self._build_endpoint(
            "releases", version, *segments, subject=subject, scope="project:read"
        )

    async def get_release(self, version: str) -> Json:
        release = await self._client.fetch_json(self._build_release_endpoint(version))
        if self._allowed_projects and not self.get_allowed_project_slugs(release):
            raise self._build_allowlist_error(f"Release {version}")
        return release

    async def list_commits(self, version: str, cursor: str | None) -> ApiPage:
        return await self._client.fetch_page(
            self._build_release_endpoint(version, "commits"), cursor=cursor
        )

    async def get_trace(self, trace_id: str, search: SearchParams) -> Json:
        """Return the spans of all projects. The endpoint has no filter, so the caller filters."""
        endpoint = self._build_endpoint(
            "trace", trace_id, subject="such trace, or no traces", scope="org:read"
        )
        return await self._client.fetch_json(endpoint, **search.build_params())

    async def search_events(
        self, search: SearchParams, dataset: str, fields: Sequence[str], sort: str
    ) -> ApiPage:
        return await self._client.fetch_page(
            self._build_endpoint(
                "events",
                subject=search.describe_missing(f"search over {dataset}"),
                scope="org:read",
            ),
            **search.build_params(),
            project=await self._resolve_project_ids(search.project),
            dataset=dataset,
            field=list(fields),
            sort=sort,
            per_page=search.limit,
        )
