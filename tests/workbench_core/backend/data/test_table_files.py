"""The cells of text files, workbooks and Parquet files, before any column is given a role."""

import csv
import datetime
import decimal
import gzip
import io
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench_core import Experiment, InputError
from workbench_core.backend.data.formats import delimited, parquet, text, workbook
from workbench_core.backend.data.formats.sheet import read_sheet
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.encodings import PreviewEncodings

ROWS = [["size", "kind", "label"], ["1.5", "oak", "a"], ["2", "ash", "b"], ["3.25", "elm", "a"]]
TYPED = [ROWS[0], [1.5, "oak", "a"], [2, "ash", "b"], [3.25, "elm", "a"]]


def read(path, is_new=False, **options):
    return read_sheet(path, DataOptions.parse(options, "data"), ignore_progress, is_new=is_new)


def rows_of(path, **options):
    sheet = read(path, **options)
    return sheet.head(len(sheet))


@pytest.fixture
def file(tmp_path):
    def file(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return file


# Text


@settings(max_examples=30)
@given(
    st.lists(st.lists(st.text('ab ,"\né', max_size=4), min_size=1, max_size=3), max_size=12),
    st.sampled_from([1, 20, 1000]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_cells_and_lines_are_those_that_pythons_csv_reads(file, rows, block, ending):
    written = io.StringIO()
    header = [f"c{number}" for number in range(9)]
    padded = [[*row, *"xxxxxxxx"][: 9 - len(row) // 3] for row in rows]
    csv.writer(written, lineterminator=ending).writerows([header, *padded])
    reader = csv.reader(io.StringIO(written.getvalue(), newline=""))
    expected = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        patch.setattr(delimited, "_LARGEST_BLOCK", block)
        patch.setattr(delimited, "_SMALLEST_PIECE", 2)
        sheet = read(file(written.getvalue()), delimiter=",")
    assert list(zip(sheet.head(len(sheet)), sheet.line_numbers, strict=True)) == expected


def test_a_ragged_row_far_down_keeps_its_line_and_its_length(file):
    sheet = read(file("Title\n\na,b\n" + "1,2\n" * 500 + "\n,\n1,2,3,4\n5\n"))
    assert sheet.line_numbers[-2:].tolist() == [506, 507] and sheet.lengths[-2:].tolist() == [4, 1]
    assert len(sheet.columns) == 2 and sheet.ignored[0].what == "1 line above the table"


@pytest.mark.parametrize(
    ("content", "second_row"),
    [
        ("image,tags\n" + "1.jpg,cat;dog\n" * 30, ["1.jpg", "cat;dog"]),
        ("My data, final\nw;label\n" + "1,5;a\n" * 30, ["1,5", "a"]),
        ("a,b,note\n" + "1,2,x|y\n1,2,\n3,4,p|q\n" * 9, ["1", "2", "x|y"]),
        (" 0.1   18.0  2\n 0.2    0.0  1\n", ["0.2", "0.0", "1"]),
        (
            '18.0  8  70\t"ford torino"\n15.0  4  71\t"amc gremlin"\n',
            ["15.0", "4", "71", "amc gremlin"],
        ),
        ('text,label\n"Good, cheap,\nand, too, fun",1\n', ["Good, cheap,\nand, too, fun", "1"]),
    ],
)
def test_the_delimiter_is_told_from_marks_within_cells(file, content, second_row):
    assert rows_of(file(content, "t.data"))[1] == second_row


def test_a_wrongly_guessed_delimiter_can_be_corrected(file):
    assert rows_of(file("1,a;b\n2,c;d\n"), delimiter=",") == [["1", "a;b"], ["2", "c;d"]]


@pytest.mark.parametrize(
    "rest", ['3,"ash,b\n4,elm,a\n', '3,"ash,b\n4,"elm",a\n', '3,"ash,b\n4,elm,a\n5,fir",b\n']
)
def test_a_stray_quotation_mark_never_swallows_rows(file, rest):
    with pytest.raises(InputError, match=r"line 4: .*quotation marks"):
        read(file("size,kind,label\n1,oak,a\n2,yew,b\n" + rest), delimiter=",")


def test_cells_of_several_lines_elsewhere_do_not_excuse_two_stray_marks(file):
    sound = "size,note,label\n" + '1,"two\nlines",a\n' * 4
    path = file(sound + '3,"ash,b\n4,elm,a\n5,fir",b\n')
    with pytest.raises(InputError, match=r"line 10: .*data\.quoted_cells"):
        read(path)
    confirmed = read(path, quoted_cells="yes")
    assert confirmed.row(5) == ["3", "ash,b\n4,elm,a\n5,fir", "b"]
    assert "quoted_cells" in confirmed.options_used and not confirmed.warnings


@pytest.mark.parametrize(
    ("rows", "is_doubted"),
    [
        ('"Never closed,bad\nA size of 5",good\n', True),
        ('"Dear Sir, hello\nthere",good\n', False),
        ('"One, two\nThree, four\nFive, six\nSeven",good\n', True),
    ],
)
def test_a_quoted_cell_that_may_hide_rows_draws_a_warning(file, rows, is_doubted):
    sheet = read(file("text,label\n" + rows + '"two\nlines",bad\n' * 3))
    assert len(sheet) == 5
    assert ["line 2" in warning for warning in sheet.warnings] == [True] * is_doubted


def test_a_cell_may_hold_a_whole_book(file):
    book = "It was a dark night, and it rained, too.\n" * 5000 + "The end."
    before = csv.field_size_limit(2**17)
    try:
        assert rows_of(file(f'text,label\n"{book}",a\nShort,b\n'))[1] == [book, "a"]
    finally:
        csv.field_size_limit(before)


def test_a_gzipped_table_is_read_and_limited_by_what_it_unpacks_to(file, monkeypatch):
    packed = gzip.compress("".join(",".join(row) + "\n" for row in ROWS).encode())
    assert rows_of(file(packed, "t.csv.gz")) == ROWS
    with pytest.raises(InputError, match="damaged gzip"):
        read(file(packed[:-12], "cut.csv.gz"))
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read(file(gzip.compress(b"1,2\n" * 300), "t.csv.gz"))


def test_a_nul_that_pads_a_cell_is_no_sign_of_utf_16(file):
    assert rows_of(file("size,label\n1,a\0\n")) == [["size", "label"], ["1", "a"]]


@pytest.mark.parametrize("content", ["0.png,\n1.png,a\n2.png,b\n", "0,,\n1,2,a\n3,4,b\n"])
def test_a_first_row_with_gaps_is_no_title(file, content):
    sheet = read(file("Trees\n" + content))
    assert sheet.line_numbers.tolist() == [2, 3, 4]


# Encodings


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1252", "café"), ("cp932", "表示"), ("cp1251", "кот")]
)
def test_a_legacy_encoding_is_refused_previewed_and_then_read(file, encoding, word):
    path = file(("a,label\n" + "1,x\n" * 5000 + f"2,{word}\n").encode(encoding))
    with pytest.raises(InputError, match=r"line 5002, is not UTF-8.*data\.encoding") as refusal:
        read(path)
    assert refusal.value.key == "data.encoding"
    experiment = Experiment.from_table({"data": {"source": str(path)}})
    previews = handle(PreviewEncodings(experiment), ignore_progress).previews
    shown = {each.encoding: each.lines for each in previews}
    assert shown[encoding] == [f"2,{word}"] and "utf-8" not in shown
    sheet = read(path, encoding=encoding)
    assert sheet.row(len(sheet) - 1) == ["2", word] and not sheet.warnings


def test_an_encoding_that_does_not_fit_the_file_is_pointed_out(file):
    path = file("a,label\n1,café\n")
    assert "it is valid UTF-8" in read(path, encoding="cp1252").warnings[0]
    assert rows_of(path, encoding="cp1252", is_new=True)[1] == ["1", "café"]
    assert rows_of(file("a,b\n1,é\n".encode("utf-16")), encoding="cp1252")[1] == ["1", "é"]
    with pytest.raises(InputError, match="line 2, is not ascii"):
        read(file("a,label\n1,café\n"), encoding="ascii")


@pytest.mark.parametrize("name", ["ansi-ish", "zip", "rot13", "idna", "", "a\0"])
def test_only_an_encoding_of_text_files_is_taken(name):
    with pytest.raises(InputError, match="no encoding of text files") as refusal:
        DataOptions.parse({"encoding": name}, "data")
    assert refusal.value.key == "data.encoding"


def test_a_sheet_or_an_encoding_may_be_named_by_digits():
    settings = {"data.sheet": "2024", "data.encoding": "1252"}
    assert parse_settings(f"{key}={value}" for key, value in settings.items()) == settings


# Workbooks


@pytest.fixture
def book(tmp_path):
    def book(sheets, merge=(), edit=None):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for name, rows in sheets.items():
            sheet = made.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cells in merge:
            sheet.merge_cells(cells)
        made.save(path := tmp_path / "t.xlsx")
        if edit:
            with zipfile.ZipFile(path) as archive:
                parts = {name: archive.read(name).decode() for name in archive.namelist()}
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, part in parts.items():
                    archive.writestr(name, edit(part) if "worksheets/" in name else part)
        return path

    return book


def test_a_workbooks_values_become_text_without_loss(book):
    day, noon = datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 12, 30)
    values = [
        0.1234567890123456,
        7.0,
        1e-7,
        2**50,
        True,
        day,
        noon,
        noon.time(),
        "#DIV/0!",
        " 007 ",
    ]
    sheet = read(book({"Data": [list("abcdefghij"), values]}), decimal=",")
    assert sheet.row(1) == [
        *("0.1234567890123456", "7", "1e-07", str(2**50), "true", "2024-01-31"),
        *("2024-01-31 12:30:00", "12:30:00", "#DIV/0!", "007"),
    ]
    assert sheet.decimal == "."


def test_numbers_typed_as_text_with_decimal_commas_are_pointed_out_and_then_read(book):
    path = book({"Data": [["a", "b", "c"], [1.234, "2.000,5", "1.234"]]})
    assert "'2.000,5' as text" in read(path).warnings[0] and not read(path, decimal=",").warnings
    assert rows_of(path, decimal=",")[1] == ["1.234", "2000.5", "1234"]


def test_the_table_is_found_among_other_sheets_which_are_named(book):
    path = book({"Notes": [["Read me"], ["size", "in metres"]], "Trees": TYPED, "Empty": []})
    sheet = read(path)
    assert sheet.head(9) == ROWS and not sheet.warnings
    assert [each.what for each in sheet.ignored] == ["the sheet 'Notes'"]
    path = book({"2023": TYPED, "2024": TYPED[:2]})
    assert "Set data.sheet" in read(path).warnings[0]
    assert rows_of(path, sheet="2024") == rows_of(path, sheet="2") == ROWS[:2]
    assert not read(path, sheet="2023").warnings
    assert rows_of(path, sheet="Trees", is_new=True) == ROWS
    with pytest.raises(InputError, match="no sheet 'Trees'") as refusal:
        read(path, sheet="Trees")
    assert refusal.value.key == "data.sheet"


def test_titles_margins_and_merged_cells_are_undone(book):
    rows = [
        [None, "Trees of the park"],
        [],
        [None, "Measured", None, "label"],
        [None, "size", "kind", None],
        [None, 1.5, "oak", "a"],
        [None, 2, "ash", None],
        [None, 3, "elm", "b"],
    ]
    sheet = read(book({"Data": rows}, merge=["B1:D1", "B3:C3", "D3:D4", "D5:D6"]))
    assert sheet.head(9) == [*ROWS[:2], ["2", "ash", "a"], ["3", "elm", "b"]]
    assert sheet.line_numbers.tolist() == [4, 5, 6, 7]


def test_formulas_give_their_saved_results_or_are_pointed_out(book):
    rows = [["a", "twice", "label"], *([n, f"=A{n + 1}*2", "x"] for n in range(1, 5))]

    def saving(result):
        return lambda xml: re.sub(r"<v ?/>|<v></v>", f"<v>{result}</v>", xml)

    assert rows_of(book({"Data": rows}, edit=saving(8)))[4] == ["4", "8", "x"]
    for edit in (None, saving(0)):
        with pytest.raises(InputError, match=r"formulas in column B.*data\.ignore_columns"):
            read(book({"Data": rows}, edit=edit))
    assert not read(book({"Data": rows}), ignore_columns=["twice"]).warnings
    assert "formulas in A5" in read(book({"Data": [*TYPED, ["=SUM(A2:A4)"]]})).warnings[0]


def test_a_size_that_is_recorded_too_small_loses_no_row(book):
    path = book({"Data": TYPED}, edit=lambda xml: xml.replace('ref="A1:C4"', 'ref="A1:A1"'))
    assert rows_of(path) == ROWS


def test_workbooks_past_the_limits_and_damaged_ones_are_refused(book, file, monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 2000)
    with pytest.raises(InputError, match="2,000 rows"):
        read(book({"Data": TYPED}, edit=lambda xml: xml.replace('r="4"', 'r="2000000000"')))
    with pytest.raises(InputError, match="not a readable xlsx workbook"):
        read(book({"Data": TYPED}, edit=lambda xml: xml[:-40]))
    with pytest.raises(InputError, match="old format"):
        read(file(b"\xd0\xcf\x11\xe0", "t.xls"))
    monkeypatch.setattr(workbook, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="over the limit"):
        read(book({"Data": TYPED}, edit=lambda xml: xml + " " * 100_000))


# Parquet


@pytest.fixture
def typed(tmp_path):
    def typed(columns, metadata=None):
        pq.write_table(pa.table(columns, metadata=metadata), tmp_path / "t.parquet")
        return tmp_path / "t.parquet"

    return typed


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (pa.array([2**62 + 1, None]), [str(2**62 + 1), ""]),
        (pa.array([123456789012.0, float("nan")]), ["123456789012", ""]),
        (pa.array([0.1, 2], pa.float32()), ["0.1", "2"]),
        (pa.array([decimal.Decimal("1.50"), None]), ["1.50", ""]),
        (pa.array([True, None]), ["true", ""]),
        (pa.array([" a ", None]).dictionary_encode(), ["a", ""]),
        (
            pa.array([0, 5 * 10**8], pa.timestamp("ns")),
            ["1970-01-01", "1970-01-01 00:00:00.500000"],
        ),
        (pa.array([0, None], pa.timestamp("s", "+02:00")), ["1970-01-01 02:00:00", ""]),
        (pa.array([1500, None], pa.duration("ms")), ["1.5", ""]),
        (pa.array([["a b", "é"], []]), ['["a b", "é"]', "[]"]),
        (pa.array([None, None]), ["", ""]),
    ],
)
def test_parquets_values_become_text_without_loss(typed, values, cells):
    sheet = read(typed({"x": values, "label": ["a", "b"]}))
    assert sheet.columns[0].to_pylist() == ["x", *cells] and sheet.has_header
    assert sheet.line_numbers.tolist() == [0, 1, 2]


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5))
def test_every_float_is_read_back_exactly(typed, values):
    cells = read(typed({"x": values, "y": values})).columns[0].to_pylist()[1:]
    assert list(map(float, cells)) == values


