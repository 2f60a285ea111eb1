"""The default deny rules, and the operator's `--deny` and `--allow` rules."""

import enum
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

from ..errors import NotFound, ToolError
from ..folders import SHARE_PREFIX, get_app_dir, home_override
from ..settings import Option, Settings
from .errors import DeniedPathError, HiddenPathError
from .globs import GlobSet, escape_glob, expand_braces
from .path_normalization import fold, printable

TEMPORARY_NAME = ".toolcrib-{}.tmp"
_REMOTE_ROOT = "/<remote>"

_ENV_FILES = ".env .env.* .env-* .env_* .env~ *.env .envrc .dev.vars"
_PRIVATE_KEYS = """
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx id_{rsa,dsa,ecdsa,ed25519}*
    ssh_host_*_key .ssh .gnupg .password-store Library/Keychains .local/share/keyrings
"""
_CREDENTIALS = """
    .aws .azure .oci .config/{gcloud,doctl,op} AppData/Roaming/gcloud .boto .s3cfg rclone.conf
    application_default_credentials.json client_secret*.json service{-,_,}account*.json
    .kube/config kubeconfig .docker/config.json .dockercfg containers/auth.json .vault-token
    credentials.tfrc.json .terraformrc .npmrc .pypirc .netrc _netrc .git-credentials
    git/credentials .gem/credentials .cargo/credentials{,.toml} .m2/settings.xml .sentryclirc
    gh/hosts.yml GitHub?CLI/hosts.yml .pgpass pgpass.conf .pg_service.conf .my.cnf
"""
_HOST_CONFIGS = """
    claude_desktop_config.json .claude.json{,.backup*} .claude/.credentials.json
    .mcp.json mcp_config.json {.cursor,.vscode,.cline,User}/mcp.json {,.}zed/settings.json
    cline_mcp_settings.json .cline/data/{secrets.json,settings/providers.json}
    .codex/{config.toml,auth.json,.credentials.json,secrets,.sandbox-secrets,shell_snapshots}
    .copilot/{config.json,mcp-config.json,mcp-oauth-config,mcp-secrets}
    .gemini/{settings,oauth_creds,gemini-credentials,mcp-oauth-tokens,a2a-oauth-tokens}.json
    goose/{,config/}{config.yaml,secrets.yaml,githubcopilot/info.json,databricks/oauth}
    goose/{,config/}{*/token.json,*/tokens.json,huggingface/oauth}
    opencode.json{,c} .local/share/opencode/{*auth.json,opencode*.db*}
"""
# A file in the trash no longer has the path that its deny rule matched.
_TRASH = ".Trash .Trashes .Trash-* .local/share/Trash $RECYCLE.BIN"
_TEMPLATES = "*.{example,sample,template,tmpl,dist,pub} {example,sample,template,*.example}.env"


@dataclass(frozen=True, kw_only=True)
class PathSettings(Settings):
    """The settings of every server that validates paths with `Gate`."""

    deny: Annotated[Sequence[str], Option("Hide these paths, name and content.", "GLOB")] = ()
    allow: Annotated[Sequence[str], Option("Override a default deny rule.", "GLOB")] = ()


class Standing(enum.Enum):
    """The access level of a path."""

    OPEN = enum.auto()
    LIFTED = enum.auto()
    """Accessible because `--allow` overrides the default rules."""
    WITHHELD = enum.auto()
    """Denied by default: the name is visible, the content is not."""
    HIDDEN = enum.auto()
    """Denied by the operator: neither the name nor the content is visible."""

    @cached_property
    def is_denied(self) -> bool:
        return self in _DENIED_LEVELS


_DENIED_LEVELS = (Standing.WITHHELD, Standing.HIDDEN)


def build_match_key(path: str) -> str:
    """Normalize an absolute path to the form that rules are matched against."""
    return fold(path.replace(os.sep, "/")).rstrip("/")


