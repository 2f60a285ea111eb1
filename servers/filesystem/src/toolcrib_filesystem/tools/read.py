"""Tools that read files."""

from collections.abc import Iterator
from typing import Annotated, Any

from toolcrib_shared import Call, Effect, Mark, Media, Range, ToolError, count, tool
from toolcrib_shared.documents import Selection
from toolcrib_shared.files import Gate, printable

from ..file_reader import FileReader, ReadRequest
from ..media import read_media
from ..state import FilesystemState

LineNumber = Annotated[int | None, Range(1)]


@tool(Effect.READ, paged=True)
def read_text_file(
    call: Call[FilesystemState],
    path: str,
    head: Annotated[LineNumber, "First N lines."] = None,
    tail: Annotated[LineNumber, "Last N lines."] = None,
    start_line: LineNumber = None,
    end_line: Annotated[LineNumber, "Inclusive."] = None,
    line_numbers: bool = False,
    encoding: str | None = None,
    pages: Annotated[str | None, "Pages or slides: 2-5."] = None,
    sheet: str | None = None,
    range: Annotated[str | None, "Cells: A1:D20."] = None,
    formulas: bool = False,
    member: Annotated[str | None, "A file in an archive."] = None,
    raw: Annotated[bool, "A notebook's JSON."] = False,
) -> str:
    """Read a text file verbatim, or a PDF, Word, Excel, PowerPoint, ODF, EPUB, notebook or zip."""
    if sum(map(bool, (head, tail, start_line or end_line))) > 1:
        raise ToolError("Pass only one of head, tail, or start_line and end_line.")
    if start_line and end_line and end_line < start_line:
        raise ToolError(f"end_line={end_line} is before start_line={start_line}.")
    resolved_path = call.state.gate.resolve(path)
    selection = Selection(
        sheet=sheet,
        cell_range=range,
        pages=pages,
        first_line=start_line or 1,
        last_line=head or end_line,
        tail=tail,
        numbered=line_numbers,
    )
    request = ReadRequest(
        selection=selection, encoding=encoding, member=member, formulas=formulas, raw=raw
    )
    with call.state.gate.open(resolved_path) as file:
        text = FileReader(call.state.gate, file, resolved_path, request).render_page(call.page)
    return text or "[The file is empty.]"


@tool(Effect.READ)
def read_media_file(
    call: Call[FilesystemState], path: str, page: Annotated[int | None, Range(1)] = None
) -> Media:
    """View an image, a PDF page or a document's image N (as page), or read audio."""
    resolved_path = call.state.gate.resolve(path)
    with call.state.gate.open(resolved_path) as file:
        return read_media(file, resolved_path, page)


@tool(Effect.READ, paged=True)
def read_multiple_files(call: Call[FilesystemState], paths: list[str]) -> str:
    """Read several text files in one call. A failed read does not stop the others."""
    if not paths:
        raise ToolError("paths is empty. Pass at least one path.")
    index, *resume = call.page.resume or (0,)

    def iter_pieces() -> Iterator[str | Mark]:
        nonlocal index
        while index < len(paths):
            yield from _iter_file_pieces(call.state.gate, index, paths[index], tuple(resume))
            resume.clear()
            index += 1

    def describe_remaining() -> str:
        other_files = count(len(paths) - index - 1, "more file")
        return f"the rest of {printable(paths[index])[-80:]}, and {other_files}"

    return call.page.fill(iter_pieces(), describe_remaining, exact=True).removesuffix("\n")


def _iter_file_pieces(
    gate: Gate, index: int, path: str, resume: tuple[Any, ...]
) -> Iterator[str | Mark]:
    if not resume:
        yield from (Mark(index), f"==> {printable(path)} <==\n")
    try:
        resolved_path = gate.resolve(path)
        with gate.open(resolved_path) as file:
            reader, last = FileReader(gate, file, resolved_path), "\n"
            if reader.heading and not resume:
                yield reader.heading + "\n"
            for piece in reader.iter_pieces(resume):
                yield Mark(index, *piece.values) if isinstance(piece, Mark) else (last := piece)
            yield "" if last.endswith("\n") else "\n"
    except (ToolError, OSError) as error:
        if resume:
            raise
        yield f"[Error: {getattr(error, 'strerror', error)}]\n"


TOOLS = [read_text_file, read_media_file, read_multiple_files]
