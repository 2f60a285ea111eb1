"""Linear-time regular expressions with ripgrep's Unicode semantics, for searching text."""

from .blocks import UnsearchableFileError, is_plain_utf8, transcode_blocks
from .lines import MatchedLine, iter_matching_lines
from .matcher import Regex

__all__ = [
    "MatchedLine",
    "Regex",
    "UnsearchableFileError",
    "is_plain_utf8",
    "iter_matching_lines",
    "transcode_blocks",
]