class AccessRules:
    def __init__(self, roots: Iterable[str], deny: Iterable[str], allow: Iterable[str]) -> None:
        prefixes = [escape_glob(build_match_key(root)) for root in set(roots)]
        self.deny_globs = sorted(set(_iter_absolute_globs(deny, prefixes)))
        self._hidden = GlobSet([TEMPORARY_NAME.format("*"), *self.deny_globs])
        allow_globs = list(_iter_absolute_globs(allow, prefixes))
        self._allowed = GlobSet(allow_globs)
        defaults = _build_unanchored_globs(
            _ENV_FILES, _PRIVATE_KEYS, _CREDENTIALS, _HOST_CONFIGS, _TRASH
        )
        defaults += _iter_app_directory_globs()
        self._withheld, self._default_globs = GlobSet(defaults), defaults
        all_globs = GlobSet([TEMPORARY_NAME.format("*"), *self.deny_globs, *allow_globs, *defaults])
        self.select_candidates = all_globs.select_candidates
        """Every other name in a directory has the directory's access level."""
        self._templates = GlobSet(_build_unanchored_globs(_TEMPLATES))
        self.get_access_level = lru_cache(maxsize=1024)(self._compute_access_level)

    def is_rule_prefix(self, path: str) -> bool:
        """Return whether a rule denies something below `path` because of its name or location."""
        is_overridden = self.get_access_level(path) is Standing.LIFTED
        globs = [*self.deny_globs, *(() if is_overridden else self._default_globs)]
        prefixes = {
            glob[:index] for glob in globs for index, char in enumerate(glob) if char == "/"
        }
        key = build_match_key(path)
        named_prefixes = GlobSet(prefixes - {"", "**", f"{_REMOTE_ROOT}/**"})
        return bool(named_prefixes.find_matches(key, key.rpartition("/")[2]))

    def _compute_access_level(self, path: str) -> Standing:
        access_level, key = Standing.OPEN, None
        for name in build_match_key(path).split("/"):
            key = name if key is None else f"{key}/{name}"
            access_level = self.get_child_access_level(access_level, key, name)
        return access_level

    def get_child_access_level(self, parent: Standing, key: str, name: str) -> Standing:
        """Apply the rules to one path component, given the access level of its parent."""
        if parent is Standing.HIDDEN or self._hidden.find_matches(key, name):
            return Standing.HIDDEN
        if parent is Standing.LIFTED or self._allowed.find_matches(key, name):
            return Standing.LIFTED
        if self._withheld.find_matches(key, name) and not self._templates.find_matches(key, name):
            return Standing.WITHHELD
        return parent


class RemotePathRules:
    """Applies the same rules to the paths of a remote service, such as `app/.env`."""

    def __init__(self, *, deny: Iterable[str] = (), allow: Iterable[str] = ()) -> None:
        self._deny, self._allow = list(deny), list(allow)

    @cached_property
    def _rules(self) -> AccessRules:
        return AccessRules([_REMOTE_ROOT], self._deny, self._allow)

    def get_access_level(self, path: str) -> Standing:
        return self._rules.get_access_level(_to_absolute_remote_path(path))

    def require_movable_directory(self, path: str) -> None:
        """Reject moving a directory such as `.kube`, which would expose `.kube/config`."""
        if self._rules.is_rule_prefix(_to_absolute_remote_path(path)):
            raise ToolError(
                f"{printable(path)} cannot be moved or renamed here, because the deny rules for "
                "its contents depend on its path. Ask the user to do it."
            )

    def is_denied(self, path: str) -> bool:
        return self.get_access_level(path).is_denied

    def require_accessible(self, path: str, *, write: bool = False) -> None:
        """Raise the error that `Gate.resolve` raises for a denied path."""
        access_level = self.get_access_level(path)
        if access_level is Standing.WITHHELD:
            raise DeniedPathError(printable(path))
        if access_level is Standing.HIDDEN and write:
            raise HiddenPathError(printable(path))
        if access_level is Standing.HIDDEN:
            raise NotFound(f"{printable(path)} does not exist.")


def _to_absolute_remote_path(path: str) -> str:
    return _REMOTE_ROOT + posixpath.normpath("/" + path.lstrip("/"))


def _iter_app_directory_globs() -> Iterator[str]:
    home = home_override()
    for normalize in (str, os.path.realpath):
        for kind in ("config", "state", "cache"):
            yield escape_glob(build_match_key(normalize(get_app_dir(kind))))
        if home and home.name.startswith(SHARE_PREFIX):
            yield f"{escape_glob(build_match_key(normalize(home.parent)))}/{SHARE_PREFIX}*"


def _build_unanchored_globs(*tables: str) -> list[str]:
    globs = [
        glob for table in tables for pattern in table.split() for glob in expand_braces(pattern)
    ]
    return [f"**/{fold(glob)}" for glob in globs]


def _iter_absolute_globs(raw_globs: Iterable[str], roots: Sequence[str]) -> Iterator[str]:
    """Yield every interpretation of each glob, since a deny rule that fails to match leaks."""
    for raw_glob in raw_globs:
        for variant in {raw_glob, *expand_braces(raw_glob)}:
            path = os.path.expanduser(variant).removesuffix("/**")
            is_anchored = os.path.isabs(path) or path.startswith(("./", ".\\"))
            relative_glob = build_match_key(os.path.normpath(path)).lstrip("/").removesuffix("/.")
            paths = [os.path.normpath(path), os.path.realpath(path)] if os.path.isabs(path) else []
            # `app/[id]` may be meant literally, so each is escaped as well.
            yield from {
                form for key in map(build_match_key, paths) for form in (key, escape_glob(key))
            }
            for form in {relative_glob, escape_glob(relative_glob)}:
                yield from (f"{root}/{'' if is_anchored else '**/'}{form}" for root in roots)
