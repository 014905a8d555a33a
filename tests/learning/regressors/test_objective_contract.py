"""What every regressor must do with each objective and constraint that it declares."""

import io
import json
from functools import cache

import joblib
import numpy as np
import pytest
from scipy import stats
from tests.learning.jobs import plan, predict, run, table_of

from fitline.errors import BadInput
from fitline.inference.predictor import Predictor
from fitline.inference.serialization import pack, unpack
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import LOG_LINK_OBJECTIVES
from fitline.learning.training import train
from fitline.pipeline import make_pipeline

NAMED = {name: kind for name, kind in REGRESSORS.items() if name != "auto"}
REQUESTS = {
    "squared_error": {},
    "absolute_error": {},
    "quantile": {"quantile": 0.8},
    "poisson": {"exposure": "years"},
    "gamma": {"exposure": "years"},
    "tweedie": {"exposure": "years", "power": 1.3},
}
PAIRS = [(name, each) for name in NAMED for each in REQUESTS if each in NAMED[name].objectives]
NEW_PAIRS = [pair for pair in PAIRS if pair[1] != "squared_error"]
QUICK = {
    "gradient_boosting": {"n_estimators": 60, "num_leaves": 5},
    "xgboost": {"n_estimators": 30, "max_depth": 2},
    "neural_network": {"max_iter": 60},
}
NOISE = stats.gamma(4, scale=1 / 4)


def policies(objective, rows=1000, seed=0):
    """A table with skewed noise, and the figure that the objective aims at for each row."""
    random = np.random.default_rng(seed)
    age, kind = random.uniform(1, 3, rows), random.integers(0, 3, rows)
    columns = {"age": age, "kind": np.array(["van", "car", "bus"])[kind]}
    noise = NOISE.rvs(rows, random_state=random)
    if objective not in LOG_LINK_OBJECTIVES:
        level = {"absolute_error": NOISE.median(), "quantile": NOISE.ppf(0.8)}.get(objective, 1)
        return columns | {"y": 4 * age + 2 * kind + 5 * noise}, 4 * age + 2 * kind + 5 * level
    years = random.uniform(0.5, 2, rows)
    mean = years * np.exp(0.8 * age + 0.4 * kind - 1)
    counts = random.poisson(mean)
    y = {"poisson": counts, "gamma": mean * noise, "tweedie": counts * noise}[objective]
    return columns | {"years": years, "y": y}, mean


def fit(name, objective, columns, **request):
    request = {"params": QUICK.get(name, {}), "cv": {"folds": 2}} | REQUESTS[objective] | request
    return run(columns, regressor=name, objective=objective, **request)


@cache
def fitted(name, objective):
    return fit(name, objective, policies(objective)[0])


@pytest.mark.parametrize(("name", "objective"), NEW_PAIRS)
def test_it_predicts_what_the_objective_aims_at(name, objective):
    columns, truth = policies(objective, 4000, seed=1)
    predicted = predict(fitted(name, objective), columns)
    if objective in LOG_LINK_OBJECTIVES:
        assert predicted.sum() == pytest.approx(columns["y"].sum(), rel=0.06)
    else:
        level = REQUESTS[objective].get("quantile", 0.5)
        assert np.mean(columns["y"] <= predicted) == pytest.approx(level, abs=0.04)
    assert name == "mean" or np.std(predicted - truth) < 0.3 * truth.std()


@pytest.mark.parametrize(("name", "objective"), NEW_PAIRS)
def test_its_stored_forms_agree_and_its_summary_is_strict_json(name, objective):
    model, table = fitted(name, objective), table_of(policies(objective, 30, seed=1)[0])
    frame, file = table.frame.drop("y"), io.BytesIO()
    joblib.dump((pack(model.predictor), make_pipeline(model.predictor)), file)
    packed, pipeline = joblib.load(io.BytesIO(file.getvalue()))
    stored, served = unpack(packed, Predictor), predict(model, frame)
    np.testing.assert_array_equal(stored.predict(stored.schema.matrix(frame)[0]), served)
    np.testing.assert_allclose(pipeline.predict(frame), served, rtol=1e-9)
    json.dumps(model.summary.model_dump(), allow_nan=False)
    REGRESSORS[name].model_validate(model.summary.params)


