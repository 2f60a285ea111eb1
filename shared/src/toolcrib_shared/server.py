"""`Server`: a declaration plus its command-line entry point."""

from collections.abc import Sequence
from dataclasses import dataclass

from .declaration import ServerDeclaration, SettingsT, State


@dataclass(frozen=True, kw_only=True)
class Server(ServerDeclaration[SettingsT, State]):
    """A runnable server. `ServerDeclaration` documents its fields."""

    def main(self, arguments: Sequence[str] | None = None) -> None:
        """Parse `arguments`, by default the command line, and run the server."""
        # Deferred so that reading a declaration does not import the serving code.
        from .serving.main import main

        main(self, arguments)
