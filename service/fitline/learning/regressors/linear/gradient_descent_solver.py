"""Gradient descent on half the mean squared error, by all the rows at once or one at a time.

`loss_curve_` is the mean squared error at the start and after each pass over the rows.
"""

import math
from dataclasses import dataclass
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
from fitline.learning.regressors.linear.design_matrix import DesignMatrix
from fitline.learning.regressors.linear.linear_model import LinearModel

# An adaptive rate is cut by this factor at each plateau, and the fit ends after so many cuts.
_RATE_CUT, _MAX_CUTS = 4, 5


class DescentModel(LinearModel):
    """A step that would give a coefficient the wrong one of its `signs` leaves it at 0."""

    signs: Ints | None

    def _all_signs(self, width: int) -> Ints:
        """The last is the intercept's."""
        return np.zeros(width + 1, np.int64) if self.signs is None else np.append(self.signs, 0)

    def _set_result(self, coef: Floats, losses: Floats) -> Self:
        """The last of `coef` is the intercept."""
        self.coef_, self.intercept_ = coef[:-1].copy(), float(coef[-1])
        self.loss_curve_, self.n_iter_ = losses, len(losses) - 1
        return self


@dataclass(eq=False, repr=False)
class BatchGradientDescent(DescentModel):
    """The gradient over all rows comes from their Gram matrix, so a step does not read them."""

    learning_rate: float | None = None
    max_iter: int = 1000
    tol: float = 1e-9
    fit_intercept: bool = True
    signs: Ints | None = None

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        design = DesignMatrix(x, y, weights, self.fit_intercept)
        # The mean products of the columns, the intercept's column of ones, and the target.
        means = np.insert(design.means, -1, self.fit_intercept)
        moments = np.outer(means, means)
        varying = np.delete(np.arange(len(means)), -2)
        moments[np.ix_(varying, varying)] += design.gram / design.total_weight
        hessian, xy = np.ascontiguousarray(moments[:-1, :-1]), moments[-1, :-1].copy()
        top_eigenvalue = linalg.eigvalsh(hessian, subset_by_index=[design.width] * 2)[0] or 1.0
        self.learning_rate_ = self.learning_rate or float(1 / top_eigenvalue)
        # Each step multiplies the error along the top eigenvector by `1 - rate × its eigenvalue`.
        if self.learning_rate_ * top_eigenvalue >= 2 - 1e-9:
            raise _diverged(self.learning_rate_, 1 / top_eigenvalue)
        signs = self._all_signs(design.width)
        coef, losses = _batch_steps(
            hessian, xy, signs, moments[-1, -1], self.learning_rate_, self.max_iter, self.tol
        )
        return self._set_result(coef, losses)


