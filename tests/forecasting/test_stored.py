"""A forecast does what any stored model does."""

import io
import pickle

import numpy as np
import onnxruntime
import polars as pl
import pytest
from tests.forecasting.series import answer, asked, dates, run, split, stores

from fitline.explanations.history_curve import history_curve
from fitline.explanations.importance import importance
from fitline.explanations.shapley import explain
from fitline.inference.onnx import to_onnx
from fitline.inference.predictor import Predictor
from fitline.inference.serialization import pack, unpack
from fitline.learning.objectives import ABSOLUTE_ERROR
from fitline.pipeline import dump_pipeline


@pytest.fixture(scope="module", params=[[], ["price"]], ids=["plain", "known"])
def trained(request):
    frame = stores(price=bool(request.param))
    return run(split(frame, 9)[0][2:], **asked(known=request.param)), frame


def test_it_is_stored_as_arrays_and_downloads_as_a_pipeline(trained):
    model, frame = trained
    expected, matrix = answer(model, frame, 0.8), model.predictor.schema.matrix(frame)[0]
    stored = pickle.dumps(pack(model.predictor))
    assert b"fitline" not in stored
    again = unpack(pickle.loads(stored), Predictor).answer(matrix, 0.8)
    np.testing.assert_array_equal(again.upper, expected.upper)
    dump_pipeline(model.predictor, file := io.BytesIO())
    np.testing.assert_array_equal(
        pickle.loads(file.getvalue()).predict(frame), expected.predictions
    )


def test_onnx_gives_the_same_numbers_and_nan_beyond_its_table(trained):
    model, frame = trained
    frame = pl.concat([frame, frame[:1].with_columns(store=pl.lit("new"))])
    frame = pl.concat([frame, frame[:1].with_columns(date=dates(400)[-1:])])
    matrix, names = model.predictor.schema.matrix(frame)[0], model.predictor.schema.names
    inputs = {name: matrix[:, [index]] for index, name in enumerate(names)}
    inputs["store"] = frame["store"].to_numpy()[:, None]
    (values,) = onnxruntime.InferenceSession(to_onnx(model.predictor)).run(None, inputs)
    np.testing.assert_allclose(values[:-1, 0], model.predictor.predict(matrix[:-1]), rtol=1e-6)
    assert np.isnan(values[-1, 0])


def test_contributions_add_up_and_the_series_matters_most(trained):
    model, frame = trained
    matrix = model.predictor.schema.matrix(frame[-3:])[0]
    base, contributions = explain(model.predictor, model.reference, matrix)
    np.testing.assert_allclose(base + contributions.sum(axis=1), model.predictor.predict(matrix))
    assert importance(model.predictor, model.reference).items[0].feature == "store"


def test_the_learning_curve_ends_at_the_latest_backtest(trained):
    model, _ = trained
    *_, curve = history_curve(model.predictor, ABSOLUTE_ERROR, seed=0)
    first, last = curve.points[0], curve.points[-1]
    assert last.rows == len(model.predictor.forecaster.history.values) - 3 * 6
    assert last.held_out[0] < first.held_out[0] / 2
