"""Spreadsheets through read_text_file."""

import csv
import datetime
import io
import re
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import Font

from toolcrib_shared.documents.sheets.number_formats import format_number, parse_number_format
from toolcrib_shared.documents.sheets.rows import format_record
from toolcrib_shared.testing.document_samples import (
    SHEETS,
    build_odf,
    build_workbook,
    build_zip,
    convert_to_strict,
    read_parts,
)

STOCK = [["Part", "Count", "Bin"], *([f"Part {n}", n, f"B{n}"] for n in range(2, 5001))]


@pytest.fixture
def read_lines(host, create_file):
    """Return a function that creates a workbook and returns the lines of its first result."""
    return lambda content, name="a.xlsx", **arguments: host.call(
        "read_text_file", path=create_file(name, content), **arguments
    ).splitlines()


@pytest.fixture(scope="module")
def stock_workbook():
    return build_workbook({"Notes": [["none"]], "Q1 stock": STOCK})


def replace_in_part(data, part_name, pattern, replacement):
    parts = read_parts(data)
    parts[part_name], match_count = re.subn(pattern, replacement, parts[part_name])
    assert match_count
    return build_zip(parts)


def test_xlsx_returns_every_sheet_with_formatted_values(read_lines):
    def customize(book):
        book["Sheet"]["A1"].number_format, book["Sheet"]["C1"].number_format = "00000", "0.0%"
        book["Far"]["B100000"] = "end"

    row = [123, 0.1 + 0.2, 0.125, True, datetime.date(2026, 3, 1), 'a,"b"', "007", "=A1+1", "#N/A"]
    assert read_lines(build_workbook({"Sheet": [row], "Far": [], "None": []}, customize)) == [
        "[Sheets: Sheet, Far, None]",
        "[Sheet 1 of 3: Sheet, 1 row]",
        '00123,0.3,12.5%,TRUE,2026-03-01,"a,""b""",007,=A1+1,#N/A',
        "[Sheet 2 of 3: Far, 100,000 rows]",
        "[99,999 empty rows]",
        ",end",
        "[Sheet 3 of 3: None]",
        "[No cells.]",
    ]


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (0.075, "0.0%_);(0.0%)", "7.5%"),
        (-0.07512, "0.0%_);(0.0%)", "-7.512%"),
        (1234.5678, "[$CHF] #,##0", "CHF 1234.5678"),
        (1234.5678, "#,##0", "1234.5678"),
        (-5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "-$5"),
        (9.5, "#,##0.00\\ [$€-407]", "9.5 €"),
        (12345678, "000-00-0000", "012-34-5678"),
        (1234567890123, "000\\-00\\-0000", "1234567-89-0123"),
        (1067.5, "00000", "01067.5"),
        (2500000, '0.0,,"M"', "2500000"),
        (2500, '[>999]0.0,"k";0', "2500"),
        (5, '0"%"', "5%"),
        (70, 'General" kg"', "70 kg"),
        (0.5, "# ?/?", "0.5"),
        (1234567890123456, "0.00E+00", "1234567890123456"),
        (1 / 3, "0.00", "0.3333333333333333"),
        (0.00001234, "General", "0.00001234"),
        (1.5, "[h]:mm", "36:00:00"),
    ],
)
def test_number_format_adds_units_and_never_rounds(read_lines, value, code, expected):
    def customize(book):
        book["S"]["A1"].number_format = code

    assert read_lines(build_workbook({"S": [[value]]}, customize))[1] == expected


@given(st.decimals(-(10**9), 10**9, places=4), st.sampled_from(["0", "0.0%", '"$"#,##0', "000"]))
def test_formatted_number_parses_back_to_its_value(value, code):
    text = (parse_number_format(code) or format_number)(float(value))
    assert Decimal(re.sub("[$%]", "", text)) == value * (100 if "%" in code else 1)


@given(st.lists(st.text('a," \n\r', max_size=4), max_size=4))
def test_format_record_round_trips_through_the_csv_module(cells):
    assert next(csv.reader(io.StringIO(format_record([*cells, "x"]), ""))) == [*cells, "x"]


def test_hidden_content_notes_links_and_objects_are_marked(read_lines):
    def customize(book):
        sheet = book["S"]
        sheet.row_dimensions[2].hidden = sheet.column_dimensions["B"].hidden = True
        sheet["A1"].comment = Comment("Check\nthis", "Editor")
        sheet["B1"].hyperlink = "https://example.com/b"
        sheet["A3"].font = Font(strike=True)
        sheet.add_chart(BarChart(), "D4")
        book["Old"].sheet_state = "hidden"

    workbook = build_workbook({"S": [["a", "b"], [1, 2], [3]], "Old": [["x"]]}, customize)
    assert read_lines(workbook)[1:] == [
        "[Sheet 1 of 2: S, 3 rows, hidden columns B]",
        "a [note: Check this],b [link: https://example.com/b]",
        "[Hidden row] 1,2",
        "~~3~~",
        "[Chart at D4]",
        "[Sheet 2 of 2: Old, 1 row, hidden]",
        "x",
    ]


def test_superscript_in_a_cell_is_kept(read_lines):
    text = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))
    inline = build_workbook({"S": [[text]]})
    assert read_lines(inline)[1] == "10^6"
    parts, sheet_part = read_parts(inline), "xl/worksheets/sheet1.xml"
    runs = re.search("<is>(.*)</is>", parts[sheet_part])[1]
    parts[sheet_part] = re.sub('t="inlineStr">.*</is>', 't="s"><v>0</v>', parts[sheet_part])
    parts["xl/sharedStrings.xml"] = f"<sst {SHEETS}><si>{runs}</si></sst>"
    assert read_lines(build_zip(parts))[1] == "10^6"


