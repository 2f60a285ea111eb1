"""Resolve a link to the file that it targets."""

from collections.abc import Iterable, Iterator

from toolcrib_shared.files import shared_steps

from .markdown.links import Link
from .note_paths import get_note_name, join_to_source_folder, normalize_key, strip_note_suffix


class LinkResolver:
    """Resolve links among public files only, so a link to a private note is unresolved."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, dict[str, str]] = {}
        for path in sorted(paths):
            self._by_name.setdefault(normalize_key(get_note_name(path)), {})[path] = normalize_key(
                strip_note_suffix(path)
            )

    def is_unique(self, path: str) -> bool:
        return len(self._by_name.get(normalize_key(get_note_name(path)), ())) == 1

    def resolve(self, link: Link, source: str) -> str | None:
        if not link.target:
            return source
        candidates = self._by_name.get(normalize_key(get_note_name(link.target)), {})
        for exact_path in _iter_exact_paths(link, source):
            target_key = normalize_key(strip_note_suffix(exact_path))
            if matches := [path for path, path_key in candidates.items() if path_key == target_key]:
                return min(
                    matches,
                    key=lambda path: strip_note_suffix(path) != strip_note_suffix(exact_path),
                )
        if link.target.startswith(("/", "./", "../")):
            return None
        path_suffix = "/" + normalize_key(strip_note_suffix(link.target))
        source_folders = source.split("/")[:-1]

        def get_distance(path: str) -> tuple[int, int]:
            segments = path.split("/")
            return -shared_steps(source_folders, segments[:-1]), len(segments)

        matches = [path for path, path_key in candidates.items() if path_key.endswith(path_suffix)]
        return min(matches, key=get_distance, default=None)


def _iter_exact_paths(link: Link, source: str) -> Iterator[str]:
    is_relative = link.target.startswith(("./", "../"))
    if is_relative or not (link.is_wikilink or link.target.startswith("/")):
        yield join_to_source_folder(source, link.target)
    if not is_relative:
        yield link.target.lstrip("/")
