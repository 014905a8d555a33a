"""Deciding a column's type and spelling."""

from datetime import datetime

import pytest

from fitline.errors import BadInput
from fitline.tables.profile import profile

JAN_31, FEB_1 = datetime(2024, 1, 31), datetime(2024, 2, 1)


def column_of(*cells, delimiter="\t", **others):
    columns = {"c": cells, **others, "n": range(len(cells))}
    rows = (columns, *zip(*columns.values(), strict=True))
    return "".join(delimiter.join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1e3", "+2", ".5", "3504."], "number", [1000, 2, 0.5, 3504]),
        (["1,5", "1.234,5", "1.234", "7"], "number", [1.5, 1234.5, 1234, 7]),
        (["1,234.5", "1,234", "6,52,230"], "number", [1234.5, 1234, 652230]),
        (["1\u00a0234,5", "1'234", "0,123"], "number", [1234.5, 1234, 0.123]),
        (["1 234,500", "2,500"], "number", [1234.5, 2.5]),
        (["1,234", "950"], "number", [1234, 950]),
        (["1.234", "2.345"], "number", [1.234, 2.345]),
        (["$1,234 ", "-$5", "($7)", "8"], "number", [1234, -5, -7, 8]),
        (["12,50 €", "3 €"], "number", [12.5, 3]),
        (["58.1%", "-2 %"], "number", [58.1, -2]),
        (["12 kg", "14.5kg"], "number", [12, 14.5]),
        (["−1", "2-", "１２"], "number", [-1, -2, 12]),
        (["1", "?", "n/a", "***", "#N/A", "-", "NaN", "NA"], "number", [1, *[None] * 7]),
        (["", ""], "number", [None, None]),
        (["0", "1"], "number", [0, 1]),
        (["yes", "No", "?"], "boolean", [True, False, None]),
        (["TRUE", "FALSE"], "boolean", [True, False]),
        (["F", "F"], "category", ["F", "F"]),
        (["yes", "no", "maybe"], "category", ["yes", "no", "maybe"]),
        (["NA", "None", "EU", ""], "category", ["NA", "None", "EU", None]),
        (["00710", "10115"], "category", ["00710", "10115"]),
        (
            ["Red", " red", "red", "dark  red", "dark red", "dark red"],
            "category",
            ["red"] * 3 + ["dark red"] * 3,
        ),
        (["0", "1", "2", "3+"] * 5, "category", ["0", "1", "2", "3+"] * 5),
        (["2WD", "4WD"], "category", ["2WD", "4WD"]),
        (["1-5", "6-10"], "category", ["1-5", "6-10"]),
        (["May", "June"], "category", ["May", "June"]),
        (["2011-12", "2012-13"], "category", ["2011-12", "2012-13"]),
        (["2024-01-31", "2024-02-01T00:00:00+02:00"], "datetime", [JAN_31, FEB_1]),
        (["31/01/2024", "1/2/2024", "n/a"], "datetime", [JAN_31, FEB_1, None]),
        (["1/31/24", "2/1/24 12:00 AM"], "datetime", [JAN_31, FEB_1]),
        (["01.02.2024"], "datetime", [FEB_1]),
        (["31 Jan 2024", "1 February 2024"], "datetime", [JAN_31, FEB_1]),
        (["Jan 31, 2024", "Feb 1, 2024"], "datetime", [JAN_31, FEB_1]),
        (["31-JAN-24", "01-FEB-24"], "datetime", [JAN_31, FEB_1]),
        (["20240131T000000"], "datetime", [JAN_31]),
        (["2024-02"], "datetime", [FEB_1]),
        (["1/1/2023", "1/1/2024"], "datetime", [datetime(2023, 1, 1), datetime(2024, 1, 1)]),
        (["2024-01-31 10:20:30.5"], "datetime", [datetime(2024, 1, 31, 10, 20, 30, 500_000)]),
    ],
)
def test_spellings_are_read_alike_at_upload_and_later(read, read_like, cells, kind, expected):
    table = read(column_of(*cells))
    assert (table.columns[0].type, table.frame["c"].to_list()) == (kind, expected)
    assert not [notice for notice in table.warnings if notice.code == "unreadable_cells"]
    if "dark red" not in cells:
        for cell, value in zip(cells[:4], expected, strict=False):
            assert read_like(table.columns, column_of(cell)).frame["c"].to_list() == [value]


@pytest.mark.usefixtures("rewritten_or_not")
@pytest.mark.parametrize(
    ("last", "kind", "value"),
    [("007", "category", "007"), ("2,5", "number", 2.5), ("NA", "number", None)],
)
def test_the_whole_column_decides(read, last, kind, value):
    table = read("c;n\n" + "".join(f"{row % 9};1\n" for row in range(12_000)) + f"{last};1\n")
    assert (table.columns[0].type, table.frame["c"][-1]) == (kind, value)


