"""Bias, and the advice on outliers: a long tail is no mistake."""

import numpy as np
import pytest
from tests.learning.jobs import predict, run, warnings_of


def claims(rows=1500, share=0.08, seed=0):
    random = np.random.default_rng(seed)
    risk = random.uniform(0.5, 1.5, rows)
    has_claim = random.random(rows) < share * risk
    return {"risk": risk, "y": has_claim * random.lognormal(7, 1, rows)}


def costs(seed=0):
    random = np.random.default_rng(seed)
    risk = random.uniform(1, 3, 600)
    return {"risk": risk, "y": random.lognormal(risk / 2, 1.4)}


@pytest.mark.parametrize("columns", [claims(), claims(share=0.02), costs()])
def test_a_long_tail_gets_no_advice_to_ignore_it(columns):
    warnings = warnings_of(run(columns, regressor="linear"))
    assert "keep them" in warnings["outliers"] and "ransac" not in warnings["outliers"]
    assert "misses_total" not in warnings


@pytest.mark.parametrize(
    "request_", [{"regressor": "huber"}, {"regressor": "ridge", "transforms": {"y": "log1p"}}]
)
def test_a_model_that_misses_the_total_says_by_how_much(request_):
    columns = claims()
    model = run(columns, **request_)
    share = predict(model, columns).sum() / columns["y"].sum()
    assert share < 0.3 and f"{share:.0%} of the true total" in warnings_of(model)["misses_total"]
    assert model.summary.metrics.train.bias == pytest.approx((share - 1) * columns["y"].mean())


@pytest.mark.parametrize("columns", [claims(600), claims(600, seed=1), costs(0), costs(1)])
def test_auto_predicts_the_total_of_a_long_tail(columns):
    model = run(columns, time_budget_s=1.5)
    assert predict(model, columns).sum() == pytest.approx(columns["y"].sum(), rel=0.1)


def test_mistakes_still_get_the_advice_to_use_ransac():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 200)
    y = 20 + 3 * x + random.normal(size=200) + 150 * (np.arange(200) % 50 == 0)
    assert "ransac" in warnings_of(run({"x": x, "y": y}, regressor="linear"))["outliers"]
