"""A server's command line, with each argument mapped to its setting."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from toolcrib_shared import Option, Server, SettingField


class ServerArgument(NamedTuple):
    field: SettingField
    option: Option
    value: str | None
    """None for a boolean flag."""


def list_options(server: Server[Any, Any]) -> list[tuple[SettingField, Option]]:
    fields = server.settings.fields()
    return [(field, field.source) for field in fields if isinstance(field.source, Option)]


def iter_arguments(server: Server[Any, Any], argv: Sequence[str]) -> Iterator[ServerArgument]:
    """Map `argv`, which the server's parser must have accepted, to settings."""
    options = list_options(server)
    positionals = [(field, option) for field, option in options if option.positional]
    flags = {name: (f, o) for f, o in options if not o.positional for name in (f.flag, o.short)}
    remaining = iter(argv)
    for argument in remaining:
        flag, equals, value = argument.partition("=")
        if flag not in flags and argument[:2] in flags:
            flag, equals, value = argument[:2], "=", argument[2:]
        if flag in flags:
            field, option = flags[flag]
            is_switch = field.type is bool
            yield ServerArgument(
                field, option, None if is_switch else value if equals else next(remaining)
            )
        elif argument != "--":
            field, option = positionals[0] if positionals[0][0].is_list else positionals.pop(0)
            yield ServerArgument(field, option, argument)


def to_argv(arguments: Iterable[ServerArgument]) -> list[str]:
    argv = []
    for field, option, value in arguments:
        if value is None:
            argv.append(field.flag)
        elif option.positional:
            argv.append(value)
        else:
            argv += [f"{field.flag}={value}"] if value.startswith("-") else [field.flag, value]
    return argv
