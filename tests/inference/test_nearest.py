"""The neighbour search against measuring every distance."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fitline.inference.forms import Neighbours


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
def test_an_extreme_outlier_still_has_neighbours(width):
    points = np.random.default_rng(0).normal(size=(300, width))
    form = Neighbours(points, np.full(300, 7.0), np.ones(300), 5, by_distance=True)
    far = np.outer([1e25, -1e60, 1e200], np.ones(width))
    assert form.predict(far) == pytest.approx(7)
