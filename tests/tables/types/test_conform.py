"""New cells mean what they meant in training, or are refused."""

from datetime import datetime

import pandas as pd
import polars as pl
import pytest

from fitline.errors import BadInput
from fitline.tables.columns import Column, category_key
from fitline.tables.types.conform import conform, conform_table, read_cells

PLAIN = Column("c", "number")
COMMAS = Column("c", "number", "1.234,5")
PERCENT = Column("c", "number", "1,234.5 %")
FLAG = Column("c", "boolean", "yes/no")
ISO = Column("c", "datetime", "%Y-%m-%d")
DAY_FIRST = Column("c", "datetime", "%d/%m/%Y")
ZIP = Column("c", "category", "00000")
KIND = Column("c", "category")
OTHER = Column("d", "number")
APRIL_3 = datetime(2024, 4, 3)


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        (PLAIN, [1, 2.5, "3.5", " 1e3 ", "1.234", "3,5"], [1, 2.5, 3.5, 1000, 1.234, 3.5]),
        (PLAIN, [None, "", "n/a", float("nan")], [None] * 4),
        (COMMAS, ["3,5", "1.234", 1.234, 1234, "3.5"], [3.5, 1234, 1.234, 1234, 3.5]),
        (PERCENT, ["5%", "1,234 %", 5], [5, 1234, 5]),
        (
            FLAG,
            ["yes", True, "NO ", False, 1, 0.0, "?"],
            [True, True, False, False, True, False, None],
        ),
        (DAY_FIRST, ["03/04/2024", "2024-04-03", "2024-04-03T02:00+02:00"], [APRIL_3] * 3),
        (ISO, ["3 April 2024", "2024-04-03T00:00:00Z"], [APRIL_3] * 2),
        (ZIP, ["00820", 820, "820", "NA"], ["00820", "00820", "00820", "NA"]),
        (KIND, [" red ", "None", 3, 3.0, True, ""], ["red", "None", "3", "3", "true", None]),
    ],
)
def test_json_cells_and_frames_follow_the_same_rules(column, values, expected):
    assert read_cells(column, values) == expected
    for value, cell in zip(values, expected, strict=True):
        assert read_cells(column, [value]) == [cell]
        assert conform(pl.DataFrame({"c": [value]}), [column])["c"].to_list() == [cell]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *((PLAIN, value) for value in ("abc", "5%", "1,234", "inf", 1e999, 10**400, True, [1], {})),
        (FLAG, "maybe"),
        (FLAG, 2),
        (KIND, ["red"]),
        (DAY_FIRST, "04/25/2024"),
        (DAY_FIRST, "2024-02-30"),
        (DAY_FIRST, 5),
        (ISO, "03/04/2024"),
    ],
)
def test_a_cell_that_cannot_be_read_is_refused(column, value):
    with pytest.raises(BadInput, match="Column 'c', row 8: "):
        read_cells(column, [None, value], rows=[7, 8])


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (PLAIN, ["-0.1", "007", 10**25, 1e-300]),
        (Column("c", "number", missing=("-999", "unknown")), ["unknown", "-999", "5"]),
        (FLAG, ["Ja", "n", "1.0"]),
        (ZIP, ["123456", "AB123", 12345]),
        (ISO, ["2024-02-29", "2024-04-03 10:30", "2024-04-03T10:30:15.25-03:30"]),
        (Column("c", "datetime", zones=("Europe/Berlin",)), ["2024-03-31T01:30:00Z"]),
        (Column("c", "datetime", zones=("+01:00", "Europe/Berlin")), ["2024-07-01T09:00+02:00"]),
        (Column("c", "datetime", zones=("local",)), ["2024-07-01T09:00+02:00"]),
        (Column("c", "datetime", "%Y%m%d"), [20240131]),
        (Column("c", "datetime", "unix"), [1706659200, 0]),
        (Column("c", "time"), ["6:30 PM"]),
        (Column("c", "duration", "m:ss"), ["1:30", 90]),
    ],
)
def test_a_plain_json_cell_reads_as_its_text_does_in_a_file(column, values):
    text = pl.DataFrame({"c": list(map(str, values))})
    assert read_cells(column, values) == conform(text, [column])["c"].to_list()


