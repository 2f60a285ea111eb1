"""Helpers for testing a server through a real MCP client. Needs the `testing` extra."""

# ruff: noqa: E402
import pytest

pytest.register_assert_rewrite(
    f"{__name__}.contract", f"{__name__}.client", f"{__name__}.sample_secrets"
)

from .client import (
    Host,
    connect,
    connect_url,
    get_text,
    spawn,
)
from .contract import (
    Contract,
    build_sample_value,
)
from .emulator import serve_emulator
from .external_tools import conda_prefix, node, npm_install
from .fake_server import FakeRequest, FakeResponse, serve_fake
from .processes import (
    STATELESS_PROTOCOL_VERSION,
    HttpServer,
    Wire,
    build_minimal_env,
    command_of,
    find_free_port,
    serve_http,
)
from .sample_secrets import (
    SAMPLE_SECRETS,
    SAMPLE_SECRETS_TEXT,
    assert_no_secret_leaks,
    find_leaked_fragments,
)

__all__ = [
    "SAMPLE_SECRETS",
    "SAMPLE_SECRETS_TEXT",
    "STATELESS_PROTOCOL_VERSION",
    "Contract",
    "FakeRequest",
    "FakeResponse",
    "Host",
    "HttpServer",
    "Wire",
    "assert_no_secret_leaks",
    "build_minimal_env",
    "build_sample_value",
    "command_of",
    "conda_prefix",
    "connect",
    "connect_url",
    "find_free_port",
    "find_leaked_fragments",
    "get_text",
    "node",
    "npm_install",
    "serve_emulator",
    "serve_fake",
    "serve_http",
    "spawn",
]
