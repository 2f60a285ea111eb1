"""The state shared by all calls."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from toolcrib_shared.upstream import Refused

from .api.base_urls import get_web_host
from .api.client import GitHubClient, Repo
from .api.references import Reference, parse_reference


@dataclass(frozen=True)
class GitHubState:
    api: GitHubClient
    can_delete_files: bool
    seen_heads: deque[str] = field(default_factory=lambda: deque(maxlen=1000))
    """The pull request heads shown in results. A merge without `sha` requires one of them."""
    _branch_locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = field(
        default_factory=WeakValueDictionary
    )

    def resolve_repo(self, owner: str | None, repo: str | None) -> Repo:
        return self.resolve_reference(owner, repo)[0]

    def resolve_reference(self, owner: str | None, repo: str | None) -> tuple[Repo, Reference]:
        """Return the allowed repository, and the parsed form of `repo`, which may be a URL."""
        self.api.tokens.require_credentials()
        if owner and "/" in owner and not repo:
            owner, repo = None, owner
        reference = parse_reference(repo, get_web_host(self.api.rest))
        return Repo(self.api, self.api.allowlist.resolve_name(owner, reference.repo)), reference

    def resolve_item(
        self, owner: str | None, repo: str | None, **argument: int | None
    ) -> tuple[Repo, int]:
        """Return the repository, and the one numeric `argument` or its value in the URL."""
        target, reference = self.resolve_reference(owner, repo)
        return target, reference.require_id(*argument.popitem())

    def get_branch_lock(self, repo: Repo, branch: str) -> asyncio.Lock:
        """Return the lock that serializes commits to `branch`, which would otherwise conflict."""
        return self._branch_locks.setdefault((repo.full_name.lower(), branch), asyncio.Lock())

    async def describe_access(self) -> list[str]:
        try:
            identity = f"@{(await self.api.get_json('/user'))['login']}"
        except Refused as error:
            if "not accessible by integration" not in str(error):
                raise
            identity = "A GitHub App"  # An Actions job token is also an App token.
        return [f"{identity} at {self.api.rest}", f"Repositories: {self.api.allowlist}"]

    async def close(self) -> None:
        await self.api.upstream.close()
