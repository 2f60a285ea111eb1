"""Chart rendering with Matplotlib. Import this module on first use, since that takes 0.5 s."""

import io
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, cast

import matplotlib
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from .fields import Field
from .labels import LabelFormatter, measure_columns
from .specification import ChartSpecification, Series

WIDTH_INCHES = 9.5
DOTS_PER_INCH = 110
MAX_TICK_LABELS = 31
MAX_VALUE_LABELS = 60
MAX_ANNOTATED_CELLS = 250
_AXIS_COLUMNS = 100
_PALETTE = [matplotlib.colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # `$5 to $10` is not a formula.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e3e3e3",
    "font.size": 10,
    "timezone": "UTC",
}
_LOCK = threading.Lock()  # Matplotlib's settings and font objects are global.


class RenderedChart(NamedTuple):
    png: bytes
    placeholders: Mapping[str, str]


def render_chart(chart: ChartSpecification) -> RenderedChart:
    fields = [field for field in (chart.x, chart.series_field, *chart.y_fields) if field]
    texts = {text for field in fields if field.scale == "category" for text in field.texts if text}
    with _LOCK:
        labels = LabelFormatter([chart.title, *(field.name for field in fields), *texts])
        with matplotlib.rc_context(_STYLE | {"font.family": labels.font_families}):
            figure = _ChartRenderer(chart, labels).draw_figure()
            figure.savefig(buffer := io.BytesIO(), format="png", dpi=DOTS_PER_INCH)
    return RenderedChart(buffer.getvalue(), labels.placeholders)


