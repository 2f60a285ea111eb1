"""A service's JSON, in which any field may be absent, null or of another type."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_CONTAINER_TYPES = (dict, list)


# Not frozen: that would double the cost of each field access.
@dataclass(slots=True, unsafe_hash=True)
class Json:
    """A JSON value. `issue["user.login"]` returns another Json; a missing field is empty."""

    value: Any = None

    def __getitem__(self, path: str) -> "Json":
        value = self.value
        if not isinstance(value, dict):
            return Json()
        if "." in path and path not in value:
            key, _, rest = path.partition(".")
            return self[key][rest]
        return Json(value.get(path))

    def __iter__(self) -> Iterator["Json"]:
        """Iterate over a list's items, skipping nulls."""
        items = self.value if isinstance(self.value, list) else ()
        return (Json(item) for item in items if item is not None)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __eq__(self, other: object) -> bool:
        return bool(self.value == (other.value if isinstance(other, Json) else other))

    def __int__(self) -> int:
        return self.integer or 0

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        return (
            ""
            if self.value is None or isinstance(self.value, _CONTAINER_TYPES)
            else str(self.value)
        )

    @property
    def integer(self) -> int | None:
        """A count or an id. Some services return one as a string."""
        text = self.text
        return int(text) if text.isdecimal() and len(text) < 20 else None

    def collect_texts(self, path: str) -> list[str]:
        """Return the non-empty field at `path` of each item of this list."""
        return [item[path].text for item in self if item[path]]
