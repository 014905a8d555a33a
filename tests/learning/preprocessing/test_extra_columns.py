import numpy as np
import pytest
from tests.learning.jobs import estimates, predict, run

from fitline.inference.schema import Feature
from fitline.learning.data import from_tables


class WithFraction(Feature):
    width = 2

    def extra_raws(self, cells):
        return [cells % 1]


def table(seed):
    random = np.random.default_rng(seed)
    a, b = random.uniform(1, 90, (2, 400))
    return {"a": a, "b": b, "y": a + 40 * (b % 1) + random.normal(0, 0.1, 400)}


@pytest.fixture(autouse=True)
def features_with_fractions(monkeypatch):
    monkeypatch.setattr(from_tables, "Feature", WithFraction)


def test_each_raw_column_gets_a_term():
    found = estimates(run(table(0), regressor="linear"))
    terms = [found[term] for term in ("a", "b", "a[1]", "b[1]")]
    assert terms == pytest.approx([1, 0, 0, 40], abs=0.05)


@pytest.mark.parametrize("regressor", ["gradient_boosting", "auto"])
def test_a_model_learns_from_them_and_lists_the_users_columns(regressor):
    model, new = run(table(0), regressor=regressor, time_budget_s=2), table(1)
    assert [feature.name for feature in model.summary.features] == ["a", "b"]
    assert np.std(predict(model, new) - new["y"]) < 3
    matrix = model.reference.sample.matrix
    answer = model.predictor.answer(matrix, interval=0.9)
    assert matrix.shape[1] == 4 and (answer.lower < answer.upper).all()
