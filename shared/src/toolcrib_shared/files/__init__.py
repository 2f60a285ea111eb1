"""Path validation, and the directory walker and file writer that use it."""

from .access_rules import PathSettings, RemotePathRules, Standing, build_match_key
from .changes.change_set import AppliedChange, Change, ChangeSet, Deletion
from .changes.writer import Writer
from .directory_handle import DirectoryHandle, is_cloud_placeholder
from .errors import HiddenPathError, NoUndoHistoryError, UnknownChangeError
from .gate import Gate
from .globs import (
    GlobSet,
    build_path_matcher,
    build_user_glob_set,
    escape_glob,
    expand_braces,
    split_globs,
)
from .path_normalization import fold, fold_names, normalize_for_display, printable, shared_steps
from .paths import Place, is_subpath
from .walker import Entry, Listing, Walk

__all__ = [
    "AppliedChange",
    "Change",
    "ChangeSet",
    "Deletion",
    "DirectoryHandle",
    "Entry",
    "Gate",
    "GlobSet",
    "HiddenPathError",
    "Listing",
    "NoUndoHistoryError",
    "PathSettings",
    "Place",
    "RemotePathRules",
    "Standing",
    "UnknownChangeError",
    "Walk",
    "Writer",
    "build_match_key",
    "build_path_matcher",
    "build_user_glob_set",
    "escape_glob",
    "expand_braces",
    "fold",
    "fold_names",
    "is_cloud_placeholder",
    "is_subpath",
    "normalize_for_display",
    "printable",
    "shared_steps",
    "split_globs",
]