@dataclass(eq=False, repr=False)
class StochasticGradientDescent(DescentModel):
    """Unlike scikit-learn's `SGDRegressor`, it keeps its losses, and needs no `eta0`.

    Without one, a rate is chosen, and no row's step may overshoot that row's own residual.
    """

    learning_rate: str = "adaptive"
    eta0: float | None = None
    power_t: float = 0.25
    alpha: float = 0.0
    max_iter: int = 1000
    tol: float = 1e-4
    n_iter_no_change: int = 5
    fit_intercept: bool = True
    random_state: int = 0
    signs: Ints | None = None

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        curvatures = weights * (np.einsum("ij,ij->i", x, x) + self.fit_intercept) + self.alpha
        # A constant rate never settles, and a long table needs less of a step from each row.
        step_share = 0.03 if self.learning_rate == "constant" else 0.3
        step_share = min(step_share, 3000 / len(y))
        self.learning_rate_ = self.eta0 or float(step_share / (curvatures.mean() or 1))
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            coef, losses = self._descend(x, y, weights, curvatures)
        if self.eta0 and not losses[-1] <= 2 * losses[0]:
            raise _diverged(self.eta0, min(0.5 / curvatures.max(), 0.05 / curvatures.mean()))
        return self._set_result(coef, losses)

    def _descend(
        self, x: Floats, y: Floats, weights: Floats, curvatures: Floats
    ) -> tuple[Floats, Floats]:
        random = np.random.default_rng(self.random_state)
        coef, losses = np.zeros(x.shape[1] + 1), [float(weights @ np.square(y)) / len(y)]
        power = self.power_t if self.learning_rate == "invscaling" else 0.0
        max_rates = np.full(len(y), np.inf) if self.eta0 else 1 / curvatures
        best, stalls, cuts, signs = np.inf, 0, 0, self._all_signs(x.shape[1])
        while len(losses) <= self.max_iter and losses[-1] <= 1e12 * losses[0]:
            order, done = random.permutation(len(y)), (len(losses) - 1) * len(y)
            rates = np.full(len(y), self.learning_rate_ / _RATE_CUT**cuts)
            if power:
                rates /= np.arange(done + 1, done + 1 + len(y)) ** power
            np.minimum(rates, max_rates[order], out=rates)
            coef = _epoch(x, y, weights, order, rates, coef, signs, self.alpha, self.fit_intercept)
            losses.append(float(weights @ np.square(x @ coef[:-1] + coef[-1] - y)) / len(y))
            stalls = 0 if losses[-1] < best * (1 - self.tol) else stalls + 1
            best = min(best, losses[-1])
            if stalls == self.n_iter_no_change:
                stalls, cuts = 0, cuts + 1
                if self.learning_rate != "adaptive" or cuts > _MAX_CUTS:
                    break
        return coef, np.array(losses)


def _diverged(rate: float, safe_rate: float) -> BadInput:
    unit = 10.0 ** math.floor(math.log10(safe_rate))
    return BadInput(
        "diverged",
        f"A learning_rate of {rate:g} diverges on this data: the error grows instead of falling. "
        f"Use a learning_rate of {math.floor(safe_rate / unit) * unit:g}, or leave it out.",
    )


@compiled(MATRIX, VECTOR, INDEXES, NUMBER, NUMBER, WHOLE, NUMBER)
def _batch_steps(
    hessian: Floats,
    xy: Floats,
    signs: Ints,
    first_loss: float,
    rate: float,
    max_steps: int,
    tol: float,
) -> tuple[Floats, Floats]:
    coef, losses = np.zeros(len(xy)), np.empty(max_steps + 1)
    enough = tol**2 * (xy @ xy)
    for step in range(max_steps + 1):
        gradient = hessian @ coef - xy
        losses[step] = max(first_loss + np.dot(coef, gradient - xy), 0.0)
        for term, sign in enumerate(signs):
            if sign * (coef[term] - rate * gradient[term]) < 0:
                gradient[term], coef[term] = 0.0, 0.0
        if gradient @ gradient <= enough or step == max_steps:
            break
        coef -= rate * gradient
    return coef, losses[: step + 1].copy()


@compiled(MATRIX, VECTOR, VECTOR, INDEXES, VECTOR, VECTOR, INDEXES, NUMBER, FLAG, reorder_sums=True)
def _epoch(
    x: Floats,
    y: Floats,
    weights: Floats,
    order: Ints,
    rates: Floats,
    start: Floats,
    signs: Ints,
    alpha: float,
    fit_intercept: bool,
) -> Floats:
    coef, signed = start.copy(), np.flatnonzero(signs)
    for index, row in enumerate(order):
        values, residual = x[row], coef[-1] - y[row]
        for column in range(len(values)):
            residual += values[column] * coef[column]
        step, decay = rates[index] * weights[row] * residual, max(1 - rates[index] * alpha, 0.0)
        for column in range(len(values)):
            coef[column] = decay * coef[column] - step * values[column]
        for term in signed:
            if signs[term] * coef[term] < 0:
                coef[term] = 0.0
        coef[-1] -= step * fit_intercept
    return coef
