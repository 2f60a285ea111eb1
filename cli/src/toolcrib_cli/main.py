"""The command line. Subcommands are imported lazily to keep start-up fast."""

import argparse
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

from toolcrib_shared import ToolError
from toolcrib_shared.text import escape_unprintable_output

from .discovery import list_server_names, load_server

_Options = Mapping[str, Mapping[str, Any]]
_NAME = {"help": "the entry's name; default: the server's name"}
_FORCE = {"action": "store_true", "help": "replace another server's entry with the same name"}
_CONFIG = {"metavar": "FILE", "help": "default: toolcrib.toml in the config directory"}
_SCOPE = {
    "choices": ["user", "project"],
    "default": "user",
    "help": "project selects the config in the current directory",
}
INSTALL_OPTIONS: _Options = {
    "--all": {"action": "store_true", "help": "install `toolcrib serve` instead of one SERVER"},
    "--name": _NAME,
    "--scope": _SCOPE,
    "--url": {"help": "connect to a server running at this URL"},
    "--no-token": {"action": "store_true", "help": "with --url, for a server that uses OAuth"},
    "--docker": {"action": "store_true", "help": "run the server's image"},
    "--print": {"action": "store_true", "help": "print the entry without writing it"},
    "--force": _FORCE,
}
ADD_OPTIONS: _Options = {"--name": _NAME, "--config": _CONFIG, "--force": _FORCE}


class _Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        from .hosts.registry import HOSTS

        names = {"hosts": [host.name for host in HOSTS], "servers": list_server_names()}
        return super().format_help() + "".join(
            f"\n{title}:\n"
            + textwrap.indent(textwrap.fill(", ".join(items), 76, break_on_hyphens=False), "  ")
            + "\n"
            for title, items in names.items()
            if self.prog == "toolcrib" or title.removesuffix("s").upper() in self.format_usage()
        )


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="toolcrib", description="Run MCP servers, add them to hosts, and create new ones."
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")

    def add_command(name: str, help: str, usage: str | None = None) -> argparse.ArgumentParser:
        usage = usage and f"toolcrib {name} {usage}".replace("\n", f"\n       toolcrib {name} ")
        command = commands.add_parser(name, help=help, usage=usage, allow_abbrev=False)
        command.set_defaults(run=_HANDLERS.get(name))
        return command

    usage = "HOST SERVER [SERVER_ARGS...] [options]\nHOST --all [SERVE_ARGS...] [options]"
    install = add_command("install", "add a server, or all configured ones, to a host", usage)
    install.add_argument("host", metavar="HOST")
    _add_server_arguments(install, INSTALL_OPTIONS)

    uninstall = add_command("uninstall", "remove an entry from a host")
    uninstall.add_argument("host", metavar="HOST")
    uninstall.add_argument("name", metavar="NAME")
    force = _FORCE | {"help": "remove it even if it is not a toolcrib entry"}
    _add_options(uninstall, {"--scope": _SCOPE, "--force": force})

    usage = "SERVER [SERVER_ARGS...] [options]"
    add = add_command("add", "add a server to the config of `toolcrib serve`", usage)
    _add_server_arguments(add, ADD_OPTIONS)

    remove = add_command("remove", "remove a server from that config")
    remove.add_argument("name", metavar="NAME")
    _add_options(remove, {"--config": _CONFIG})

    add_command("serve", "run the configured servers in one process")
    _add_options(add_command("list", "list the servers and the entries"), {"--config": _CONFIG})

    doctor = add_command("doctor", "test the toolcrib entries in the hosts")
    doctor.add_argument("hosts", nargs="*", metavar="HOST", help="default: every host")
    doctor.add_argument(
        "--project", action="store_true", help="also start the current project's entries"
    )

    tools = add_command("tools", "list a server's tools", "SERVER [-- SERVER_ARGS...]")
    tools.add_argument("server", metavar="SERVER", help="a server's name, or serve")

    call = add_command("call", "call one tool", "SERVER TOOL [key=value...] [-- SERVER_ARGS...]")
    call.add_argument("server", metavar="SERVER", help="a server's name, or serve")
    call.add_argument("tool", metavar="TOOL")
    call.add_argument("pairs", nargs="*", metavar="key=value", default=[])

    new = add_command("new", "create a server project")
    new.add_argument("name", metavar="NAME")
    template = new.add_mutually_exclusive_group()
    template.add_argument("--api", action="store_true", help="start from an HTTP API wrapper")
    template.add_argument(
        "--from", dest="original", metavar="SERVER", help="copy this server instead of the starter"
    )
    return parser


