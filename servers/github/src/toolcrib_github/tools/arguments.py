"""Arguments that many tools share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from toolcrib_shared import AllowEmpty, Range

OptionalString = str | None
OptionalStrings = Sequence[str] | None
ClearableText = Annotated[str | None, AllowEmpty()]
PositiveInt = Annotated[int, Range(1)]
OptionalPositiveInt = Annotated[int | None, Range(1)]
PageSize = Annotated[int, Range(1, 100)]
Direction = Literal["asc", "desc"] | None
StateFilter = Literal["open", "closed", "all"]
NewState = Literal["open", "closed"] | None
Paths = Annotated[Sequence[str], "Only these files, directories or globs."]
IsoTime = Annotated[str | None, "ISO date or time."]
