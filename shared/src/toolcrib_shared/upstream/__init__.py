"""One async client for upstream HTTP APIs. Needs the `http` extra."""

from .client import Upstream, require_secret
from .json_value import Json
from .pagination import Batch, ListItem, fill_from_batches
from .responses import Refused, Reply, UnclearOutcome

__all__ = [
    "Batch",
    "Json",
    "ListItem",
    "Refused",
    "Reply",
    "UnclearOutcome",
    "Upstream",
    "fill_from_batches",
    "require_secret",
]
