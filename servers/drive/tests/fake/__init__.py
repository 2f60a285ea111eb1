"""A strict fake of Google Drive on loopback, validated against Google's discovery document."""

from .server import (
    DROP_AFTER_WRITE,
    DROP_CONNECTION,
    READ_SCOPE,
    TRUNCATE_BODY,
    WRITE_SCOPE,
    FakeDrive,
    serve_fake_drive,
)
from .store import ApiError

__all__ = [
    "DROP_AFTER_WRITE",
    "DROP_CONNECTION",
    "READ_SCOPE",
    "TRUNCATE_BODY",
    "WRITE_SCOPE",
    "ApiError",
    "FakeDrive",
    "serve_fake_drive",
]
