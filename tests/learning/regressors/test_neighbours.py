"""The neighbour search against measuring every distance."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsRegressor
from tests.learning.jobs import plan, run

from fitline.errors import BadInput
from fitline.inference.forms import Neighbours
from fitline.learning.regressors.kernels.knn_solver import NearestNeighbours


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0])
@pytest.mark.parametrize("width", [1, 4, 40])
@pytest.mark.parametrize("kind", ["smooth", "tied", "offset", "long_tailed"])
def test_finds_the_nearest_and_gives_ties_to_the_earlier_row(kind, width, p):
    random = np.random.default_rng(width)
    rows = {
        "smooth": random.normal(size=(2560, width)),
        "tied": random.integers(0, 3, (2560, width)).astype(float),
        "offset": 1e9 + random.random((2560, width)),
        "long_tailed": random.standard_cauchy((2560, width)) ** 3,
    }[kind]
    points, queries = rows[30:], rows[:30]
    distances, indices = Neighbours(points, None, None, 7, p=p).nearest(queries)
    every = cdist(queries, points, "minkowski", p=p)
    np.testing.assert_allclose(distances, np.sort(every)[:, :7], rtol=1e-9)
    if kind != "long_tailed":
        np.testing.assert_array_equal(indices, np.argsort(every, kind="stable")[:, :7])


@pytest.mark.parametrize("width", [3, 40])
def test_an_absurdly_far_row_still_has_neighbours(width):
    points = np.random.default_rng(0).normal(size=(300, width))
    form = Neighbours(points, np.full(300, 7.0), np.ones(300), 5, by_distance=True)
    far = np.outer([1e25, -1e60, 1e200], np.ones(width))
    assert form.predict(far) == pytest.approx(7)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_averages_as_scikit_learn_does(weights):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(200, 3)), random.normal(size=200)
    X_test = np.vstack([x[:5], random.normal(size=(20, 3))])
    theirs = KNeighborsRegressor(4, weights=weights).fit(x, y).predict(X_test)
    np.testing.assert_allclose(NearestNeighbours(4, weights).fit(x, y).predict(X_test), theirs)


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
