"""A server as an OAuth resource server, between the SDK's client and oidc-provider."""

import base64
import hmac
import json
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from mcp.client.oauth import BrowserAuth, ClientCredentialsAuth, ServerSettings
from shared.tests.example_server import COMMAND as EXAMPLE_COMMAND

from toolcrib_shared.testing import connect_url, find_free_port, serve_http

from .http_helpers import (
    LEGACY,
    build_request,
    call_tool,
    parse_message,
    post_request,
    read_audit_field,
)
from .issuer import READ, WRITE, build_sign_in_callback, generate_key, run_issuer, sign_token

KEY, CURVE_KEY = generate_key("first"), generate_key("curve", "ES256")
PUT = {"name": "new", "text": "stored"}


@contextmanager
def run_protected_server(issuer, *flags, **options):
    """Yield a server and `create_token(**claims)`, which signs a valid token by default."""
    port = find_free_port()
    flags = ["--oauth-issuer", issuer, "--public-url", f"http://127.0.0.1:{port}", *flags]
    with serve_http(EXAMPLE_COMMAND, *flags, port=port, **options) as running:

        def create_token(key=KEY, **claims):
            return sign_token(key, **{"iss": issuer, "aud": running.url} | claims)

        yield SimpleNamespace(**running._asdict(), create_token=create_token)


@pytest.fixture(scope="module")
def issuer():
    with run_issuer(url := f"http://127.0.0.1:{find_free_port()}", KEY, CURVE_KEY):
        yield url


@pytest.fixture(scope="module")
def server(issuer, tmp_path_factory):
    audit = tmp_path_factory.mktemp("oauth") / "audit"
    env = {"TOOLCRIB_AUTH_TOKEN": "the-shared-token"}
    with run_protected_server(issuer, "--audit-log", audit, env=env) as server:
        server.audit = audit
        yield server


def test_unauthenticated_request_receives_the_metadata_url(server, issuer):
    response = post_request(server.url)
    metadata_url = server.url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
    challenge = f'Bearer scope="{READ} {WRITE}", resource_metadata="{metadata_url}"'
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, challenge)
    metadata = httpx.get(metadata_url).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (server.url, [issuer])
    assert httpx.get(metadata_url.removesuffix("/mcp")).json() == metadata


@pytest.mark.parametrize("legacy", [False, True])
def test_user_signs_in_writes_and_appears_in_the_audit_log(server, legacy):
    auth = BrowserAuth("tests", open_url=build_sign_in_callback("editor"))
    with connect_url(server.url, auth=auth, legacy=legacy) as host:
        assert {"echo", "put", "remove"} <= host.tools().keys()
        assert host.call("put", **PUT) == "stored"
    assert read_audit_field(server.audit, "caller")[-1] == "editor"


def test_write_with_a_read_token_triggers_scope_step_up(server):
    sign_ins = []

    async def open_url(url):
        sign_ins.append(url)
        await build_sign_in_callback("reader")(url)

    settings = {server.url: ServerSettings(scopes=[READ])}
    auth = BrowserAuth("tests", open_url=open_url, server_settings=settings)
    with connect_url(server.url, auth=auth) as host:
        assert "put" not in host.tools() and len(sign_ins) == 1
        assert host.call("put", **PUT) == "stored" and len(sign_ins) == 2


def test_client_credentials_with_read_scope_allow_only_read_tools(server, issuer):
    client = {"client_id": "nightly-job", "client_secret": "nightly-job-secret"}
    auth = ClientCredentialsAuth(server.url, issuer=issuer, scopes=[READ], **client)
    with connect_url(server.url, auth=auth, legacy=True) as host:
        assert all(tool.annotations.read_only_hint for tool in host.tools().values())
        assert host.call("echo", text="hi") == "hi"
        assert f"lacks the scope {WRITE}" in host.refusal("remove", name="item001")
        assert host.run(host.client.read_resource, "example:///item001").contents[0].text == "text"
    assert read_audit_field(server.audit, "caller")[-3:] == ["nightly-job"] * 3


