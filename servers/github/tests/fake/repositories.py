"""Users, repositories, branches and history."""

from datetime import UTC, datetime, timedelta

from . import payloads
from .http import HttpError, Response, Router
from .model import generate_id, get_timestamp

route = Router()


@route("GET /user")
def get_user(github, request):
    if github.token.startswith("installation"):
        raise HttpError(403, "Resource not accessible by integration")
    counts = payloads.fill_fields("followers following public_gists public_repos", 0)
    blanks = payloads.fill_fields("bio blog company email hireable location name", None)
    return (
        payloads.build_user(github.user)
        | counts
        | blanks
        | payloads.fill_fields("created_at updated_at", get_timestamp())
    )


@route("POST /app/installations/{installation_id}/access_tokens")
def create_installation_token(github, request, installation_id):
    import jwt

    try:
        key = jwt.Key.load(github.app_public_key, "RS256")
        jwt.decode(request.headers["Authorization"].split()[1], key)
    except jwt.PyJWTError:
        raise HttpError(401, "A JSON web token could not be decoded") from None
    github.token = f"installation-token-{generate_id()}"
    expires = f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    return Response(201, {"token": github.token, "expires_at": expires})


@route("POST /user/repos")
@route("POST /orgs/{org}/repos")
def create_repository(github, request, org=None):
    body = request.body
    full_name = f"{org or github.user}/{body['name']}"
    if full_name.lower() in github.repositories:
        error = {"code": "custom", "message": "name already exists on this account"}
        raise HttpError(422, "Repository creation failed.", errors=[error])
    files = {"README.md": f"# {body['name']}\n"} if body.get("auto_init") else None
    fields = {"private": body.get("private", False), "description": body.get("description")}
    return Response(
        201, payloads.build_repository(github.add_repository(full_name, files, **fields))
    )


@route("GET ~")
def get_repository(repo, request):
    return payloads.build_repository(repo)


@route("POST ~/forks")
def create_fork(repo, request):
    owner = request.body.get("organization", repo.github.user)
    full_name = f"{owner}/{repo.name}"
    created = repo.find_fork(owner) or repo.github.add_repository(full_name, parent=repo)
    return Response(202, payloads.build_repository(created))


def _build_named_ref(repo, name, sha):
    return {"name": name, "commit": {"sha": sha, "url": repo.url}}


@route("GET ~/branches")
def list_branches(repo, request):
    matches = repo.git.list_refs("refs/heads").items()
    return request.paginate_items(
        [_build_named_ref(repo, *ref) | {"protected": False} for ref in matches]
    )


@route("GET ~/tags")
def list_tags(repo, request):
    more = payloads.fill_fields("node_id zipball_url tarball_url", repo.url)
    return request.paginate_items(
        [_build_named_ref(repo, *ref) | more for ref in repo.git.list_refs("refs/tags").items()]
    )


def resolve_ref(repo, ref, status=404):
    if sha := repo.git.resolve_revision(ref):
        return sha
    if not repo.git.list_refs("refs/heads"):
        raise HttpError(409, "Git Repository is empty.")
    raise HttpError(status, f"No commit found for SHA: {ref}")


@route("GET ~/commits")
def list_commits(repo, request):
    query = request.query
    filters = [f"--{name}={query[name]}" for name in ("since", "until", "author") if name in query]
    paths = [query["path"]] if "path" in query else []
    matches = repo.git.list_commits(
        *filters, resolve_ref(repo, query.get("sha", "main")), "--", *paths
    )
    return request.paginate_items(
        matches, serialize=lambda commit: payloads.build_commit(repo, commit)
    )


@route("GET ~/commits/{ref}")
def get_commit(repo, request, ref):
    (commit,) = repo.git.list_commits("-1", resolve_ref(repo, ref, 422))
    files = repo.git.list_changed_files(commit.parents[:40] or None, commit.sha)
    stats = {key: sum(file[key] for file in files) for key in ("additions", "deletions")}
    return request.paginate_items(
        files[:3000],
        lambda page_items: (
            payloads.build_commit(repo, commit) | {"files": page_items, "stats": stats}
        ),
        lambda file: payloads.build_changed_file(repo, file),
    )


@route("GET ~/compare/{basehead}")
def compare_commits(repo, request, basehead):
    def resolve_end(name):
        owner, colon, branch = name.rpartition(":")
        return (
            repo.fetch_branch(repo.find_fork(owner), branch) if colon else resolve_ref(repo, name)
        )

    base, head = map(resolve_end, basehead.split("..."))
    ahead, behind = (
        repo.git.list_commits("--reverse", f"{base}..{head}"),
        repo.git.list_commits(f"{head}..{base}"),
    )
    (common,) = repo.git.list_commits("-1", repo.git.run_text("merge-base", base, head))
    status = ["identical", "ahead", "behind", "diverged"][bool(ahead) + 2 * bool(behind)]
    return {
        **payloads.build_urls(request.url, "html permalink diff patch"),
        **payloads.fill_fields(
            "base_commit merge_base_commit", payloads.build_commit(repo, common)
        ),
        **payloads.fill_fields("ahead_by total_commits", len(ahead)),
        "behind_by": len(behind),
        "status": status,
        "commits": [payloads.build_commit(repo, commit) for commit in ahead[-250:]],
        "files": [
            payloads.build_changed_file(repo, f)
            for f in repo.git.list_changed_files(common.sha, head)[:300]
        ],
    }