class _ChartRenderer:
    def __init__(self, chart: ChartSpecification, labels: LabelFormatter) -> None:
        self._chart, self._format_label = chart, labels.format_label
        self._panels = chart.group_panels()
        is_discrete = chart.kind in ("bar", "heatmap") or chart.x.scale == "category"
        self._slots = _assign_slots(chart.x, chart.kind == "heatmap") if is_discrete else {}
        longest = max(map(measure_columns, self._slots), default=0)
        self._is_crowded = (longest + 2) * len(self._slots) > _AXIS_COLUMNS
        self._is_horizontal = (
            chart.kind == "bar" and chart.x.scale == "category" and self._is_crowded
        )

    def draw_figure(self) -> Figure:
        chart, panel_count = self._chart, len(self._panels)
        figure = Figure(figsize=(WIDTH_INCHES, self._compute_height()), layout="constrained")
        figure.suptitle(self._format_label(chart.title, 80), fontsize=13)
        if self._is_horizontal:
            grid = figure.subplots(1, panel_count, sharey=True, squeeze=False)
        else:
            grid = figure.subplots(panel_count, 1, sharex=True, squeeze=False)
        for axes, panel in zip(grid.flat, self._panels, strict=True):
            if chart.kind == "heatmap":
                self._draw_heatmap(figure, axes, panel)
                continue
            draw_panel = self._draw_bars if chart.kind == "bar" else self._draw_points
            handles = draw_panel(axes, panel)
            self._format_value_axis(axes.xaxis if self._is_horizontal else axes.yaxis, panel)
        self._format_x_axis(grid.flat[0].yaxis if self._is_horizontal else grid.flat[-1].xaxis)
        if chart.kind != "heatmap" and (len(panel) > 1 or chart.series_field):
            title = chart.series_field and self._format_label(chart.series_field.name, 24)
            names = [
                self._format_label(series.label, 24, 2 if len(panel) < 12 else 1)
                for series in panel
            ]
            marker_scale = 2 if chart.kind == "scatter" else 1
            figure.legend(
                handles,
                names,
                title=title,
                loc="outside right center",
                frameon=False,
                markerscale=marker_scale,
            )
        return figure

    def _compute_height(self) -> float:
        series_count = len(self._panels[0])
        if self._is_horizontal:
            is_wrapped = any(measure_columns(label) > 36 for label in self._slots)
            slot_inches = max(0.36 if is_wrapped else 0.24, 0.14 * series_count)
            return min(max(1.4 + slot_inches * len(self._slots), 3.5), 14)
        if self._chart.kind == "heatmap":
            return min(max(2.4 + 0.28 * series_count, 4), 14)
        return 3.2 + 2.2 * len(self._panels)

    def _draw_bars(self, axes: Axes, panel: Sequence[Series]) -> list[Any]:
        x, thickness = self._chart.x, 0.8 / len(panel)
        bar_count = len(panel) * len(self._slots)
        has_value_labels = bar_count <= (MAX_VALUE_LABELS if self._is_horizontal else 16)
        draw_bars: Any = axes.barh if self._is_horizontal else axes.bar
        handles = []
        for number, series in enumerate(panel):
            offset = (number + 0.5) * thickness - 0.4
            positions = [self._slots[x.get_label(index)] + offset for index in series.row_indexes]
            values = _list_numbers(series)
            format_number = _build_number_formatter(values)
            heights = [0 if math.isnan(value) else value for value in values]
            bars = draw_bars(positions, heights, thickness, color=_PALETTE[number])
            texts = [
                series.y.get_label(index)[:10]
                if math.isnan(value)
                else format_number(value)
                if has_value_labels
                else ""
                for index, value in zip(series.row_indexes, values, strict=True)
            ]
            rotation = 0 if has_value_labels or self._is_horizontal else 90
            if any(texts):
                axes.bar_label(bars, texts, padding=2, fontsize=8.5, rotation=rotation)
            handles.append(bars)
        axes.margins(*((0.12, 0.01) if self._is_horizontal else (0.01, 0.08)))
        if self._is_horizontal:
            axes.yaxis.set_inverted(True)
        return handles

    def _draw_points(self, axes: Axes, panel: Sequence[Series]) -> list[Any]:
        x, handles = self._chart.x, []
        for series, color in zip(panel, _PALETTE, strict=False):
            points: list[tuple[Any, float]] = [
                (self._slots[x.get_label(index)] if self._slots else x.values[index], value)
                for index, value in zip(series.row_indexes, _list_numbers(series), strict=True)
                if self._slots or x.values[index] is not None
            ]
            points.sort(key=lambda point: point[0])
            xs, ys = [point[0] for point in points], [point[1] for point in points]
            if self._chart.kind == "scatter":
                is_dense = len(x.texts) > 500
                style = {"markersize": 3 if is_dense else 6, "alpha": 0.45 if is_dense else 0.8}
                handles += axes.plot(
                    xs, ys, "o", color=color, markeredgewidth=0, **cast(Any, style)
                )
            else:
                # Without a marker, a value between two NULLs would be invisible.
                marker_size = 4 if len(xs) <= 60 else 2 if any(map(math.isnan, ys)) else 0
                handles += axes.plot(xs, ys, "o-", color=color, markersize=marker_size)
        return handles

    def _draw_heatmap(self, figure: Figure, axes: Axes, panel: Sequence[Series]) -> None:
        chart = self._chart
        if chart.series_field:
            axes.set_ylabel(self._format_label(chart.series_field.name, 40))
        cells = [[math.nan] * len(self._slots) for _ in panel]
        for cell_row, series in zip(cells, panel, strict=True):
            for index, value in zip(series.row_indexes, _list_numbers(series), strict=True):
                cell_row[self._slots[chart.x.get_label(index)]] = value
        colors = matplotlib.colormaps["viridis"].with_extremes(bad="#eeeeee")
        image = axes.imshow(cells, aspect="auto", cmap=colors, interpolation="nearest")
        names = [self._format_label(series.label, 30, 1) for series in panel]
        axes.set_yticks(range(len(panel)), names)
        title = self._format_label(panel[0].y.title, 40) if chart.series_field else ""
        _set_number_format(figure.colorbar(image, label=title).ax.yaxis)
        format_number = _build_number_formatter([value for values in cells for value in values])
        texts = {
            (column, row): format_number(value)
            for row, values in enumerate(cells)
            for column, value in enumerate(values)
            if not math.isnan(value)
        }
        longest = max(map(len, texts.values()), default=0)
        if len(texts) <= MAX_ANNOTATED_CELLS and (longest + 1) * len(self._slots) <= _AXIS_COLUMNS:
            for (column, row), text in texts.items():
                brightness: Any = image.norm(cast(Any, cells[row][column]))
                color = "black" if brightness > 0.6 else "white"
                axes.text(column, row, text, ha="center", va="center", color=color, fontsize=8)

    def _format_value_axis(self, axis: Axis, panel: Sequence[Series]) -> None:
        titles = dict.fromkeys(series.y.title for series in panel)
        if len(titles) == 1:
            axis.set_label_text(self._format_label(next(iter(titles)), 30))
        bin_count: Any = 7 // len(self._panels) + 1 if self._is_horizontal else "auto"
        is_integer = all(_is_integer_field(series.y) for series in panel)
        axis.set_major_locator(
            ticker.MaxNLocator(bin_count, integer=is_integer, steps=[1, 2, 5, 10])
        )
        _set_number_format(axis)
        axis.grid(True)

    def _format_x_axis(self, axis: Axis) -> None:
        x = self._chart.x
        axis.set_label_text(self._format_label(x.title, 60, 1))
        if self._slots:
            self._format_discrete_axis(axis)
        elif days := _list_few_days(x):  # The automatic ticks would be hours.
            axis.set_ticks(cast(Any, days), [f"{day:%Y-%m-%d}" for day in days])
        elif x.scale == "time":
            locator = dates.AutoDateLocator(minticks=3, maxticks=12)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:
            axis.set_major_locator(
                ticker.MaxNLocator("auto", integer=_is_integer_field(x), steps=[1, 2, 5, 10])
            )
            years = (
                isinstance(value, float) and 1000 <= value < 3000 for value in x.values if value
            )
            _set_number_format(axis, has_separator=not all(years))

    def _format_discrete_axis(self, axis: Axis) -> None:
        names = list(self._slots)
        if self._is_horizontal:
            max_lines = 2 if len(names) <= 35 else 1
            axis.set_ticks(range(len(names)), [self._format_label(n, 36, max_lines) for n in names])
            return
        if self._chart.x.scale == "time" and all(
            name.endswith("-01") and len(name) == 10 for name in names
        ):
            names = [name[:7] for name in names]
        step = 1 if self._chart.x.scale == "category" else math.ceil(len(names) / MAX_TICK_LABELS)
        texts = [self._format_label(name, 28, 1) for name in names[::step]]
        style: dict[str, Any] = {}
        if (max(map(measure_columns, texts)) + 1) * len(texts) > 0.85 * _AXIS_COLUMNS:
            rotation = 45 if len(texts) <= MAX_TICK_LABELS else 90
            style = {"rotation": rotation, "ha": "right", "va": "center", "rotation_mode": "anchor"}
        axis.set_ticks(range(0, len(names), step), texts, **style)


