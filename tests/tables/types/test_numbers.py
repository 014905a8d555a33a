"""Codes for missing values, integers, and what is written around numbers."""

import io
import json

import numpy as np
import polars as pl
import pytest

from fitline.errors import BadInput
from fitline.tables.profile import profile
from fitline.tables.types.conform import conform_table, read_cells

RANDOM = np.random.default_rng(0)


def csv_of(cells, **others):
    columns = {"c": cells, **others, "n": range(len(cells))}
    rows = (columns, *zip(*columns.values(), strict=True))
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def uniform(low, high, rows=200, digits=1):
    return RANDOM.uniform(low, high, rows).round(digits).tolist()


def skewed(median):
    return RANDOM.lognormal(np.log(median), 1, 300).round().tolist()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (uniform(5, 25), [-999] * 6),
        (uniform(0, 10, 20), [-999] * 2),
        (uniform(-20, 35), [-99.9]),
        (uniform(-20, 35), [9999, -9999, -999]),
        (uniform(0, 360), [999] * 5),
        (uniform(990, 1030), [9999.9] * 2),
        (uniform(0, 2500), [9999] * 6),
        (uniform(20_000, 900_000), [-999]),
        (uniform(0, 5000), [-99] * 4),
        (uniform(1, 5, digits=0), [99] * 9),
        (uniform(1, 5, digits=0), [-9] * 9),
        (uniform(18, 90, digits=0), [998, 999, 999]),
        (uniform(0, 40), [-200] * 5),
        (uniform(-500, 3000), [-32768] * 3),
        (uniform(0, 40), [-1e30, 9.96921e36]),
        (skewed(40), [99999] * 3),
    ],
)
def test_codes_far_from_the_rest_are_missing_now_and_later(read, read_like, values, codes):
    text = csv_of([*codes, *values])
    table = read(text)
    assert table.frame["c"].to_list() == [None] * len(codes) + values
    assert [(notice.code, notice.column) for notice in table.warnings] == [("missing_codes", "c")]
    assert read_like(table.columns, csv_of(codes[:1])).frame["c"].to_list() == [None]
    assert conform_table(read(csv_of(codes[:1])), table.columns)["c"].to_list() == [None]
    assert read(text, missing=["none"]).frame["c"].to_list() == [*codes, *values]


@pytest.mark.parametrize(
    "values",
    [
        [9999, *uniform(0, 20_000)],
        [9999, 9999, *uniform(5000, 9990)],
        [9999, *skewed(400)],
        [-999, -999, *uniform(-990, 900)],
        [-99, *uniform(-60, 0)],
        [-9, -9, *uniform(0, 30)],
        [99, *uniform(18, 60, digits=0)],
        [199, 299, 349, 999] * 20,
        [4.99, 9.99, 14.99, 99.99] * 20,
        [-1, 0, 1] * 20,
        [-1] * 5 + uniform(-0.1, 0.1, digits=3),
        [0, 9999] * 20,
        [1, 2, 999],
        [5000] * 30 + uniform(0, 10),
        [-200, *uniform(0, 40)],
        list(range(-900, 2100, 100)) * 5,
        list(range(9950, 10_000)),
    ],
)
def test_real_values_are_not_codes(read, values):
    table = read(csv_of(values))
    assert (table.frame["c"].to_list(), table.warnings) == (values, [])


def test_a_code_that_is_plain_in_one_column_counts_in_others(read):
    real = [-200, *uniform(-190, 190, 102)]
    table = read(
        csv_of([-200] * 3 + uniform(0, 9, 100), wide=[-200, *uniform(1, 2000, 102)], real=real)
    )
    assert table.frame.null_count().row(0) == (3, 1, 0, 0)


@pytest.mark.usefixtures("rewritten_or_not")
def test_values_may_be_named_as_missing(read, read_like):
    text = "c,k,d\n0,unknown,0\n0.0,a,2024-01-31\n2,a,unknown\n"
    table = read(text, missing=["0", "unknown"])
    assert read_like(table.columns, text, missing=["0"]).frame.equals(table.frame)
    assert table.frame.null_count().row(0) == (2, 1, 2)
    assert not table.warnings
    assert read_cells(table.columns[1], ["unknown", "a"]) == [None, "a"]


