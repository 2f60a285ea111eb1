"""Review threads and draft state, which are available only through GraphQL."""

from collections.abc import Iterator

from toolcrib_shared import NotFound, Piece, Quoted, count
from toolcrib_shared.upstream import Json

from ..api.client import GitHubClient, Repo
from ..formatting import format_comment, join_nonempty

_MAX_THREAD_PAGES = 10
_THREADS = """
query Threads($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    nameWithOwner
    pullRequest(number: $number) {
      mergeQueueEntry { position state }
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes {
          id isResolved isOutdated path line originalLine
          comments(first: 100) {
            totalCount
            nodes {
              body created_at: createdAt author_association: authorAssociation
              user: author { login }
            }
          }
        }
      }
    }
  }
}"""
_THREAD = """
query Thread($id: ID!) {
  node(id: $id) {
    __typename
    ... on PullRequestReviewThread {
      isResolved
      repository { nameWithOwner }
      pullRequest { number }
      comments(first: 1) { nodes { fullDatabaseId } }
    }
  }
}"""
RESOLVE_THREAD = """
mutation Resolve($id: ID!) {
  resolveReviewThread(input: {threadId: $id}) { thread { isResolved } }
}"""
UNRESOLVE_THREAD = """
mutation Unresolve($id: ID!) {
  unresolveReviewThread(input: {threadId: $id}) { thread { isResolved } }
}"""
MARK_READY = """
mutation MarkReady($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}"""
MARK_DRAFT = """
mutation MarkDraft($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}"""


async def find_thread(api: GitHubClient, thread_id: str) -> tuple[Repo, Json]:
    """Fetch a thread by id, and check its repository against the allowlist."""
    thread = (await api.run_query(_THREAD, "Pull requests", id=thread_id))["node"]
    if thread["__typename"] != "PullRequestReviewThread":
        raise NotFound("thread_id is not a review thread id. get_pull_request shows them.")
    full_name = str(thread["repository.nameWithOwner"])
    api.allowlist.require_allowed(full_name, "That thread")
    return Repo(api, full_name), thread


async def build_threads_section(repo: Repo, number: int, with_resolved: bool) -> list[Piece]:
    variables = {"owner": repo.owner, "name": repo.name, "number": number}
    threads: list[Json] = []
    after = None
    for _ in range(_MAX_THREAD_PAGES):
        data = await repo.api.run_query(_THREADS, "Pull requests", **variables, after=after)
        # GraphQL follows a rename without a redirect.
        repo.api.allowlist.require_allowed(str(data["repository.nameWithOwner"]), "Its new name")
        connection = data["repository.pullRequest.reviewThreads"]
        threads += connection["nodes"]
        if not (
            after := connection["pageInfo.hasNextPage"] and str(connection["pageInfo.endCursor"])
        ):
            break
    resolved = sum(bool(thread["isResolved"]) for thread in threads)
    summary = f"Threads: {len(threads) - resolved} open, {resolved} resolved"
    visible_threads = [thread for thread in threads if with_resolved or not thread["isResolved"]]
    queue_entry = data["repository.pullRequest.mergeQueueEntry"]
    queue_state = f"position {queue_entry['position']}, {str(queue_entry['state']).lower()}"
    return [
        *([f"Merge queue: {queue_state}"] if queue_entry else []),
        f"{summary} (only the first 1,000 were read)" if after else summary,
        *(piece for thread in visible_threads for piece in _format_thread(thread)),
    ]


def _format_thread(thread: Json) -> Iterator[Piece]:
    flags = (thread["isResolved"] and "resolved", thread["isOutdated"] and "outdated")
    yield join_nonempty("Thread", thread["id"], *flags)
    line = thread["line"] or thread["originalLine"]
    yield Quoted(join_nonempty(thread["path"], line, separator=":"))
    comments = list(thread["comments.nodes"])
    for item in comments:
        yield from format_comment(item)
    if (omitted_count := int(thread["comments.totalCount"]) - len(comments)) > 0:
        yield f"[{count(omitted_count, 'later reply', 'later replies')} not shown.]"
