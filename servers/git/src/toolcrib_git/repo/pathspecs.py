"""Translates the paths and globs of a call into git pathspecs."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from toolcrib_shared import NotFound, ToolError
from toolcrib_shared.files import escape_glob, expand_braces, printable, split_globs

from ..formatting import format_name_notice
from .path_filter import unquote_path
from .repository import Repository, to_literal_pathspec

_GIT_EXCLUDE_PREFIX = re.compile(r":[!^]|:\(exclude\)")
_WILDCARD = re.compile(r"[*?\[{]")


@dataclass(frozen=True)
class PathSelection:
    pathspecs: Sequence[str] = ()
    literal_paths: Sequence[str] = ()
    """The files and directories that were named without a glob."""
    has_globs: bool = False
    notice: str = ""
    """Names the globs that match no file."""


def select_paths(
    repo: Repository,
    paths: Sequence[str],
    revisions: Sequence[str] = (),
    *,
    in_history: bool = False,
) -> PathSelection:
    """Resolve `paths`. Raise `NotFound` if they select no file.

    A glob is looked up in the working tree, HEAD and `revisions`, or in every commit with
    `in_history`.
    """
    includes: list[str] = []
    excludes: list[str] = []
    literal_paths, unmatched, has_globs = [], [], False
    for raw_path in paths:
        if (name := _resolve_literal_path(repo, raw_path)) is not None:
            literal_paths.append(name)
            includes.append(to_literal_pathspec(name))
            continue
        has_globs = True
        expand_braces(raw_path)  # Enforces the length limit, which split_globs would truncate to.
        for glob in split_globs(raw_path) or [raw_path]:
            is_exclusion, pathspecs = _translate_glob(repo, glob)
            # An exclusion of deleted files is not worth a search of the history.
            if not _has_match(repo, pathspecs, revisions, in_history and not is_exclusion):
                unmatched.append(glob)
            if is_exclusion:
                excludes += [f":(exclude,{pathspec[2:]}" for pathspec in pathspecs]
            else:
                includes += pathspecs or [to_literal_pathspec(".git")]  # Never tracked.
    pathspecs = [*(includes or ["."]), *excludes] if paths else []
    notice = format_name_notice("No file matches", unmatched)
    needs_check = excludes or (unmatched and not literal_paths)
    if needs_check and not _has_match(repo, pathspecs, revisions, in_history):
        raise NotFound(
            f"{notice or 'The exclusions remove every selected file'}. Paths are relative to the "
            "repository root; * stays within a directory, and ** crosses directories.",
            code="no_files_selected",
        )
    return PathSelection(pathspecs, literal_paths, has_globs, f"[{notice}]" if notice else "")


def _resolve_literal_path(repo: Repository, raw_path: str) -> str | None:
    """Return the file or directory that `raw_path` names, or None if it is a glob."""
    if not raw_path:
        raise ToolError("A path is empty. Use . for everything.")
    if not (_WILDCARD.search(raw_path) or "," in raw_path or raw_path.startswith(("!", ":"))):
        return repo.resolve_known_path(raw_path)
    # A real name such as app/[id].tsx takes precedence. Searching the history for one is slow.
    is_on_disk = os.path.lexists(os.path.join(repo.repo_root, raw_path))
    if is_on_disk or not ("*" in raw_path or raw_path.startswith(("!", ":!"))):
        with suppress(NotFound):
            return repo.resolve_known_path(raw_path)
    return None


def _translate_glob(repo: Repository, glob: str) -> tuple[bool, list[str]]:
    """Return whether `glob` is an exclusion, and the pathspecs of the files that it matches."""
    if prefix := _GIT_EXCLUDE_PREFIX.match(glob):  # As in git, where * also matches a slash.
        patterns = _iter_anchored_patterns(repo, glob[prefix.end() :])
        return True, [f":(top){pattern}" for pattern in patterns]
    if glob.startswith(":"):
        raise ToolError(
            f"{printable(glob[:200])} is unsupported pathspec magic. Pass a path, a glob, "
            "!glob or :!glob."
        )
    is_exclusion, glob = glob.startswith("!"), glob.removeprefix("!")
    patterns = _iter_anchored_patterns(repo, glob, any_depth=True)
    # A glob that matches a directory selects the files in it.
    return is_exclusion, [
        f":(glob,icase){pattern}{suffix}" for pattern in patterns for suffix in ("", "/**")
    ]


def _iter_anchored_patterns(
    repo: Repository, glob: str, *, any_depth: bool = False
) -> Iterator[str]:
    """Expand braces and make each pattern relative to the repository root."""
    if not glob.strip("/"):
        raise ToolError("A glob is empty. Pass a pattern such as *.py or !*.lock.")
    for pattern in expand_braces(re.sub(r"\\(?![\[\]{}?])", "/", glob)):
        pattern = pattern.rstrip("/")
        # In app/[id]/*.tsx, the brackets are more often a name than a character class.
        variants = dict.fromkeys([pattern, re.sub(r"(?<!\\)\[", r"\\[", pattern)])
        for variant in variants:
            if "/" not in variant:
                yield f"**/{variant}" if any_depth else variant
                continue
            wildcard = re.search(r"[*?\[\\]|$", variant)
            split_index = variant.rfind("/", 0, wildcard.start() if wildcard else None) + 1
            directory, remainder = variant[:split_index], variant[split_index:]
            if ".." in remainder.split("/"):
                raise ToolError(f"{printable(glob[:200])} must not end in .. or have it after *.")
            with suppress(NotFound):  # A hidden directory matches nothing, like a missing one.
                base = escape_glob(repo.resolve_path(directory)) if directory else ""
                yield posixpath.normpath(posixpath.join(base, remainder))


def _has_match(
    repo: Repository, pathspecs: Sequence[str], revisions: Sequence[str], in_history: bool
) -> bool:
    if not pathspecs:
        return False
    for arguments in _iter_listing_commands(repo, revisions, in_history):
        with closing(repo.git.iter_lines(*arguments, "--", *pathspecs)) as lines:
            if any(line and not repo.path_filter.is_hidden(unquote_path(line)) for line in lines):
                return True
    return False


def _iter_listing_commands(
    repo: Repository, revisions: Sequence[str], in_history: bool
) -> Iterator[tuple[str, ...]]:
    yield ("ls-files",)
    yield ("ls-files", "--others", "--exclude-standard")
    if not repo.resolve_revision("HEAD"):
        return
    empty_tree = repo.get_empty_tree()
    # rev-parse expands A...B to both commits and their merge base.
    for commit in repo.git.read_output("rev-parse", "HEAD", *revisions).split():
        yield ("diff-tree", "-r", "--name-only", empty_tree, commit.lstrip("^"))
    if in_history:
        yield ("log", "--all", "--no-follow", "--no-renames", "--format=", "--name-only")
