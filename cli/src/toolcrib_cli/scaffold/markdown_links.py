"""Relative links in Markdown pages that are copied out of the repository."""

import posixpath
import re
from collections.abc import Mapping

_CODE_OR_LINK = re.compile(
    r"(?s:```.*?```)|`[^`\n]*`"
    r"|!?\[(?P<text>(?:`[^`\n]*`|[^][`])*)\]\((?![a-z]+:)(?P<path>[^)#\s]+)(?P<anchor>#[^)]*)?\)"
)


def relocate_links(page: str, page_path: str, destinations: Mapping[str, str]) -> str:
    """Rewrite the links in `page`, which is at `page_path` in the repository.

    `destinations` maps the repository path of each copied file, including `page_path`, to its path
    in the project. A link to a file that is not copied becomes plain text.
    """

    def relocate_link(match: re.Match[str]) -> str:
        if match["path"] is None:
            return match[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page_path), match["path"]))
        if target not in destinations:
            return f"{match['text']} (`{target}` in the toolcrib repository)"
        directory = posixpath.dirname(destinations[page_path])
        relative_path = posixpath.relpath(f"/{destinations[target]}", f"/{directory}")
        prefix = match[0][: match.start("path") - match.start()]
        return f"{prefix}{relative_path}{match['anchor'] or ''})"

    return _CODE_OR_LINK.sub(relocate_link, page)