def test_mismatched_mcp_name_header_does_not_grant_write_access(server):
    options = {
        "token": server.create_token(),
        "headers": {"Mcp-Name": "echo", "Mcp-Method": "tools/call"},
    }
    assert call_tool(server.url, "put", PUT, **options).status_code == 400
    assert parse_message(call_tool(server.url, "put", PUT, revision=LEGACY, **options))["result"][
        "isError"
    ]


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"scope": WRITE}, 200),
        ({"scope": None, "scp": [READ, WRITE]}, 200),
        ({"scope": WRITE, "key": CURVE_KEY}, 200),
        ({"scope": WRITE, "sub": None, "client_id": "nightly-job"}, 200),
        ({"scope": READ}, 403),
        ({"scope": f"openid not-{WRITE}"}, 403),
        ({"scope": None}, 403),
    ],
)
def test_writing_needs_the_write_scope(server, claims, status):
    response = call_tool(server.url, "put", PUT, token=server.create_token(**claims))
    assert response.status_code == status
    assert status == 200 or 'error="insufficient_scope"' in response.headers["WWW-Authenticate"]


def encode_base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def replace_header(token, **header):
    return ".".join([encode_base64url(json.dumps(header).encode()), token.split(".")[1]])


def sign_with_public_key(token):
    public = jwt.PyJWK(KEY).key.public_key()
    secret = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    unsigned = replace_header(token, alg="HS256", kid=KEY["kid"])
    return f"{unsigned}.{encode_base64url(hmac.digest(secret, unsigned.encode(), 'sha256'))}"


INVALID_TOKENS = {
    "expired": lambda create_token: create_token(exp=int(time.time()) - 120),
    "never expiring": lambda create_token: create_token(exp=None),
    "not valid yet": lambda create_token: create_token(nbf=int(time.time()) + 300),
    "for another server": lambda create_token: create_token(aud="https://other.example/mcp"),
    "for no server": lambda create_token: create_token(aud=None),
    "from another issuer": lambda create_token: create_token(iss="https://other.example"),
    "from no issuer": lambda create_token: create_token(iss=None),
    "without a subject": lambda create_token: create_token(sub=None),
    "signed by another key with the same id": lambda create_token: create_token(
        generate_key(KEY["kid"])
    ),
    "signed by an unknown key": lambda create_token: create_token(generate_key("unknown")),
    "of another key's algorithm": lambda create_token: create_token(
        CURVE_KEY | {"kid": KEY["kid"]}
    ),
    "altered": lambda create_token: (
        f"{create_token(scope=WRITE).rpartition('.')[0]}.{create_token().split('.')[2]}"
    ),
    "unsigned": lambda create_token: (
        replace_header(create_token(), alg="none", kid=KEY["kid"]) + "."
    ),
    "with a list for its algorithm": lambda t: replace_header(t(), alg=[], kid=KEY["kid"]) + ".",
    "signed with the public key": lambda create_token: sign_with_public_key(create_token()),
    "the shared token": lambda token: "the-shared-token",
}


@pytest.mark.parametrize("kind", INVALID_TOKENS)
def test_invalid_token_is_rejected(server, kind):
    assert post_request(server.url, token=server.create_token()).status_code == 200
    response = post_request(server.url, token=(bad := INVALID_TOKENS[kind](server.create_token)))
    assert (
        response.status_code == 401
        and 'error="invalid_token"' in response.headers["WWW-Authenticate"]
    )
    assert bad not in response.text + server.log.read_text()


def test_cached_token_is_rejected_after_expiry(server):
    token = server.create_token(exp=int(time.time()) - 27)  # Clocks may differ by 30 s.
    while (response := post_request(server.url, token=token)).status_code == 200:
        time.sleep(0.2)
    assert response.status_code == 401 and "expired" in response.text


