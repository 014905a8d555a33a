"""Constructed features and logs: which are chosen, from which rows, and what they serve."""

from dataclasses import replace

import numpy as np
import pytest
from tests.learning.jobs import plan

from fitline.learning.preprocessing.construction import with_pairs
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.preprocessing.options import EncodingOptions

THREE = EncodingOptions(n_constructed=3)


def columns_for(formula, rows=600):
    random = np.random.default_rng(0)
    columns = dict(zip("abcde", random.uniform(1, 10, (5, rows)), strict=True))
    return columns | {"y": np.sin(formula(columns)) + 0.1 * random.normal(size=rows)}


def chosen(data, rows=None):
    encoding = with_pairs(data, data.training_rows if rows is None else rows, THREE)
    return [pair.name(data.schema) for pair in encoding.pairs]


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("a / c", lambda x: 4 * np.log(x["a"] / x["c"])),
        ("b * d", lambda x: x["b"] * x["d"] / 8),
        ("a - e", lambda x: x["a"] - x["e"]),
        ("c + d", lambda x: x["c"] + x["d"]),
    ],
)
def test_the_feature_that_the_target_follows_comes_first(name, formula):
    assert chosen(plan(columns_for(formula)).data)[0] == name


def test_the_days_between_two_dates_are_found():
    random = np.random.default_rng(0)
    ordered, days = random.integers(0, 700, 600), random.integers(1, 30, 600)
    start = np.datetime64("2024-01-01", "us") + ordered * np.timedelta64(1, "D")
    columns = {"ordered": start, "sent": start + days * np.timedelta64(1, "D"), "y": days}
    assert chosen(plan(columns).data) == ["ordered - sent"]


def test_held_out_rows_take_no_part_in_the_choice():
    columns = columns_for(lambda x: 0 * x["a"])
    rows, held = plan(columns).data.folds.split(0)
    telling = columns | {"y": columns["y"].copy()}
    telling["y"][held] += 9 * np.sin(columns["a"][held] - columns["b"][held])
    assert chosen(plan(telling).data, rows) == chosen(plan(columns).data, rows)
    assert chosen(plan(telling).data)[0] == "a - b"


def test_a_constrained_column_is_in_no_constructed_feature():
    data = plan(columns_for(lambda x: x["a"] - x["e"]), monotone={"a": "increasing"}).data
    assert not any("a" in name for name in chosen(data))


def test_a_ratio_is_served_for_a_zero_a_negative_and_a_missing_divisor():
    columns = columns_for(lambda x: 4 * np.log(x["a"] / x["c"]))
    data = plan(columns, scale="none").data
    rows = data.training_rows
    encoder = encode(data, rows, with_pairs(data, rows, replace(THREE, n_constructed=1))).encoder
    new = np.full((4, 5), 6.0)
    new[:, 2] = [3, 0, -2, np.nan]
    least, usual = columns["c"].min(), np.median(columns["a"] / columns["c"])
    assert encoder.apply(new)[:, -1] == pytest.approx([2, 6 / least, 6 / least, usual])


def test_logs_are_given_where_they_bend_and_take_any_number():
    random = np.random.default_rng(0)
    size, near = random.lognormal(size=200), random.uniform(100, 101, 200)
    columns = {"size": size, "near": near, "signed": size - 1, "count": np.floor(size), "y": size}
    data = plan(columns, scale="none").data
    encoded = encode(data, data.training_rows, EncodingOptions(logs="instead"))
    assert [term.name for term in encoded.terms] == ["log(size)", "near", "signed", "log(count)"]
    logs = encoded.encoder.apply(np.array([[2.0, 0, 0, 3], [-5, 0, 0, -5]]))[:, [0, 3]]
    assert logs[0] == pytest.approx(np.log([2, 4])) and np.isfinite(logs).all()
