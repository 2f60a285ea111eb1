"""Argument types and steps that several tools share."""

from typing import Annotated

from toolcrib_shared import count

from ..index.conditions import NEVER, Condition
from ..note_paths import normalize_key
from ..obsidian_settings import ObsidianSettings
from ..operations.path_arguments import iter_vault_paths, validate_path_argument
from ..vault import Vault

VaultName = Annotated[str | None, "If there are several."]


def build_template_exclusion(vault: Vault, folder: str | None, has_path_filter: bool) -> Condition:
    """Select the templates, unless the caller asks for them by `folder` or a path filter."""
    settings = ObsidianSettings(vault)
    for _, path in iter_vault_paths([vault], validate_path_argument(folder or ".")):
        key = f"{normalize_key(path)}/"
        prefixes = tuple(f"{normalize_key(name)}/" for name in settings.template_folders)
        has_path_filter |= key.startswith(prefixes) or key.endswith(".md/")
    return NEVER if has_path_filter else settings.build_template_condition()


def list_template_notices(vaults: list[Vault], template_count: int) -> list[str]:
    if not template_count:
        return []
    folders = [
        v.display_prefix + name for v in vaults for name in ObsidianSettings(v).template_folders
    ]
    argument = f'folder="{folders[0]}"' if folders else "a path: filter"
    return [f"[Not included: {count(template_count, 'template')}. Pass {argument} for templates.]"]
