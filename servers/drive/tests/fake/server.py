"""The fake's HTTP layer: the Drive API, the token endpoint and export links.

A request that violates the discovery document gets HTTP 400 and is recorded in `violations`.
"""

import json
import re
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from toolcrib_shared.testing import FakeResponse, serve_fake

from . import discovery
from .discovery import METHODS, InvalidRequestError
from .store import ApiError, DriveStore

READ_SCOPE = "https://www.googleapis.com/auth/drive.readonly"
WRITE_SCOPE = "https://www.googleapis.com/auth/drive"
DROP_CONNECTION, DROP_AFTER_WRITE, TRUNCATE_BODY = "drop", "drop after write", "truncate"


class FakeDrive(DriveStore):
    def __init__(self):
        super().__init__()
        self.url, self.requests, self.violations = "", [], []
        self.faults = defaultdict(list)
        """The faults for each method's next calls: an ApiError, a drop mode, a function or None."""
        self.grants, self.tokens, self.token_requests = {}, {}, []
        self.token_lifetime_seconds, self.latency_seconds, self.public_key = 3600, 0, None
        self.in_flight = self.max_in_flight = 0
        self.lock = threading.Lock()

    def write_login(self, path, scopes=(READ_SCOPE, WRITE_SCOPE)):
        """Write a login that this fake accepts, and return the server's arguments for it."""
        refresh_token = f"1//refresh-token-{len(self.grants)}"
        self.grants[refresh_token] = set(scopes)
        client = {"client_id": "client", "client_secret": "client-secret-value"}
        login = {"format": 1, "refresh_token": refresh_token, "token_uri": f"{self.url}/token"}
        path.write_text(json.dumps(login | client | {"scopes": list(scopes)}))
        return ["--api-url", self.url, "--credentials", path]

    def list_requests(self, name):
        return [request for called, request in self.requests if called == name]

    def issue_token(self, form):
        from google.auth import jwt

        self.token_requests.append(form)
        if "assertion" in form:
            audience = "https://oauth2.googleapis.com/token"
            try:
                scope = jwt.decode(form["assertion"], self.public_key, audience=audience)["scope"]
            except ValueError:
                return 400, {"error": "invalid_grant", "error_description": "Invalid signature."}
        elif form["refresh_token"] not in self.grants:
            return 400, {"error": "invalid_grant", "error_description": "Token has been revoked."}
        elif (scope := form["scope"]) not in self.grants[form["refresh_token"]]:
            return 400, {"error": "invalid_scope"}
        token = f"ya29.access-token-{len(self.token_requests)}"
        self.tokens[token] = scope
        return 200, {
            "access_token": token,
            "expires_in": self.token_lifetime_seconds,
            "scope": scope,
        }

    def get_token_scope(self, headers):
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.tokens:
            raise ApiError(401, "authError", "Invalid Credentials")
        return self.tokens[token]

    def parse_request(self, http_method, url, headers, body):
        name, path_parameters = discovery.match_route(http_method, url.path)
        method = METHODS[name]
        request = discovery.parse_parameters(name, dict(parse_qsl(url.query)) | path_parameters)
        request["keys"] = headers.get("X-Goog-Drive-Resource-Keys", "").split(",")
        last_byte = re.fullmatch(r"bytes=0-(\d+)", headers.get("Range", ""))
        request |= {"range_end": last_byte and int(last_byte[1]) + 1}
        request |= {"upload": b"", "upload_type": None}
        if url.path.startswith("/upload") != (request.get("uploadType") == "multipart"):
            raise InvalidRequestError("an upload has its own path")
        if "uploadType" in request:
            (_, body), (request["upload_type"], request["upload"]) = _iter_multipart(headers, body)
        if "request" in method:
            request["body"] = json.loads(body)
            discovery.check_value(request["body"], method["request"], is_input=True)
        self.requests.append((name, request))
        if self.get_token_scope(headers) not in method["scopes"]:
            raise ApiError(403, "insufficientPermissions", "Insufficient authentication scopes.")
        return name, request

    def call_method(self, name, request):
        result = getattr(self, "_".join(reversed(name.split("."))))(request)
        if isinstance(result, bytes):
            return result
        schema = METHODS[name]["response"]
        result = discovery.apply_mask(result, discovery.parse_mask(request["fields"], schema))
        discovery.check_value(result, schema)
        return result

    def handle_http(self, http):
        url = urlsplit(http.target)
        try:
            if url.path == "/token":
                with self.lock:
                    return FakeResponse(*self.issue_token(dict(parse_qsl(http.body.decode()))))
            if document := discovery.EDITOR_DOCUMENTS.get(url.path.rpartition("/")[0]):
                return self._handle_editor_api(document, http)
            if url.path.startswith("/links/"):
                return self._handle_export_link(url, http.headers)
            return self._handle_api(*self.parse_request(http.method, url, http.headers, http.body))
        except ApiError as error:
            return FakeResponse(error.status, error.body)
        except Exception as error:
            self.violations.append(f"{http.method} {http.target}: {error!r}")
            return FakeResponse(400, ApiError(400, "invalid", repr(error)).body)

    def _handle_editor_api(self, document, http):
        (resource,) = document["resources"].values()
        method, file_id = resource["methods"]["get"], http.path.rpartition("/")[2]
        self.requests.append((method["id"], http.query))
        assert self.get_token_scope(http.headers) in method["scopes"]
        assert http.query.keys() <= {*method["parameters"], *document["parameters"]}
        mask = discovery.parse_mask(http.query["fields"], method["response"], document)
        if file_id not in self.editor_files:
            raise ApiError(403, "accessNotConfigured")
        return FakeResponse(200, discovery.apply_mask(self.editor_files[file_id], mask))

    def _handle_export_link(self, url, headers):
        self.requests.append(("link", {"authorization": headers.get("Authorization")}))
        if url.path == "/links/sign-in":
            return FakeResponse(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
        if url.path == "/links/signed":
            return FakeResponse(200, self.contents[url.query])
        self.get_token_scope(headers)
        return FakeResponse(307, b"", {"Location": dict(parse_qsl(url.query))["to"]})

    def _handle_api(self, name, request):
        with self.lock:
            fault = self.faults[name].pop(0) if self.faults[name] else None
            self.in_flight += 1
            self.max_in_flight = max(self.max_in_flight, self.in_flight)
        time.sleep(self.latency_seconds)
        if callable(fault):
            fault()
        with self.lock:
            self.in_flight -= 1
            if isinstance(fault, ApiError):
                raise fault
            result = None if fault == DROP_CONNECTION else self.call_method(name, request)
        if fault == TRUNCATE_BODY:
            first_half = iter([result[: len(result) // 2]])
            return FakeResponse(200, first_half, {"Content-Length": str(len(result))})
        if fault in (DROP_CONNECTION, DROP_AFTER_WRITE):
            return None
        return FakeResponse(206 if request["range_end"] else 200, result)


def _iter_multipart(headers, body):
    boundary = re.search('boundary="(.+)"', headers["Content-Type"])[1].encode()
    for part in (b"\n" + body).split(b"\n--" + boundary)[1:-1]:
        head, _, content = part.partition(b"\n\n")
        yield re.search(rb"Content-Type: (\S+)", head)[1].decode(), content


@contextmanager
def serve_fake_drive():
    fake = FakeDrive()
    with serve_fake(fake.handle_http) as fake.url:
        yield fake