def test_any_frame_is_conformed_by_name():
    columns = [Column("*", "number"), Column("^k$", "category"), Column("When", "datetime")]
    frame = pd.DataFrame({"when ": [APRIL_3], "^k$": pd.Categorical(["a"]), "*": [3], "z": [[1]]})
    typed = conform(pl.from_pandas(frame), columns)
    assert typed.schema == {"*": pl.Float64, "^k$": pl.String, "When": pl.Datetime("us")}
    assert typed.row(0) == (3, "a", APRIL_3)
    with pytest.raises(BadInput, match=r"no column 'area'\. Did you mean 'aera'"):
        conform(pl.DataFrame({"aera": [1]}), [Column("area", "number")])


@pytest.mark.usefixtures("rewritten_or_not")
@pytest.mark.parametrize(
    ("columns", "text", "rows"),
    [
        ([PLAIN], "c\n1\n", [(1,)]),
        ([PLAIN], 'c\n1\n\n3\n""\n\n', [(1,), (None,), (3,), (None,)]),
        ([PLAIN], "c\n\n", [(None,)]),
        ([PLAIN], "c\n-\n1\n", [(None,), (1,)]),
        ([COMMAS], "c\n1,5\n1.234\n", [(1.5,), (1234,)]),
        ([KIND], "c\nNew York\nc\nLa Paz, BO\n", [("New York",), ("c",), ("La Paz, BO",)]),
        ([PLAIN, OTHER], "d,c\n,\n1,2\n\n,\n", [(None, None), (2, 1), (None, None)]),
        ([PLAIN, OTHER], "d,c\n1,2\n,\n,\n,\n", [(2, 1)]),
        ([PLAIN, OTHER], "c;d\n1.234;2,5\n", [(1234, 2.5)]),
        ([COMMAS, OTHER], "c,d\n1.234,2.5\n", [(1234, 2.5)]),
        ([COMMAS, Column("d", "number", "1.234,5")], "c,d\n1.234,2.5\n", [(1.234, 2.5)]),
        ([DAY_FIRST], "c,extra\n03/04/2024,01/02/03\n", [(APRIL_3,)]),
        ([ZIP], "c\n820\n", [("00820",)]),
        ([Column("column_2", "category")], "a,b\n", [("b",)]),
        ([Column("2020", "number")], "2020,2021\n1,2\n", [(1,)]),
    ],
)
def test_a_file_to_predict(read_like, columns, text, rows):
    assert read_like(columns, text).frame.rows() == rows


@pytest.mark.parametrize("text", ["c,d\nfoo,bar\n1,2\n", "c,d\n1,2\nfoo,\n", "c,d\n1,2\nfoo,3\n"])
def test_no_row_to_predict_is_skipped_for_a_slip(read_like, text):
    with pytest.raises(BadInput, match=r"row \d \(line \d\): 'foo'"):
        read_like([PLAIN, OTHER], text)


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        (ZIP, ["10115", "820"], ["10115", "00820"]),
        (KIND, ["yes", "no"], ["yes", "no"]),
        (KIND, ["", ""], [None, None]),
        (FLAG, ["1", "0"], [True, False]),
        (COMMAS, ["1.234", "2.5"], [1.234, 2.5]),
        (COMMAS, ["1.234", "2.345"], "decimal="),
        (PLAIN, ["5%", "6%"], "units"),
        (PLAIN, ["red", "blue"], "'red'"),
        (Column("c", "number", notations=("multipliers",)), ["280K", "300K"], "type=c:text"),
        (Column("c", "number", notations=("limits",)), ["<5", "6", "7"], "type=c:text"),
        (Column("c", "duration", "m:ss"), ["05:30", "06:10"], "type=c:text"),
        (KIND, ["06:00", "18:30"], "type=c:category"),
        (KIND, ["2024-04-03", "2024-04-04"], "type=c:category"),
        (KIND, ["1", "2", "0", "3+"], "type=c:category"),
    ],
)
def test_a_dataset_that_was_typed_on_its_own(read, column, cells, expected):
    table = read("c,d\n" + "".join(f"{cell},1\n" for cell in cells))
    if isinstance(expected, list):
        assert conform_table(table, [column])["c"].to_list() == expected
    else:
        with pytest.raises(BadInput, match=expected):
            conform_table(table, [column])


def test_category_keys():
    assert category_key(" Sa\u0303o  Paulo") == category_key("SÃO PAULO")
    assert category_key("Ａcme Co.") == category_key("acme co") != category_key(".")
    assert category_key("3.0") == category_key("3") != category_key("03")
