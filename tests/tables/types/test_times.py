"""Local clocks, dates that are spelt as numbers, times of day and durations."""

import io
from datetime import datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fitline.errors import BadInput
from fitline.tables.columns import Column
from fitline.tables.types.conform import conform, conform_table, read_cells

RANDOM = np.random.default_rng(0)
DAYS = pd.date_range("2023-11-20", periods=90)
MOMENTS = DAYS + pd.to_timedelta(RANDOM.integers(0, 86_400, 90), unit="s")


def csv_of(cells, name="c"):
    return f"{name};x\n" + "".join(f"{cell};1,5\n" for cell in cells)


def first_column(table):
    return table.frame.to_series().to_list()


@pytest.fixture
def read_later(read, read_like):
    """Cells as a trained column reads them, which is the same by every way in."""

    def read_later(column, cells):
        text, values = csv_of(cells, column.name), read_cells(column, cells)
        assert first_column(read_like([column], text)) == values
        assert conform(pl.DataFrame({column.name: cells}), [column]).to_series().to_list() == values
        return values

    return read_later


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "Europe/London", "America/Denver", "Australia/Sydney", "Asia/Kolkata"]
)
@pytest.mark.parametrize("is_typed", [False, True])
def test_times_keep_their_local_clock(read, read_later, zone, is_typed):
    trained = pd.date_range("2024-03-01", "2024-04-20", freq="h", tz=zone)
    pd.DataFrame({"c": trained}).to_parquet(parquet := io.BytesIO())
    table = read(parquet.getvalue() if is_typed else csv_of(each.isoformat() for each in trained))
    assert first_column(table) == list(trained.tz_localize(None))

    later, column = (
        pd.date_range("2024-05-01 08:00", periods=9, freq="30D", tz=zone),
        table.columns[0],
    )
    clocks = later.tz_localize(None)
    for sent in (later, later.tz_convert("UTC"), later.tz_convert("Asia/Tokyo"), clocks):
        cells = [each.isoformat() for each in sent]
        assert read_later(column, cells) == list(clocks)
        assert conform_table(read(csv_of(cells)), [column])["c"].to_list() == list(clocks)


def test_a_clock_that_was_seen_in_one_season(read, read_later):
    column = read(csv_of(["2024-06-01T09:00-07:00", "2024-06-02T09:00-07:00"])).columns[0]
    summer = [
        "2024-06-20T12:00-07:00",
        "2024-06-20T19:00Z",
        "2024-06-20 12:00",
        "2024-06-20T11:00-08:00",
    ]
    assert read_later(column, summer) == [datetime(2024, 6, 20, 12)] * 4
    assert first_column(read(csv_of(summer[:3]))) == [datetime(2024, 6, 20, 12)] * 3
    assert read_later(column, ["2024-12-20T12:00-08:00"]) == [datetime(2024, 12, 20, 12)]


def test_times_from_several_places_keep_their_own_clocks(read, read_later):
    cells = ["2024-06-01T09:00-07:00", "2024-06-01T09:00+09:00"]
    table = read(csv_of(cells))
    assert (
        first_column(table) == read_later(table.columns[0], cells) == [datetime(2024, 6, 1, 9)] * 2
    )
    with pytest.raises(BadInput, match="type=c:text"):
        conform_table(table, read(csv_of(cells[:1])).columns)


def test_a_column_stored_without_zones_still_gets_utc(read, read_later):
    column, cells = Column("c", "datetime", "%Y-%m-%d"), ["2024-06-01T09:00+02:00"]
    assert read_later(column, cells) == [datetime(2024, 6, 1, 7)]
    assert conform_table(read(csv_of(cells)), [column]).item() == datetime(2024, 6, 1, 7)


