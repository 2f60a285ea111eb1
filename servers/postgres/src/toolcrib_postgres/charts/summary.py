"""The text that accompanies a chart: each series' extremes, and what is not drawn."""

from collections.abc import Iterator, Mapping
from typing import cast

from toolcrib_shared import clipped, count, fence, one_line

from .specification import ChartSpecification, Series

MAX_SUMMARIZED_SERIES = 8
MAX_LABEL_CHARS = 80


def summarize_chart(chart: ChartSpecification, placeholders: Mapping[str, str]) -> str:
    """Describe `chart`. `placeholders` maps each label that no font covers to its substitute."""
    series = [item for panel in chart.group_panels() for item in panel]
    lines = [f"x: {chart.x.name}; y: {', '.join(field.name for field in chart.y_fields)}"]
    if chart.series_field:
        lines[0] += f"; series: {chart.series_field.name}"
    if chart.kind == "heatmap" and chart.series_field:
        series = [Series("", chart.y_fields[0], range(len(chart.x.texts)))]
    lines += [_summarize_series(chart, item) for item in series[:MAX_SUMMARIZED_SERIES]]
    lines += [f"{placeholder} is {label}" for label, placeholder in placeholders.items()]
    footer = [f"{chart.kind.capitalize()} chart of {count(len(chart.x.texts), 'row')}."]
    if len(series) > MAX_SUMMARIZED_SERIES:
        footer.append(f"Summarized {MAX_SUMMARIZED_SERIES} of the {len(series)} series drawn.")
    footer += _iter_omissions(chart)
    if placeholders:
        footer.append("No installed font covers the numbered labels. Noto Sans fonts would.")
    return fence("\n".join(map(one_line, lines))) + "\n" + " ".join(footer)


def _summarize_series(chart: ChartSpecification, series: Series) -> str:
    x, y = chart.x, series.y
    name = (
        f"{y.name}, {clipped(series.label, MAX_LABEL_CHARS)}"
        if chart.series_field and series.label
        else y.name
    )
    indexes = [index for index in series.row_indexes if y.values[index] is not None]
    if _is_x_continuous(chart):
        indexes = [index for index in indexes if x.values[index] is not None]
    if not indexes:
        return f"{name}: no values"

    def format_point(index: int) -> str:
        fields = [x, chart.series_field] if chart.kind == "heatmap" else [x]
        labels = (clipped(field.get_label(index), MAX_LABEL_CHARS) for field in fields if field)
        return f"{y.texts[index]} at {', '.join(labels)}"

    by_y = sorted(indexes, key=lambda index: cast(float, y.values[index]))
    points = {"max": by_y[-1], "min": by_y[0]}
    if chart.kind == "line" and _is_x_continuous(chart):
        by_x = sorted(indexes, key=lambda index: cast(float, x.values[index]))
        points |= {"first": by_x[0], "last": by_x[-1]}
    return f"{name}: " + "; ".join(f"{key} {format_point(index)}" for key, index in points.items())


def _is_x_continuous(chart: ChartSpecification) -> bool:
    return chart.kind in ("line", "scatter") and chart.x.scale != "category"


def _iter_omissions(chart: ChartSpecification) -> Iterator[str]:
    axes = {"x": [chart.x] if _is_x_continuous(chart) else [], "y": chart.y_fields}
    for axis, fields in axes.items():
        if missing_count := sum(field.values.count(None) for field in fields):
            values = count(missing_count, f"{axis} value")
            yield f"Not drawn: {values} (NULL, infinite or out of range)."
