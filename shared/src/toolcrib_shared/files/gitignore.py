"""Parsing and matching `.gitignore` files with git's semantics."""

import re
from functools import lru_cache

from ..text import decode
from .globs import GlobSet


class IgnoreFile:
    def __init__(self, text: str) -> None:
        globs, self._rules = [], []
        for line in text.split("\n"):
            line = re.sub(r"(?<!\\) +$", "", line.removesuffix("\r")[:1000])
            glob = line.removeprefix("!").removesuffix("/")
            if glob and not line.startswith("#"):
                # Paths start with a slash here, so that a glob with one is anchored.
                globs.append("/" + glob.removeprefix("/") if "/" in glob else glob)
                self._rules.append((not line.startswith("!"), line.endswith("/")))
        self._globs = GlobSet(globs)
        self.select_candidates = self._globs.select_candidates

    def is_ignored(self, path: str, name: str, is_directory: bool) -> bool | None:
        """Return None if no rule matches `path`, which is `/` plus the path from this file."""
        for index in reversed(self._globs.find_matches(path, name)):
            is_exclusion, is_directory_only = self._rules[index]
            if is_directory or not is_directory_only:
                return is_exclusion
        return None


@lru_cache(maxsize=256)
def parse_ignore_file(content: bytes) -> IgnoreFile:
    return IgnoreFile(decode(content) or "")
