import numpy as np
import pytest
from sklearn import metrics

from fitline.learning.objectives import ABSOLUTE_ERROR, GAMMA, SQUARED_ERROR

TARGET, PREDICTED = np.random.default_rng(0).lognormal(size=(2, 51))


@pytest.mark.parametrize(
    ("objective", "oracle", "factor"),
    [
        (SQUARED_ERROR, metrics.mean_squared_error, 1),
        (ABSOLUTE_ERROR, metrics.mean_absolute_error, 1),
        (GAMMA, metrics.mean_gamma_deviance, 2),
    ],
)
def test_a_loss_is_the_librarys_and_is_least_at_what_it_predicts(objective, oracle, factor):
    excess = objective.loss(TARGET, PREDICTED) - objective.loss(TARGET, TARGET)
    assert factor * excess.mean() == pytest.approx(oracle(TARGET, PREDICTED))
    constants = np.linspace(0.5, 3, 2501)
    best = constants[objective.loss(TARGET, constants[:, None]).mean(axis=1).argmin()]
    assert best == pytest.approx(getattr(np, objective.predicts)(TARGET), abs=1e-3)
