import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor
from tests.learning.jobs import plan, run

from fitline.errors import BadInput
from fitline.inference.forms import Neighbours


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_averages_as_scikit_learn_does(weights):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(200, 3)), random.normal(size=200)
    X_test = np.vstack([x[:5], random.normal(size=(20, 3))])
    theirs = KNeighborsRegressor(4, weights=weights).fit(x, y).predict(X_test)
    ours = Neighbours(x, y, np.ones(200), 4, by_distance=weights == "distance")
    np.testing.assert_allclose(ours.predict(X_test), theirs)


def test_sorted_rows_with_ties_score_as_in_scikit_learn():
    x = np.arange(1, 31)
    model = run(
        {"x": x, "y": 2 * x + 1}, regressor="knn", params={"n_neighbors": 2}, cv={"folds": 3}
    )
    assert model.summary.metrics.cv.r2 == pytest.approx(0.992102, abs=1e-6)


def test_a_repeated_row_is_its_twin_s_neighbour():
    columns = {"x": np.repeat([1, 2, 4, 7, 11, 16], 2), "y": np.repeat([40, 3, 55, 12, 70, 8], 2)}
    model = run(columns, regressor="knn", params={"n_neighbors": 1}, cv={"method": "loo"})
    assert model.summary.metrics.cv.r2 == 1


def test_more_neighbours_than_rows_is_refused():
    with pytest.raises(BadInput, match="n_neighbors is 9, and a fold trains on 8 rows"):
        plan({"x": range(10), "y": range(10)}, regressor="knn", params={"n_neighbors": 9})
