"""Blame: the commit that last changed each line."""

import os
from contextlib import closing
from datetime import UTC, datetime, timedelta

from toolcrib_shared import ToolError, clipped
from toolcrib_shared.files import printable

from ..process.runner import decode_output
from ..repo.repository import Repository
from .key_masking import KeyLineMasker
from .log import LineStream

_MAX_LINE_CHARS = 500


def _format_source_line(line: bytes) -> str:
    return clipped(decode_output(line).removesuffix("\r").replace("\ufeff", "", 1), _MAX_LINE_CHARS)


def iter_blame(
    repo: Repository, path: str, revision: str | None, line_range: tuple[int, int] | None
) -> LineStream:
    """Yield runs of lines under their commit, which is described on first use."""
    name = repo.resolve_readable_path(path, on_disk=not revision)
    options = ["--porcelain", repo.textconv]
    if line_range:
        options.append("-L{},{}".format(*line_range))
    # A global config often sets this file for every repository, and git fails without it.
    if not os.path.exists(os.path.join(repo.repo_root, repo.config.get("blame.ignorerevsfile"))):
        options.append("--no-ignore-revs-file")
    commit = [repo.resolve_commit(revision)] if revision else []
    masker = KeyLineMasker(repo, name, [f"{commit[0]}:{name}" if commit else None])
    fields: dict[str, str] = {}
    previous = ""
    with closing(repo.git.iter_lines("blame", *options, *commit, "--", name)) as output:
        for line in output:
            if not fields:
                fields["id"], _, fields["number"] = decode_output(line).split()[:3]
            elif not line.startswith(b"\t"):
                key, _, value = decode_output(line).partition(" ")
                fields[key] = value
            elif b"\0" in line:
                raise ToolError(
                    f"{printable(name)} is binary or UTF-16, so git sees no lines in it."
                )
            else:
                if fields["id"] != previous:
                    yield _format_commit_header(fields)
                yield f"{fields['number']}:{_format_source_line(masker.mask_line(line[1:]))}"
                previous, fields = fields["id"], {}


def _format_commit_header(fields: dict[str, str]) -> str:
    if not fields["id"].strip("0"):
        return "# not committed"
    if "author" not in fields:
        return f"# {fields['id'][:9]}"
    zone = int(fields["author-tz"])
    minutes = int(zone / 100) * 40  # +0130 is 90 minutes, not 130.
    day = datetime.fromtimestamp(int(fields["author-time"]), UTC) + timedelta(
        minutes=zone - minutes
    )
    return printable(f"# {fields['id'][:9]} {day:%Y-%m-%d} {fields['author']}: {fields['summary']}")
