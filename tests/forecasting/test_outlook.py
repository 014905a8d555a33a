"""The next periods of ragged series, and rolling on with newer rows."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from tests.forecasting.series import SIZES, ahead, answer, asked, records, run, split, stores

from fitline.errors import BadInput

MIDDLE = [{"store": "middle"}]


@pytest.fixture(scope="module")
def model():
    sizes = SIZES | {"late": 50.0, "closed": 70.0, "new": 90.0, "gappy": 20.0}
    store, year = pl.col("store"), pl.col("date").dt.year()
    frame = split(stores(66, sizes), 6)[0].remove(
        ((store == "late") & (year < 2021))
        | ((store == "closed") & (year > 2020))
        | ((store == "new") & (pl.col("date") < datetime(2022, 10, 1)))
        | ((store == "gappy") & (pl.int_range(pl.len()) % 5 == 1))
    )
    constant = frame.filter(store="small").with_columns(store=pl.lit("flat"), y=5.0)
    return run(pl.concat([frame, constant]).sample(fraction=1, shuffle=True, seed=0), **asked(3))


def test_every_series_is_forecast_from_its_own_end_as_predict_does(model):
    rows, warnings = ahead(model, interval=0.8, quantiles=[0.1, 0.5])
    assert rows.filter(store="closed")["date"].to_list() == [f"2021-0{n}-01" for n in (1, 2, 3)]
    assert rows.filter(store="new")["date"].to_list() == [f"2023-0{n}-01" for n in (1, 2, 3)]
    assert len(rows) == 3 * 8
    assert "store 'closed' at 2020-12-01" in warnings["series_ended_early"]
    assert rows.filter(store="flat")["prediction"].to_list() == pytest.approx([5] * 3)
    typed = rows.with_columns(pl.col("date").str.to_datetime())
    np.testing.assert_allclose(answer(model, typed, 0.8).lower, rows["lower"], rtol=1e-12)
    np.testing.assert_allclose(rows["quantile_0.1"], rows["lower"])

    sizes = SIZES | {"late": 50.0, "closed": 70.0, "new": 90.0, "gappy": 20.0}
    both = typed.join(stores(66, sizes), on=["store", "date"]).with_columns(
        error=(pl.col("prediction") / pl.col("y") - 1).abs(),
        width=(pl.col("upper") - pl.col("lower")) / pl.col("prediction"),
    )
    new, others = both.filter(store="new"), both.remove(store="new")
    assert others["error"].max() < 0.13 and new["error"].max() < 0.5
    assert new["width"].min() > others["width"].median()


def test_history_that_the_model_has_changes_nothing(model):
    again = records(split(stores(66), 6)[0].filter(store="middle")[-5:])
    before, after = (
        ahead(model, series=MIDDLE, history=each, interval=0.8) for each in ([], again)
    )
    assert before[0].equals(after[0]) and after[1] == {}


def test_history_rolls_a_series_on_and_starts_another(model):
    newer = stores(66).filter(store="middle")
    copy = newer[:-3].with_columns(store=pl.lit("Opened"), y=pl.col("y") / 100)
    rows, _ = ahead(model, history=records(pl.concat([newer[-6:-3], copy])))
    own, opened = (rows.filter(store=name) for name in ("middle", "Opened"))
    assert own["date"].to_list() == opened["date"].to_list() == [f"2023-0{n}-01" for n in (4, 5, 6)]
    np.testing.assert_allclose(own["prediction"], newer["y"][-3:], rtol=0.1)
    np.testing.assert_allclose(100 * opened["prediction"], newer["y"][-3:], rtol=0.1)
    assert len(rows) == 3 * 9 and len(ahead(model)[0]) == 3 * 8


def test_a_replaced_value_counts_and_an_empty_one_does_not(model):
    def first(y, date="2022-12-01"):
        rows, warnings = ahead(model, series=MIDDLE, history=[{**MIDDLE[0], "date": date, "y": y}])
        return rows["prediction"][0], set(warnings)

    usual = ahead(model, series=MIDDLE)[0]["prediction"][0]
    assert first(None) == (usual, {"rows_without_target"})
    assert first(2000)[0] > 1.05 * usual
    assert first(500, "2032-12-01")[1] == {"missing_periods"}


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"series": [{"store": "midle"}]}, "unknown_series", "Did you mean 'middle'?"),
        ({"series": [{"shop": "a"}]}, "missing_column", "series: Row 0 has no column 'store'"),
        ({"history": [{"store": "a", "date": None, "y": 1}]}, "missing_time", "store 'a'"),
        (
            {"history": [{"store": "a", "date": "2023-01-01", "y": 1}] * 2},
            "duplicate_period",
            "store 'a' at 2023-01-01",
        ),
    ],
)
def test_bad_rows_are_refused_by_name(model, options, code, words):
    with pytest.raises(BadInput) as refusal:
        ahead(model, **options)
    assert refusal.value.code == code
    assert words in refusal.value.detail


def test_known_values_come_from_future_and_none_may_be_missing():
    past, future = split(stores(33, price=True), 3)
    model = run(past, **asked(3, known=["price"]), cv={"folds": 2})
    rows, _ = ahead(model, future=records(future.reverse()))
    expected = answer(model, future.sort("store", "date")).predictions
    np.testing.assert_allclose(rows["prediction"], expected, rtol=1e-12)
    with pytest.raises(BadInput, match="'price' has no value for store 'large' at 2020-09-01"):
        ahead(model, future=records(future[:-1]))
    with pytest.raises(BadInput, match="'price' has no value for store 'small' at 2020-07-01"):
        answer(model, future.with_columns(price=pl.lit(None, pl.Float64)))
