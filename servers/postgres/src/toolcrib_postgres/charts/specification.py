"""The choice of a chart's kind and fields, from the arguments and the result's columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from toolcrib_shared import ToolError, clipped, did_you_mean

from .fields import Field

ChartKind = Literal["bar", "line", "scatter", "heatmap"]
MAX_ROWS = 20_000
MAX_CATEGORIES = 60
MAX_BARS = 400
MAX_SERIES = 20
MAX_PANELS = 4
MAX_GROUPED_SERIES = 6
_MAX_SHARED_AXIS_RATIO = 10


class Series(NamedTuple):
    label: str
    y: Field
    row_indexes: Sequence[int]


@dataclass(frozen=True)
class ChartSpecification:
    kind: ChartKind
    x: Field
    y_fields: Sequence[Field]
    series_field: Field | None
    title: str

    def group_panels(self) -> list[list[Series]]:
        """Group the series by y axis. Fields of very different magnitude get one each."""
        row_indexes = range(len(self.x.texts))
        if self.series_field:
            groups: dict[str, list[int]] = {}
            for index in row_indexes:
                groups.setdefault(self.series_field.get_label(index), []).append(index)
            if self.series_field.scale != "category":
                values = self.series_field.values
                keys = {label: values[rows[0]] for label, rows in groups.items()}
                groups = {
                    label: groups[label]
                    for label in sorted(
                        keys, key=lambda label: (keys[label] is None, keys[label] or 0)
                    )
                }
            return [
                [Series(label, y, rows) for label, rows in groups.items()] for y in self.y_fields
            ]
        series = [Series(y.title, y, row_indexes) for y in self.y_fields]
        peaks = [
            max(abs(v) if isinstance(v, float) else 0 for v in y.values) for y in self.y_fields
        ]
        is_comparable = max(peaks) <= _MAX_SHARED_AXIS_RATIO * min(peaks)
        if is_comparable or self.kind == "heatmap" or len(series) > MAX_PANELS:
            return [series]
        return [[item] for item in series]


def build_specification(
    fields: Sequence[Field], kind: ChartKind | None, x: str, y: str, series: str, title: str
) -> ChartSpecification:
    y_fields = _find_y_fields(fields, y)
    series_field = _find_field(fields, series, "series") if series else None
    unused = [field for field in fields if field not in (*y_fields, series_field)]
    x_field = _find_field(fields, x, "x") if x else _choose_x(unused, kind)
    unused = [field for field in unused if field is not x_field]
    if not series_field:
        series_field = _choose_series(x_field, unused, kind, spare_count=0 if y_fields else 1)
    y_fields = y_fields or _choose_y([field for field in unused if field is not series_field], kind)
    kind = kind or _choose_kind(x_field, series_field)
    if not title:
        dimensions = " and ".join(field.name for field in (x_field, series_field) if field)
        title = f"{', '.join(field.name for field in y_fields)} by {dimensions}"
    specification = ChartSpecification(kind, x_field, y_fields, series_field, title)
    _validate_size(specification)
    if kind != "scatter":
        _validate_unique_points(specification)
    return specification


def _find_field(fields: Sequence[Field], raw_name: str, argument: str) -> Field:
    name = raw_name.strip().strip('"')
    matches = [field for field in fields if field.name == name]
    matches = matches or [field for field in fields if field.name.lower() == name.lower()]
    if len(matches) > 1:
        raise ToolError(f"{argument}={name} matches several columns. Give them distinct aliases.")
    if not matches:
        names = [field.name for field in fields]
        raise ToolError(
            f"{argument}={clipped(name, 100)} is not a result column.{did_you_mean(name, names)} "
            f"The columns are: {', '.join(names)}."
        )
    return matches[0]


def _find_y_fields(fields: Sequence[Field], y: str) -> list[Field]:
    names = [y] if any(field.name == y for field in fields) else filter(str.strip, y.split(","))
    y_fields = [_find_field(fields, name, "y") for name in names]
    for field in y_fields:
        if field.scale != "number":
            raise ToolError(f"y={field.name} is not numeric. Cast it, or pass it as x or series.")
    return y_fields


def _list_measures(fields: Sequence[Field]) -> list[Field]:
    numbers = [field for field in fields if field.scale == "number"]
    return [field for field in numbers if not field.is_identifier] or numbers


def _choose_x(fields: Sequence[Field], kind: ChartKind | None) -> Field:
    if not fields:
        raise ToolError("A chart needs two columns: one for x and a numeric one for y.")
    if kind == "scatter" and len(measures := _list_measures(fields)) > 1:
        return measures[0]
    dates = [field for field in fields if field.scale == "time"]
    names = [field for field in fields if field.scale == "category"]
    if dates:
        return dates[0]
    is_first_a_label = fields[0].is_identifier and _count_distinct(fields[0]) == len(
        fields[0].texts
    )
    return names[0] if names and (is_first_a_label or len(fields) == 2) else fields[0]


def _choose_series(
    x: Field, fields: Sequence[Field], kind: ChartKind | None, spare_count: int
) -> Field | None:
    """Choose the field that distinguishes rows with equal x, sparing `spare_count` for y."""
    labels = [field for field in fields if field.scale != "number"]
    if kind == "scatter":
        limit = min(MAX_GROUPED_SERIES, len(x.texts) // 2)
        return next((field for field in labels if 1 < _count_distinct(field) <= limit), None)
    if _count_distinct(x) == len(x.texts):
        return None
    numbers = [field for field in fields if field.scale == "number"]
    candidates = labels + numbers[: len(numbers) - spare_count]
    return next((field for field in candidates if _count_distinct(x, field) == len(x.texts)), None)


def _choose_y(fields: Sequence[Field], kind: ChartKind | None) -> list[Field]:
    if not (measures := _list_measures(fields)):
        raise ToolError(
            "A chart needs a numeric column for y besides the one for x. "
            "Add an aggregate such as count(*), or pass x and y."
        )
    return measures[:1] if kind == "scatter" else measures


def _choose_kind(x: Field, series: Field | None) -> ChartKind:
    distinct_count = _count_distinct(x)
    series_count = _count_distinct(series) if series else 1
    if x.scale != "category" and not series and distinct_count < len(x.texts):
        return "scatter"
    if x.scale == "time" and series_count <= MAX_SERIES:
        return "line"
    if series_count > MAX_GROUPED_SERIES:
        return "heatmap"
    if x.scale == "number" and not x.is_identifier and distinct_count > 31:
        numbers = [value for value in x.values if isinstance(value, float)]
        return "line" if series or numbers == sorted(numbers) else "scatter"
    return "bar"


def _count_distinct(*fields: Field) -> int:
    return len(set(zip(*(field.texts for field in fields), strict=True)))


def _validate_size(chart: ChartSpecification) -> None:
    kind, x, series = chart.kind, chart.x, chart.series_field
    if series and len(chart.y_fields) > (1 if kind == "heatmap" else MAX_PANELS):
        names = ", ".join(field.name for field in chart.y_fields)
        raise ToolError(f"Too many y columns for series={series.name}. Pass one as y: {names}.")
    series_count = _count_distinct(series) if series else len(chart.y_fields)
    series_limit = MAX_CATEGORIES if kind == "heatmap" else MAX_SERIES
    category_limit = MAX_CATEGORIES if x.scale == "category" else MAX_BARS
    is_continuous = kind in ("line", "scatter") and x.scale != "category"
    for name, value_count, limit in (
        (f"series={series.name}" if series else "y", series_count, series_limit),
        (f"x={x.name}", _count_distinct(x), MAX_ROWS if is_continuous else category_limit),
    ):
        if value_count > limit:
            raise ToolError(
                f"{name} has {value_count:,} values, and a {kind} chart shows at most {limit}. "
                "Keep the largest with ORDER BY and LIMIT, or group them."
            )
    if kind == "bar" and (bar_count := series_count * _count_distinct(x)) > MAX_BARS:
        raise ToolError(
            f"The chart would have {bar_count:,} bars; the limit is {MAX_BARS}. "
            "Pass kind=heatmap or kind=line."
        )


def _validate_unique_points(chart: ChartSpecification) -> None:
    fields = [field for field in (chart.x, chart.series_field) if field]
    keys = Counter(zip(*(field.texts for field in fields), strict=True))
    if (row_count := max(keys.values())) > 1:
        names = " and ".join(field.name for field in fields)
        raise ToolError(
            f"{row_count:,} rows have the same {names}, so they would overlap. "
            "Aggregate them with GROUP BY, or pass series or kind=scatter."
        )
