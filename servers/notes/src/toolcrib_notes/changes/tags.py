"""Plan the rename of a tag."""

import re
from sqlite3 import Connection

from toolcrib_shared import NotFound, ToolError, did_you_mean

from ..index.conditions import ALWAYS, build_tag_condition
from ..index.queries import query_paths, query_tags
from ..markdown.tags import TAG_PATTERN, map_tag
from ..note_paths import normalize_key
from ..vault import Vault
from .headings import repair_changed_headings
from .plan import ChangePlan, list_partially_indexed_files
from .references import ReferenceRewriter


class _TagRewriter(ReferenceRewriter):
    def __init__(self, old_tag: str, new_tag: str) -> None:
        self._old_tag, self._new_tag = old_tag, new_tag

    def map_tag(self, tag: str, source: str) -> str:
        return map_tag(tag, self._old_tag, self._new_tag)


def validate_tag(raw_tag: str, argument: str) -> str:
    tag = raw_tag.strip().removeprefix("#").removesuffix("/")
    if (
        not TAG_PATTERN.fullmatch(f"#{tag}")
        or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", tag)
        or not all(tag.split("/"))
    ):
        raise ToolError(
            f"{argument} must be a tag such as project/home, with no spaces or punctuation other "
            f"than _ - /, and not only digits; got {raw_tag[:100]!r}."
        )
    return tag


def plan_tag_rename(vault: Vault, tag: str, new_tag: str) -> ChangePlan:
    def query_sources_and_tags(db: Connection) -> tuple[list[str], dict[str, str]]:
        sources = query_paths(db, build_tag_condition(tag)) + list_partially_indexed_files(db)
        return sources, {key: name for key, name, _ in query_tags(db, ALWAYS)}

    sources, known_tags = vault.query_index(query_sources_and_tags)
    plan = ChangePlan(vault)
    plan.rewrite_files(sources, _TagRewriter(tag, new_tag).rewrite_file)
    key, new_key = normalize_key(tag), normalize_key(new_tag)
    if not plan.new_texts:
        if key == new_key and key in known_tags:
            raise ToolError(f"Every #{tag} is already spelled #{new_tag}.")
        raise NotFound(f"No note has the tag #{tag}.{did_you_mean(tag, known_tags.values())}")
    if new_key != key and new_key in known_tags:
        plan.warnings.append(f"[#{new_tag} is already in use, so the two tags are merged.]")
    repair_changed_headings(plan)
    return plan
