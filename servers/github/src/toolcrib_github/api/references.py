"""Parsing of the forms in which users paste a repository or an item in it."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from toolcrib_shared import ToolError

_SCP_REMOTE = re.compile(r"[\w.-]+@([\w.-]+):(?!//)(.+)")
_SHORTHAND = re.compile(r"([^/#]+/[^/#]+)#(\d+)")
_ITEM_PATHS = {
    "issue_number": r"(?:issues|pulls?)/(\d{1,18})",
    "pull_number": r"(?:issues|pulls?)/(\d{1,18})",
    "run_id": r"actions/runs/(\d{1,18})",
    "job_id": r"actions/runs/\d+/jobs?/(\d{1,18})",
    "comment_id": r".*#issuecomment-(\d{1,18})",
}


class Reference(NamedTuple):
    repo: str | None
    subpath: str = ""
    """The rest of a URL, such as `pull/7/files`."""

    def resolve_id(self, argument: str, value: int | None) -> int | None:
        """Return `value`, or else the number in the URL. They must not differ."""
        match = re.match(_ITEM_PATHS[argument] + "(?![^/#])", self.subpath)
        if match and value and int(match[1]) != value:
            raise ToolError(f"{argument} is {value}, but the URL has {match[1]}. Pass only one.")
        return value or (int(match[1]) if match else None)

    def require_id(self, argument: str, value: int | None) -> int:
        if number := self.resolve_id(argument, value):
            return number
        raise ToolError(f"Pass {argument}, or a URL that contains it as repo.")

    def parse_file_location(self) -> tuple[str | None, str]:
        """Return the ref and path of a file URL. A ref that contains a slash is ambiguous."""
        match = re.match(r"(?:blob|tree|raw|blame)/([^/#]+)/?([^#]*)", self.subpath)
        return (unquote(match[1]), unquote(match[2])) if match else (None, "")


def parse_reference(value: str | None, web_host: str) -> Reference:
    """Parse a web URL, a clone URL or `owner/name#7`. Any other value is returned as the name."""
    text = (value or "").strip().strip("<>")
    if match := _SHORTHAND.fullmatch(text):
        return Reference(match[1], f"issues/{match[2]}")
    expected_host = urlsplit(f"//{web_host}").hostname or ""
    if match := _SCP_REMOTE.fullmatch(text):
        text = f"ssh://{match[1]}/{match[2]}"
    elif text.lower().removeprefix("www.").startswith(f"{web_host}/"):
        text = f"https://{text}"
    elif "://" not in text:
        return Reference(value)
    try:
        url = urlsplit(text)
    except ValueError:
        raise ToolError("repo is not a valid URL. Pass owner/name.") from None
    if (host := (url.hostname or "").removeprefix("www.")) != expected_host:
        # The same name on another host is another repository.
        raise ToolError(f"The URL in repo is on {host[:100]}, but this server uses {web_host}.")
    owner, name, subpath, *_ = *url.path.strip("/").split("/", 2), "", ""
    return Reference(f"{owner}/{name}", f"{subpath}#{url.fragment}")
