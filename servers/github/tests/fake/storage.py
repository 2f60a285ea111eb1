"""The second origin: git's smart HTTP, and the signed links from which logs are downloaded."""

import gzip
import re

from toolcrib_shared.testing import FakeResponse

_GIT = re.compile(r"/([^/]+/[^/]+)\.git/(info/refs\?service=)?git-(upload-pack|receive-pack)")


def serve_storage(github, request):
    if log := re.fullmatch(r"/logs/(\d+)\?signature=\w+", request.target):
        github.downloads.append(request.headers)
        return FakeResponse(200, github.logs[int(log[1])], {"Content-Type": "text/plain"})
    match = _GIT.fullmatch(request.target)
    if not (repo := match and github.repositories.get(match[1].lower())):
        return FakeResponse(404)
    service, body = match[3], request.body
    if match[2]:
        banner = f"# service=git-{service}\n"
        refs = repo.git.run_command(service, "--stateless-rpc", "--advertise-refs", ".")
        kind, payload = "advertisement", f"{len(banner) + 4:04x}{banner}0000".encode() + refs
    else:
        body = gzip.decompress(body) if request.headers.get("Content-Encoding") == "gzip" else body
        kind, payload = "result", repo.git.run_command(service, "--stateless-rpc", ".", input=body)
    return FakeResponse(200, payload, {"Content-Type": f"application/x-git-{service}-{kind}"})
