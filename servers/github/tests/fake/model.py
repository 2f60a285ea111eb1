"""The fake's data model, with methods that seed it."""

import itertools
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .git import BareRepository
from .http import HttpError

generate_id = itertools.count(4_000_000_001).__next__  # Larger than 32 bits, like GitHub's ids.


def get_timestamp():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(kw_only=True, eq=False)
class Entity:
    id: int = field(default_factory=generate_id)
    user: str | None = "developer"
    """None for a deleted account."""
    created_at: str = field(default_factory=get_timestamp)


@dataclass(eq=False)
class Comment(Entity):
    body: str


@dataclass(eq=False)
class Review(Entity):
    state: str
    body: str = ""
    commit_id: str | None = None


@dataclass(eq=False)
class Thread(Entity):
    path: str
    line: int
    comments: list
    is_resolved: bool = False

    @property
    def node_id(self):
        return f"PRRT_{self.id}"


@dataclass(eq=False)
class Issue(Entity):
    """An issue, or a pull request if `head` is set."""

    number: int
    title: str
    body: str | None = None
    state: str = "open"
    state_reason: str | None = None
    closed_at: str | None = None
    closed_by: str | None = None
    duplicate_issue_id: int | None = None
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    milestone: int | None = None
    comments: list = field(default_factory=list)
    children: list = field(default_factory=list)
    """The sub-issues, as (repository, issue)."""
    head: str | None = None
    head_repo: Any = None
    base: str = "main"
    draft: bool = False
    merged: tuple | None = None
    """The base and head SHAs at the time of the merge."""
    merge_commit: str | None = None
    auto_merge: str | None = None
    """The merge method, if auto-merge is enabled."""
    is_queued: bool = False
    reviewers: list = field(default_factory=list)
    teams: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    threads: list = field(default_factory=list)

    def set_state(self, state, reason=None):
        """Like GitHub, ignore `reason` unless the state changes."""
        if state != self.state:
            self.state, self.state_reason = state, reason
            self.closed_at = get_timestamp() if state == "closed" else None
            self.closed_by = GitHubData.user


@dataclass(eq=False)
class Job(Entity):
    name: str
    conclusion: str | None = "success"
    log: bytes | None = b""
    steps: list = field(default_factory=list)
    """Each step's name, conclusion, start time and end time."""


@dataclass(eq=False)
class Run(Entity):
    jobs: list
    branch: str
    sha: str
    workflow: str = "ci.yml"
    event: str = "push"
    attempt: int = 1
    inputs: dict | None = None


@dataclass(eq=False)
class Repository(Entity):
    github: Any
    full_name: str
    git: BareRepository
    private: bool = True
    description: str | None = None
    parent: Any = None
    can_push: bool = True
    has_merge_queue: bool = False
    required_checks: set = field(default_factory=set)
    labels: dict = field(default_factory=dict)
    """The description of each label."""
    transferred: dict = field(default_factory=dict)
    """By former number, the repository and the issue after a transfer."""
    issues: dict = field(default_factory=dict)
    runs: list = field(default_factory=list)
    statuses: dict = field(default_factory=dict)
    """The state of each status context, for every commit."""
    milestones: list = field(default_factory=list)
    releases: list = field(default_factory=list)
    alerts: int = 0
    """The number of alerts of each type."""

    @property
    def owner(self):
        return self.full_name.partition("/")[0]

    @property
    def name(self):
        return self.full_name.partition("/")[2]

    @property
    def url(self):
        return f"{self.github.url}/repos/{self.full_name}"

    @property
    def html_url(self):
        return f"{self.github.web_url}/{self.full_name}"

    @property
    def clone_url(self):
        return f"{self.html_url}.git"

    def add_issue(self, title, **fields):
        number = len(self.issues) + len(self.transferred) + 1
        return self.issues.setdefault(number, Issue(number, title, **fields))

    def add_pull(self, title, head, files=None, **fields):
        fields.setdefault("head_repo", self)
        if files:
            fields["head_repo"].git.commit_files(head, files, title)
        return self.add_issue(title, head=head, **fields)

    def transfer_issue(self, number, destination):
        issue = self.issues.pop(number)
        issue.number = destination.add_issue("").number
        destination.issues[issue.number], self.transferred[number] = issue, (destination, issue)

    def add_run(self, *jobs, branch="main", **fields):
        self.runs.append(Run(list(jobs), branch, self.git.resolve_revision(branch), **fields))
        return self.runs[-1]

    def get_issue(self, number, *, pull=False):
        issue = self.issues.get(int(number))
        if issue is None or (pull and not issue.head):
            raise HttpError(404)
        return issue

    def find_fork(self, owner):
        network = (r for r in self.github.repositories.values() if r.source is self.source)
        return next((repo for repo in network if repo.owner.lower() == owner.lower()), None)

    @property
    def source(self):
        return self.parent.source if self.parent else self

    def fetch_branch(self, other, branch):
        """Fetch `branch` from `other`, a repository in the same network, and return its SHA."""
        if (sha := other.git.get_branch_sha(branch)) and other is not self:
            self.git.run_command("fetch", "-q", other.git.path, branch)
        return sha

    def get_base_and_head(self, pull):
        """Return the SHAs of a pull request's base and head."""
        return pull.merged or (
            self.git.get_branch_sha(pull.base),
            self.fetch_branch(pull.head_repo, pull.head),
        )


class GitHubData:
    user = "developer"

    def __init__(self):
        self.token = "fake-token-for-tests"
        self.app_public_key = None
        self.on_merge = lambda repo, sha: None
        """Stands in for the push webhook."""
        self.directory = tempfile.TemporaryDirectory()
        self.repositories, self.renamed_repositories, self.logs = {}, {}, {}
        self.notifications = {}
        """By id: the repository, the issue, and whether it is unread."""

    def add_repository(self, full_name, files=None, **fields):
        git = BareRepository(Path(self.directory.name, f"{generate_id()}.git"))
        if parent := fields.get("parent"):
            git.run_command("fetch", "-q", parent.git.path, "refs/heads/*:refs/heads/*")
        if files:
            git.commit_files("main", files, "Initial commit")
        self.repositories[full_name.lower()] = Repository(self, full_name, git, **fields)
        return self.repositories[full_name.lower()]

    def get_repository(self, full_name):
        if full_name.lower() not in self.repositories:
            raise HttpError(404)
        return self.repositories[full_name.lower()]

    def iter_issues(self):
        """Yield every issue and pull request, as (repository, issue)."""
        for repo in self.repositories.values():
            yield from ((repo, issue) for issue in repo.issues.values())

    def rename_repository(self, old, new):
        repo = self.renamed_repositories[old.lower()] = self.repositories.pop(old.lower())
        repo.full_name, self.repositories[new.lower()] = new, repo

    def add_notification(self, repo, issue):
        self.notifications[number := generate_id()] = [repo, issue, True]
        return number