def unix(moments, unit):
    return moments.as_unit(unit).astype("int64").tolist()


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("timestamp", unix(MOMENTS, "s"), MOMENTS),
        ("createdAt", unix(MOMENTS, "ms"), MOMENTS),
        ("t", unix(MOMENTS, "us"), MOMENTS),
        ("event_time", unix(MOMENTS, "ns"), MOMENTS),
        ("c", unix(DAYS, "s"), DAYS),
        ("day", range(45_250, 45_340), DAYS),
        ("c", DAYS.strftime("%Y%m%d").astype(int), DAYS),
        ("day", DAYS[:5].strftime("%Y%m%d").astype(int), DAYS[:5]),
        ("c", MOMENTS.strftime("%Y%m%d%H").astype(int), MOMENTS.floor("h")),
        ("c", MOMENTS.strftime("%Y%m%d%H%M%S").astype(int), MOMENTS),
        (
            "c",
            [202311, 202312, *range(202401, 202407)],
            pd.date_range("2023-11", "2024-06", freq="MS"),
        ),
    ],
)
def test_numbers_that_spell_dates(read, read_later, name, cells, expected):
    table, expected = read(csv_of(cells, name)), list(expected)
    assert first_column(table) == read_later(table.columns[0], list(cells)) == expected
    assert read_later(table.columns[0], ["2024-01-31"]) == [datetime(2024, 1, 31)]
    assert first_column(read(csv_of(cells, name), types={name: "number"})) == list(cells)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("population", RANDOM.integers(1.3e9, 1.45e9, 50)),
        ("revenue", RANDOM.integers(1300, 1800, 50) * 10**6),
        ("sales_this_month", RANDOM.integers(1e9, 2e9, 50)),
        ("start salary", RANDOM.integers(38_000, 50_000, 50)),
        ("timestamp", range(21_000, 59_000, 500)),
        ("elapsed_time", RANDOM.integers(1e9, 2e9, 50)),
        ("time", RANDOM.integers(1e6, 2e9, 50)),
        ("t", range(1_700_000_001, 1_700_000_013)),
        ("views", RANDOM.integers(19_000_000, 21_000_000, 50)),
        ("views", [20_150_312, 19_981_104]),
        ("order", range(20_240_101, 20_240_126)),
        ("invoice", range(202_401, 202_411)),
        ("salary", RANDOM.integers(30_000, 50_000, 50)),
    ],
)
def test_large_numbers_that_are_not_dates(read, name, cells):
    assert first_column(read(csv_of(cells, name))) == list(cells)


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("c", 1945, 1999),
        ("c", 1958, 2020),
        ("c", 2015, 2040),
        ("dob", 1932, 1950),
        ("due", 2030, 2060),
    ],
)
def test_two_digit_years_fall_in_the_right_century(read, read_later, name, first, last):
    days = [datetime(year, 6, 15) for year in range(first, last + 1)]
    cells = [f"{day:%m/%d/%y}" for day in days]
    table = read(csv_of(cells, name))
    assert first_column(table) == read_later(table.columns[0], cells) == days
    assert conform_table(read(csv_of(cells[-1:], name)), table.columns)[name].item() == days[-1]


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y", "%d-%m-%y %H:%M"])
@pytest.mark.parametrize(("step", "count"), [("MS", 36), ("QS", 9), ("h", 200)])
def test_an_even_step_decides_the_order_of_day_and_month(read, form, step, count):
    moments = pd.date_range("2021-01-01", periods=count, freq=step)
    if step == "h" and "%H" not in form:
        form += " %H:%M"
    assert first_column(read(csv_of(moments.strftime(form)))) == list(moments)


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024"],
        [f"{month:02}/01/2021" for month in range(1, 13)],
        [f"{RANDOM.integers(1, 13)}/{RANDOM.integers(1, 13)}/2021" for _ in range(30)],
    ],
)
def test_the_delimiter_and_the_decimal_mark_do_not_decide_it(read, cells):
    with pytest.raises(BadInput, match="date_format="):
        read(csv_of(cells))


@pytest.mark.parametrize(
    ("name", "cells", "kind", "expected"),
    [
        ("c", ["6:00", "18:30", "24:00", "n/a"], "time", [time(6), time(18, 30), time(0), None]),
        ("c", ["6:05 PM", "12:00 am", "7pm"], "time", [time(18, 5), time(0), time(19)]),
        ("c", ["18.00.00", "09.30.15"], "time", [time(18), time(9, 30, 15)]),
        ("c", ["10:20:30.5"], "time", [time(10, 20, 30, 500_000)]),
        ("start", ["00:10", "01:30"], "time", [time(0, 10), time(1, 30)]),
        ("c", ["1:30:00", "26:00:01", "-0:00:05"], "duration", [5400, 93_601, -5]),
        ("c", ["00:12:34", "01:02:03"], "duration", [754, 3723]),
        ("duration", ["05:30:00", "12:00:00"], "duration", [19_800, 43_200]),
        ("c", ["59:30", "1:02:03"], "duration", [3570, 3723]),
        ("c", ["1:23.456", "1:30.5"], "duration", [83.456, 90.5]),
        ("pace", ["05:30", "06:10"], "duration", [330, 370]),
        ("hours worked", ["7:30", "38:00"], "duration", [27_000, 136_800]),
        ("c", ["1h 30m", "45m", "2 hours 5 min", "1d"], "duration", [5400, 2700, 7500, 86_400]),
        ("c", ["PT1H30M", "P1DT2.5S", "P2D"], "duration", [5400, 86_402.5, 172_800]),
        (
            "c",
            ["0 days 01:30:00", "1 day, 0:00:01", "-1 days +23:00:00"],
            "duration",
            [5400, 86_401, -3600],
        ),
        ("c", ["90 min", "45 min"], "number", [90, 45]),
        ("c", ["1:10", "1:20", "1:50"], "category", ["1:10", "1:20", "1:50"]),
        ("c", ["2:1", "0:0"], "category", ["2:1", "0:0"]),
        ("c", ["2D", "3D"], "category", ["2D", "3D"]),
        ("c", ["1D", "2M", "3S"], "category", ["1D", "2M", "3S"]),
    ],
)
def test_times_of_day_and_durations(read, read_later, name, cells, kind, expected):
    table = read(csv_of(cells, name))
    assert (table.columns[0].type, first_column(table)) == (kind, expected)
    assert read_later(table.columns[0], cells) == expected


def test_a_time_or_a_duration_may_be_asked_for(read):
    table = read("a,b,c\n930,5:30:00,90\n", types={"a": "time", "b": "duration", "c": "duration"})
    assert table.frame.row(0) == (time(9, 30), 19_800, 90)
    assert read("pace\n5:30\n", date_format="%H:%M").frame.item() == 19_800
    with pytest.raises(BadInput, match="a time such as"):
        read_cells(Column("c", "time"), ["25:00"])
