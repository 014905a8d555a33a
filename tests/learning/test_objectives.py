from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from fitline.learning.objectives import (
    ABSOLUTE_ERROR,
    GAMMA,
    POISSON,
    SQUARED_ERROR,
    Objective,
)

TARGET, PREDICTED = np.random.default_rng(0).lognormal(size=(2, 51))
WITH_ZEROS = np.floor(TARGET)


@pytest.mark.parametrize(
    ("objective", "oracle", "target"),
    [
        (SQUARED_ERROR, metrics.mean_squared_error, TARGET),
        (ABSOLUTE_ERROR, metrics.mean_absolute_error, TARGET),
        (Objective("quantile", 0.7), partial(metrics.mean_pinball_loss, alpha=0.7), TARGET),
        (POISSON, metrics.mean_poisson_deviance, WITH_ZEROS),
        (GAMMA, metrics.mean_gamma_deviance, TARGET),
        (
            Objective("tweedie", power=1.3),
            partial(metrics.mean_tweedie_deviance, power=1.3),
            WITH_ZEROS,
        ),
    ],
)
def test_a_loss_is_the_librarys_and_is_least_at_what_it_predicts(objective, oracle, target):
    assert objective.loss(target, PREDICTED).mean() == pytest.approx(oracle(target, PREDICTED))
    constants = np.linspace(0.5, 3, 2501)
    best = constants[objective.loss(target, constants[:, None]).mean(axis=1).argmin()]
    if objective.is_for_the_mean:
        assert best == pytest.approx(target.mean(), abs=1e-3)
    else:
        expected = np.quantile(target, objective.quantile, method="inverted_cdf")
        assert best == pytest.approx(expected, abs=1e-3)