def _assign_slots(field: Field, is_sorted: bool) -> dict[str, int]:
    """Number the distinct labels in row order. Dates, and numbers if `is_sorted`, are sorted."""
    indexes = list(range(len(field.texts)))
    if field.scale == "time" or (is_sorted and field.scale == "number"):
        indexes.sort(key=lambda index: (field.values[index] is None, field.values[index] or 0))
    labels = dict.fromkeys(map(field.get_label, indexes))
    return {label: slot for slot, label in enumerate(labels)}


def _list_few_days(field: Field) -> list[datetime]:
    """Return the field's distinct values if they are whole days within one week."""
    days = sorted({value for value in field.values if isinstance(value, datetime)})
    is_whole = all(day.time() == datetime.min.time() for day in days)
    return days if days and is_whole and (days[-1] - days[0]).days < 7 else []


def _list_numbers(series: Series) -> list[float]:
    values = (series.y.values[index] for index in series.row_indexes)
    return [value if isinstance(value, float) else math.nan for value in values]


def _is_integer_field(field: Field) -> bool:
    return all(value.is_integer() for value in field.values if isinstance(value, float))


def _build_number_formatter(values: Sequence[float]) -> Callable[[float], str]:
    """Choose one precision for all of `values`."""
    magnitudes = [abs(value) for value in values if value and not math.isnan(value)]
    smallest = min(magnitudes, default=1)
    if smallest < 0.1 or max(magnitudes, default=1) >= 1e15:
        return lambda value: f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
    is_whole = smallest >= 1000 or all(value.is_integer() for value in magnitudes)
    return "{:,.0f}".format if is_whole else "{:,.2f}".format


def _set_number_format(axis: Axis, has_separator: bool = True) -> None:
    # Rounding to 12 digits removes the floating-point error of a tick position.
    pattern = "{:,.12g}" if has_separator else "{:.12g}"
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: pattern.format(value + 0.0)))
