"""chart_query infers a chart from the result, draws it, and states what it leaves out."""

import base64
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from toolcrib_postgres.charts.labels import LabelFormatter
from toolcrib_postgres.query.value_types import parse_interval_seconds

from .response_parsers import get_lines

FIRST_SERIES_COLOR = (31, 119, 180)


@pytest.fixture(scope="module")
def cluster(get_cluster):
    return get_cluster(18)


def draw_chart(host, sql, **arguments):
    result = host.result("chart_query", sql=sql, **arguments)
    assert not result.is_error, result.content
    text, image = result.content
    assert image.mime_type == "image/png"
    return text.text, Image.open(io.BytesIO(base64.b64decode(image.data))).convert("RGB")


@pytest.mark.parametrize(
    ("sql", "kind", "fields"),
    [
        ("SELECT at, count(*) FROM events GROUP BY 1", "Line", "x: at; y: count"),
        ("SELECT count(*), status FROM orders GROUP BY 2", "Bar", "x: status; y: count"),
        ("SELECT id, name, id * 2 AS n FROM customers LIMIT 3", "Bar", "x: name; y: n"),
        ("SELECT total, total * id AS n FROM orders LIMIT 200", "Scatter", "x: total; y: n"),
        (
            "SELECT to_char(at, 'YYYY-MM') m, order_id > 9 late, count(*) FROM events GROUP BY 1,2",
            "Line",
            "x: m; y: count; series: late",
        ),
        (
            "SELECT id % 24 AS hour, id % 7 AS day, sum(total) FROM orders GROUP BY 1, 2",
            "Heatmap",
            "x: hour; y: sum; series: day",
        ),
    ],
)
def test_kind_and_fields_default_from_the_columns(reader, sql, kind, fields):
    text, _ = draw_chart(reader, sql)
    assert get_lines(text)[0] == fields
    assert f"\n{kind} chart of " in text


def test_bar_heights_are_proportional_to_the_values(reader):
    _, image = draw_chart(reader, "VALUES ('a', 10::money), ('b', 40::money), ('c', 20::money)")
    heights = [
        sum(image.getpixel((x, y)) == FIRST_SERIES_COLOR for y in range(image.height))
        for x in (image.width // 5, image.width // 2, image.width * 4 // 5)
    ]
    assert [height / heights[0] for height in heights] == pytest.approx([1, 4, 2], rel=0.03)


def test_summary_has_exact_extremes_and_counts_what_is_not_drawn(reader):
    sql = """SELECT * FROM (VALUES (date '2026-03-01', 0.10), ('2026-01-01', 12345678901234567.89),
      ('2026-02-01', NULL), ('2026-04-01', 'NaN'), (NULL, 1), ('9999-12-31', 2)) t(day, total)"""
    text, _ = draw_chart(reader, sql)
    assert get_lines(text)[1] == (
        "total: max 12345678901234567.89 at 2026-01-01; min 0.10 at 2026-03-01; "
        "first 12345678901234567.89 at 2026-01-01; last 0.10 at 2026-03-01"
    )
    assert "Not drawn: 2 x values" in text
    assert "Not drawn: 2 y values" in text


def test_label_without_a_font_is_numbered_and_explained(reader):
    # Warnings are errors here, and Matplotlib warns of each glyph that it cannot draw.
    sql = (
        r"VALUES ('東京', 1), ('القاهرة', 2), ('$\frac$', 3), (NULL, 4), (U&'a\+020000\+03134A', 5)"
    )
    text, _ = draw_chart(reader, sql, title="$x^$ 서울")
    assert [line for line in get_lines(text) if line.endswith("] is a\U00020000\U0003134a")]
    assert "No installed font covers" in text


def test_long_labels_keep_their_distinct_ends():
    labels = [f"Quarterly revenue of the northern region, {'really ' * 9}part {n}" for n in (1, 2)]
    formatted = [LabelFormatter(labels).format_label(label, 30) for label in labels]
    assert [label[-6:] for label in formatted] == ["part 1", "part 2"]
    assert all(len(line) <= 30 for label in formatted for line in label.split("\n"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"sql": "SELECT 1 AS a, 2 AS total", "y": "totl"}, "Did you mean total?"),
        ({"sql": "SELECT 'a' AS a, 'b' AS b", "y": "b"}, "y=b is not numeric"),
        ({"sql": "SELECT 1 AS a, 2 AS a", "x": "a"}, "matches several columns"),
        ({"sql": "SELECT name FROM customers"}, "needs a numeric column"),
        ({"sql": "SELECT FROM log"}, "needs two columns"),
        ({"sql": "SELECT name, id FROM customers"}, "x=name has 500 values"),
        ({"sql": "SELECT status, total FROM orders"}, "20,000 rows have the same status"),
        ({"sql": "SELECT n, n FROM generate_series(1, 20001) n"}, "over 20,000 rows"),
        ({"sql": "SELECT 1, try_lock(1)::int"}, "Rejected"),
    ],
)
def test_misleading_or_impossible_chart_is_rejected(reader, arguments, expected):
    assert expected in reader.refusal("chart_query", **arguments)


def test_empty_result_has_no_image(reader):
    assert reader.call("chart_query", sql="SELECT 1, 2 WHERE false").startswith("0 rows")


def test_interval_parser_agrees_with_postgresql(cluster):
    sql = """SELECT i::text, extract(epoch FROM i)::float8 FROM unnest('{1 year 2 mons -3 days,
      -1 days +02:03:04.5, -00:00:01, 1000:00:00, 0, -infinity}'::interval[]) i"""
    for text, seconds in cluster.run(sql):
        assert parse_interval_seconds(text) == seconds


COLUMN_EXPRESSIONS = [
    "n",
    "n % 2",
    "0",
    "NULL::int",
    "NULL::date",
    "NULL::text",
    "1e299 * (n - 2)",
    "1e-300::float8 * n",
    "nullif(n, 2) * interval '1 h'",
    "date '0001-01-01' + n * 500000",
    "timestamptz '2026-01-01' + n * interval '1 us'",
    "repeat('wide 字 ', 30 * n) || n",
    "n > 2",
    "E'\\n\\u202e'",
]


@settings(max_examples=20)
@given(
    st.lists(st.sampled_from(COLUMN_EXPRESSIONS), min_size=1, max_size=3),
    st.sampled_from(COLUMN_EXPRESSIONS[:9]),
    st.sampled_from([1, 6]),
    st.sampled_from(["", "bar", "line", "scatter", "heatmap"]),
)
def test_any_result_gets_a_chart_or_an_explanation(reader, columns, measure, row_count, kind):
    sql = f"SELECT {', '.join(columns)}, {measure} FROM generate_series(1, {row_count}) n"
    result = reader.result("chart_query", sql=sql, kind=kind)
    assert not result.content[0].text.startswith(("Internal error", "ERROR"))
    assert result.is_error or len(result.content) == 2
