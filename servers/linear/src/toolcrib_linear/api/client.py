"""GraphQL requests to Linear."""

from collections.abc import Mapping
from typing import Any

from toolcrib_shared import Secret, ToolError
from toolcrib_shared.upstream import Json, Refused, UnclearOutcome, Upstream, require_secret

from .errors import build_error, is_rate_limited

MAX_LIST_REQUESTS = 40


class LinearClient:
    def __init__(self, api_url: str, api_key: Secret, *, read_only: bool) -> None:
        self._api_key = api_key
        self._upstream = Upstream(
            "Linear",
            api_url,
            headers=self._build_headers,
            is_rate_limited=is_rate_limited,
            read_only=read_only,
        )

    async def _build_headers(self) -> dict[str, str]:
        key = require_secret(self._api_key)
        # A personal API key is sent without a scheme.
        return {"Authorization": f"Bearer {key}" if key.startswith("lin_oauth_") else key}

    async def execute_operation(self, document: str, **variables: Any) -> Json:
        """Return the `data` of a query or mutation. Partial data with errors is an error."""
        body = {"query": document, "variables": variables}
        is_read = document.startswith("query")
        try:
            response = await self._upstream.request("POST", "", json=body, is_read=is_read)
        except Refused as error:
            raise build_error(error.reply) from None
        result = Json(response.json())
        if result["errors"] or not result["data"]:
            raise build_error(response)
        return result["data"]

    async def execute_mutation(self, document: str, **variables: Any) -> Json:
        """Return the payload of a mutation that is aliased as `payload`."""
        payload = (await self.execute_operation(document, **variables))["payload"]
        if not payload["success"]:
            raise ToolError("Linear reported that the change failed, without a reason. Try again.")
        return payload

    async def create_entity(self, document: str, fields: Mapping[str, Any]) -> Json | None:
        """Create an entity whose `fields` have an `id`. Return None if that ID exists already.

        The ID makes the request idempotent, so it is sent again if its response is lost.
        """
        try:
            try:
                return await self.execute_mutation(document, input=fields)
            except UnclearOutcome:
                return await self.execute_mutation(document, input=fields)
        except ToolError as error:
            if error.code != "conflict":
                raise
            return None

    async def fetch_all_nodes(self, document: str, path: str, **variables: Any) -> list[Json]:
        """Return the nodes on every page of the connection at `path`."""
        nodes: list[Json] = []
        after = variables.pop("after", None)
        for _ in range(MAX_LIST_REQUESTS):
            connection = (await self.execute_operation(document, after=after, **variables))[path]
            nodes += connection["nodes"]
            if not (after := get_next_cursor(connection)):
                return nodes
        raise ToolError(f"Linear returned more than {len(nodes):,} {path.rpartition('.')[2]}.")

    async def close(self) -> None:
        await self._upstream.close()


def get_next_cursor(connection: Json) -> str | None:
    return connection["pageInfo.endCursor"].text if connection["pageInfo.hasNextPage"] else None