@pytest.mark.parametrize(("name", "objective"), NEW_PAIRS)
def test_the_units_of_the_target_and_the_weights_change_nothing(name, objective):
    columns, truth = policies(objective)
    scaled = columns | {"y": 1e6 * columns["y"], "w": np.full(len(truth), 1e-7)}
    model = fit(name, objective, scaled, weights="w")
    changes = predict(model, columns) / 1e6 - predict(fitted(name, objective), columns)
    assert np.abs(changes).mean() < 0.05 * truth.std()


@pytest.mark.parametrize(("name", "objective"), NEW_PAIRS)
def test_rows_count_by_their_weights(name, objective):
    columns, truth = policies(objective)
    is_light = np.arange(len(truth)) % 3 == 0
    columns |= {"y": np.where(is_light, 60, columns["y"]), "w": np.where(is_light, 1e-6, 1)}
    predicted = predict(fit(name, objective, columns, weights="w"), columns)[~is_light]
    assert predicted.mean() == pytest.approx(truth[~is_light].mean(), rel=0.1)


@pytest.mark.parametrize("name", [name for name, each in PAIRS if each == "poisson"])
def test_the_exposure_multiplies_the_prediction(name):
    columns, model = policies("poisson", 20)[0], fitted(name, "poisson")
    tripled = predict(model, columns | {"years": 3 * columns["years"]})
    np.testing.assert_allclose(tripled, 3 * predict(model, columns), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "objective"), [pair for pair in PAIRS if NAMED[pair[0]].takes_monotone]
)
def test_monotone_constraints_hold_for_any_row(name, objective):
    """The target falls with `against`, and rises and falls with `wavy`."""
    columns, random = policies(objective, 600)[0], np.random.default_rng(2)
    against, wavy = random.uniform(1, 2, (2, 600))
    columns |= {"against": against, "wavy": wavy}
    columns["y"] = columns["y"] * (2 + np.sin(9 * wavy)) / against
    ways = {"age": "increasing", "against": "increasing", "wavy": "decreasing"}
    model = fit(name, objective, columns, monotone=ways)

    rows = {key: random.choice(cells, 3000) for key, cells in columns.items()}
    rows |= {key: rows[key] * random.choice([1, 1, 1, 0.01, 30], 3000) for key in ways}
    before = predict(model, rows)
    for key, way in ways.items():
        rises = predict(model, rows | {key: rows[key] + random.exponential(0.2, 3000)}) - before
        assert np.all(rises >= 0 if way == "increasing" else rises <= 0), key
        assert key != "age" or name == "mean" or rises.max() > 0


@pytest.mark.parametrize("name", NAMED)
def test_what_it_does_not_declare_is_refused_with_the_regressors_that_do(name):
    kind, columns = NAMED[name], policies("gamma", 40)[0]
    for objective in REQUESTS.keys() - kind.objectives:
        with pytest.raises(BadInput, match=f"'{name}' cannot fit .*'{objective}'.*'xgboost'"):
            plan(columns, regressor=name, objective=objective, **REQUESTS[objective])
    if not kind.takes_monotone:
        with pytest.raises(BadInput, match=r"monotone.*'auto'.*'gradient_boosting'"):
            plan(columns, regressor=name, monotone={"age": "increasing"})


def test_a_comparison_of_all_takes_those_that_can_fit_and_ranks_the_baseline_last():
    request = {"objective": "poisson", "exposure": "years", "monotone": {"age": "increasing"}}
    job = plan(policies("poisson", 200)[0], compare="all", cv={"folds": 2}, **request)
    *_, outcome = train(job, cores=1)
    names = [model.summary.regressor for model in outcome.models]
    able = {name for name, each in PAIRS if each == "poisson" and NAMED[name].takes_monotone}
    assert set(names) == able
    assert names[-1] == "mean"
    assert len(job.unsuited) == len(NAMED) - len(able)


@pytest.mark.parametrize(("objective", "years"), [("poisson", 1), ("gamma", 1), ("gamma", 50)])
def test_intervals_widen_as_the_objectives_variance_does(objective, years):
    """Under `gamma` the noise is in proportion, so 50 times the exposure is 50 times the target."""
    predictor, columns = fitted("linear", objective).predictor, policies(objective, 4000, seed=1)[0]
    frame = table_of(columns | {"years": years * columns["years"]}).frame
    answer = predictor.answer(predictor.schema.matrix(frame)[0], 0.9)
    is_inside = (answer.lower <= years * columns["y"]) & (years * columns["y"] <= answer.upper)
    for rows in np.array_split(np.argsort(answer.predictions), 3):
        assert is_inside[rows].mean() == pytest.approx(0.9, abs=0.05)
