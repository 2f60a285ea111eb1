"""Validate path arguments and map them to vaults."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote

from toolcrib_shared import NotFound, ToolError, did_you_mean, restore_secrets
from toolcrib_shared.files import printable

from ..index.conditions import ALWAYS, NEVER, Condition, build_folder_condition
from ..index.queries import query_paths
from ..note_paths import normalize_key
from ..vault import Vault

URI_PREFIX = "note:///"
_MAX_PATH_CHARS = 1000


def validate_path_argument(raw_path: str) -> str:
    if len(raw_path) > _MAX_PATH_CHARS:
        raise ToolError(f"A path or name must not exceed {_MAX_PATH_CHARS:,} characters.")
    stripped_path = restore_secrets(raw_path, "").strip()
    raw_path = printable(stripped_path)
    # On Windows, the backslash of an escape would act as a separator.
    if os.name == "nt" and raw_path != stripped_path:
        raise ToolError(f"path must not contain control characters: {raw_path}.")
    return (
        unquote(raw_path.removeprefix(URI_PREFIX)) if raw_path.startswith(URI_PREFIX) else raw_path
    )


def iter_vault_paths(vaults: Sequence[Vault], raw_path: str) -> Iterator[tuple[Vault, str]]:
    """Yield each vault that could contain `raw_path`, with the vault-relative path."""
    path = os.path.expanduser(raw_path) if raw_path.startswith("~/") else raw_path
    if not os.path.isabs(path) or (
        path[0] == "/" and not os.path.isdir(_get_first_directory(path))
    ):
        relative_path = posixpath.normpath(path.replace(os.sep, "/").lstrip("/"))
        yield from ((vault, relative_path) for vault in vaults)
        return
    with suppress(ToolError):
        resolved_path = vaults[0].gate.resolve(path, follow=os.path.isdir(path), content=False)
        relative_path = printable("/".join(resolved_path.parts)) or "."
        yield from (
            (vault, relative_path) for vault in vaults if vault.root.path == resolved_path.root
        )


def _get_first_directory(path: str) -> str:
    """Return the first component. If it does not exist, `/` means the vault root."""
    return "/" + path.lstrip("/").partition("/")[0] if path.strip("/") else ""


def select_vault(vaults: Sequence[Vault], raw_path: str | None) -> Vault:
    """Select a vault by its path or its directory name."""
    name_key = normalize_key(raw_path or "").replace("\\", "/").strip("/")
    matches = [
        v
        for v in vaults
        if not v.display_prefix or normalize_key(v.display_prefix).endswith(f"/{name_key}/")
    ]
    if len(matches) != 1:
        raise ToolError(f"Set vault to one of: {', '.join(str(vault.root) for vault in vaults)}.")
    return matches[0]


def build_scope_condition(vault: Vault, folder: str | None) -> Condition:
    """Select the notes of `vault` that are under `folder`."""
    for _, path in iter_vault_paths([vault], validate_path_argument(folder or ".")):
        return ALWAYS if path == "." else build_folder_condition(path)
    return NEVER


def list_paths_under(vault: Vault, folder: str) -> list[str]:
    condition = build_scope_condition(vault, folder)
    return vault.query_index(lambda db: query_paths(db, condition))


def require_notes_in_folder(vaults: Sequence[Vault], folder: str | None) -> None:
    """Reject a misspelt `folder`, which would otherwise give an empty result."""
    if folder and not any(list_paths_under(vault, folder) for vault in vaults):
        paths = (
            vault.display_prefix + path for vault in vaults for path in list_paths_under(vault, ".")
        )
        hint = did_you_mean(folder, sorted(set(map(posixpath.dirname, paths))))
        raise NotFound(f"There is no note in {folder}.{hint}")
