"""Parsing a client's roots, which hosts often do not send as well-formed `file:` URIs."""

import os
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_FILE_URI = re.compile(r"file:(?://(?P<host>[^/\\]*))?(?P<path>.*)", re.IGNORECASE | re.DOTALL)
_DRIVE = re.compile(r"[A-Za-z](?::|%3[Aa])")


def convert_root_to_path(root: str, *, is_windows: bool = sys.platform == "win32") -> str | None:
    """Return the absolute path that `root` names, or None if it names no local directory.

    A root has no query or fragment, so `?` and `#` are part of the path. Dropping the text after
    them would serve a parent directory.
    """
    path = root
    if match := _FILE_URI.fullmatch(root):
        host, path = match["host"] or "", match["path"]
        if is_windows and _DRIVE.fullmatch(host):
            path = host + path
        elif host.lower() not in ("", "localhost"):
            path = f"//{host}{path}" if is_windows else ""
        elif is_windows and _DRIVE.match(path, 1):
            path = path[1:]
        decoded = unquote(path, errors="surrogateescape")
        # A host that does not encode its URIs sends a directory called `a%20b` as it is.
        is_literal = decoded != path and not os.path.exists(decoded) and os.path.isdir(path)
        path = path if is_literal else decoded
    absolute_prefix = r"[A-Za-z]:[/\\]|[/\\]{2}[^/\\]" if is_windows else "/"
    return path if re.match(absolute_prefix, path) and "\0" not in path else None


def normalize_roots(message: Any) -> None:
    """Rewrite the roots in a JSON-RPC message, since the SDK rejects all if one is malformed."""
    match message:
        case {"result": result}:
            results = [result]
        case {"params": {"inputResponses": dict(responses)}}:
            results = list(responses.values())
        case _:
            results = []
    for result in results:
        if isinstance(result, dict) and isinstance(result.get("roots"), list):
            uris = (root.get("uri") if isinstance(root, dict) else root for root in result["roots"])
            paths = (convert_root_to_path(uri) for uri in uris if isinstance(uri, str))
            result["roots"] = [{"uri": Path(path).as_uri()} for path in paths if path]
