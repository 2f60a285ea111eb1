"""The repository allowlist, and the restriction of search queries to it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from toolcrib_shared import ToolError

_NAME = re.compile(r"[\w.-]{1,100}/[\w.-]{1,100}", re.ASCII)
_GLOB = re.compile(r"[\w.*?\[\]!-]+/[\w.*?\[\]!-]+", re.ASCII)
_WILDCARD = re.compile(r"[*?\[]")
# A quoted phrase is matched first, so that nothing inside it counts as a qualifier.
_PHRASE_OR_SCOPE = re.compile(r'"[^"]*"|(?<!\S)(repo|org|user|owner):"?([^\s"]+)"?', re.IGNORECASE)


class Allowlist:
    """Globs of `owner/name`. With no globs, every repository is allowed."""

    def __init__(self, globs: Sequence[str]) -> None:
        for glob in globs:
            if not _GLOB.fullmatch(glob):
                raise ToolError(
                    f"--repo takes OWNER/NAME, such as acme/site or acme/*; got {glob!r}."
                )
        self.globs = list(dict.fromkeys(glob.lower().removesuffix(".git") for glob in globs))

    def __str__(self) -> str:
        return ", ".join(self.globs) or "all that the token can access"

    @property
    def exact_names(self) -> list[str]:
        """The repositories that are listed without wildcards."""
        return [glob for glob in self.globs if not _WILDCARD.search(glob)]

    def is_allowed(self, full_name: str) -> bool:
        if not self.globs:
            return True
        is_name = bool(_NAME.fullmatch(full_name))
        return is_name and any(fnmatchcase(full_name.lower(), glob) for glob in self.globs)

    def require_allowed(self, full_name: str, display_name: str = "") -> None:
        """Raise unless `full_name` is allowed. `display_name` replaces a confidential name."""
        if not self.is_allowed(full_name):
            raise ToolError(
                f"{display_name or full_name} is outside the repositories that this server "
                f"may use ({self}). The operator can add it with --repo."
            )

    def resolve_name(self, owner: str | None, repo: str | None) -> str:
        """Return the allowed `owner/name` that the `owner` and `repo` arguments identify."""
        if repo and "/" in repo and (not owner or repo.lower().startswith(f"{owner.lower()}/")):
            owner, _, repo = repo.partition("/")
        if len(self.globs) == 1 and self.exact_names:
            sole_owner, _, sole_repo = self.exact_names[0].partition("/")
            owner, repo = owner or sole_owner, repo or sole_repo
        if not (owner and repo):
            raise ToolError(f"Pass owner and repo. Repositories: {self}.")
        full_name = f"{owner}/{repo}".removesuffix(".git")
        if not _NAME.fullmatch(full_name) or {".", ".."} & set(full_name.split("/")):
            raise ToolError(
                f"{full_name[:200]!r} is not a valid repository name. "
                "owner and repo may contain only letters, digits, '.', '-' and '_'."
            )
        self.require_allowed(full_name)
        return full_name

    def scope_query(self, query: str) -> str:
        """Restrict `query` to the allowlist. This saves requests; results are still filtered."""
        if not self.globs:
            return query
        qualifiers: list[tuple[str, str]] = []

        def collect_scope(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            qualifiers.append((match[1].lower(), match[2].lower()))
            return ""

        remainder = _PHRASE_OR_SCOPE.sub(collect_scope, query).strip()
        return " ".join([*self.resolve_scopes(qualifiers), remainder]).strip()

    def resolve_scopes(self, qualifiers: Sequence[tuple[str, str]]) -> list[str]:
        """Intersect a query's `repo:`, `org:` and `user:` qualifiers with the allowlist."""
        if not self.globs:
            return [f"{qualifier}:{value}" for qualifier, value in qualifiers]
        scopes = [scope for pair in qualifiers for scope in self._build_scopes(*pair)]
        if not scopes and not any(_WILDCARD.search(glob.partition("/")[0]) for glob in self.globs):
            scopes = [_to_qualifier(glob) for glob in self.globs]
        return list(dict.fromkeys(scopes))

    def _build_scopes(self, qualifier: str, value: str) -> list[str]:
        if qualifier == "repo":
            self.require_allowed(value)
            return [f"repo:{value}"]
        parts = (glob.partition("/") for glob in self.globs)
        scopes = [
            _to_qualifier(f"{value}/{name}")
            for owner, _, name in parts
            if fnmatchcase(value, owner)
        ]
        if not scopes:
            raise ToolError(f"No repository of {value} may be used. Repositories: {self}.")
        return scopes


def _to_qualifier(glob: str) -> str:
    return f"user:{glob.partition('/')[0]}" if _WILDCARD.search(glob) else f"repo:{glob}"