def test_formulas_are_shown_on_request_and_shared_ones_are_translated(read_lines):
    rows = (
        '<row><c><v>2</v></c><c><f t="shared" si="0" ref="B1:B2">A1*2</f><v>4</v></c></row>'
        '<row><c><v>3</v></c><c><f t="shared" si="0"/><v>6</v></c></row>'
    )
    workbook = replace_in_part(
        build_workbook({"S": [[1]]}), "xl/worksheets/sheet1.xml", "<row.*</row>", rows
    )
    assert read_lines(workbook)[1:] == ["2,4", "3,6"]
    assert read_lines(workbook, formulas=True)[1:] == [
        "2,4 [formula: =A1*2]",
        "3,6 [formula: =A2*2]",
    ]


def test_sheet_with_a_huge_used_range_is_rejected(host, create_file):
    workbook = build_workbook({"S": [[1]]}, lambda book: book["S"].cell(1_048_576, 16_384, 1))
    assert "used range" in host.refusal("read_text_file", path=create_file("a.xlsx", workbook))


def test_strict_workbook_and_empty_fill_are_read(read_lines):
    workbook = build_workbook({"S": [["a", 1]]})
    with_empty_fill = replace_in_part(workbook, "xl/styles.xml", "<fill>.*?</fill>", "<fill/>")
    assert read_lines(with_empty_fill)[1] == read_lines(convert_to_strict(workbook))[1] == "a,1"


def test_xls_keeps_units_notes_links_and_hidden_cells(read_lines):
    """formatted.xls is a generated workbook that LibreOffice saved in the legacy format."""
    assert read_lines(Path(__file__).with_name("formatted.xls").read_bytes(), "a.xls") == [
        "[Sheet 1 of 1: Costs, 3 rows, hidden columns D]",
        "zip [note: Check],amount [link: https://example.com/b],rate,day",
        "01067,CHF 1234.5678,7.5%,2026-03-01",
        "[Hidden row] 10^6,~~3~~,2.25 kg,#DIV/0!",
    ]


def test_ods_keeps_units_zeros_notes_and_hidden_rows(read_lines):
    def build_cell(value_type, value, text, note=""):
        attributes = f'office:value-type="{value_type}" office:value="{value}"'
        return f"<table:table-cell {attributes}>{note}<text:p>{text}</text:p></table:table-cell>"

    note = "<office:annotation><text:p>Check</text:p></office:annotation>"
    cells = (
        build_cell("percentage", 0.0751, "7,5 %")
        + build_cell("currency", 1234.567, "1.234,57 €", note)
        + build_cell("float", 1067, "01067")
        + build_cell("float", 2.25, "2,3 kg")
        + build_cell("float", 2500000, "2,5M")
    )
    row = f'<table:table-row table:visibility="collapse">{cells}</table:table-row>'
    ods = build_odf("spreadsheet", f'<table:table table:name="S">{row}</table:table>')
    assert (
        read_lines(ods, "a.ods")[1]
        == "[Hidden row] 7.51%,1234.567 € [note: Check],01067,2.25 kg,2500000"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"sheet": "q1 stock", "range": "B4000:C4001"},
        {"range": "'Q1 stock'!$B$4000:c4001"},
        {"range": "Q1 stock!C4001:B4000"},
    ],
)
def test_range_returns_its_cells_with_the_header(read_lines, stock_workbook, arguments):
    assert read_lines(stock_workbook, **arguments) == [
        "[Sheet 2 of 2: Q1 stock, rows 4000 to 4001 of 5000, columns B to C]",
        "[Header, row 1: Count,Bin]",
        "4000,B4000",
        "4001,B4001",
    ]


def test_range_outside_the_data_or_with_bad_syntax_says_so(host, read_lines, stock_workbook):
    assert read_lines(stock_workbook, range="9:12")[-1] == "[No cells in this range.]"
    for arguments, message in [
        ({"range": "Notes"}, "A1 notation"),
        ({"range": "A1:B2:C3"}, "A1 notation"),
        ({"range": "Notes!A1", "sheet": "Q1 stock"}, "different sheets"),
        ({"sheet": "Q2"}, "Notes\nQ1 stock"),
        ({"pages": "1"}, "Pass sheet or range"),
    ]:
        assert message in host.refusal("read_text_file", path="a.xlsx", **arguments)


def test_each_page_states_its_sheet_rows_and_header(host, create_file, stock_workbook):
    path = create_file("a.xlsx", stock_workbook)
    first, *others = host.pages("read_text_file", path=path, sheet="Q1 stock")
    records = first.splitlines()[1:]
    assert len(others) > 3
    for page in others:
        title, header, *page_records = page.splitlines()
        span = f"rows {len(records) + 1} to {len(records) + len(page_records)} of 5000"
        assert (title, header) == (
            f"[Sheet 2 of 2: Q1 stock, {span}]",
            "[Header, row 1: Part,Count,Bin]",
        )
        records += page_records
    assert records == [",".join(map(str, row)) for row in STOCK]


def test_tail_states_its_rows_and_the_header_below_a_title(read_lines):
    workbook = build_workbook({"S": [["Stock report"], [], *STOCK[:4]]})
    assert read_lines(workbook, tail=1) == [
        "[Sheet 1 of 1: S, rows 6 to 6 of 6]",
        "[Header, row 3: Part,Count,Bin]",
        "Part 4,4,B4",
    ]
