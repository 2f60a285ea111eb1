"""An OAuth 2.1 resource server: metadata, challenges and token verification."""

import time
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import jwt
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...declaration import Effect
from ...errors import ToolError
from ..principal import Principal
from ..runtime import Runtime
from .error_responses import build_error_response
from .jwks import JwksClient

_METADATA_PATH = "/.well-known/oauth-protected-resource"
_CLOCK_SKEW_SECONDS = 30
_MAX_CACHED_TOKENS = 256


class ResourceServer:
    def __init__(self, runtime: Runtime, issuer: str, url: str) -> None:
        self._runtime, self._issuer, self._url = runtime, JwksClient(issuer), url
        self._audience = runtime.settings.oauth_audience or url
        parts = urlsplit(url)
        self._metadata_url = parts._replace(path=_METADATA_PATH + parts.path)
        writes = any(tool.effect is not Effect.READ for _, tool in runtime.tools.values())
        settings = runtime.settings
        self._read_scope, self._write_scope = settings.oauth_read_scope, settings.oauth_write_scope
        checked_scopes = [self._read_scope, self._write_scope] if writes else [self._read_scope]
        # Entra ID is asked for `api://APP/name` and issues a token with `name`.
        self._scopes = list(dict.fromkeys(settings.oauth_advertised_scope or checked_scopes))
        self._get_key_id = lru_cache(_MAX_CACHED_TOKENS)(_parse_key_id)
        self._get_claims = lru_cache(_MAX_CACHED_TOKENS)(self._decode_token)

    def build_public_documents(self) -> dict[str, Response]:
        """Map each well-known path to the RFC 9728 metadata."""
        metadata = {
            "resource": self._url,
            "resource_name": self._runtime.server.command,
            "authorization_servers": [self._issuer.url],
            "scopes_supported": self._scopes,
            "bearer_methods_supported": ["header"],
        }
        return dict.fromkeys([_METADATA_PATH, self._metadata_url.path], JSONResponse(metadata))

    async def authenticate_request(
        self, request: Request, token: str | None
    ) -> Principal | Response:
        if token is None:
            return self._build_challenge(
                401, f"Sign in at {self._issuer.url} and send its access token."
            )
        try:
            claims = await self._verify_token(token)
            name = _get_subject(claims)
        except jwt.PyJWTError as error:
            return self._build_challenge(401, f"The token is not valid: {error}.", "invalid_token")
        except ToolError:
            return build_error_response(
                503, "Cannot fetch the issuer's keys. Retry later.", retry_after=5
            )
        scopes = _get_scopes(claims)
        if self._read_scope not in scopes and self._write_scope not in scopes:
            return self._build_scope_error(self._read_scope)
        caller = Principal(name, is_account=True, can_write=self._write_scope in scopes)
        # A client requests more scopes only after a 403. `call_tool` also checks the body's name.
        _, tool = self._runtime.tools.get(request.headers.get("mcp-name", ""), (None, None))
        if tool and request.headers.get("mcp-method") == "tools/call" and not caller.can_call(tool):
            return self._build_scope_error(self._write_scope)
        # The SDK uses this to bind an HTTP+SSE session to the account that opened it.
        request.scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=name, scopes=[]))
        return caller

    async def _verify_token(self, token: str) -> dict[str, Any]:
        key = await self._issuer.get_key(self._get_key_id(token))
        if key is None:
            raise jwt.InvalidTokenError("The issuer has no such signing key")
        return self._get_claims(token, key, int(time.time()))

    def _decode_token(self, token: str, key: jwt.PyJWK, second: int) -> dict[str, Any]:
        """Verify `token`. `second` is part of the cache key, so a cached result expires in 1 s."""
        return jwt.decode(
            token,
            key,
            algorithms=[key.algorithm_name],
            issuer=self._issuer.url,
            audience=self._audience,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp"]},
        )

    def _build_scope_error(self, scope: str) -> Response:
        return self._build_challenge(
            403, f"The token lacks the scope {scope}.", "insufficient_scope"
        )

    def _build_challenge(self, status: int, message: str, error: str | None = None) -> Response:
        fields = {
            "error": error,
            "scope": " ".join(self._scopes),
            "resource_metadata": self._metadata_url.geturl(),
        }
        challenge = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
        return build_error_response(status, message, challenge=challenge)


def _parse_key_id(token: str) -> str | None:
    return jwt.get_unverified_header(token).get("kid")


def _get_subject(claims: dict[str, Any]) -> str:
    """Return `sub`, or `client_id` for a client credentials token that has no subject."""
    if name := claims.get("sub") or claims.get("client_id"):
        return str(name)
    raise jwt.MissingRequiredClaimError("sub")


def _get_scopes(claims: dict[str, Any]) -> list[Any]:
    """Return the granted scopes from `scope` (RFC 9068) or `scp`, as a string or a list.

    An Entra ID application token has neither, and lists its permissions in `roles`.
    """
    granted = claims.get("scope") or claims.get("scp") or claims.get("roles") or ""
    return granted if isinstance(granted, list) else str(granted).split()
