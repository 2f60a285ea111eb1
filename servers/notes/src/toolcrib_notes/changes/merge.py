"""Plan the merge of one note into another."""

import itertools
import re

from toolcrib_shared import ToolError, around

from ..markdown.anchors import AnchorIndex, normalize_heading
from ..markdown.document import Document
from ..markdown.frontmatter import find_frontmatter
from ..markdown.frontmatter_editor import merge_properties
from ..markdown.sections import append_block, splice_text
from ..note import Note
from ..note_paths import get_note_name
from .headings import HeadingMap, repair_changed_headings, rewrite_anchors
from .move import retarget_references
from .plan import ChangePlan

_FOOTNOTE_LABEL = re.compile(r"\[\^(?<!\[\[\^)([^\s\[\]]+)\]")


def plan_merge(source: Note, target: Note) -> ChangePlan:
    """Append the body of `source` to `target`, merge properties, and redirect links."""
    if source.kind != "note" or target.kind != "note":
        raise ToolError("source and target must both be Markdown notes.")
    if source.vault is not target.vault or source == target:
        raise ToolError("source and target must be two different notes of one vault.")
    plan = ChangePlan(source.vault)
    source_document, target_document = (Document(plan.get_text(n.path)) for n in (source, target))
    _reject_conflicting_labels(source_document, target_document)
    # Links tell two headings with the same text apart by their parent.
    heading_sets = (
        {normalize_heading(h.text) for h in d.headings} for d in (source_document, target_document)
    )
    title = f"# {get_note_name(source.path)}" if set.intersection(*heading_sets) else ""

    def join_notes() -> str:
        text, source_text = plan.get_text(target.path), plan.get_text(source.path)
        body = _rename_footnotes(source_text, text)[find_frontmatter(source_text).body :]
        return append_block(append_block(text, title), body.lstrip("\r\n") if body.strip() else "")

    merged = Document(join_notes())
    offset = len(target_document.headings) + bool(title)
    if _has_open_fence(target_document):
        raise ToolError(f"{target} ends inside a code block or comment. Close it with edit_note.")
    rewrite_anchors(
        plan, {source.path: HeadingMap(AnchorIndex(source_document), AnchorIndex(merged), offset)}
    )
    plan.deletions.append(source.path)
    resolver = retarget_references(plan, {source.path: target.path}).resolver
    plan.new_texts[target.path], conflicts = merge_properties(
        join_notes(), plan.get_text(source.path)
    )
    plan.warnings += [
        f"[Kept the target's {name}. The source's was: {around(', '.join(values))}]"
        for name, values in conflicts.items()
    ]
    repair_changed_headings(plan, resolver, excluded_paths=(source.path, target.path))
    return plan


def _has_open_fence(document: Document) -> bool:
    extended = Document(append_block(document.text, "# End"))
    return len(extended.headings) == len(document.headings)


def _reject_conflicting_labels(source: Document, target: Document) -> None:
    def map_definitions(document: Document) -> dict[str, str]:
        return {
            f"[{' '.join(link.label.casefold().split())}]": document.text[slice(*link.destination)]
            for link in reversed(document.markdown_links)
            if link.label
        }

    definitions = map_definitions(target)
    conflicts = [k for k, v in map_definitions(source).items() if definitions.get(k, v) != v]
    if conflicts := conflicts + sorted(source.block_ids.keys() & target.block_ids.keys()):
        raise ToolError(
            f"Both notes define {', '.join(conflicts[:10])}, so links would lead to the wrong "
            "place. No file was modified. Change the label in one of them with edit_note."
        )


def _rename_footnotes(text: str, other_text: str) -> str:
    """Give a new label to each footnote of `text` whose label `other_text` uses too."""
    document = Document(text)
    matches = list(_FOOTNOTE_LABEL.finditer(document.prose, document.header.body))
    other_labels = {label.casefold() for label in _FOOTNOTE_LABEL.findall(other_text)}
    used_labels = other_labels | {match[1].casefold() for match in matches}
    conflicts = [match for match in matches if match[1].casefold() in other_labels]
    suffixes = (f"-{number}" for number in itertools.count(2))
    suffix = next(
        s for s in suffixes if all(m[1].casefold() + s not in used_labels for m in conflicts)
    )
    return splice_text(text, [(match.end(1), match.end(1), suffix) for match in conflicts])
