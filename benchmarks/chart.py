"""Draws the chart of whole jobs as SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from .harness import Job

_WIDTH, _ROW_HEIGHT, _LABEL_X, _PANEL_WIDTH = 1000, 30, 16, 210
_SERIES_COLORS = ("#2b6cb0", "#a0aec0")
# The title, the JobCost field, the left edge, and the value of an empty bar.
_PANELS = (("Calls", "call_count", 440, 0.5), ("Characters", "char_count", 720, 1000))


def _iter_panel(jobs: Sequence[Job], field: str, left: int, origin: float) -> Iterator[str]:
    rows = [[getattr(cost, field) for cost in (job.cost, job.peer_cost) if cost] for job in jobs]
    scale = _PANEL_WIDTH / math.log(max(map(max, rows)) / origin)
    for row_index, values in enumerate(rows, 2):
        y = row_index * _ROW_HEIGHT
        for index, value in enumerate(values):
            width, top = max(math.log(value / origin) * scale, 1), y + 12 * index
            color = _SERIES_COLORS[index]
            yield f'<rect x="{left}" y="{top}" width="{width:.0f}" height="11" fill="{color}"/>'
            yield f'<text x="{left + width + 4:.0f}" y="{top + 9}" font-size="10">{value:,}</text>'
        if len(values) == 1:
            yield f'<text x="{left}" y="{y + 21}" font-size="10" fill="#718096">peer cannot</text>'


def render_chart(jobs: Sequence[Job]) -> str:
    height = _ROW_HEIGHT * (len(jobs) + 2) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{_LABEL_X}" y="40" font-weight="bold">'
        f'<tspan fill="{_SERIES_COLORS[0]}">toolcrib</tspan> and '
        '<tspan fill="#718096">the peer</tspan>; shorter is better, log scale</text>',
    ]
    for row_index, job in enumerate(jobs, 2):
        label = escape(job.label.replace("`", ""))
        parts.append(f'<text x="{_LABEL_X}" y="{row_index * _ROW_HEIGHT + 15}">{label}</text>')
    for title, field, left, origin in _PANELS:
        parts.append(f'<text x="{left}" y="40" font-weight="bold">{title}</text>')
        parts += _iter_panel(jobs, field, left, origin)
    return "\n".join([*parts, "</svg>\n"])