@pytest.mark.parametrize(
    ("text", "option", "first"),
    [
        (column_of("1,234", "2,345", delimiter=","), {"decimal": "."}, 1234),
        (column_of("1,234", "2,345", delimiter=";"), {"decimal": ","}, 1.234),
        (column_of("1.234", "2.345", delimiter=";"), {"decimal": ","}, 1234),
        (column_of("01/02/2024", "03/04/2024"), {"date_format": "%d/%m/%Y"}, FEB_1),
        (column_of("02/01/2024 0:00", "03/04/2024 9:30"), {"date_format": "%m/%d/%Y"}, FEB_1),
        (column_of("31/01/2024", "01/31/2024", "1/2/2024"), {"date_format": "%d/%m/%Y"}, JAN_31),
    ],
)
def test_an_ambiguous_column_is_refused_until_an_option_settles_it(read, text, option, first):
    with pytest.raises(BadInput, match=f"column 'c'.*{next(iter(option))}="):
        read(text)
    assert read(text, **option).frame["c"][0] == first


@pytest.mark.usefixtures("rewritten_or_not")
@pytest.mark.parametrize(
    ("cell", "other", "value"),
    [
        ("1,234", "0.5", 1234),
        ("1,234", "0,5", 1.234),
        ("1.234", "0,5", 1234),
        ("1.234", "0.5", 1.234),
        ("01/02/2024", "31/01/2024", FEB_1),
        ("02/01/2024", "01/31/2024", FEB_1),
    ],
)
def test_other_columns_settle_an_ambiguous_one(read, cell, other, value):
    assert read(column_of(cell, other=[other], delimiter=";")).frame["c"][0] == value


@pytest.mark.usefixtures("rewritten_or_not")
@pytest.mark.parametrize("slip", ["12a", "about 5", "inf", "1.2.3", "5%"])
def test_a_slip_among_numbers_is_reported(read, slip):
    table = read(column_of(1.5, 2, 3, slip, 5, 6))
    assert table.frame["c"].to_list() == [1.5, 2, 3, None, 5, 6]
    [notice] = table.warnings
    assert notice.column == "c"
    assert f"'{slip}' in row 3 (line 5)" in notice.detail


def test_a_word_that_is_often_written_for_a_gap_does_not_make_categories(read):
    table = read(column_of(*(row / 2 if row % 3 else "n.d." for row in range(15))))
    assert table.frame["c"].null_count() == 5
    assert "5 cells of 'c'" in table.warnings[0].detail


def test_near_unique_strings_are_text_and_repeated_ones_are_categories(read):
    rows = "".join(f"{row} High St,shop {row % 5_000},{row}\n" for row in range(10_000))
    assert [c.type for c in read(f"address,shop,y\n{rows}").columns[:2]] == ["text", "category"]


def test_days_that_are_counted_are_dates_only_where_the_name_or_an_option_says_so(read):
    table = read("date,sale date,n,m\n45322,20240131,45322,20240131\n")
    assert table.frame.row(0) == (JAN_31, JAN_31, 45322, 20240131)
    assert read("n,m\n45322,1\n", types={"n": "datetime"}).frame["n"][0] == JAN_31
    assert read("n,m\n20240131,1\n", date_format="%Y%m%d").frame.row(0) == (JAN_31, 1)


@pytest.mark.usefixtures("rewritten_or_not")
def test_a_type_may_be_given(read):
    types = {"a": "category", "b": "number", "c": "boolean"}
    assert read("a,b,c\n1.50,007,1\n", types=types).frame.row(0) == ("1.50", 7, True)
    with pytest.raises(BadInput, match="Did you mean 'area'"):
        read("area\n1\n", types={"aera": "number"})
    with pytest.raises(BadInput, match="'red' in row 0"):
        read("k\nred\n", types={"k": "number"})


def test_profile(read):
    table = read("x,blank,^k$,day,huge\n1,,a,2024-01-31,1e308\n3,,a,2024-02-01,1.5e308\n3,,,,\n")
    x, blank, k, day, huge = (column.model_dump() for column in profile(table))
    figures = {
        "min": 1,
        "max": 3,
        "mean": pytest.approx(7 / 3),
        "std": pytest.approx((4 / 3) ** 0.5),
    }
    assert x == {"name": "x", "type": "number", "missing": 0, "distinct": 2, **figures}
    nothing = dict.fromkeys(figures)
    assert blank == {"name": "blank", "type": "number", "missing": 3, "distinct": 0, **nothing}
    assert k == {"name": "^k$", "type": "category", "missing": 1, "distinct": 1, **nothing}
    assert (day["min"], day["max"], huge["std"]) == (JAN_31, FEB_1, None)
