"""The network's backpropagation, and how its training ends."""

from typing import get_args

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from fitline.inference.forms.dense import Activation
from fitline.learning.regressors.neural.network_solver import MultilayerPerceptron, _epoch

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": expit,
    "identity": lambda x: x,
}


@pytest.mark.parametrize("activation", get_args(Activation))
def test_gradients_match_finite_differences(activation):
    random, sizes = np.random.default_rng(0), np.array([3, 5, 4, 1])
    x, y, weights = random.normal(size=(12, 3)), random.normal(size=12), random.uniform(0, 2, 12)
    start = random.normal(size=4 * 5 + 6 * 4 + 5 * 1)

    def loss(flat):
        first, second, last = np.split(flat, [20, 44])
        outputs = x
        for layer in (first.reshape(4, 5), second.reshape(6, 4)):
            outputs = ACTIVATIONS[activation](outputs @ layer[:-1] + layer[-1])
        return np.mean(weights * np.square(outputs @ last[:-1] + last[-1] - y)) / 2

    state = np.zeros((4, len(start)), np.float32)
    state[0] = start
    singles = [each.astype(np.float32) for each in (x, y, weights)]
    code = get_args(Activation).index(activation)
    error = _epoch(*singles, np.arange(12), sizes, code, state, np.zeros(1), 0, 0.0)
    assert error == pytest.approx(2 * loss(start), rel=1e-5)
    np.testing.assert_allclose(state[1], approx_fprime(start, loss), rtol=1e-4, atol=1e-4)


def noise():
    random = np.random.default_rng(0)
    return random.normal(size=(200, 8)), random.normal(size=200)


def test_early_stopping_keeps_the_network_from_learning_noise():
    stopped, full = (MultilayerPerceptron(early_stopping=e).fit(*noise()) for e in (True, False))
    assert stopped.n_iter_ < 100 < full.n_iter_
    assert stopped.score(*noise()) < 0.3 < 0.9 < full.score(*noise())


def test_a_deadline_that_has_passed_leaves_one_epoch_to_lower_the_rate():
    assert MultilayerPerceptron(until=0).fit(*noise()).n_iter_ == 2
