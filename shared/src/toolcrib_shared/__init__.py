"""The public API for writing a server. Importing it does not import the MCP SDK."""

from .cancellation import CallCancelled, checkpoint, progress, run_uncancellable
from .credentials import Secret, reject_unexpanded_variable
from .data_flow import confirm_public_destination, has_private_sources, record_private_source
from .declaration import (
    App,
    Call,
    ContainerSetup,
    Effect,
    FromRoots,
    Listed,
    Media,
    Prompt,
    Resource,
    Result,
    Tool,
    prompt,
    resource,
    tool,
)
from .errors import NotFound, ReadOnlyError, ToolError, did_you_mean, find_closest_match
from .output.cursors import StaleCursorError, compute_checksum
from .output.formatting import around, clipped, count, one_line, size
from .output.pagination import Mark, More, Page, Piece, Quoted
from .output.untrusted import INVISIBLE_CHARACTERS, UNTRUSTED_TAG_OVERHEAD_CHARS, fence, reveal
from .redaction.detection import MAX_SECRET_LOOKAHEAD_CHARS
from .redaction.masking import (
    has_secret_masks,
    mask_secret_bytes,
    mask_secrets,
    restore_secrets,
    unmask_secrets,
)
from .redaction.outbound import find_secrets, prepare_upload, reject_outbound_secrets
from .redaction.urls import has_url_credentials, redact_url_credentials
from .schema import AllowEmpty, Range
from .server import Server
from .settings import Credential, Option, SettingField, Settings

__all__ = [
    "INVISIBLE_CHARACTERS",
    "MAX_SECRET_LOOKAHEAD_CHARS",
    "UNTRUSTED_TAG_OVERHEAD_CHARS",
    "AllowEmpty",
    "App",
    "Call",
    "CallCancelled",
    "ContainerSetup",
    "Credential",
    "Effect",
    "FromRoots",
    "Listed",
    "Mark",
    "Media",
    "More",
    "NotFound",
    "Option",
    "Page",
    "Piece",
    "Prompt",
    "Quoted",
    "Range",
    "ReadOnlyError",
    "Resource",
    "Result",
    "Secret",
    "Server",
    "SettingField",
    "Settings",
    "StaleCursorError",
    "Tool",
    "ToolError",
    "around",
    "checkpoint",
    "clipped",
    "compute_checksum",
    "confirm_public_destination",
    "count",
    "did_you_mean",
    "fence",
    "find_closest_match",
    "find_secrets",
    "has_private_sources",
    "has_secret_masks",
    "has_url_credentials",
    "mask_secret_bytes",
    "mask_secrets",
    "one_line",
    "prepare_upload",
    "progress",
    "prompt",
    "record_private_source",
    "redact_url_credentials",
    "reject_outbound_secrets",
    "reject_unexpanded_variable",
    "resource",
    "restore_secrets",
    "reveal",
    "run_uncancellable",
    "size",
    "tool",
    "unmask_secrets",
]
