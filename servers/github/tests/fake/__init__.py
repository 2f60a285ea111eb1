"""A stateful GitHub on loopback, backed by real bare repositories.

    with FakeGitHub() as github:
        github.add_repository("acme/site", {"README.md": "Hello"})
        with connect(SERVER, *github.arguments, env=github.env) as host:
            ...

Each repository's `clone_url` works with git, for fetching and pushing, without a password.
"""

from . import actions, contents, extras, graphql, issues, merges, pulls, repositories, search
from .http import Exchange, FakeHttpServer, Response
from .model import Comment, GitHubData, Issue, Job, Repository, Review, Run, Thread

__all__ = [
    "Comment",
    "Exchange",
    "FakeGitHub",
    "Issue",
    "Job",
    "Repository",
    "Response",
    "Review",
    "Run",
    "Thread",
]

_ROUTE_MODULES = (actions, contents, extras, graphql, issues, merges, pulls, repositories, search)


class FakeGitHub(GitHubData, FakeHttpServer):
    """`GitHubData` stores and seeds the state; `FakeHttpServer` records requests and injects
    failures.
    """

    def __init__(self, prefix=""):
        """Pass the prefix `/api/v3` for the URL layout of Enterprise Server."""
        GitHubData.__init__(self)
        FakeHttpServer.__init__(
            self, [route for module in _ROUTE_MODULES for route in module.route], prefix
        )

    @property
    def arguments(self):
        return ["--api-url", self.url]

    @property
    def env(self):
        return {"GITHUB_PERSONAL_ACCESS_TOKEN": self.token}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        with self.directory:
            self.stop()
