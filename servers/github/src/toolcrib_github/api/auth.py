"""Access tokens: a static token, a GitHub App installation token, or the token of `gh`."""

import asyncio
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from toolcrib_shared import Secret, ToolError
from toolcrib_shared.text import decode

from .base_urls import get_web_host

_SETUP_HINT = (
    "Set GITHUB_PERSONAL_ACCESS_TOKEN where this server starts, or run `gh auth login`, "
    "or set GITHUB_APP_ID, GITHUB_APP_INSTALLATION_ID and GITHUB_APP_PRIVATE_KEY."
)
_GH_TOKEN_TTL_SECONDS = 300
"""A token from `gh` is fetched again after this time, so that a new login takes effect."""
_RENEWAL_MARGIN_SECONDS = 120
_AUTH_TIMEOUT_SECONDS = 10


class AppCredentials(NamedTuple):
    id: str | None
    installation: int
    key: Secret
    key_path: str | None

    @property
    def is_configured(self) -> bool:
        return bool(self.id or self.installation)


class TokenProvider:
    def __init__(
        self, rest: str, static_token: Secret, app: AppCredentials, environ: Mapping[str, str]
    ) -> None:
        self._rest, self._static_token, self._app = rest, static_token, app
        self._environ, self._lock = environ, asyncio.Lock()
        self._cached_token, self._expires_at = "", 0.0

    def require_credentials(self) -> None:
        if not (
            self._static_token.get() or self._app.is_configured or _find_logged_in_gh(self._environ)
        ):
            raise ToolError(f"There is no GitHub token. {_SETUP_HINT}")

    async def get_token(self) -> str:
        if token := self._static_token.get():
            return token
        async with self._lock:
            if time.time() >= self._expires_at:
                fetch_token = (
                    self._fetch_app_token if self._app.is_configured else self._fetch_gh_token
                )
                token, self._expires_at = await asyncio.to_thread(fetch_token)
                self._cached_token = self._static_token.guard(token)
            return self._cached_token

    def invalidate_token(self) -> None:
        """Discard the cached token after HTTP 401, so that the next call fetches another."""
        self._expires_at = 0.0

    def _fetch_gh_token(self) -> tuple[str, float]:
        if not (gh := _find_logged_in_gh(self._environ)):
            raise ToolError(f"There is no GitHub token. {_SETUP_HINT}")
        host = get_web_host(self._rest)
        try:
            process = subprocess.run(
                [gh, "auth", "token", "--hostname", host],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                env=dict(self._environ),
                timeout=_AUTH_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ToolError(f"`gh auth token` timed out. {_SETUP_HINT}") from None
        if process.returncode or not process.stdout.strip():
            raise ToolError(f"`gh` has no token for {host}. {_SETUP_HINT}")
        return process.stdout.strip(), time.time() + _GH_TOKEN_TTL_SECONDS

    def _fetch_app_token(self) -> tuple[str, float]:
        import github
        import jwt

        app = self._app
        key = (
            decode(Path(app.key_path).expanduser().read_bytes()) if app.key_path else app.key.get()
        )
        if not (app.id and app.installation and key):
            raise ToolError(f"The GitHub App's settings are incomplete. {_SETUP_HINT}")
        try:
            # A key in a single-line environment variable often has escaped newlines.
            signer = jwt.Key.load(key.replace("\\n", "\n"), "RS256")
            auth = github.Auth.AppAuth(app.id, sign_func=partial(jwt.encode, key=signer))
            with github.GithubIntegration(
                auth=auth, base_url=self._rest, retry=None, timeout=_AUTH_TIMEOUT_SECONDS
            ) as integration:
                access = integration.get_access_token(app.installation)
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise ToolError("The GitHub App's key is not an RSA private key in PEM form.") from None
        except github.GithubException as error:
            raise ToolError(
                f"GitHub did not issue an App token (HTTP {error.status}). Check GITHUB_APP_ID, "
                "GITHUB_APP_INSTALLATION_ID, the key, and this machine's clock."
            ) from None
        except OSError:
            raise ToolError(f"Cannot reach GitHub at {self._rest} for the App's token.") from None
        return access.token, access.expires_at.timestamp() - _RENEWAL_MARGIN_SECONDS


def _find_logged_in_gh(environ: Mapping[str, str]) -> str | None:
    """Return the path of `gh` if it has a login, so that it is never run otherwise."""
    if directory := environ.get("GH_CONFIG_DIR"):
        config = Path(directory)
    elif directory := environ.get("XDG_CONFIG_HOME"):
        config = Path(directory, "gh")
    elif os.name == "nt" and (directory := environ.get("APPDATA")):
        config = Path(directory, "GitHub CLI")
    else:
        config = Path.home() / ".config" / "gh"
    return shutil.which("gh") if (config / "hosts.yml").exists() else None
