"""Rejects staging when git lacks a setting that decides what it would store."""

import os
from collections.abc import Mapping, Sequence

from toolcrib_shared import ToolError
from toolcrib_shared.files import printable

from ...formatting import format_name_list
from ...repo.repository import Repository, to_literal_pathspec

MISSING_IGNORE_FILE_REASON = (
    "this container cannot see the user's global ignore file. The operator can mount it and pass "
    "--ignore-file FILE, or pass --ignore-file /dev/null if there is none."
)
_FILTER_STEPS = ("clean", "process")


def require_staging_config(
    repo: Repository, names: Sequence[str], untracked: Sequence[str]
) -> None:
    """Raise if staging `names`, of which `untracked` are new, could differ from the user's git."""
    names = [name for name in names if os.path.isfile(os.path.join(repo.repo_root, name))]
    for name, driver in repo.read_attribute("filter", names).items():
        is_configured = any(repo.config.get(f"filter.{driver}.{step}") for step in _FILTER_STEPS)
        # Elsewhere, the user's own git ignores an undefined filter too.
        if not is_configured and (driver == "lfs" or repo.in_container):
            raise _build_error(
                f"{printable(name)} needs the filter {printable(driver)}, which is not configured "
                "here, so git would store its unfiltered content. "
                + ("Run `git lfs install`." if driver == "lfs" else "Stage it on the host.")
            )
    if not repo.in_container:
        return
    if untracked and not can_see_ignore_file(repo):
        raise _build_error(
            f"{format_name_list(untracked, 3)} may be ignored: {MISSING_IGNORE_FILE_REASON}"
        )
    if not repo.config.get("core.autocrlf") and (crlf_names := _list_new_crlf_files(repo, names)):
        raise _build_error(
            f"{format_name_list(crlf_names, 3)} would be stored with CRLF line endings, and this "
            "container cannot see the user's core.autocrlf. The operator can pass --git-config "
            "core.autocrlf=true, input or false."
        )


def can_see_ignore_file(repo: Repository) -> bool:
    return os.path.exists(get_ignore_file(repo.config.get("core.excludesfile"), repo.git.env))


def get_ignore_file(configured_path: str, env: Mapping[str, str]) -> str:
    """Return the path of the global ignore file, which need not exist."""
    return os.path.expanduser(configured_path) or get_user_file("ignore", env)


def get_user_file(name: str, env: Mapping[str, str]) -> str:
    config_home = env.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(config_home, "git", name)


def _list_new_crlf_files(repo: Repository, names: Sequence[str]) -> list[str]:
    """List the `names` whose line endings only core.autocrlf would convert."""
    crlf_names = []
    for start in range(0, len(names), 100):
        pathspecs = map(to_literal_pathspec, names[start : start + 100])
        for entry in repo.git.read_nul_separated("ls-files", "--eol", "-co", "--", *pathspecs):
            details, _, name = entry.partition("\t")
            staged, on_disk, attribute = details.split()[:3]
            is_converted = on_disk in ("w/crlf", "w/mixed") and staged not in ("i/crlf", "i/mixed")
            if is_converted and attribute == "attr/":
                crlf_names.append(name)
    return crlf_names


def _build_error(reason: str) -> ToolError:
    return ToolError(f"Nothing was changed: {reason}", code="missing_git_config")
