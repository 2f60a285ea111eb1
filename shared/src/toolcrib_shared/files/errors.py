"""Errors of file access. A server raises some itself, so that all hidden paths look alike."""

from ..errors import NotFound, ToolError
from ..folders import get_app_dir


class HiddenPathError(ToolError):
    """A write targets a hidden path. The message does not reveal whether the path exists."""

    code = "hidden_path"

    def __init__(self, display_path: str) -> None:
        super().__init__(f"Cannot write to {display_path}. Choose another path.")


class DeniedPathError(ToolError):
    """A path matches a default deny rule."""

    code = "denied_path"

    def __init__(self, display_path: str) -> None:
        super().__init__(
            f"{display_path} is denied by default because it may contain secrets. "
            "The operator can override this rule with --allow GLOB."
        )


class NoUndoHistoryError(ToolError):
    """A path has no undo record."""

    code = "no_undo_history"

    def __init__(self, display_path: str) -> None:
        super().__init__(f"There is no saved version of {display_path} to restore.")


class UnknownChangeError(NotFound):
    """No accessible change has this id."""

    code = "unknown_change"

    def __init__(self, change_id: str) -> None:
        super().__init__(
            f"There is no change with change_id={change_id[:40]!r} to undo. It may have been "
            "undone already or have expired."
        )


class ConflictError(ToolError):
    """A file differs from the version that a write was based on."""

    code = "conflict"

    def __init__(self, display_path: str) -> None:
        super().__init__(f"Another program changed {display_path} during this call. Read it again.")


class StateDirectoryError(ToolError):
    """The state directory cannot store a lock or an undo record."""

    code = "state_directory"

    def __init__(self, error: OSError, outcome: str = "Nothing was changed") -> None:
        super().__init__(
            f"{outcome}, because {get_app_dir('state')} cannot store locks and undo history: "
            f"{error.strerror}. Free some space there, or set TOOLCRIB_HOME to a writable "
            "directory."
        )