def test_pandas_index_comes_first_and_vectors_and_structs_become_columns(typed):
    columns = {
        "v": [[0.5, 1.5], None],
        "image": [{"bytes": b"\xff\xd8", "path": "a.jpg"}] * 2,
        "patient": [7, 8],
        "__index_level_1__": [3, 4],
    }
    sheet = read(typed(columns, {"pandas": '{"index_columns": ["patient", "__index_level_1__"]}'}))
    assert sheet.head(3) == [
        ["patient", "", "v[0]", "v[1]", "image.path"],
        ["7", "3", "0.5", "1.5", "a.jpg"],
        ["8", "4", "", "", "a.jpg"],
    ]
    assert [each.what for each in sheet.ignored] == ["the column 'image.bytes'"]


def test_parquet_past_the_limits_and_damaged_files_are_refused(typed, file, monkeypatch):
    path = typed({"a": ["x" * 1000] * 200, "b": [1] * 200})
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read(file(path.read_bytes()[:-20], "cut.parquet"))
    monkeypatch.setattr(parquet, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="over the limit of 512 MiB"):
        read(path)
    monkeypatch.setattr(parquet, "MOST_VALUES", 399)
    with pytest.raises(InputError, match="holds 400 values"):
        read(path)


def test_every_format_gives_the_same_data(file, book, typed, dataset_of):
    columns = {name: list(values) for name, *values in zip(*TYPED, strict=True)}
    paths = [file("\n".join(map(",".join, ROWS))), book({"Data": TYPED}), typed(columns)]
    datasets = [dataset_of(path, ignore_columns=["kind"]) for path in paths]
    assert len({dataset.fingerprint for dataset in datasets}) == 1
    assert datasets[0].store.array.tolist() == [[1.5], [2], [3.25]]
