"""Path rules that span servers: shared deny rules, and protection of the config file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from toolcrib_shared import Option, Settings, find_closest_match
from toolcrib_shared.declaration import GroupMember
from toolcrib_shared.files import Gate, PathSettings

from .config import ServerConfig

_COMMON_FIELDS = frozenset(field.name for field in Settings.fields())
_HIDING_FLAGS = ("deny", "private")


def apply_path_rules(
    members: Sequence[GroupMember], configs: Sequence[ServerConfig], config_path: Path
) -> list[GroupMember]:
    """Add the other servers' hidden paths, the config and the secret files to each `--deny`."""
    file_servers = [member for member in members if _is_file_server(member)]
    hidden_globs = {member.name: list(_iter_hidden_globs(member)) for member in file_servers}
    protected_paths = list(_iter_protected_paths(config_path, members))
    unreadable_rules = [
        member.name
        for member, config in zip(members, configs, strict=True)
        if member.name in hidden_globs and member.error and _has_hiding_flag(config.args)
    ]

    def restrict_member(member: GroupMember) -> GroupMember:
        if member.error or member.name not in hidden_globs:
            return member
        if unreadable_rules:
            return member._replace(
                error=f"it must hide the same paths as {unreadable_rules[0]}, whose arguments "
                "are invalid. Run `toolcrib serve --check` and fix that server."
            )
        if _can_check_out(member, config_path):
            return member._replace(
                error=f"{config_path} is inside one of its repositories, where a checkout could "
                "replace it. Move that file, or add --read-only to this server's args."
            )
        assert isinstance(member.settings, PathSettings)
        globs = [
            rule for name, rules in hidden_globs.items() if name != member.name for rule in rules
        ]
        globs += [str(path) for path in protected_paths if _may_contain(member, path)]
        deny = tuple(dict.fromkeys([*member.settings.deny, *globs]))
        return member._replace(settings=replace(member.settings, deny=deny))

    return [restrict_member(member) for member in members]


def _list_path_fields(member: GroupMember) -> list[str]:
    return [
        field.name
        for field in member.settings.fields()
        if isinstance(field.source, Option)
        and field.source.is_path
        and field.name not in _COMMON_FIELDS
    ]


def _is_file_server(member: GroupMember) -> bool:
    return isinstance(member.settings, PathSettings) and bool(_list_path_fields(member))


def _is_git_server(member: GroupMember) -> bool:
    return "git" in member.server.system_packages


def _find_work_tree(path: Path) -> Path | None:
    return next((item for item in (path, *path.parents) if (item / ".git").exists()), None)


def _list_roots(member: GroupMember) -> list[Path]:
    """Return the configured directories. The list is empty if the client's roots decide."""
    values = [getattr(member.settings, name) or () for name in _list_path_fields(member)]
    paths = [path for value in values for path in ([value] if isinstance(value, str) else value)]
    roots = [Path(os.path.realpath(os.path.expanduser(path))) for path in paths]
    if _is_git_server(member):  # It may serve the repository around a directory, or around its own.
        roots += list(filter(None, map(_find_work_tree, roots or [Path.cwd()])))
    return list(dict.fromkeys(roots))


def _may_contain(member: GroupMember, path: Path) -> bool:
    roots = [str(root).casefold() for root in _list_roots(member)]
    return not roots or any(Path(str(path).casefold()).is_relative_to(root) for root in roots)


def _can_check_out(member: GroupMember, config_path: Path) -> bool:
    """Return whether git itself, which deny rules do not bind, could overwrite the config."""
    path = config_path.resolve()
    is_writing_git = _is_git_server(member) and not member.settings.read_only
    return is_writing_git and bool(_find_work_tree(path.parent)) and _may_contain(member, path)


def _iter_hidden_globs(member: GroupMember) -> Iterator[str]:
    """Yield a server's rules in forms that do not depend on the directories of another server."""
    assert isinstance(member.settings, PathSettings)
    if not (rules := [*member.settings.deny, *member.server.hidden_paths(member.settings)]):
        return
    roots = [str(root) for root in _list_roots(member)]
    yield from Gate(roots, deny=rules).list_deny_globs()
    yield from (rule for rule in rules if not (roots and rule.startswith(("./", ".\\"))))


def _iter_protected_paths(config_path: Path, members: Sequence[GroupMember]) -> Iterator[Path]:
    secret_files = [
        Path(file_name)
        for member in members
        for secret in member.settings.secrets
        for name in secret.names
        if (file_name := member.settings.environ.get(f"{name}_FILE"))
    ]
    for path in (item.expanduser().absolute() for item in (config_path, *secret_files)):
        yield from {path, path.parent.resolve() / path.name, path.resolve()}


def _has_hiding_flag(args: Sequence[str]) -> bool:
    flags = (argument.partition("=")[0].lstrip("-") for argument in args if argument[:1] == "-")
    return any(find_closest_match(flag, _HIDING_FLAGS) for flag in flags)
