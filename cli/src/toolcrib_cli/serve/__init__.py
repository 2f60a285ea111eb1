"""`toolcrib serve`: several servers in one process, from one config file."""

from .config import ServerConfig, get_default_config_path, load_config, validate_server_name
from .server import SERVER, list_served_tools

__all__ = [
    "SERVER",
    "ServerConfig",
    "get_default_config_path",
    "list_served_tools",
    "load_config",
    "validate_server_name",
]
