import numpy as np
import onnxruntime
import polars as pl
import pytest
from pydantic import ValidationError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from tests.learning.jobs import plan, run, warnings_of

from fitline.explanations.importance import importance
from fitline.explanations.shapley import explain
from fitline.inference.onnx import to_onnx
from fitline.pipeline import make_pipeline

INF = np.inf
TARGETS = {
    "counts": ("y", lambda r: r.poisson(3, 300), (0, INF)),
    "named counts": ("order count", lambda r: r.poisson(400, 300), (0, INF)),
    "costs": ("y", lambda r: r.lognormal(5, 0.6, 300), (0, INF)),
    "rain": ("y", lambda r: np.maximum(r.normal(5, 4, 300), 0), (0, INF)),
    "share": ("y", lambda r: np.clip(r.normal(0.6, 0.4, 300), 0, 1), (0, 1)),
    "capped": ("y", lambda r: np.minimum(r.normal(90, 8, 300), 100), (-INF, 100)),
    "stars": ("y", lambda r: r.choice([1, 2, 3, 4, 5], 300, p=[0.1] * 4 + [0.6]), (0, 5)),
    "summer": ("y", lambda r: r.normal(22, 5, 300), (-INF, INF)),
    "whole degrees": ("y", lambda r: r.normal(22, 5, 300).round(), (-INF, INF)),
    "spring": ("tempC", lambda r: r.integers(0, 25, 300), (-INF, INF)),
    "even spread": ("y", lambda r: r.uniform(0, 100, 300), (-INF, INF)),
    "replicates": ("y", lambda r: np.repeat([10.5, 20.5, 30.5, 40.5], 75), (-INF, INF)),
    "skewed profit": ("y", lambda r: r.lognormal(0, 1, 300) - 0.5, (-INF, INF)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", TARGETS)
def test_auto_infers_only_the_bounds_that_the_target_shows(kind, seed):
    name, draw, bounds = TARGETS[kind]
    columns = {"x": np.linspace(0, 1, 300), name: draw(np.random.default_rng(seed))}
    assert plan(columns, target=name).data.bounds == bounds
    assert plan(columns, target=name, bounds=[None, None]).data.bounds == (-INF, INF)
    assert plan(columns, target=name, regressor="ridge").data.bounds == (-INF, INF)


def shares():
    random = np.random.default_rng(0)
    a, b = random.uniform(size=(2, 300))
    return {"a": a, "b": b, "y": np.clip(200 * a + 60 * b - 80 + random.normal(0, 5, 300), 0, 100)}


@pytest.mark.parametrize(
    "request_", [{"time_budget_s": 2}, {"regressor": "linear", "bounds": [0, 100]}]
)
def test_every_way_to_a_prediction_stays_inside(request_):
    model, rows = run(shares(), **request_), np.random.default_rng(1).uniform(-0.5, 1.5, (200, 2))
    got = model.predictor.answer(rows, 0.9)
    assert model.summary.bounds == [0, 100]
    assert (got.lower.min(), got.predictions.min(), got.upper.max()) == (0, 0, 100)
    assert np.all((got.lower <= got.predictions) & (got.predictions <= got.upper))
    frame = pl.DataFrame(rows, ["a", "b"])
    assert make_pipeline(model.predictor).predict(frame) == pytest.approx(got.predictions)
    session = onnxruntime.InferenceSession(to_onnx(model.predictor))
    (exported,) = session.run(None, {"a": rows[:, :1], "b": rows[:, 1:]})
    assert exported.ravel() == pytest.approx(got.predictions, abs=1e-3)
    base, contributions = explain(model.predictor, model.reference, rows[:10])
    assert base + contributions.sum(axis=1) == pytest.approx(got.predictions[:10], abs=1e-6)


def test_scores_are_those_of_the_bounded_predictions():
    columns = shares()
    model = run(columns, regressor="linear", bounds=[0, 100])
    x, folds = np.column_stack([columns["a"], columns["b"]]), KFold(shuffle=True, random_state=0)
    errors = cross_val_predict(LinearRegression(), x, columns["y"], cv=folds).clip(0, 100)
    errors -= columns["y"]
    cv = model.summary.metrics.cv
    assert (cv.mse, cv.bias) == pytest.approx((np.mean(errors**2), errors.mean()))
    last_fold = model.summary.metrics.folds[-1]
    assert importance(model.predictor, model.reference).rmse == pytest.approx(last_fold.rmse)


def test_bounds_that_contradict_themselves_or_the_table_are_named():
    with pytest.raises(ValidationError, match="low bound must be less"):
        plan(shares(), bounds=[1, 0])
    model = run(shares(), regressor="linear", bounds=[None, 1])
    assert "outside the bounds" in warnings_of(model)["target_outside_bounds"]
