"""The OAuth browser flow and the saved login file."""

import json
from pathlib import Path
from typing import Any

from toolcrib_shared import Secret, ToolError, folders
from toolcrib_shared.addresses import secure_url
from toolcrib_shared.text import decode

READ_SCOPE = "https://www.googleapis.com/auth/drive.readonly"
WRITE_SCOPE = "https://www.googleapis.com/auth/drive"
LOGIN_FORMAT = 1
LOGIN_COMMAND = "toolcrib-drive login --client-file FILE"
_BROWSER_TIMEOUT_SECONDS = 600


def get_login_path() -> Path:
    return folders.get_app_dir("config") / "drive" / "login.json"


def read_json(path: Path) -> dict[str, Any]:
    try:
        return parse_json(decode(path.expanduser().read_bytes()) or "", str(path))
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None


def parse_json(text: str, source: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{source} is not JSON ({error}). Use the unmodified file.") from None
    if not isinstance(parsed, dict):
        raise ToolError(f"{source} does not contain a JSON object. Use the unmodified file.")
    return parsed


def require_string_fields(fields: dict[str, Any], source: str, *names: str) -> None:
    """Raise unless each field is a non-empty string. URLs receive secrets, so must be secure."""
    for name in names:
        if not (fields.get(name) and isinstance(fields[name], str)):
            raise ToolError(f"{source} has no {name}. Use the unmodified file.")
        if name.endswith("_uri"):
            secure_url(fields[name], f"{name} in {source}")


def sign_in(client_file: str, *, allow_write: bool, secret: Secret) -> list[str]:
    """Run Google's flow for installed apps, save the login and return the granted scopes."""
    client = _read_desktop_client(client_file)
    secret.guard(client["client_secret"])
    # With both, a server without --allow-write can still request a read-only token.
    scopes = [READ_SCOPE, WRITE_SCOPE] if allow_write else [READ_SCOPE]
    token = _run_browser_flow(client, scopes)
    granted = [scope for scope in scopes if scope in token.get("scope", scopes)]
    if not granted or not token.get("refresh_token"):
        raise ToolError("Google granted no offline access to Drive. Sign in again and allow it.")
    login = {
        "format": LOGIN_FORMAT,
        "type": "authorized_user",
        **{name: client[name] for name in ("client_id", "client_secret", "token_uri")},
        "refresh_token": token["refresh_token"],
        "scopes": granted,
    }
    folders.private_folder("config", "drive")
    folders.save_private(get_login_path(), json.dumps(login, indent=2).encode())
    return granted


def _read_desktop_client(path: str) -> dict[str, Any]:
    file = read_json(Path(path))
    if file.get("type") == "service_account":
        raise ToolError(f"A service account needs no login. Serve with --credentials {path}.")
    if not isinstance(client := file.get("installed"), dict):
        raise ToolError(
            f"{path} is not the file of a desktop OAuth client. In Google's console, create a "
            "client of type Desktop app and download its JSON."
        )
    require_string_fields(client, path, "client_id", "client_secret", "auth_uri", "token_uri")
    return client


def _run_browser_flow(client: dict[str, Any], scopes: list[str]) -> dict[str, Any]:
    import webbrowser

    from google_auth_oauthlib.flow import InstalledAppFlow, WSGITimeoutError
    from oauthlib.oauth2 import OAuth2Error

    try:
        has_browser = bool(webbrowser.get())
    except webbrowser.Error:
        has_browser = False
    flow = InstalledAppFlow.from_client_config({"installed": client}, scopes)
    try:
        flow.run_local_server(
            host="127.0.0.1",
            port=0,
            open_browser=has_browser,
            authorization_prompt_message="Sign in with a browser on this machine:\n{url}",
            success_message="You can close this window and go back to the terminal.",
            timeout_seconds=_BROWSER_TIMEOUT_SECONDS,
            prompt="consent",  # Otherwise only the first sign-in returns a refresh token.
        )
    except WSGITimeoutError:
        raise ToolError("The sign-in timed out. Run login again.") from None
    except (OAuth2Error, OSError) as error:
        raise ToolError(f"The sign-in failed, and nothing was saved: {error}") from None
    except Warning as scope_change:  # oauthlib raises this when the user declines a scope.
        return dict(vars(scope_change)["token"])
    return dict(flow.oauth2session.token)
