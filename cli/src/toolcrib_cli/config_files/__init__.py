"""Editors that change one entry of a config file and preserve every other byte."""

from .base import ConfigEditor, ServerEntry
from .config_file import ConfigFile
from .json_editor import JSON, JSONC
from .toml_editor import TOML
from .yaml_editor import YAML

__all__ = [
    "JSON",
    "JSONC",
    "TOML",
    "YAML",
    "ConfigEditor",
    "ConfigFile",
    "ServerEntry",
]
