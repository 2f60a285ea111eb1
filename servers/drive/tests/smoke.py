"""A read-only trial against the real Drive, with your own login. It prints no file's content.

Usage: python servers/drive/tests/smoke.py [SERVER ARGUMENT...]
"""

import os
import re
import sys

from toolcrib_drive import SERVER
from toolcrib_shared.testing import connect


def main(arguments):
    failures = []

    def call_tool(tool, **tool_arguments):
        result = host.result(tool, **tool_arguments)
        text = getattr(result.content[0], "text", "")
        outcome = f"FAILED: {text}" if result.is_error else f"ok, {len(text):,} characters"
        print(tool, tool_arguments, outcome)
        failures.append(bool(result.is_error))
        return re.findall(r"/open\?id=([\w-]+)", text)[:1]

    with connect(SERVER, *arguments, "--read-only", env=os.environ) as host:
        for folder in call_tool("list_drive_folder") + call_tool("search_drive", type="folder"):
            call_tool("list_drive_folder", folder=folder)
            call_tool("search_drive", query="a", name_only=True, folder=folder)
        call_tool("list_drive_folder", folder="shared-with-me")
        call_tool("search_drive", query='it\'s \\ "a phrase"', modified_after="2020-01-01")
        call_tool("search_drive", query="title:a OR the -zebra", owner="me")
        for file_type in ("doc", "sheet", "slides", "pdf", "image"):
            for file in call_tool("search_drive", type=file_type, limit=1):
                for tool in ("read_drive_file", "get_drive_file_info", "list_drive_comments"):
                    call_tool(tool, file=file)
    return sum(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
