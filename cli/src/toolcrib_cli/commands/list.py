"""`toolcrib list`: the installed servers, the `toolcrib serve` config and the hosts' entries."""

from collections.abc import Iterator, Sequence

from toolcrib_shared import Tool, ToolError, count, redact_url_credentials

from .. import serve
from ..discovery import list_server_names, load_server
from ..hosts import entries
from ..hosts.inventory import InstalledEntry, list_installed_entries
from ..hosts.registry import HOSTS
from ..hosts.tool_budget import list_entry_tools, list_offered_tools
from .add import resolve_config_path

_Row = tuple[str, ...]


def run_list(config_path: str | None) -> int:
    servers = [(name, load_server(name).summary) for name in list_server_names()]
    _print_table("Installed servers", servers, "None.")
    path = resolve_config_path(config_path)
    try:
        configs = serve.load_config(path) if path.exists() or config_path else []
        placeholder = "None. Add one with `toolcrib add SERVER`."
    except ToolError as error:
        configs, placeholder = [], str(error)
    rows = [
        (
            config.name,
            _format_tool_count(list_offered_tools(config.server, config.args, config.env)),
            _format_command([config.server, *config.args]),
        )
        for config in configs
    ]
    _print_table(f"\nServers in {path}", rows, placeholder)
    placeholder = "None. Add one with `toolcrib install HOST SERVER`."
    _print_table("\nHost entries", list(_iter_host_rows()), placeholder)
    return 0


def _iter_host_rows() -> Iterator[_Row]:
    for item in list_installed_entries(HOSTS):
        if not isinstance(item, InstalledEntry):
            yield item.label, "", "", item.message
        elif launch := entries.parse_launch_command(item.spec, item.entry):
            tool_count = _format_tool_count(list_entry_tools(item.spec, item.entry))
            status = "disabled" if entries.is_disabled(item.entry) else tool_count
            command = _format_command([launch.server or "", *launch.server_arguments])
            yield item.label, item.name, status, command
        else:
            url = entries.get_entry_url(item.spec, item.entry) or ""
            yield item.label, item.name, "remote", _format_command([url])


def _format_tool_count(tools: Sequence[Tool] | None) -> str:
    return "invalid" if tools is None else count(len(tools), "tool")


def _format_command(argv: Sequence[str]) -> str:
    return " ".join(redact_url_credentials(argument, conninfo=True) for argument in argv)


def _print_table(title: str, rows: Sequence[_Row], placeholder: str) -> None:
    print(f"{title}:")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
    if not rows:
        print(f"  {placeholder}")