@pytest.mark.usefixtures("rewritten_or_not")
@pytest.mark.parametrize("first", [5000, 2**53, 1541815603606036481, 2**63 + 1, 10**25 + 1])
def test_integers_keep_every_digit(read, first):
    ids = [*range(first, first + 30), None]
    typed = pl.DataFrame({"c": pl.Series(ids, dtype=pl.Decimal(38, 0)), "n": 1})
    typed.write_parquet(parquet := io.BytesIO())
    for content in (
        csv_of([*ids[:-1], "NA"]),
        json.dumps([{"c": c} for c in ids]),
        parquet.getvalue(),
    ):
        table = read(content)
        assert list(map(repr, table.frame["c"])) == list(map(repr, ids))
        assert (profile(table)[0].distinct, profile(table)[0].min) == (30, first)


def test_numbers_stay_whole_or_not_as_they_were_written(read):
    table = read('a,b,c,d\n5000,5000.0,"$5,000",5e3\n')
    assert list(map(repr, table.frame.row(0))) == ["5000", "5000.0", "5000", "5000.0"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["<0.5", "1.5", "< 0.2", ">90"], [0.25, 1.5, 0.1, 90]),
        (["<0,5", "1,5", "≤0,2"], [0.25, 1.5, 0.1]),
        (["<4", *range(4, 20)], [2, *range(4, 20)]),
        (["<0.5 mg", "1.5 mg", "2 mg"], [0.25, 1.5, 2]),
        (["52.1 p", "53.1", "54.1 ep", ": c"], [52.1, 53.1, 54.1, None]),
        (["1.5*", "2.5", "3.5[1]", "4.5 (e)", "5.5†", "6.5p"], [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]),
        (["1,234.5 e", "2,000.0 b", "950.0 p", "12.5"], [1234.5, 2000, 950, 12.5]),
        (["$1.1M", "$280K", "$950"], [1_100_000, 280_000, 950]),
        (["£5m", "£1.25bn", "-£3k"], [5e6, 1.25e9, -3000]),
        (["1,5 M€", "300 k€"], [1_500_000, 300_000]),
        (["$1.5 million", "$2 billion"], [1.5e6, 2e9]),
        (["1.5 p", "2.5 e"], [1.5, 2.5]),
        (["$280K", "$300K"], [280_000, 300_000]),
        (["280K", "1.2M", "3B"], [280_000, 1_200_000, 3e9]),
        (["950", "1.2k", "15k"], [950, 1200, 15_000]),
        (["280K", "77K", "4.2K"], [280, 77, 4.2]),
        (["280 K", "281", "300 K"], [280, 281, 300]),
        (["5m", "800m"], [5, 800]),
    ],
)
def test_limits_flags_and_multipliers(read, read_like, cells, expected):
    table = read(csv_of(cells))
    assert table.frame["c"].to_list() == expected
    assert read_like(table.columns, csv_of(cells)).frame["c"].to_list() == expected
    assert read_cells(table.columns[0], [*cells, 7]) == [*expected, 7]


@pytest.mark.parametrize(
    "cells",
    [
        ["<=50K", ">50K"],
        ["<18", "18-25", ">25"],
        ["1", "2", "3", ">3"],
        ["3*", "4*", "5"],
        ["5k", "10k", "800m", "1500m"],
        ["1.5 kg", "200 g", "3 lb", "4 oz"],
        ["12B", "14K", "3A", "7C"],
    ],
)
def test_levels_that_only_look_like_numbers(read, cells):
    assert read(csv_of(cells * 10)).frame["c"].to_list() == cells * 10


def test_a_word_that_often_stood_for_a_missing_value_does_so_later(read):
    column = read(csv_of(["<LOD", "<LOD", "oops", *uniform(0, 9)])).columns[0]
    assert read_cells(column, ["<LOD"]) == [None]
    with pytest.raises(BadInput, match="'oops'"):
        read_cells(column, ["oops"])


def test_a_notation_that_training_never_saw_is_refused(read):
    with pytest.raises(BadInput, match="'<5'"):
        read_cells(read(csv_of([1.5, 2])).columns[0], ["<5"])


def test_full_width_letters_make_no_new_level(read):
    table = read(csv_of(["A1", "Ａ１", "A1", "ｶﾞｽ", "ガス", "ガス", "m²", "m2"]))
    assert table.frame["c"].to_list() == ["A1"] * 3 + ["ガス"] * 3 + ["m²", "m2"]
