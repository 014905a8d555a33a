import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import permutation_importance


class Wrapped(RegressorMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, x, y):
        return self

    def predict(self, x):
        return self.model.predict(np.ascontiguousarray(x))


def test_importance_agrees_with_scikit_learn(trained, mixed):
    view = trained(mixed, "random_forest", {"n_estimators": 20})
    held, fold_model = view.reference.held_out, view.reference.fold_model(view.predictor)
    expected = permutation_importance(
        Wrapped(fold_model),
        held.matrix,
        held.target,
        scoring="neg_root_mean_squared_error",
        n_repeats=40,
        random_state=0,
    )
    found = {item.feature: item for item in view.importance.items}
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
