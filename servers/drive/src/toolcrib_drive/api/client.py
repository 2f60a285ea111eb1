"""The Drive API client. Google's library builds and validates requests; `Upstream` sends them.

The library's transport, httplib2, is not used: it mixes up responses between threads and resends a
POST when the connection drops.
"""

import asyncio
import io
import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from toolcrib_shared import ToolError
from toolcrib_shared.addresses import url_path
from toolcrib_shared.upstream import Json, Refused, Reply, Upstream

from .cache import TtlCache
from .credentials import CredentialProvider
from .errors import format_api_error, is_rate_limit

API_URL = "https://www.googleapis.com"
_EXPORT_URL = "https://docs.google.com"
_EDITOR_APIS = {"docs": "/v1/documents", "sheets": "/v4/spreadsheets"}
_MAX_CONCURRENT_LISTS = 12
_RESOURCES = ("about", "comments", "drives", "files", "permissions", "replies")


class DriveClient:
    def __init__(
        self, credential_provider: CredentialProvider, url: str, *, allow_write: bool
    ) -> None:
        self._credential_provider, self._allow_write = credential_provider, allow_write
        self._drive_api = self._create_upstream(url)
        self._export_api = self._create_upstream(_EXPORT_URL if url == API_URL else url)
        self._editor_apis = {
            name: self._create_upstream(f"https://{name}.googleapis.com" if url == API_URL else url)
            for name in _EDITOR_APIS
        }
        self._list_slots = asyncio.Semaphore(_MAX_CONCURRENT_LISTS)
        self._builders: dict[str, Any] = {}
        self._load_lock = asyncio.Lock()
        self._resource_keys = TtlCache[str](ttl_seconds=math.inf, max_size=10_000)

    def _create_upstream(self, url: str) -> Upstream:
        return Upstream(
            "Google Drive",
            url,
            headers=self._credential_provider.build_headers,
            explain=format_api_error,
            is_transient=is_rate_limit,
            read_only=not self._allow_write,
        )

    async def close(self) -> None:
        for upstream in (self._drive_api, self._export_api, *self._editor_apis.values()):
            await upstream.close()

    def store_resource_key(self, file_id: str, resource_key: str | None) -> None:
        """Store the key, so that later requests for `file_id` send it."""
        if resource_key:
            self._resource_keys.put(file_id, resource_key)

    async def call_method(
        self, method: str, /, *, folders: Sequence[str] = (), **parameters: Any
    ) -> Json:
        """Call a method such as `files.get`. The resource keys of `folders` are sent too."""
        request = await self._build_request(method, parameters | {"prettyPrint": False}, folders)
        async with self._list_slots if method.endswith(".list") else nullcontext():
            body = (await self._send_request(request)).json()
        if not isinstance(body, dict):
            raise ToolError("Google Drive's response was empty. Try again.")
        return Json(body)

    async def fetch_editor_file(self, api: str, file_id: str, **parameters: str) -> Json:
        """Get a file from the `docs` or `sheets` API."""
        path = _EDITOR_APIS[api] + url_path(file_id)
        return Json((await self._editor_apis[api].request("GET", path, params=parameters)).json())

    async def download_content(
        self, method: str, /, *, max_bytes: int, byte_count: int | None = None, **parameters: Any
    ) -> bytes:
        """Return the body of a media method, or its first `byte_count` bytes."""
        request = await self._build_request(method, parameters, ())
        if byte_count:
            request.headers["range"] = f"bytes=0-{byte_count - 1}"
        await self._send_request(request, into=(content := io.BytesIO()), max_bytes=max_bytes)
        return content.getvalue()

    async def download_link(self, link: str, max_bytes: int) -> bytes | None:
        """Download one of a file's exportLinks. Return None if it does not lead to an export."""
        path = link.removeprefix(self._export_api.base_url)
        if not path.startswith("/") or path == link:
            return None
        content = io.BytesIO()
        response = await self._export_api.request("GET", path, into=content, max_bytes=max_bytes)
        is_sign_in_page = response.headers.get("content-type", "").startswith("text/html")
        return None if is_sign_in_page else content.getvalue()

    async def _build_request(
        self, method: str, parameters: dict[str, Any], folders: Sequence[str]
    ) -> Any:
        await self._credential_provider.build_headers()  # Fail fast without credentials.
        async with self._load_lock:
            self._builders = self._builders or await asyncio.to_thread(_load_request_builders)
        resource, name = method.split(".")
        request = getattr(self._builders[resource], name)(**parameters)
        if keys := ",".join(self._iter_resource_keys([parameters.get("fileId"), *folders])):
            request.headers["x-goog-drive-resource-keys"] = keys
        return request

    def _iter_resource_keys(self, file_ids: Iterable[str | None]) -> Iterable[str]:
        return (f"{id}/{key}" for id in file_ids if (key := self._resource_keys.get(id)))

    async def _send_request(self, request: Any, **options: Any) -> Reply:
        is_read = request.method == "GET"
        if not is_read:
            self._drive_api.require_writable()
            await self._credential_provider.require_write_scope()

        async def send_request() -> Reply:
            path = request.uri.removeprefix(API_URL)
            return await self._drive_api.request(
                request.method, path, headers=request.headers, content=request.body, **options
            )

        try:
            return await send_request()
        except Refused as error:
            if error.reply.status != 401:
                raise
            self._credential_provider.invalidate_token()
            if not is_read:
                raise
        return await send_request()


def _load_request_builders() -> dict[str, Any]:
    from googleapiclient.discovery import build_from_document
    from googleapiclient.discovery_cache import get_static_doc

    # Use the bundled discovery document. Passing `http` disables the search for credentials and
    # certificates; passing `universe_domain` overrides the environment variable.
    service = build_from_document(
        get_static_doc("drive", "v3"),
        http=object(),
        client_options={"universe_domain": "googleapis.com"},
    )
    return {name: getattr(service, name)() for name in _RESOURCES}
