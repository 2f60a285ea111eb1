"""The state that every call gets."""

from collections.abc import Hashable, MutableMapping
from dataclasses import dataclass

from toolcrib_shared.files import RemotePathRules

from .api.channels import ChannelDirectory
from .api.client import SlackClient
from .api.users import UserDirectory


@dataclass(frozen=True)
class Workspace:
    client: SlackClient
    users: UserDirectory
    channels: ChannelDirectory
    path_rules: RemotePathRules
    downloads: MutableMapping[Hashable, bytes]
    """Recent files, so that each page of one does not download it again."""
    allow_broadcasts: bool