def _add_options(parser: argparse.ArgumentParser, options: _Options) -> None:
    for flag, details in options.items():
        parser.add_argument(flag, **details)


def _add_server_arguments(parser: argparse.ArgumentParser, options: _Options) -> None:
    parser.add_argument("server", metavar="SERVER")
    parser.add_argument(
        "argv",
        nargs=argparse.REMAINDER,
        metavar="SERVER_ARGS",
        help="the arguments of the server's command; see toolcrib-SERVER --help",
    ).required = False
    _add_options(parser, options)


def _parse_trailing_options(args: argparse.Namespace, options: _Options, prog: str) -> list[str]:
    """Move `options` after SERVER into `args`, unless the server declares them. Return the rest."""
    fields = (
        load_server(args.server).settings.fields() if args.server in list_server_names() else ()
    )
    declared = {
        field.flag for field in fields if getattr(field.source, "positional", True) is False
    }
    parser = argparse.ArgumentParser(prog=prog, add_help=False, allow_abbrev=False)
    _add_options(parser, {flag: spec for flag, spec in options.items() if flag not in declared})
    return parser.parse_known_args(args.argv, args)[1]


def _substitute_all_flag(argv: list[str]) -> list[str]:
    """Rewrite `install ... --all ...` with `serve` as its SERVER, which argparse can then parse."""
    parser = argparse.ArgumentParser(prog="toolcrib install", add_help=False, allow_abbrev=False)
    _add_options(parser, INSTALL_OPTIONS)
    others = parser.parse_known_args(argv[1:])[1]
    if not others or (others[1:] and not others[1].startswith("-")):
        return argv  # HOST is missing, or a SERVER follows it.
    index = argv.index(others[0], 1)
    return ["install", others[0], "serve", *argv[1:index], *argv[index + 1 :]]


def _run_install(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.install import InstallOptions, run_install

    argv = _parse_trailing_options(args, INSTALL_OPTIONS, "toolcrib install")
    if args.all and args.server != "serve":
        raise ToolError(f"Pass either {args.server} or --all, not both.")
    return run_install(
        InstallOptions(
            host=args.host,
            server=args.server,
            server_arguments=[*argv, *rest],
            name=args.name or ("toolcrib" if args.server == "serve" else args.server),
            scope=args.scope,
            url=args.url,
            no_token=args.no_token,
            docker=args.docker,
            print_only=args.print,
            force=args.force,
        )
    )


def _run_uninstall(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.uninstall import run_uninstall

    return run_uninstall(args.host, args.name, args.scope, force=args.force)


def _run_add(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.add import run_add

    argv = [*_parse_trailing_options(args, ADD_OPTIONS, "toolcrib add"), *rest]
    return run_add(args.server, argv, args.name or args.server, args.config, force=args.force)


def _run_remove(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.add import run_remove

    return run_remove(args.name, args.config)


def _run_list(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.list import run_list

    return run_list(args.config)


def _run_doctor(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.doctor import run_doctor

    return run_doctor(args.hosts, trust_project=args.project)


def _run_tools(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.tools import run_tools

    return run_tools(args.server, rest)


def _run_call(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.tools import run_call

    return run_call(args.server, args.tool, args.pairs, rest)


def _run_new(args: argparse.Namespace, rest: list[str]) -> int:
    from .commands.new import run_new

    return run_new(args.name, args.original, api=args.api)


_HANDLERS = {
    "install": _run_install,
    "uninstall": _run_uninstall,
    "add": _run_add,
    "remove": _run_remove,
    "list": _run_list,
    "doctor": _run_doctor,
    "tools": _run_tools,
    "call": _run_call,
    "new": _run_new,
}


def main(argv: list[str] | None = None) -> None:
    escape_unprintable_output()
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["serve"]:
        from .serve import SERVER

        SERVER.main(argv[1:])
        return
    split = argv.index("--") if "--" in argv else len(argv)
    own_argv, rest = argv[:split], argv[split + 1 :]
    if own_argv[:1] == ["install"] and "--all" in own_argv:
        own_argv = _substitute_all_flag(own_argv)
    parser = _build_parser()
    arguments = parser.parse_args(own_argv)
    if arguments.version:
        from .commands.version import describe_version

        print(describe_version())
        sys.exit(0)
    if "run" not in arguments:
        parser.exit(2, parser.format_help())
    try:
        sys.exit(arguments.run(arguments, rest))
    except (ToolError, OSError) as error:
        sys.exit(f"toolcrib: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
