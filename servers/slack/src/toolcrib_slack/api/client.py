"""Requests to the Slack Web API, which reports errors inside HTTP 200."""

from collections.abc import AsyncIterator
from urllib.parse import urlencode, urlsplit

from toolcrib_shared import Secret, ToolError
from toolcrib_shared.upstream import Json, Reply, UnclearOutcome, Upstream, require_secret

from .errors import SlackError, describe_http_error

MAX_LIST_REQUESTS = 100
# Slack documents that part of the operation may have succeeded before these errors.
_UNCLEAR_ERRORS = ("fatal_error", "internal_error")


class SlackClient:
    def __init__(self, api_url: str, token: Secret, *, read_only: bool) -> None:
        self._token, self._read_only = token, read_only
        self._api = self._create_upstream(api_url)
        url = urlsplit(api_url)
        is_hosted = url.netloc in ("slack.com", "slack-gov.com")
        file_host = f"files.{url.netloc}" if is_hosted else url.netloc
        self._files = self._create_upstream(f"{url.scheme}://{file_host}")

    def _create_upstream(self, base_url: str) -> Upstream:
        return Upstream(
            "Slack",
            base_url,
            headers=self._build_headers,
            explain=describe_http_error,
            is_rate_limited=lambda response: response.status == 429,
            read_only=self._read_only,
        )

    async def _build_headers(self) -> dict[str, str]:
        token = require_secret(self._token)
        if token.startswith(("xoxc-", "xoxd-", "xapp-")):
            raise ToolError(
                "Browser session and app-level tokens are not supported. "
                "Use the xoxb- or xoxp- token of a Slack app."
            )
        return {"Authorization": f"Bearer {token}"}

    async def call_read_method(self, method: str, **arguments: str | int | None) -> Json:
        form = urlencode(
            {name: value for name, value in arguments.items() if value is not None},
            errors="replace",
        )
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        response = await self._api.request(
            "POST", method, content=form, headers=headers, is_read=True
        )
        return _parse_body(method, response)

    async def call_write_method(self, method: str, **arguments: object) -> Json:
        body = {name: value for name, value in arguments.items() if value is not None}
        headers = {"Content-Type": "application/json; charset=utf-8"}
        response = await self._api.request("POST", method, json=body, headers=headers)
        try:
            return _parse_body(method, response)
        except SlackError as error:
            if error.code not in _UNCLEAR_ERRORS:
                raise
            raise UnclearOutcome(
                f"Slack failed with {error.code}, so the change may or may not have been applied. "
                "It was not sent again: check the current state before repeating it."
            ) from None

    async def iter_items(
        self, method: str, key: str, **arguments: str | int
    ) -> AsyncIterator[Json]:
        """Yield the items under `key` of every page of a list method."""
        cursor = None
        for _ in range(MAX_LIST_REQUESTS):
            body = await self.call_read_method(method, cursor=cursor, **arguments)
            for item in body[key]:
                yield item
            if not (cursor := get_next_cursor(body)):
                return
        raise ToolError(
            f"{method} has more than {MAX_LIST_REQUESTS} pages. Pass an ID, not a name."
        )

    async def download_file(self, url: str, max_bytes: int) -> Reply:
        """Download from Slack's file host, the only other origin that receives the token."""
        if not url.startswith(self._files.base_url + "/"):
            raise ToolError(f"The file is not stored at {self._files.base_url}, so it is not read.")
        path = url.removeprefix(self._files.base_url)
        return await self._files.request("GET", path, max_bytes=max_bytes)

    async def close(self) -> None:
        await self._api.close()
        await self._files.close()


def get_next_cursor(body: Json) -> str | None:
    return body["response_metadata.next_cursor"].text or None


def _parse_body(method: str, response: Reply) -> Json:
    body = Json(response.json())
    if not body["ok"]:
        raise SlackError(method, body)
    return body
