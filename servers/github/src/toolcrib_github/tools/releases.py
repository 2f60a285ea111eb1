"""Releases and tags."""

from collections.abc import Iterator
from typing import Annotated

from toolcrib_shared import Call, Effect, NotFound, Piece, Quoted, ToolError, size, tool
from toolcrib_shared.upstream import Json, Refused

from ..api.client import Repo, drop_none
from ..api.pagination import MAX_PAGE_SIZE, Paginator
from ..api.write_verification import build_new_item_verifier
from ..formatting import format_date, format_login, format_row, shorten_sha
from ..repository.refs import resolve_commit_sha, validate_ref
from ..state import GitHubState
from .arguments import OptionalString


@tool(Effect.READ, paged=True)
async def list_tags(
    call: Call[GitHubState], owner: OptionalString = None, repo: OptionalString = None
) -> str:
    """List tags."""
    target = call.state.resolve_repo(owner, repo)
    return await Paginator(target.api, target.build_path("tags")).render_page(
        call.page,
        lambda tag: format_row(tag["name"], shorten_sha(tag["commit.sha"])),
        "tags",
        row_count=MAX_PAGE_SIZE,
    )


@tool(Effect.READ, paged=True)
async def list_releases(
    call: Call[GitHubState], owner: OptionalString = None, repo: OptionalString = None
) -> str:
    """List releases, newest first."""
    return await _paginate_releases(call.state.resolve_repo(owner, repo)).render_page(
        call.page, _format_release_row, "releases"
    )


def _paginate_releases(repo: Repo) -> Paginator:
    return Paginator(repo.api, repo.build_path("releases"))


def _format_release_row(release: Json) -> list[Piece]:
    return format_row(
        release["tag_name"],
        *(flag for flag in ("draft", "prerelease") if release[flag]),
        format_date(release["published_at"]),
        format_login(release["author"]),
        release["name"],
    )


@tool(Effect.READ, paged=True)
async def get_release(
    call: Call[GitHubState],
    owner: OptionalString = None,
    repo: OptionalString = None,
    tag: Annotated[OptionalString, "Default: the latest release."] = None,
) -> str:
    """Get a release's notes and assets."""
    target = call.state.resolve_repo(owner, repo)
    try:
        release = await target.get_json("releases", *(("tags", tag) if tag else ("latest",)))
    except NotFound:
        if not tag or (draft := await _find_recent_release(target, tag)) is None:
            raise
        release = draft

    def iter_pieces() -> Iterator[Piece]:
        yield from (str(release["html_url"]), *_format_release_row(release))
        for asset in release["assets"]:
            yield from format_row(size(int(asset["size"])), asset["browser_download_url"])
        yield from ("Notes:", Quoted(str(release["body"]))) if release["body"] else ()

    return call.page.fill(iter_pieces(), "more of the notes")


async def _find_recent_release(repo: Repo, tag: str) -> Json | None:
    """Search the first page of releases. A draft has no tag yet, so only the list includes it."""
    api_page = await _paginate_releases(repo).fetch_page()
    return next((release for release in api_page.items if release["tag_name"] == tag), None)


@tool(Effect.WRITE)
async def create_release(
    call: Call[GitHubState],
    tag: str,
    owner: OptionalString = None,
    repo: OptionalString = None,
    target: Annotated[OptionalString, "Where a new tag goes. Default: the default branch."] = None,
    name: OptionalString = None,
    body: str | None = None,
    draft: Annotated[bool, "False publishes it, and makes the tag."] = True,
    prerelease: bool = False,
    generate_notes: bool = False,
) -> str:
    """Create a release."""
    repository = call.state.resolve_repo(owner, repo)
    fields = drop_none(tag_name=validate_ref(tag), name=name, body=body, draft=draft)
    fields |= {"prerelease": prerelease, "generate_release_notes": generate_notes}
    if target:  # GitHub requires a branch or a full SHA.
        fields["target_commitish"] = await resolve_commit_sha(repository, target)
    # A release's created_at is that of its commit.
    verify_write = build_new_item_verifier(
        _paginate_releases(repository), {"tag_name": tag, "name": name, "draft": draft}, None
    )
    try:
        release, note = await repository.api.write_verified(
            "POST", repository.build_path("releases"), fields, verify=verify_write
        )
    except Refused as error:
        if not target or error.reply.status not in (403, 404):
            raise
        raise ToolError(
            f"{error} A target whose workflows differ from the default branch's also needs the "
            "Workflows permission (classic: workflow)."
        ) from None
    return f"{'Drafted' if release['draft'] else 'Published'} {tag}: {release['html_url']}{note}"


TOOLS = [list_tags, list_releases, get_release, create_release]
