"""A repository opened for one call, with validation of revisions, ref names and paths."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from toolcrib_shared import NotFound, ToolError, did_you_mean
from toolcrib_shared.files import Gate, Standing, fold, is_subpath, printable, shared_steps

from ..process.runner import GitError, GitRunner
from .config import GitConfig
from .layout import RepositoryLayout
from .path_filter import PathFilter

_OBJECT_ID = re.compile("[0-9a-f]{40,64}")
_RANGE = re.compile(r"(.*?)(\.\.\.?)(.*)", re.DOTALL)
BACKUP_REF_PREFIX = "refs/toolcrib"
UNTRUSTED_FILTER_REASON = (
    "it needs a filter from the repository's config (the operator can --trust)"
)


def to_literal_pathspec(name: str) -> str:
    """Escape `name`. `--literal-pathspecs` would be inherited by hooks and break their globs."""
    return f":(literal){name}"


def to_exclude_pathspecs(names: Sequence[str]) -> list[str]:
    return [f":(exclude,literal){name}" for name in names]


def encode_nul_separated(names: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\0" for name in names)


@dataclass(frozen=True)
class Repository:
    git: GitRunner
    gate: Gate
    path_filter: PathFilter
    config: GitConfig
    layout: RepositoryLayout
    opened_at: str
    """The repository root, or the subdirectory passed as `repo_path`."""
    trusted: bool
    has_hidden_paths: bool
    in_container: bool
    blocked_filters: Sequence[str] = ()

    @property
    def repo_root(self) -> str:
        return self.layout.repo_root

    def get_branch(self) -> str:
        """Return the current branch, or "" if HEAD is detached."""
        ref = self.git.read_output("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
        return ref.removeprefix("refs/heads/")

    def resolve_revision(self, revision: str) -> str:
        """Return the object id of `revision`, or "" if it does not exist."""
        if revision.startswith("-"):
            raise ToolError(f"A revision must not start with a dash: {printable(revision[:200])}")
        try:
            object_id = self.git.read_output(
                "rev-parse", "--verify", "--quiet", revision, ok=(0, 1)
            )
        except GitError as error:
            if error.reason:
                raise
            return ""  # Past the end of a reflog.
        return object_id if _OBJECT_ID.fullmatch(object_id) else ""

    def resolve_commit(self, revision: str) -> str:
        """Return a commit id. Reject a blob or tree: it has no path for the deny rules."""
        if object_id := self.resolve_revision(f"{revision}^{{commit}}"):
            return object_id
        if self.resolve_revision(revision):
            raise ToolError(f"{revision} is not a commit. Pass a file as COMMIT:path to git_show.")
        if revision.startswith("HEAD") and not self.resolve_revision("HEAD"):
            raise NotFound("There are no commits yet.")
        ref_names = self.git.read_output(
            "for-each-ref", "--count=2000", "--format=%(refname:short)"
        ).split()
        hint = " Write a range as A..B." if " " in revision else did_you_mean(revision, ref_names)
        raise NotFound(f"There is no branch, tag or commit {printable(revision[:200])}.{hint}")

    def resolve_range(self, revisions: str) -> str:
        """Resolve a commit, `A..B` or `A...B` to object ids."""
        if match := _RANGE.fullmatch(revisions):
            return (
                self.resolve_commit(match[1] or "HEAD")
                + match[2]
                + self.resolve_commit(match[3] or "HEAD")
            )
        return self.resolve_commit(revisions)

    def get_empty_tree(self) -> str:
        return self.git.read_output("hash-object", "-t", "tree", "--stdin")

    def validate_ref_name(self, name: str, kind: str = "branch") -> str:
        """Return `name` if git can interpret it only as a branch, tag or remote name."""
        if (
            name.startswith(("-", "+", "refs/"))
            or name in ("HEAD", "@")
            or self.git.try_run("check-ref-format", f"refs/heads/{name}").failed
        ):
            raise ToolError(
                f"{printable(name[:200])!r} is not a valid {kind} name. Use a name such as "
                "fix/login: no space, .. or any of ~^:?*[\\, and no -, + or refs/ at its start."
            )
        return name

    def describe_commit(self, commit: str = "HEAD") -> str:
        return printable(
            self.git.read_output("log", "-1", "--no-color", "--format=%h %s", commit, "--")
        )

    def resolve_path(self, raw_path: str) -> str:
        """Return `raw_path` relative to the repository root. It need not exist."""
        path = os.path.join(self.opened_at, raw_path)
        root_relative_path = os.path.join(self.repo_root, raw_path)
        is_explicit = raw_path.replace(os.sep, "/").split("/")[0] in (".", "..")
        if not is_explicit and (os.path.lexists(root_relative_path) or not os.path.lexists(path)):
            path = root_relative_path
        try:
            path = self.gate.resolve(path, follow=False, content=False).path
        except NotFound:
            raise self._build_not_found_error(raw_path) from None
        except ToolError as error:
            raise ToolError(f"{error}{self._suggest_similar_paths(raw_path)}") from None
        if not is_subpath(path, self.repo_root):
            raise ToolError(
                f"{printable(raw_path)} is outside the repository {printable(self.repo_root)}."
            )
        name = os.path.relpath(path, self.repo_root).replace(os.sep, "/")
        if ".git" in fold(name).split("/"):
            raise ToolError(
                f"{printable(raw_path)} is under .git, which is not part of the working tree."
            )
        if name != "." and self.path_filter.is_hidden(name):
            raise self._build_not_found_error(raw_path)
        return name

    def resolve_known_path(self, raw_path: str) -> str:
        """Resolve a path that is in the working tree, the index or any commit."""
        if not self._is_known_path(name := self.resolve_path(raw_path)):
            raise self._build_not_found_error(raw_path)
        return name

    def _is_known_path(self, name: str) -> bool:
        return bool(
            os.path.lexists(os.path.join(self.repo_root, name))
            or self.git.read_nul_separated("ls-files", "--", to_literal_pathspec(name))
            or self.git.read_output("rev-list", "-1", "--all", "--", to_literal_pathspec(name))
        )

    def resolve_readable_path(self, raw_path: str, *, on_disk: bool = False) -> str:
        """Resolve the path of a file whose content may be shown."""
        name = self.resolve_path(raw_path)
        if (
            self.path_filter.get_access_level_on_disk
            if on_disk
            else self.path_filter.get_access_level
        )(name) is Standing.WITHHELD:
            raise ToolError(self.path_filter.format_denied_notice([name], "Not shown"))
        if not self._is_known_path(name):
            raise self._build_not_found_error(raw_path)
        if self.find_filtered_files([name]):
            raise ToolError(f"{printable(name)} is withheld: {UNTRUSTED_FILTER_REASON}.")
        return name

    def find_filtered_files(self, names: Sequence[str]) -> set[str]:
        """Return the `names` that need a blocked filter.

        Unfiltered, they would appear modified, and git-crypt files would show their plain text.
        """
        drivers = self.read_attribute("filter", names) if self.blocked_filters else {}
        return {name for name, driver in drivers.items() if driver in self.blocked_filters}

    def read_attribute(
        self, attribute: str, names: Sequence[str], *, include_unset: bool = False
    ) -> dict[str, str]:
        """Map the `names` that have the git `attribute` to its value."""
        if not names:
            return {}
        fields = self.git.read_nul_separated(
            "check-attr", "--stdin", attribute, stdin=encode_nul_separated(names)
        )
        omitted = ("unspecified",) if include_unset else ("unspecified", "unset")
        pairs = zip(fields[::3], fields[2::3], strict=True)
        return {name: value for name, value in pairs if value not in omitted}

    @property
    def textconv(self) -> str:
        return "--textconv" if self.trusted else "--no-textconv"

    def _build_not_found_error(self, raw_path: str) -> NotFound:
        hint = (
            self._suggest_similar_paths(raw_path) or " Paths are relative to the repository root."
        )
        return NotFound(f"{printable(raw_path)} is not in the working tree or in any commit.{hint}")

    def _suggest_similar_paths(self, raw_path: str) -> str:
        """Suggest tracked paths with the same suffix, as for a path from a stack trace."""
        parts = re.split(r"[/\\]", raw_path)
        names = [
            name
            for name in self.git.read_nul_separated("ls-files")
            if f"/{name}".endswith(f"/{parts[-1]}")
        ]
        names = [name for name in names if not self.path_filter.is_hidden(name)]
        names.sort(key=lambda name: -shared_steps(name.split("/")[::-1], parts[::-1]))
        return f" Did you mean {' or '.join(map(printable, names[:3]))}?" if names else ""
