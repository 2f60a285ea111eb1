"""Files, and git's own objects."""

import base64

from . import payloads
from .git import Entry
from .http import HttpError, Response, Router
from .repositories import resolve_ref

route = Router()
_MAX_INLINE_BYTES = 2**20
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
"""A commit may reference this tree, but the trees API cannot read, extend or create it."""


def _build_content(repo, entry):
    return {
        **payloads.build_urls(f"{repo.url}/contents", "git html download"),
        "_links": payloads.fill_fields("git html self", repo.url),
        "type": "dir" if entry.type == "tree" else "symlink" if entry.mode == "120000" else "file",
        "name": entry.path.rpartition("/")[2],
        "path": entry.path,
        "sha": entry.sha,
        "size": entry.size,
    }


@route("GET ~/contents/{+path}")
def get_contents(repo, request, path):
    if not (sha := repo.git.resolve_revision(request.query.get("ref", "main"))):
        raise HttpError(404, "No commit found for the ref")
    matches = (
        repo.git.list_entries(sha, paths=[path]) if path else [Entry("040000", "tree", sha, 0, "")]
    )
    if not matches:
        raise HttpError(404)
    (entry,), fields = matches, _build_content(repo, matches[0])
    if entry.type == "tree":
        children = repo.git.list_entries(sha, paths=[f"{path}/"] if path else [])[:1000]
        entries = [_build_content(repo, child) for child in children]
        return fields | {"entries": entries} if "object" in request.headers["Accept"] else entries
    if entry.type == "commit":
        return fields | {"type": "submodule", "submodule_git_url": "https://x.example/library.git"}
    if entry.mode == "120000":
        return fields | {"target": repo.git.read_blob(entry.sha).decode()}
    if entry.size > _MAX_INLINE_BYTES:
        return fields | {"encoding": "none", "content": ""}
    return fields | _encode_content(repo.git.read_blob(entry.sha))


def _encode_content(data):
    return {"encoding": "base64", "content": base64.encodebytes(data).decode()}


@route("PUT ~/contents/{+path}")
def create_first_file(repo, request, path):
    body = request.body
    assert not repo.git.list_refs("refs/heads"), "only a first commit is supported"
    sha = repo.git.commit_files(
        body["branch"], {path: base64.b64decode(body["content"])}, body["message"]
    )
    return Response(201, {"content": None, "commit": {"sha": sha}})


def _build_ref(repo, name, sha):
    target = {"type": "commit", "sha": sha, "url": repo.url}
    return {"ref": name, "node_id": "REF", "url": repo.url, "object": target}


@route("GET ~/git/ref/{+ref}")
def get_ref(repo, request, ref):
    return _build_ref(repo, f"refs/{ref}", resolve_ref(repo, f"refs/{ref}"))


@route("POST ~/git/refs")
def create_ref(repo, request):
    name, sha = request.body["ref"], request.body["sha"]
    if len(sha) != 40 or repo.git.try_run("update-ref", name, sha, "") is None:
        raise HttpError(422, "Reference already exists")
    return Response(201, _build_ref(repo, name, sha))


@route("PATCH ~/git/refs/{+ref}")
def move_ref(repo, request, ref):
    name, sha = f"refs/{ref}", request.body["sha"]
    is_fast_forward = repo.git.try_run("merge-base", "--is-ancestor", name, sha) is not None
    if not (is_fast_forward or request.body.get("force")):
        raise HttpError(422, "Update is not a fast forward")
    repo.git.run_command("update-ref", name, sha)
    return _build_ref(repo, name, sha)


@route("GET ~/git/commits/{commit_sha}")
def get_commit(repo, request, sha):
    outer = payloads.build_commit(repo, *repo.git.list_commits("-1", sha))
    unsigned = {"verified": False, "reason": "unsigned"}
    verification = unsigned | payloads.fill_fields("signature payload verified_at", None)
    return outer | outer.pop("commit") | {"verification": verification}


@route("POST ~/git/commits")
def create_commit(repo, request):
    body = request.body
    sha = repo.git.write_commit(body["tree"], body["message"], *body["parents"])
    return Response(201, get_commit(repo, request, sha))


@route("GET ~/git/trees/{tree_sha}")
def get_tree(repo, request, name):
    if (sha := repo.git.resolve_revision(name, "tree")) in (None, _EMPTY_TREE):
        raise HttpError(404)
    entries = repo.git.list_entries(sha, *(["-rt"] if "recursive" in request.query else []))
    return {"sha": sha, "truncated": False, "tree": [entry._asdict() for entry in entries]}


@route("POST ~/git/trees")
def create_tree(repo, request):
    if not repo.can_push:
        raise HttpError(403, "Resource not accessible by personal access token")
    base, entries = request.body.get("base_tree"), {}
    if base == _EMPTY_TREE:
        raise HttpError(404)
    for entry in request.body["tree"]:
        path = entry["path"]
        if ("sha" in entry) == ("content" in entry):
            raise HttpError(422, "Must supply either tree.sha or tree.content")
        sha = repo.git.write_blob(entry["content"].encode()) if "content" in entry else entry["sha"]
        if sha is None and not repo.git.list_entries(base, paths=[path]):
            raise HttpError(422, "GitRPC::BadObjectState")
        entries[path] = sha and (entry["mode"], sha)
    return Response(201, get_tree(repo, request, repo.git.write_tree(base, entries)))


@route("GET ~/git/blobs/{file_sha}")
def get_blob(repo, request, sha):
    data = repo.git.read_blob(sha)
    if "raw" in request.headers["Accept"]:
        return data
    return {"sha": sha, "node_id": sha, "url": request.url, "size": len(data)} | _encode_content(
        data
    )


@route("POST ~/git/blobs")
def create_blob(repo, request):
    assert request.body["encoding"] == "base64"
    sha = repo.git.write_blob(base64.b64decode(request.body["content"]))
    return Response(201, {"sha": sha, "url": request.url})
