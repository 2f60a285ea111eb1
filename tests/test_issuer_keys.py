"""JWKS discovery and caching, against a fake issuer that records its requests."""

import asyncio
import http.server
import json
import threading

import pytest

from toolcrib_shared import ToolError
from toolcrib_shared.serving.http import jwks as module
from toolcrib_shared.serving.http.jwks import JwksClient

from .issuer import generate_key

KEY = generate_key("good", "ES256")
METADATA_PATHS = [
    "/.well-known/oauth-authorization-server/realms/team",
    "/.well-known/openid-configuration/realms/team",
    "/realms/team/.well-known/openid-configuration",
]


@pytest.fixture
def issuer_server():
    class IssuerHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            issuer_server.requested_paths.append(self.path)
            self.send_response(200 if self.path in issuer_server.documents else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(issuer_server.documents.get(self.path)).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), IssuerHandler) as issuer_server:
        origin = f"http://127.0.0.1:{issuer_server.server_port}"
        issuer_server.client, issuer_server.requested_paths = (
            JwksClient(f"{origin}/realms/team"),
            [],
        )
        metadata = {"issuer": issuer_server.client.url, "jwks_uri": f"{origin}/keys?p=1"}
        issuer_server.documents = {METADATA_PATHS[0]: metadata, "/keys?p=1": {"keys": [KEY]}}
        threading.Thread(target=issuer_server.serve_forever, args=[0.01]).start()
        yield issuer_server
        issuer_server.shutdown()


@pytest.mark.parametrize("metadata_path", METADATA_PATHS)
def test_metadata_is_discovered_at_each_standard_path(issuer_server, metadata_path):
    issuer_server.documents[metadata_path] = issuer_server.documents.pop(METADATA_PATHS[0])
    assert asyncio.run(issuer_server.client.get_key("good")).key_id == "good"


def test_malformed_symmetric_and_encryption_keys_are_skipped(issuer_server):
    malformed = [None, KEY | {"alg": ["ES256"]}, KEY | {"alg": "none"}, {"kty": "oct"}]
    unusable = [{"kty": "oct", "k": "c2VjcmV0" * 8}, KEY | {"kid": "other", "use": "enc"}]
    issuer_server.documents["/keys?p=1"] = {"keys": [*malformed, *unusable, KEY]}
    assert [key.key_id for key in asyncio.run(issuer_server.client.fetch_keys())] == ["good"]
    issuer_server.documents["/keys?p=1"] = {"keys": unusable}
    with pytest.raises(ToolError, match="publishes no RSA"):
        asyncio.run(issuer_server.client.fetch_keys())


def test_jwks_uri_must_use_https(issuer_server):
    # An alternative form of 127.0.0.1 that `is_loopback` does not accept.
    issuer_server.documents[METADATA_PATHS[0]]["jwks_uri"] = (
        f"http://127.1:{issuer_server.server_port}/keys?p=1"
    )
    with pytest.raises(ToolError, match="must use https"):
        asyncio.run(issuer_server.client.get_key("good"))


def test_a_burst_of_unknown_keys_is_at_most_two_fetches(issuer_server):
    async def request_unknown_keys():
        return await asyncio.gather(
            *(issuer_server.client.get_key(f"unknown-{n}") for n in range(100))
        )

    assert asyncio.run(request_unknown_keys()) == [None] * 100
    assert issuer_server.requested_paths.count("/keys?p=1") <= 2


def test_withdrawn_key_is_dropped_after_the_cache_ttl(issuer_server, monkeypatch):
    assert asyncio.run(issuer_server.client.get_key("good"))
    issuer_server.documents["/keys?p=1"] = {"keys": [KEY | {"kid": "next"}]}
    assert asyncio.run(issuer_server.client.get_key("good"))
    monkeypatch.setattr(module, "_KEY_TTL_SECONDS", 0)
    assert asyncio.run(issuer_server.client.get_key("good")) is None
