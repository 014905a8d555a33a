"""Gradient descent on half the mean squared error, by all the rows at once or one at a time."""

import math
from typing import Self

import numpy as np
from scipy import linalg

from fitline.errors import BadInput
from fitline.inference.compiled import (
    FLAG,
    INDEXES,
    MATRIX,
    NUMBER,
    VECTOR,
    WHOLE,
    Floats,
    Ints,
    compiled,
)
from fitline.learning.regressors.linear.design import Design
from fitline.learning.regressors.linear.least_squares_solver import LinearModel

# An adaptive rate is cut by this factor at each plateau, and the fit ends after so many cuts.
_RATE_CUT, _MAX_CUTS = 4, 5


class Descent(LinearModel):
    """`losses_` is the mean squared error at the start and after each pass over the rows."""

    losses_: Floats
    rate_: float

    def _keep_weights(self, weights: Floats) -> Self:
        self.coef_, self.intercept_ = weights[:-1].copy(), float(weights[-1])
        self.n_features_in_ = len(self.coef_)
        return self


class BatchDescent(Descent):
    """The gradient over all rows comes from their Gram matrix, so a step does not read them."""

    def __init__(
        self,
        learning_rate: float | None = None,
        max_iter: int = 1000,
        tol: float = 1e-9,
        fit_intercept: bool = True,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        design = Design(X, y, sample_weight, self.fit_intercept)
        # The mean products of the columns, the intercept's column of ones, and the target.
        means = np.insert(design.means, -1, self.fit_intercept)
        moments = np.outer(means, means)
        varying = np.delete(np.arange(len(means)), -2)
        moments[np.ix_(varying, varying)] += design.gram / design.total_weight
        curvature, pull = np.ascontiguousarray(moments[:-1, :-1]), moments[-1, :-1].copy()
        steepest = linalg.eigvalsh(curvature, subset_by_index=[design.width] * 2)[0] or 1.0
        self.rate_ = self.learning_rate or float(1 / steepest)
        # Each step multiplies the error along the steepest direction by `1 - rate × steepest`.
        if self.rate_ * steepest >= 2 - 1e-9:
            raise _diverged(self.rate_, 1 / steepest)
        weights, self.losses_ = _batch_steps(
            curvature, pull, moments[-1, -1], self.rate_, self.max_iter, self.tol
        )
        return self._keep_weights(weights)


class StochasticDescent(Descent):
    """With no `eta0`, a rate is chosen, and no row's step may overshoot that row's own error."""

    def __init__(
        self,
        learning_rate: str = "adaptive",
        eta0: float | None = None,
        power_t: float = 0.25,
        alpha: float = 0.0,
        max_iter: int = 1000,
        tol: float = 1e-4,
        n_iter_no_change: int = 5,
        fit_intercept: bool = True,
        random_state: int = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        shares = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        sizes = shares * (np.einsum("ij,ij->i", X, X) + self.fit_intercept) + self.alpha
        # A constant rate never settles, and a long table needs less of a step from each row.
        boldness = 0.03 if self.learning_rate == "constant" else 0.3
        self.rate_ = self.eta0 or float(min(boldness, 3000 / len(y)) / (sizes.mean() or 1))
        with np.errstate(over="ignore", invalid="ignore"):
            weights = self._descend(X, y, shares, sizes)
        if self.eta0 and not self.losses_[-1] <= 2 * self.losses_[0]:
            raise _diverged(self.eta0, min(0.5 / sizes.max(), 0.05 / sizes.mean()))
        return self._keep_weights(weights)

    def _descend(self, x: Floats, y: Floats, shares: Floats, sizes: Floats) -> Floats:
        random = np.random.default_rng(self.random_state)
        weights, losses = np.zeros(x.shape[1] + 1), [float(shares @ np.square(y)) / len(y)]
        power = self.power_t if self.learning_rate == "invscaling" else 0.0
        max_rates = np.full(len(y), np.inf) if self.eta0 else 1 / sizes
        best, stalls, cuts = np.inf, 0, 0
        while len(losses) <= self.max_iter and losses[-1] <= 1e12 * losses[0]:
            order, done = random.permutation(len(y)), (len(losses) - 1) * len(y)
            rates = np.full(len(y), self.rate_ / _RATE_CUT**cuts)
            if power:
                rates /= np.arange(done + 1, done + 1 + len(y)) ** power
            np.minimum(rates, max_rates[order], out=rates)
            weights = _epoch(x, y, shares, order, rates, weights, self.alpha, self.fit_intercept)
            losses.append(float(shares @ np.square(x @ weights[:-1] + weights[-1] - y)) / len(y))
            stalls = 0 if losses[-1] < best * (1 - self.tol) else stalls + 1
            best = min(best, losses[-1])
            if stalls == self.n_iter_no_change:
                stalls, cuts = 0, cuts + 1
                if self.learning_rate != "adaptive" or cuts > _MAX_CUTS:
                    break
        self.losses_ = np.array(losses)
        return weights


def _diverged(rate: float, safe_rate: float) -> BadInput:
    unit = 10.0 ** math.floor(math.log10(safe_rate))
    return BadInput(
        "diverged",
        f"A learning_rate of {rate:g} diverges on this data: the error grows instead of falling. "
        f"Use a learning_rate of {math.floor(safe_rate / unit) * unit:g}, or leave it out.",
    )


@compiled(MATRIX, VECTOR, NUMBER, NUMBER, WHOLE, NUMBER)
def _batch_steps(
    curvature: Floats, pull: Floats, first_loss: float, rate: float, max_steps: int, tol: float
) -> tuple[Floats, Floats]:
    weights, losses = np.zeros(len(pull)), np.empty(max_steps + 1)
    enough = tol**2 * (pull @ pull)
    for step in range(max_steps + 1):
        gradient = curvature @ weights - pull
        losses[step] = max(first_loss + np.dot(weights, gradient - pull), 0.0)
        if gradient @ gradient <= enough or step == max_steps:
            break
        weights -= rate * gradient
    return weights, losses[: step + 1].copy()


@compiled(MATRIX, VECTOR, VECTOR, INDEXES, VECTOR, VECTOR, NUMBER, FLAG, reorder_sums=True)
def _epoch(
    x: Floats,
    y: Floats,
    shares: Floats,
    order: Ints,
    rates: Floats,
    start: Floats,
    alpha: float,
    fit_intercept: bool,
) -> Floats:
    weights = start.copy()
    for turn, row in enumerate(order):
        values, error = x[row], weights[-1] - y[row]
        for column in range(len(values)):
            error += values[column] * weights[column]
        step, decay = rates[turn] * shares[row] * error, max(1 - rates[turn] * alpha, 0.0)
        for column in range(len(values)):
            weights[column] = decay * weights[column] - step * values[column]
        weights[-1] -= step * fit_intercept
    return weights
