"""The network's backpropagation, and how its training ends."""

from typing import get_args

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from fitline.inference.forms.dense import Activation
from fitline.learning.objectives import GAMMA, POISSON, SQUARED_ERROR, TWEEDIE, Objective
from fitline.learning.regressors.neural.backpropagation import train_epoch
from fitline.learning.regressors.neural.network_solver import MultilayerPerceptron

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": expit,
    "identity": lambda x: x,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
}


OTHER_OBJECTIVES = [POISSON, GAMMA, TWEEDIE, Objective("quantile", 0.8)]


@pytest.mark.parametrize(
    ("activation", "objective"),
    [(each, SQUARED_ERROR) for each in get_args(Activation)]
    + [("tanh", each) for each in OTHER_OBJECTIVES],
)
def test_gradients_match_finite_differences(activation, objective):
    random, sizes = np.random.default_rng(0), np.array([3, 5, 4, 1])
    x, y, weights = random.normal(size=(12, 3)), random.gamma(2, size=12), random.uniform(0, 2, 12)
    start = random.normal(size=4 * 5 + 6 * 4 + 5 * 1)

    def loss(flat):
        first, second, last = np.split(flat, [20, 44])
        outputs = x
        for layer in (first.reshape(4, 5), second.reshape(6, 4)):
            outputs = ACTIVATIONS[activation](outputs @ layer[:-1] + layer[-1])
        outputs = outputs @ last[:-1] + last[-1]
        losses = objective.loss(y, np.exp(outputs) if objective.power else outputs)
        return np.mean(weights * losses) / (2 if objective.is_for_the_mean else 1)

    state = np.zeros((4, len(start)), np.float32)
    state[0] = start
    singles = [each.astype(np.float32) for each in (x, y, weights)]
    code = get_args(Activation).index(activation)
    no_dropout, kind = (
        np.zeros(0, np.float32),
        np.array([objective.power, objective.quantile or 0.0]),
    )
    train_epoch(
        *singles, np.arange(12), sizes, code, state, no_dropout, np.zeros(1), 0, np.zeros(2), kind
    )
    np.testing.assert_allclose(state[1], approx_fprime(start, loss), rtol=1e-4, atol=1e-4)


def noise():
    random = np.random.default_rng(0)
    return random.normal(size=(200, 8)), random.normal(size=200)


def test_early_stopping_keeps_the_network_from_learning_noise():
    stopped, full = (MultilayerPerceptron(early_stopping=e).fit(*noise()) for e in (True, False))
    assert stopped.n_iter_ < 100 < full.n_iter_
    assert stopped.score(*noise()) < 0.3 < 0.9 < full.score(*noise())


@pytest.mark.parametrize("regulariser", [{"dropout": 0.6}, {"weight_decay": 1.0}])
def test_a_regulariser_keeps_the_network_from_learning_all_of_the_noise(regulariser):
    free, held = (MultilayerPerceptron(**each).fit(*noise()) for each in ({}, regulariser))
    assert 1 - held.score(*noise()) > 100 * (1 - free.score(*noise()))


def test_a_deadline_that_has_passed_leaves_one_epoch_to_lower_the_rate():
    assert MultilayerPerceptron(until=0).fit(*noise()).n_iter_ == 2