def test_confirmation_is_bound_to_the_requesting_account(server):
    def call_remove(account, **answer):
        params = {"name": "remove", "arguments": {"name": "item002"}, **answer}
        options = {"token": server.create_token(sub=account, scope=WRITE)}
        options["capabilities"] = {"elicitation": {}}
        return parse_message(post_request(server.url, "tools/call", params, **options))

    asked = call_remove("editor")["result"]
    yes = {key: {"action": "accept"} for key in asked["inputRequests"]}
    answer = {"requestState": asked["requestState"], "inputResponses": yes}
    assert call_remove("intern", **answer)["error"]["code"] == -32602
    assert call_remove("editor", **answer)["result"]["content"][0]["text"] == "removed"


def test_sse_session_is_bound_to_the_account_that_opened_it(issuer):
    with run_protected_server(issuer, transport="sse") as server:
        headers, ping = build_request("ping", token=server.create_token(), revision=LEGACY)
        other, _ = build_request("ping", token=server.create_token(sub="intern"), revision=LEGACY)
        with httpx.stream("GET", server.url, headers=headers) as events:
            lines = events.iter_lines()
            path = next(line for line in lines if line.startswith("data: ")).removeprefix("data: ")
            url = server.url.replace("/sse", path)
            assert httpx.post(url, content=ping, headers=other).status_code == 404
            assert httpx.post(url, content=ping, headers=headers).status_code == 202


def test_rate_limit_is_per_account_with_a_custom_audience(issuer):
    with run_protected_server(issuer, "--rate-limit", "1", "--oauth-audience", "files") as server:
        assert post_request(server.url, token=server.create_token()).status_code == 401
        busy, other = (
            server.create_token(aud=["files", "mail"]),
            server.create_token(aud="files", sub="intern"),
        )
        assert {post_request(server.url, token=busy).status_code for _ in range(30)} == {200, 429}
        assert post_request(server.url, token=other).status_code == 200


def test_key_cache_survives_an_outage_and_picks_up_a_rotation():
    issuer, second = f"http://127.0.0.1:{find_free_port()}", generate_key("second")
    with run_protected_server(issuer) as server:

        def get_status(key):
            return post_request(server.url, token=server.create_token(key)).status_code

        assert get_status(KEY) == 503
        with run_issuer(issuer, KEY):
            assert (get_status(KEY), get_status(second)) == (200, 401)
        assert (get_status(second), get_status(KEY)) == (503, 200)
        with run_issuer(issuer, second):
            assert (get_status(second), get_status(KEY)) == (200, 401)
        assert f"Cannot get the keys of {issuer}" in server.log.read_text()


def test_check_fetches_the_keys_and_reports_an_issuer_mismatch(issuer):
    def run_check(url):
        flags = ["--check", "--oauth-issuer", url, "--public-url", "https://team.example"]
        return subprocess.run(
            [*EXAMPLE_COMMAND, *flags], capture_output=True, text=True, timeout=60
        )

    assert f"OAuth: {issuer} publishes 2 signing keys." in run_check(issuer).stdout
    assert f"its issuer value is {issuer}. Pass exactly that" in run_check(issuer + "/").stderr


def test_advertised_and_checked_scopes_can_differ_as_entra_id_requires(issuer):
    flags = ["--oauth-read-scope", "Files.Read", "--oauth-write-scope", "Files.Write"]
    flags += ["--oauth-advertised-scope", "api://app/Files.Read,api://app/Files.Write"]
    with run_protected_server(issuer, *flags) as server:
        challenge = post_request(server.url).headers["WWW-Authenticate"]
        assert 'scope="api://app/Files.Read api://app/Files.Write"' in challenge
        metadata = httpx.get(challenge.rpartition('resource_metadata="')[2].rstrip('"')).json()
        assert metadata["scopes_supported"] == ["api://app/Files.Read", "api://app/Files.Write"]
        for claims, status in [
            ({"scp": "Files.Read Files.Write"}, 200),
            ({"roles": ["Files.Write"]}, 200),
            ({"scp": "Files.Read", "roles": ["Files.Write"]}, 403),
            ({"scp": WRITE}, 403),
        ]:
            token = server.create_token(scope=None, **claims)
            assert call_tool(server.url, "put", PUT, token=token).status_code == status
