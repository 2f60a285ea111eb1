"""HTTP authentication and request admission."""

import hmac
import secrets
import sys
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import Response

from ...addresses import is_loopback
from ...errors import ToolError
from ...settings import Settings
from ..principal import Principal
from ..runtime import MAX_REQUEST_BYTES, REQUEST_TOO_LARGE_MESSAGE, Runtime
from .error_responses import build_error_response
from .rate_limit import RateLimiter

if TYPE_CHECKING:
    from .oauth import ResourceServer


class StaticTokenVerifier:
    """Verifies one shared bearer token. Callers are identified by IP address."""

    def __init__(self, settings: Settings) -> None:
        self._token = _resolve_bearer_token(settings)

    def build_public_documents(self) -> dict[str, Response]:
        return {}

    async def authenticate_request(
        self, request: Request, token: str | None
    ) -> Principal | Response:
        if self._token and not hmac.compare_digest((token or "").encode(), self._token.encode()):
            message = "Send the server's token as `Authorization: Bearer TOKEN`."
            return build_error_response(401, message, challenge='realm="mcp"')
        return Principal(request.client.host if request.client else "unknown")


class HttpAuthenticator:
    def __init__(self, runtime: Runtime, path: str) -> None:
        """Protect the MCP endpoint at `path`."""
        self._settings = settings = runtime.settings
        self._rate_limit = RateLimiter(settings.rate_limit)
        self._host_validator = TransportSecurityMiddleware(_build_host_allowlist(settings))
        self._verifier = _build_verifier(runtime, path)
        self._documents = self._verifier.build_public_documents()

    async def intercept_request(self, request: Request, path: str) -> Response | None:
        """Return an error or a public document. Otherwise store the principal in the scope."""
        if response := await self._host_validator.validate_request(request) or self._documents.get(
            path
        ):
            return response
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else None
        caller = await self._verifier.authenticate_request(request, bearer)
        if isinstance(caller, Response):
            return caller
        if not self._rate_limit.try_acquire(caller.name):
            message = f"Rate limit of {self._settings.rate_limit} requests per second exceeded."
            return build_error_response(429, message, retry_after=1)
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return build_error_response(413, REQUEST_TOO_LARGE_MESSAGE)
        request.scope["principal"] = caller
        return None


def _build_verifier(runtime: Runtime, path: str) -> "ResourceServer | StaticTokenVerifier":
    settings = runtime.settings
    if not (settings.oauth_issuer and settings.public_url):
        return StaticTokenVerifier(settings)
    from .oauth import ResourceServer

    url = settings.public_url.rstrip("/")
    return ResourceServer(runtime, settings.oauth_issuer, url if urlsplit(url).path else url + path)


def _resolve_bearer_token(settings: Settings) -> str | None:
    if settings.no_auth:
        if not is_loopback(settings.host):
            raise ToolError(f"--no-auth is for loopback only, and --host is {settings.host}.")
        return None
    if token := settings.auth_token.get():
        return token
    token = settings.auth_token.guard(secrets.token_urlsafe(32))
    print(f"Bearer token (set TOOLCRIB_AUTH_TOKEN to choose it): {token}", file=sys.stderr)
    return token


def format_url_host(host: str) -> str:
    """Enclose an IPv6 address in brackets."""
    return f"[{host}]" if ":" in host else host


def list_allowed_hosts(settings: Settings) -> set[str]:
    public = urlsplit(settings.public_url or "").hostname
    server_names = {"localhost", "127.0.0.1", "::1", settings.host, public} - {"0.0.0.0", "::"}
    return {*map(format_url_host, filter(None, server_names)), *settings.allowed_host}


def _build_host_allowlist(settings: Settings) -> TransportSecuritySettings:
    names = list_allowed_hosts(settings)
    hosts = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
