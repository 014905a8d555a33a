"""Our solver against libsvm."""

import numpy as np
import pytest
from sklearn.svm import SVR
from tests.learning.jobs import encoded_for, numbers

from fitline.learning.regressors.kernels import svr_solver
from fitline.learning.regressors.kernels.svr import Svr

X_TEST = np.random.default_rng(2).normal(size=(50, 4))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("params", "tolerance"),
    [
        ({"C": 5, "epsilon": 0.1}, 1e-4),
        ({"C": 1, "epsilon": 0, "kernel": "linear"}, 1e-3),
        ({"C": 1, "epsilon": 0.2, "kernel": "poly", "coef0": 0}, 1e-3),
        ({"C": 1, "epsilon": 100}, 1e-9),
    ],
)
def test_parameters_mean_what_they_do_in_scikit_learn(params, tolerance, weighted):
    columns = numbers(400, 4) | {"w": np.random.default_rng(1).uniform(0.2, 5, 400)}
    request = {"weights": "w"} if weighted else {"exclude": ["w"]}
    encoded = encoded_for(regressor := Svr(**params), columns, **request)
    oracle = SVR(**params, tol=1e-6).fit(encoded.x, encoded.y, sample_weight=encoded.weights)
    ours = regressor.fit(encoded).form.predict(X_TEST)
    np.testing.assert_allclose(ours, oracle.predict(X_TEST), rtol=0, atol=tolerance)


def test_the_fit_is_the_same_when_its_kernel_outgrows_the_cache(monkeypatch):
    encoded = encoded_for(Svr(), numbers(700, 4))
    cached = Svr().fit(encoded).form.predict(X_TEST)
    monkeypatch.setattr(svr_solver, "_CACHED_CELLS", 0)
    np.testing.assert_allclose(Svr().fit(encoded).form.predict(X_TEST), cached, atol=1e-4)
