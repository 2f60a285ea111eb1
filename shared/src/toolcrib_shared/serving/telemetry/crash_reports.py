"""Opt-in reporting of the server's own crashes to Sentry."""

import sys
from typing import Any

from ...declaration import ServerDeclaration
from ...errors import ToolError
from ...settings import Settings


def init_crash_reports(settings: Settings, server: ServerDeclaration[Any, Any]) -> None:
    if not (dsn := settings.crash_dsn.get()):
        return
    import sentry_sdk
    from sentry_sdk.integrations.atexit import AtexitIntegration

    try:
        sentry_sdk.init(
            dsn,
            release=f"{server.command}@{server.version}",
            default_integrations=False,
            integrations=[AtexitIntegration(lambda pending, timeout: None)],
            before_send=_strip_messages_and_locals,
        )
    except ValueError:
        raise ToolError("TOOLCRIB_SENTRY_DSN is not a valid DSN.") from None


def capture_exception(error: BaseException, settings: Settings) -> None:
    if "sentry_sdk" in sys.modules and settings.crash_dsn.redacted_values:
        sys.modules["sentry_sdk"].capture_exception(error)


def _strip_messages_and_locals(event: Any, hint: Any) -> Any:
    """Keep only exception types and frames. Messages and locals can contain user data."""
    for exception in event.get("exception", {}).get("values", []):
        exception["value"] = ""
        for frame in (exception.get("stacktrace") or {}).get("frames", []):
            frame.pop("vars", None)
    return event
