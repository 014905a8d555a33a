"""A feature that makes several raw columns is still one feature to the user."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tests.learning.jobs import plan

from fitline.api.serving import records
from fitline.charts.fit import fit
from fitline.charts.model_view import ModelView
from fitline.errors import BadInput
from fitline.explanations import shapley
from fitline.explanations.dependence import partial_dependence
from fitline.explanations.importance import importance
from fitline.explanations.worst_rows import worst_rows
from fitline.inference.component import Component
from fitline.inference.encoder import OP, A, Encoder, Op
from fitline.inference.forms.linear import Linear, Polynomial, Products
from fitline.inference.predictor import Predictor
from fitline.inference.reference_rows import ReferenceRows, Rows
from fitline.inference.schema import Feature, Schema
from fitline.inference.transforms import TargetTransform, Transform
from fitline.learning.training import train
from fitline.monitoring.drift import DriftCounter


class WithFraction(Feature):
    """A number, and its fractional part."""

    width = 2

    def extra_raws(self, cells):
        return [cells % 1]


SCHEMA = Schema((WithFraction("a", "number", low=1, high=9), Feature("b", "number", low=1, high=9)))
A_VALUES, B_VALUES = np.random.default_rng(0).uniform(1, 9, (2, 200))
COPIES = Encoder(np.array([[source, 0, 0, 0, 0, 0, 1.0] for source in range(3)]), np.empty(0))
SUM = Linear(np.array([2.0, 3.0, 40.0]), 1.0)
# The terms are a, b, and b times the fraction of a.
PRODUCT = Polynomial(Products(np.array([-1, -1, 1]), np.array([0, 1, 2])), SUM)
FORMULAS = {
    SUM: lambda a, b: 1 + 2 * a + 3 * b + 40 * (a % 1),
    PRODUCT: lambda a, b: 1 + 2 * a + 3 * b + 40 * b * (a % 1),
}


def matrix_of(a, b):
    return SCHEMA.matrix(pl.DataFrame({"a": a, "b": b}))[0]


def model_of(form):
    target = FORMULAS[form](A_VALUES, B_VALUES)
    rows = Rows(matrix_of(A_VALUES, B_VALUES), target, target, np.arange(len(target)))
    predictor = Predictor(SCHEMA, (Component(COPIES, form, TargetTransform()),))
    return predictor, ReferenceRows(rows, rows, rows)


def test_extra_columns_follow_all_the_first_ones():
    assert SCHEMA.owners.tolist() == [0, 1, 0]
    assert Schema(tuple(SCHEMA.raw_features)).owners.tolist() == [0, 1, 2]
    assert not SCHEMA.is_all_numbers
    np.testing.assert_array_equal(
        matrix_of([2.25, None], [5.0, 6.0]), [[2.25, 5, 0.25], [np.nan, 6, np.nan]]
    )


def test_a_job_learns_from_an_extra_column():
    columns = {"a": A_VALUES, "b": B_VALUES, "y": FORMULAS[SUM](A_VALUES, B_VALUES)}
    usual = plan(columns, regressor="knn", params={"n_neighbors": 3})
    data = replace(usual.data, schema=SCHEMA, matrix=matrix_of(A_VALUES, B_VALUES))
    *_, outcome = train(replace(usual, data=data), cores=1)
    (model,) = outcome.models
    assert [feature.name for feature in model.summary.features] == ["a", "b"]
    oracle = make_pipeline(StandardScaler(), KNeighborsRegressor(3)).fit(data.matrix, columns["y"])
    rows = matrix_of([2.9, 3.1], [8.0, 8.0])
    assert model.predictor.predict(rows) == approx(oracle.predict(rows))


def test_json_gives_the_same_columns():
    a, b = [2.25, None, "3.5"], [5, 6, 7]
    expected = matrix_of([2.25, None, 3.5], b)
    for matrix, _ in (
        records.from_records(SCHEMA, [{"a": x, "b": y} for x, y in zip(a, b, strict=True)]),
        records.from_lists(SCHEMA, ["b", "a"], list(map(list, zip(b, a, strict=True)))),
        records.from_columns(SCHEMA, ["a", "b"], [a, np.array(b)]),
    ):
        np.testing.assert_array_equal(matrix, expected)


def test_only_a_first_column_has_a_range():
    predictor, _ = model_of(SUM)
    matrix = matrix_of([2.25, 90.0], [5.0, 5.0])
    assert SCHEMA.is_beyond_training(matrix).tolist() == [False, True]
    (warning,) = predictor.answer(matrix).warnings
    assert warning.detail.startswith("'a' is 90.0 in row 1")


def test_a_fault_in_an_extra_column_names_its_feature():
    steps = COPIES.steps.copy()
    steps[2, [OP, A]] = Op.TRANSFORM, Transform.LOG
    component = Component(replace(COPIES, steps=steps), SUM, TargetTransform())
    with pytest.raises(BadInput, match="'a' is 3 in row 1"):
        Predictor(SCHEMA, (component,)).predict(matrix_of([2.5, 3.0], [5.0, 5.0]))


@pytest.mark.parametrize(("form", "is_sampled"), [(SUM, False), (PRODUCT, False), (PRODUCT, True)])
def test_a_feature_has_one_shapley_value(form, is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(shapley, "_budgets", lambda each, *_: {each[0]: (0, 400)})
    formula = FORMULAS[form]
    neither, both = formula(A_VALUES, B_VALUES).mean(), formula(2.9, 8.0)
    only_a, only_b = formula(2.9, B_VALUES).mean(), formula(A_VALUES, 8.0).mean()
    of_a = (only_a - neither + both - only_b) / 2
    base, contributions = shapley.explain(*model_of(form), matrix_of([2.9], [8.0]))
    assert base == approx(neither)
    assert contributions == approx(np.array([[of_a, both - neither - of_a]]))


def test_importance_shuffles_a_features_columns_together():
    found = {item.feature: item.importance for item in importance(*model_of(SUM)).items}
    # A shuffled term differs from its own by the root of twice its variance.
    terms = {"a": 2 * A_VALUES + 40 * (A_VALUES % 1), "b": 3 * B_VALUES}
    assert found == approx({name: 2**0.5 * term.std() for name, term in terms.items()}, rel=0.05)


def test_dependence_and_the_fit_move_a_features_columns_together():
    predictor, reference = model_of(PRODUCT)
    found = partial_dependence(predictor, reference, "a")
    assert found.average == approx([FORMULAS[PRODUCT](a, B_VALUES).mean() for a in found.values])

    summary = SimpleNamespace(target="y", regressor="polynomial", params={})
    (panel,) = fit(ModelView(summary, predictor, reference), "b").panels
    (line,) = (series for series in panel.series if series.mark == "line")
    middle = np.quantile(A_VALUES, 0.5, method="nearest")
    assert line.y == approx(FORMULAS[PRODUCT](middle, np.array(line.x)))


def test_a_row_is_shown_by_its_features():
    (row,) = worst_rows(SCHEMA, model_of(SUM)[1], 1)
    assert row.values == {"a": A_VALUES[0], "b": B_VALUES[0]}


def test_drift_in_an_extra_column_is_its_features():
    counter = DriftCounter(SCHEMA, matrix_of(A_VALUES, B_VALUES))
    moved = matrix_of(A_VALUES, B_VALUES)
    moved[:, 2] /= 4
    counter.add(moved)
    assert [(each.column, each.level) for each in counter.report()] == [
        ("a", "large"),
        ("b", "none"),
    ]


def test_onnx_refuses_it_by_name():
    onnx = pytest.importorskip("fitline.inference.onnx")
    with pytest.raises(BadInput, match=r"made from 'a'\. Use format=joblib"):
        onnx.to_onnx(model_of(SUM)[0])
