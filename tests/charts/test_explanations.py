import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict, cross_validate

from fitline.errors import BadInput
from fitline.explanations.dependence import partial_dependence
from fitline.explanations.learning_curve import learning_curve, recipe_of
from fitline.explanations.worst import worst_rows
from fitline.learning.plan import plan_training
from fitline.learning.request import TrainingRequest


class Wrapped(RegressorMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, x, y):
        return self

    def predict(self, x):
        return self.model.predict(np.ascontiguousarray(x))


def test_importance_agrees_with_scikit_learn(trained, mixed):
    subject = trained(mixed, "random_forest", {"n_estimators": 20})
    held, fold_model = subject.reference.held_out, subject.reference.fold_model(subject.predictor)
    expected = permutation_importance(
        Wrapped(fold_model),
        held.matrix,
        held.target,
        scoring="neg_root_mean_squared_error",
        n_repeats=40,
        random_state=0,
    )
    found = {item.feature: item for item in subject.importance.items}
    assert list(found)[:2] == ["size", "town"]
    for name, mean, std in zip(
        fold_model.schema.names, expected.importances_mean, expected.importances_std, strict=True
    ):
        assert found[name].importance == pytest.approx(mean, abs=1.2 * std)
        assert std / 3 < found[name].std < 3 * std


def test_memorised_noise_is_not_important(trained):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 3)))
    found = trained(frame, "decision_tree").importance
    assert all(abs(item.importance) < 0.15 * found.rmse for item in found.items)


def test_importance_with_one_held_out_row(trained):
    frame = pl.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [51.0, 57, 63, 69, 75]})
    assert trained(frame, "linear", cv={"method": "loo"}).importance.items[0].importance > 3


def test_dependence_is_the_average_prediction(trained, mixed):
    subject = trained(mixed, "polynomial", {"degree": 2})
    model, rows = subject.predictor, subject.reference.sample.matrix.copy()
    found = partial_dependence(model, subject.reference, "town")
    assert sorted(found.values) == ["a", "b", "c", "d"]
    for level, average in zip(found.values, found.average, strict=True):
        rows[:, 2] = "abcd".index(level)
        assert average == pytest.approx(model.predict(rows).mean())
    assert found.high[0] > found.low[0] + 0.1
    with pytest.raises(BadInput, match="Did you mean 'town'"):
        partial_dependence(model, subject.reference, "twon")


def test_an_additive_effect_has_no_band(trained, mixed):
    subject = trained(mixed, "linear")
    found = partial_dependence(subject.predictor, subject.reference, "size")
    np.testing.assert_allclose(found.low, found.high)
    slopes = np.diff(found.average) / np.diff(found.values)
    np.testing.assert_allclose(slopes, subject.summary.coefficients[1].estimate)


def test_worst_rows_are_out_of_fold(trained, mixed):
    frame = mixed.select("size", "price")
    subject = trained(frame, "linear")
    folds = KFold(2, shuffle=True, random_state=0)
    x, y = frame[["size"]].to_numpy(), frame["price"].to_numpy()
    errors = y - cross_val_predict(LinearRegression(), x, y, cv=folds)
    worst = worst_rows(subject.predictor.schema, subject.reference, 3)
    assert [each.row for each in worst] == np.argsort(-np.abs(errors))[:3].tolist()
    assert worst[0].error == pytest.approx(errors[worst[0].row])
    assert worst[0].values == {"size": frame["size"][worst[0].row]}


def test_the_learning_curve_ends_at_the_cross_validated_error(trained, table_of, mixed):
    frame = mixed.select("size", "noise", "price")
    data = plan_training(TrainingRequest(target="price", regressor="linear"), table_of(frame)).data
    *_, curve = learning_curve(recipe_of(trained(frame, "linear").summary, data), data, cores=1)
    expected = cross_validate(
        LinearRegression(),
        frame.drop("price").to_numpy(),
        frame["price"].to_numpy(),
        cv=KFold(5, shuffle=True, random_state=0),
        scoring="neg_root_mean_squared_error",
        return_train_score=True,
    )
    first, last = curve.points[0], curve.points[-1]
    assert (first.rows, last.rows) == (5, 96)
    np.testing.assert_allclose(last.held_out, -expected["test_score"])
    np.testing.assert_allclose(last.train, -expected["train_score"])
    assert np.mean(first.train) < np.mean(last.train) < np.mean(first.held_out)
