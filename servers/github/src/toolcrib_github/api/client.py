"""The GitHub client. Every request is subject to the allowlist and to read-only mode."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.addresses import url_path
from toolcrib_shared.files import RemotePathRules
from toolcrib_shared.upstream import Json, Refused, Reply, UnclearOutcome, Upstream

from .allowlist import Allowlist
from .auth import TokenProvider
from .base_urls import get_graphql_root
from .errors import build_graphql_error, explain_error
from .visibility import VisibilityTracker

T = TypeVar("T")
WriteVerifier = Callable[[], Awaitable[Json | None]]
"""Finds the result of a write whose response was lost. Returns None if there is none."""
_JSON_MEDIA_TYPE = "application/vnd.github+json"
_VERIFY_TIMEOUT_SECONDS = 10
# Only paths below a repository: its own record is read by writes, which do not display it.
_REPOSITORY_PATH = re.compile(r"/repos/([^/]+/[^/]+)/")


class WriteResult(NamedTuple):
    result: Json
    note: str = ""
    """A suffix for the tool result, set if the response was lost and the write was verified."""


class GitHubClient:
    def __init__(
        self,
        rest: str,
        tokens: TokenProvider,
        allowlist: Allowlist,
        path_rules: RemotePathRules,
        read_only: bool,
    ) -> None:
        self.rest, self.tokens, self.allowlist = rest, tokens, allowlist
        self.path_rules, self.visibility = path_rules, VisibilityTracker(self._fetch_repository)
        root = get_graphql_root(rest)
        self._rest_prefix = rest.removeprefix(root)
        self.is_enterprise_server = bool(self._rest_prefix)
        self.reported_ids: deque[int] = deque(maxlen=100)
        """The ids that recent writes returned, so that none is mistaken for a later write's."""
        self.upstream = Upstream(
            "GitHub",
            root,
            headers=self._build_headers,
            explain=self._explain_error,
            check_redirect=self._check_redirect,
            read_only=read_only,
        )

    async def fetch_response(
        self,
        path: str,
        params: Mapping[str, Any] | None = None,
        accept: str = _JSON_MEDIA_TYPE,
        **options: Any,
    ) -> Reply:
        """Send a GET request. `options` are passed to `Upstream.request`."""
        request = self._send_get(path, params, accept, **options)
        if match := _REPOSITORY_PATH.match(path):
            return await self.visibility.track_read(match[1], request)
        return await request

    async def _fetch_repository(self, full_name: str) -> Json:
        return Json((await self._send_get(f"/repos/{full_name}", None, _JSON_MEDIA_TYPE)).json())

    async def _send_get(
        self, path: str, params: Mapping[str, Any] | None, accept: str, **options: Any
    ) -> Reply:
        try:
            return await self.upstream.request(
                "GET",
                self._rest_prefix + path,
                params=params,
                headers={"Accept": accept},
                **options,
            )
        except Refused as error:
            raise (NotFound(str(error)) if error.reply.status == 404 else error) from None

    async def get_json(self, path: str, /, **params: Any) -> Json:
        return Json((await self.fetch_response(path, params)).json())

    async def find_json(self, path: str) -> Json | None:
        """Return the JSON at `path`, or None on HTTP 404."""
        try:
            return await self.get_json(path)
        except NotFound:
            return None

    async def send_write(self, method: str, path: str, body: Any = None) -> Json:
        """Send a write once. Use `write_verified` unless the result cannot be verified."""
        self.upstream.require_writable()
        if match := _REPOSITORY_PATH.match(path):
            await self.visibility.confirm_write(match[1])
        response = await self.upstream.request(method, self._rest_prefix + path, json=body)
        return Json(response.json())

    async def write_verified(
        self, method: str, path: str, body: Any = None, *, verify: WriteVerifier
    ) -> WriteResult:
        write_result = await send_and_verify(self.send_write(method, path, body), verify)
        self.reported_ids.append(
            int(write_result.result["id"] or write_result.result["workflow_run_id"])
        )
        return write_result

    async def run_query(self, document: str, permission: str, /, **variables: Any) -> Json:
        """Run a GraphQL query. `permission` is the fine-grained permission that it requires."""
        return await self.execute_graphql(document, permission, variables)

    async def execute_graphql(
        self, document: str, permission: str, variables: Mapping[str, Any]
    ) -> Json:
        is_read = document.lstrip().startswith("query")
        body = {"query": document, "variables": variables}
        response = await self.upstream.request("POST", "/graphql", json=body, is_read=is_read)
        payload = Json(response.json())
        if payload["errors"]:
            raise build_graphql_error(response, permission, is_read)
        return payload["data"]

    async def _build_headers(self) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {await self.tokens.get_token()}",
            "Accept": _JSON_MEDIA_TYPE,
            "User-Agent": "toolcrib-github",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def _explain_error(self, response: Reply) -> str:
        if response.status == 401:
            self.tokens.invalidate_token()
        return explain_error(response)

    async def _check_redirect(self, url: str) -> None:
        """Require that a renamed repository or a transferred issue is still allowed."""
        if not self.allowlist.globs or not url.startswith(f"{self.rest}/"):
            return  # Only Enterprise Server download links are outside the API.
        path, full_name = url.removeprefix(self.rest), ""
        if id_match := re.match(r"/repositories/\d+(?=[/?]|$)", path):
            full_name = str((await self.get_json(id_match[0]))["full_name"])
        elif name_match := re.match(r"/repos/([^/?]+/[^/?]+)", path):
            full_name = name_match[1]
        self.allowlist.require_allowed(full_name, "The resource has moved, and its new location")


@dataclass(frozen=True)
class Repo:
    """A repository that has passed the allowlist."""

    api: GitHubClient
    full_name: str

    def __str__(self) -> str:
        return self.full_name

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.partition("/")[2]

    def build_path(self, *segments: str | int) -> str:
        return url_path("repos", self.owner, self.name, *segments)

    async def get_json(self, *segments: str | int, **params: Any) -> Json:
        return await self.api.get_json(self.build_path(*segments), **params)

    async def get_default_branch(self) -> str:
        return str((await self.get_json())["default_branch"]) or "HEAD"

    async def run_mutation(
        self, document: str, permission: str, verify: WriteVerifier, /, **variables: Any
    ) -> str:
        """Send a GraphQL mutation once, and return the note of its `WriteResult`."""
        await self.api.visibility.confirm_write(self.full_name)
        request = self.api.execute_graphql(document, permission, variables)
        return (await send_and_verify(request, verify)).note


def drop_none(**fields: Any) -> dict[str, Any]:
    """Build a request body from the fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


async def send_and_verify(request: Awaitable[Json], verify: WriteVerifier) -> WriteResult:
    """Await a write. If its response is lost, call `verify` instead of resending it."""
    try:
        return WriteResult(await request)
    except UnclearOutcome as error:
        try:
            async with asyncio.timeout(_VERIFY_TIMEOUT_SECONDS):
                result = await verify()
        except (ToolError, TimeoutError):
            raise UnclearOutcome(f"{error} Verifying its result also failed.") from None
        if result is None:
            raise UnclearOutcome(
                f"{error} A follow-up read did not find it, so it was probably not applied."
            ) from None
        return WriteResult(result, " (GitHub's response was lost; verified by a follow-up read.)")


async def gather_or_cancel(*awaitables: Awaitable[T]) -> list[T]:
    """Await all of `awaitables` concurrently. If one fails, cancel the others."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
