"""`toolcrib --version`."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from toolcrib_shared import ToolError

from ..scaffold.source_commit import read_source_commit
from ..scaffold.templates import find_template_root


def describe_version() -> str:
    """Return the version, with the source commit if the whole package is installed."""
    with suppress(PackageNotFoundError, ToolError):
        return f"toolcrib {version('toolcrib')} (commit {read_source_commit(find_template_root())})"
    return f"toolcrib {version('toolcrib-cli').partition('+')[0]}"
