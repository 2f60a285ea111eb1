"""git's `http-backend` with basic authentication, on a loopback port."""

import base64
import os
import subprocess
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

from toolcrib_shared.testing import FakeResponse, serve_fake

USER, PASSWORD = "pusher", "remote-password"


def _handle_request(directory, request):
    expected = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    if request.headers.get("Authorization") != f"Basic {expected}":
        return FakeResponse(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
    env = os.environ | {
        "GIT_PROJECT_ROOT": str(directory),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "REMOTE_USER": USER,
        "REQUEST_METHOD": request.method,
        "PATH_INFO": request.path,
        "QUERY_STRING": urlsplit(request.target).query,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
    }
    command = ["git", "http-backend"]
    output = subprocess.run(command, input=request.body, env=env, capture_output=True).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
    headers.pop("Content-Length", None)
    return FakeResponse(int(headers.pop("Status", "200")[:3]), body, headers)


@contextmanager
def serve_repositories(directory, tls=None):
    """Serve the repositories in `directory` and yield `127.0.0.1:PORT`."""
    with serve_fake(partial(_handle_request, directory), tls=tls) as url:
        yield urlsplit(url).netloc
