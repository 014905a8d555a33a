"""`auto` under each objective and constraint, and with none given."""

import numpy as np
import pytest
from tests.learning.auto.test_auto import auto
from tests.learning.jobs import plan, predict
from tests.learning.regressors.test_objective_contract import REQUESTS, policies

from fitline.learning.auto.patterns import find_patterns
from fitline.learning.auto.weights import blend_weights
from fitline.learning.objectives import POISSON, SQUARED_ERROR, TWEEDIE, Objective
from fitline.learning.request import LOG_LINK_OBJECTIVES


def bent(objective, rows, seed=0):
    """With an effect that no linear model follows."""
    columns, truth = policies(objective, rows, seed)
    hour = np.random.default_rng(seed + 9).uniform(0, 6, rows)
    factor = np.where(np.abs(hour - 3) < 1, 3, 1)
    return columns | {"hour": hour, "y": columns["y"] * factor}, truth * factor


@pytest.mark.parametrize("objective", sorted(REQUESTS.keys() - {"squared_error"}))
def test_a_blend_predicts_what_the_objective_aims_at(objective):
    model = auto(bent(objective, 1500)[0], 2, objective=objective, **REQUESTS[objective])
    new, truth = bent(objective, 6000, seed=1)
    predicted, summary = predict(model, new), model.summary
    assert (summary.regressor, summary.objective) == ("auto", objective)
    assert np.std(predicted - truth) < 0.3 * truth.std()
    if objective in LOG_LINK_OBJECTIVES:
        assert predicted.sum() == pytest.approx(new["y"].sum(), rel=0.05) and predicted.min() > 0
        assert predict(model, new | {"years": 9 * new["years"]}) == pytest.approx(9 * predicted)
    else:
        level = REQUESTS[objective].get("quantile", 0.5)
        assert np.mean(new["y"] <= predicted) == pytest.approx(level, abs=0.04)


@pytest.mark.parametrize("objective", ["squared_error", "quantile", "poisson"])
def test_a_blend_keeps_its_constraints_for_any_row(objective):
    columns, random = bent(objective, 800)[0], np.random.default_rng(2)
    request = REQUESTS[objective] | {"monotone": {"age": "increasing", "hour": "decreasing"}}
    model = auto(columns, 2, objective=objective, **request)
    assert model.summary.regressor == "auto"
    rows = {key: random.choice(cells, 3000) for key, cells in columns.items()}
    rows["age"] = rows["age"] * random.choice([1, 1, 0.01, 30], 3000)
    before, step = predict(model, rows), random.exponential(0.3, 3000)
    assert np.all(predict(model, rows | {"age": rows["age"] + step}) >= before)
    assert np.all(predict(model, rows | {"hour": rows["hour"] + step}) <= before)


def test_counts_and_costs_with_many_zeros_get_a_log_link_unasked():
    random = np.random.default_rng(0)
    x = random.normal(size=500)
    counts, sizes = random.poisson(np.exp(x - 0.5)), random.gamma(2, 400, 500)

    def log_link(y, **request):
        return find_patterns(plan({"x": x, "y": y}, **request).data).log_link

    assert log_link(counts) == POISSON
    assert log_link(counts * sizes) == log_link(np.round(counts * sizes)) == TWEEDIE
    assert log_link(counts - 1) is log_link(counts, objective="squared_error") is None


def test_weights_follow_the_quantile():
    noise = np.random.default_rng(0).normal(size=4000)
    errors, shares = np.array([-noise, 1.28 - noise]), np.ones(4000)
    assert blend_weights(errors, shares, SQUARED_ERROR)[0] > 0.95
    assert blend_weights(errors, shares, Objective("quantile", 0.9))[1] > 0.85


def test_a_member_that_costs_more_than_it_gains_is_left_out():
    shared, first, second = np.random.default_rng(0).normal(size=(3, 4000))
    errors, shares = np.array([shared + 0.2 * first, shared + 0.2 * second]), np.ones(4000)
    # Their average has 2% less loss than either.
    assert blend_weights(errors, shares, SQUARED_ERROR, np.array([0, 0.01])).min() > 0.3
    assert blend_weights(errors, shares, SQUARED_ERROR, np.array([0, 0.04])).tolist() == [1, 0]
