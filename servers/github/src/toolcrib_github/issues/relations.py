"""An issue's parent, its original if it is a duplicate, and the pull requests that close it."""

from toolcrib_shared import Piece, ToolError

from ..api.client import Repo
from ..formatting import format_row

_RELATIONS = """
query IssueRelations($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) {
      __typename
      ... on Issue {
        parent { number title state repository { nameWithOwner isPrivate } }
        duplicateOf { number title state repository { nameWithOwner isPrivate } }
        closedByPullRequestsReferences(first: 25, includeClosedPrs: true) {
          pageInfo { hasNextPage }
          nodes { number title state repository { nameWithOwner isPrivate } }
        }
      }
    }
  }
}"""


async def fetch_relations(repo: Repo, number: int) -> list[Piece]:
    """Return a line for each related item in an allowed repository, or else the error."""
    variables = {"owner": repo.owner, "name": repo.name, "number": number}
    try:
        data = await repo.api.run_query(_RELATIONS, "Issues and Pull requests", **variables)
    except ToolError as error:
        return [f"Parent and closing pull requests: unknown. {error}"]
    issue = data["repository.issueOrPullRequest"]
    pulls = issue["closedByPullRequestsReferences"]
    related = [("Parent", issue["parent"]), ("Duplicate of", issue["duplicateOf"])]
    related += [("Closing pull request", pull) for pull in pulls["nodes"]]
    pieces: list[Piece] = []
    for label, item in related:
        full_name = str(item["repository.nameWithOwner"])
        if item and repo.api.allowlist.is_allowed(full_name):
            repo.api.visibility.record_source(full_name, bool(item["repository.isPrivate"]))
            state = str(item["state"]).lower()
            pieces += format_row(f"{label}: {full_name}#{item['number']}", state, item["title"])
    if pulls["pageInfo.hasNextPage"]:
        pieces.append("[Only the first 25 closing pull requests are shown.]")
    return pieces
