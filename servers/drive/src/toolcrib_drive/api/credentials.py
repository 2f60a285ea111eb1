"""Access tokens from the configured credentials only.

Google's library is only asked to `refresh`, which contacts the credential's token_uri. Its default-
credential search, mTLS setup and regional lookup are never invoked.
"""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from toolcrib_shared import Secret, ToolError

from .oauth_login import (
    LOGIN_COMMAND,
    LOGIN_FORMAT,
    READ_SCOPE,
    WRITE_SCOPE,
    get_login_path,
    parse_json,
    read_json,
    require_string_fields,
)

_TOKEN_TIMEOUT_SECONDS = 20
_GRANT_FIELDS = ("refresh_token", "client_id", "client_secret", "token_uri")
_KEY_FIELDS = ("client_email", "private_key", "token_uri")


class MissingCredentialsError(ToolError):
    """No credentials are configured."""


class CredentialProvider:
    def __init__(self, file: str | None, secret: Secret, *, allow_write: bool) -> None:
        self._file, self._secret, self._allow_write = file, secret, allow_write
        self._credentials: Any = None
        self._refresh_lock = asyncio.Lock()

    async def build_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {(await self._get_valid_credentials()).token}"}

    async def require_write_scope(self) -> None:
        if WRITE_SCOPE not in (await self._get_valid_credentials()).scopes:
            self.invalidate_token()  # There may be a newer login.
        if WRITE_SCOPE not in (await self._get_valid_credentials()).scopes:
            raise ToolError(f"This login can only read. Run `{LOGIN_COMMAND} --allow-write`.")

    def invalidate_token(self) -> None:
        """Make the next request reload the credentials, so that a new login needs no restart."""
        self._credentials = None

    async def _get_valid_credentials(self) -> Any:
        try:
            async with asyncio.timeout(_TOKEN_TIMEOUT_SECONDS), self._refresh_lock:
                if not (self._credentials and self._credentials.valid):
                    self._credentials = await asyncio.to_thread(self._refresh_credentials)
                return self._credentials
        except TimeoutError:
            raise ToolError("Google's sign-in service timed out. Try again later.") from None

    def _refresh_credentials(self) -> Any:
        fields, source = self._read_configured_credentials()
        is_key = fields.get("type") == "service_account"
        credentials = (self._build_from_service_account if is_key else self._build_from_login)(
            fields, source
        )

        from google.auth.exceptions import GoogleAuthError, RefreshError
        from google.auth.transport.requests import Request

        try:
            credentials.refresh(
                partial(Request(), timeout=_TOKEN_TIMEOUT_SECONDS, allow_redirects=False)
            )
        except GoogleAuthError as error:
            reason = str(error.args[0])[:200].partition(". Please run `gcloud")[0]
            if not isinstance(error, RefreshError) or error.retryable or reason.startswith("<"):
                raise ToolError(f"Cannot reach Google's sign-in service: {reason}") from None
            if is_key:
                raise ToolError(
                    f"Google rejected the key in {source} ({reason}). Check this machine's clock, "
                    "or create a new key."
                ) from None
            raise ToolError(
                f"The login has expired or was revoked ({reason}). Sign in again: run "
                f"`{LOGIN_COMMAND}{' --allow-write' if self._allow_write else ''}`."
            ) from None
        self._secret.guard(credentials.token)
        return credentials

    def _read_configured_credentials(self) -> tuple[dict[str, Any], str]:
        if self._file is not None:
            return read_json(Path(self._file)), self._file
        if text := self._secret.get():
            return parse_json(text, self._secret.names[0]), self._secret.names[0]
        if (saved := get_login_path()).exists():
            return read_json(saved), str(saved)
        raise MissingCredentialsError(
            f"Not signed in to Google Drive. Run `{LOGIN_COMMAND}` in a terminal, with the JSON "
            "of your OAuth client, or pass a service-account key with --credentials."
        )

    def _build_from_service_account(self, key: dict[str, Any], source: str) -> Any:
        from google.oauth2.service_account import Credentials

        require_string_fields(key, source, *_KEY_FIELDS)
        self._secret.guard(key["private_key"])
        try:
            return Credentials.from_service_account_info(  # type: ignore[no-untyped-call]
                {name: key[name] for name in _KEY_FIELDS},
                scopes=[WRITE_SCOPE if self._allow_write else READ_SCOPE],
            )
        except ValueError:
            raise ToolError(f"The private_key in {source} is invalid. Create a new key.") from None

    def _build_from_login(self, login: dict[str, Any], source: str) -> Any:
        from google.oauth2.credentials import Credentials

        if login.get("format") != LOGIN_FORMAT or not isinstance(login.get("scopes"), list):
            raise ToolError(
                f"{source} is neither a service-account key nor a login that this version reads. "
                f"Run `{LOGIN_COMMAND}`."
            )
        require_string_fields(login, source, *_GRANT_FIELDS)
        self._secret.guard(login["refresh_token"])
        self._secret.guard(login["client_secret"])
        if self._allow_write and WRITE_SCOPE in login["scopes"]:
            scope = WRITE_SCOPE
        elif READ_SCOPE in login["scopes"]:
            scope = READ_SCOPE
        else:
            raise ToolError(f"This login has no read-only scope. Run `{LOGIN_COMMAND}`.")
        grant = {name: login[name] for name in _GRANT_FIELDS}
        return Credentials(None, scopes=[scope], **grant)  # type: ignore[no-untyped-call]
