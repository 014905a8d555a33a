"""What every entry in the catalogue must do."""

import io
import json
from datetime import datetime, timedelta
from functools import cache

import joblib
import numpy as np
import polars as pl
import pytest
from tests.learning.jobs import plan, predict, run, table_of

from fitline.errors import BadInput
from fitline.inference.predictor import Predictor
from fitline.inference.serialization import pack, unpack
from fitline.learning.regressors import REGRESSORS
from fitline.pipeline import make_pipeline

pytestmark = pytest.mark.parametrize("name", [name for name in REGRESSORS if name != "auto"])

TWO_FOLDS = {"folds": 2}
# Smaller models, for the checks that are not about a default's quality.
QUICK = {
    **{name: {"n_estimators": 15} for name in ("random_forest", "extra_trees", "adaboost")},
    "gaussian_process": {"max_iter": 10},
    "neural_network": {"max_iter": 60},
}


def mixed(rows=160, seed=0):
    random = np.random.default_rng(seed)
    size, day = random.uniform(2, 10, rows), random.integers(0, 900, rows)
    colour, garden = random.integers(0, 3, rows), random.random(rows) < 0.5
    frame = pl.DataFrame(
        {
            "size": size,
            "colour": np.array(["red", "green", "blue"])[colour],
            "garden": garden,
            "sold": [datetime(2021, 1, 1) + timedelta(days=int(each)) for each in day],
        }
    )
    with_missing_values = [cells.scatter(random.choice(rows, 4), None) for cells in frame]
    y = 40 + 4 * size + 5 * colour + 3 * garden + day / 300 + random.normal(0, 0.5, rows)
    return pl.DataFrame(with_missing_values).with_columns(y=y)


def train_on_mixed(name):
    return run(mixed(), regressor=name, params=QUICK.get(name, {}), cv=TWO_FOLDS, seed=3)


mixed_model = cache(train_on_mixed)


def new_rows():
    rows = mixed(60, seed=1).drop("y")
    return rows.with_columns(rows["colour"].scatter([0, 1], "violet"))


def saved_and_loaded(value):
    file = io.BytesIO()
    joblib.dump(value, file)
    return joblib.load(io.BytesIO(file.getvalue()))


def test_learns_from_mixed_columns_with_missing_values(name):
    rows = mixed(200, seed=2)
    unexplained = np.mean((predict(mixed_model(name), rows) - rows["y"].to_numpy()) ** 2)
    r2 = 1 - unexplained / rows["y"].var()
    assert abs(r2) < 0.05 if name == "mean" else r2 > 0.7


def test_its_pipeline_can_be_saved_and_loaded(name):
    """A pipeline holds the served arrays, so it is test_oracles.py that says they are right."""
    model = mixed_model(name)
    pipeline = saved_and_loaded(make_pipeline(model.predictor))
    np.testing.assert_allclose(pipeline.predict(new_rows()), predict(model, new_rows()), rtol=1e-9)


def test_stored_arrays_give_the_same_predictions(name):
    predictor = mixed_model(name).predictor
    stored = unpack(saved_and_loaded(pack(predictor)), Predictor)
    matrix, _ = stored.schema.matrix(table_of(new_rows()).frame)
    np.testing.assert_array_equal(stored.predict(matrix), predictor.predict(matrix))


def test_a_row_does_not_depend_on_its_batch(name):
    predictor = mixed_model(name).predictor
    matrix, _ = predictor.schema.matrix(table_of(new_rows()).frame)
    alone = [predictor.predict(row[None])[0] for row in matrix]
    np.testing.assert_allclose(alone, predictor.predict(matrix), rtol=1e-9)


def test_an_unseen_category_falls_among_the_seen_ones(name):
    row = mixed().drop_nulls().sort("size")[70]
    rows = pl.concat(
        [row.with_columns(colour=pl.lit(each)) for each in ("violet", "red", "green", "blue")]
    )
    unseen, *seen = predict(mixed_model(name), rows)
    assert min(seen) - 3 <= unseen <= max(seen) + 3


def test_the_same_seed_gives_the_same_model(name):
    first, again = mixed_model(name), train_on_mixed(name)
    assert first.summary == again.summary
    np.testing.assert_array_equal(predict(first, new_rows()), predict(again, new_rows()))


def test_its_summary_is_strict_json_with_parameters_that_it_takes_back(name):
    summary = mixed_model(name).summary
    assert len(json.dumps(summary.model_dump(), allow_nan=False)) < 100_000
    REGRESSORS[name].model_validate(summary.params)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_defaults_suit_any_scale(name, unit, offset):
    random = np.random.default_rng(0)
    a, b = random.uniform(2, 6, (2, 120))
    y = 30 + 3 * a + b + random.normal(0, 0.2, 120)
    columns = {"a": a / unit + offset, "b": b * unit + offset, "y": y * unit + offset}
    params = QUICK[name] if "n_estimators" in QUICK.get(name, ()) else None
    r2 = run(columns, regressor=name, params=params, cv=TWO_FOLDS).summary.metrics.cv.r2
    assert abs(r2) < 0.1 if name == "mean" else r2 > 0.8


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_rows_count_by_their_weights(name, unit):
    x = np.random.default_rng(0).uniform(2, 6, 150)
    weights = np.tile([1, 1, 1e-6, 1e-6, 0], 30)
    columns = {"x": x, "w": weights * unit, "y": np.where(weights == 1, 30 + 3 * x, 90)}
    model = run(columns, regressor=name, params=QUICK.get(name, {}), weights="w", cv=TWO_FOLDS)
    # A tree can still give a light row a leaf of its own, so judge at the heavy rows.
    errors = (predict(model, {"x": x}) - columns["y"])[weights == 1]
    assert abs(errors.mean()) < 1
    assert name == "mean" or np.median(np.abs(errors)) < 1


def test_every_parameter_is_described_and_bounded(name):
    kind = REGRESSORS[name]
    assert kind.summary().endswith(".")
    for parameter, schema in kind.model_json_schema()["properties"].items():
        assert schema.get("description"), parameter
        if any(each.get("type") in ("number", "integer") for each in schema.get("anyOf", [schema])):
            with pytest.raises(BadInput, match=parameter):
                plan(mixed(20), regressor=name, params={parameter: -5})
