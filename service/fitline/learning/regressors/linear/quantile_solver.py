"""Linear quantile regression, by a primal-dual interior-point method."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from fitline.inference.compiled import Floats
from fitline.learning.objectives import ABSOLUTE_ERROR, Objective
from fitline.learning.regressors.linear.design_matrix import DesignMatrix
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.regressors.linear.linear_model import LinearModel
from fitline.learning.regressors.linear.penalised_solver import GramRidge

# The median takes about 20 steps, and a far quantile of a long table over 100.
MAX_ITER = 500
# How much of the way to the boundary a step goes.
_STEP_SHARE = 0.98
# The method nears a bound and never reaches it. A term with this share of the spread is on it.
_AT_BOUND = 1e-7
# And any term with this share is 0 but for rounding.
_NOISE = 1e-11
# Keeps the Gram matrix positive definite where the optimum is not unique.
_JITTER = 1e-13
_SIDES = np.array([[1.0], [-1.0]])


@dataclass(eq=False, repr=False)
class LinearQuantile(LinearModel):
    """Minimises the absolute or pinball loss, with the penalty and the signs of `solver`.

    It stops once the mean loss is within `tol` of the least, as a share of the target's spread.
    """

    solver: LeastSquares | GramRidge
    objective: Objective = ABSOLUTE_ERROR
    tol: float = 1e-11

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        quantile, has_intercept = self.objective.quantile, self.solver.fit_intercept
        assert quantile is not None
        weights = np.ones(len(y)) if weights is None else weights
        level = float(np.quantile(y, quantile)) * has_intercept
        spread = float(np.median(abs(y - level)) or abs(y - level).mean() or 1)
        basis, means, alpha = self._basis(x, y, weights)
        shares, size = weights / weights.mean(), basis.shape[1]
        signs = np.zeros(x.shape[1]) if self.solver.signs is None else self.solver.signs
        signed = np.flatnonzero(signs * basis.any(axis=1))
        norms = np.sqrt(shares @ np.square(x[:, signed] - means[signed]) / len(y))

        # A constraint is one more row, which costs more than all the others can gain by a wrong
        # sign, and nothing for the right one.
        rows = np.zeros((len(y) + len(signed), size + has_intercept))
        rows[: len(y), :size], rows[: len(y), size:] = (x - means) @ basis, 1
        rows[len(y) :, :size] = basis[signed] * (signs[signed] * norms)[:, None]
        costs = np.hstack([np.outer([quantile, 1 - quantile], shares), np.zeros((2, len(signed)))])
        costs[0, len(y) :] = 2 * len(y)
        # The absolute error is twice the median's pinball loss.
        penalty = alpha * spread / weights.mean() * (1 if self.objective == ABSOLUTE_ERROR else 2)
        penalties = np.append(penalty * np.square(basis).sum(axis=0), [0.0] * has_intercept)
        target = np.append((y - level) / spread, np.zeros(len(signed)))

        found, self.n_iter_ = _interior_point(rows, target, costs, penalties, self.tol * len(y))
        self.converged_ = self.n_iter_ < MAX_ITER
        found[np.square(found) * np.einsum("ij,ij->j", rows, rows) < len(y) * _NOISE**2] = 0
        coef = basis @ found[:size]
        coef[signed[coef[signed] * signs[signed] * norms < _AT_BOUND]] = 0
        self.coef_ = spread * coef
        self.intercept_ = float(level + spread * found[size:].sum() - means @ self.coef_)
        return self

    def _basis(self, x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
        """Columns of coefficients to combine, the terms' means, and the penalty.

        With no penalty they make the terms orthonormal, and leave out the collinear ones.
        """
        solver = self.solver
        if isinstance(solver, GramRidge) and solver.alpha:
            means = DesignMatrix(x, y, weights, solver.fit_intercept).means[:-1]
            return np.eye(x.shape[1]), means, solver.alpha
        if isinstance(solver, GramRidge):
            solver = LeastSquares(solver.fit_intercept)
        self.least_squares_ = fit = replace(solver, signs=None).solve(x, y, weights)
        return fit.inverse_factor() * np.sqrt(weights.sum()), fit.means_, 0.0


def _interior_point(
    rows: Floats, y: Floats, costs: Floats, penalties: Floats, max_duality_gap: float
) -> tuple[Floats, int]:
    """Mehrotra's predictor-corrector method. It gives the coefficients and its count of steps.

    A residual is `parts[0] - parts[1]`, both positive, and the loss is `costs × parts` plus half
    of `penalties × coef²`. Its dual lies between `-costs[1]` and `costs[0]`, with `slacks` to
    either end. At the optimum a part or its slack is 0, so their products sum to the duality gap.
    """
    coef = np.zeros(rows.shape[1])
    # A constraint's row has no cost on one side, so its dual cannot start at 0.
    slacks = np.where(costs[1] > 0, costs, costs[0] * np.array([[0.99], [0.01]]))
    parts = np.maximum(_SIDES * y, 0) + np.minimum(np.abs(y).mean() or 1, 1 / slacks)
    for n_iter in range(MAX_ITER):
        if np.vdot(parts, slacks) <= max_duality_gap or not len(coef):
            return coef, n_iter
        errors = y - rows @ coef - parts[0] + parts[1]
        gradient = (slacks[1] - costs[1]) @ rows - penalties * coef
        coef += _step(rows, penalties, errors, gradient, parts, slacks)
    return coef, MAX_ITER


def _step(
    rows: Floats, penalties: Floats, errors: Floats, gradient: Floats, parts: Floats, slacks: Floats
) -> Floats:
    """Move `parts` and `slacks` in place, and give the coefficients' step: a weighted ridge fit."""
    ratios = parts / slacks
    weights = 1 / (ratios[0] + ratios[1])
    gram = DesignMatrix(rows, errors, weights, fit_intercept=False).gram[:-1, :-1]
    gram[np.diag_indices_from(gram)] = (1 + _JITTER) * np.diag(gram) + penalties
    factor = linalg.cho_factor(gram, check_finite=False)

    def newton(aims: Floats) -> tuple[Floats, Floats, Floats, float]:
        """The steps that change `parts × slacks` by `aims × slacks`, and their safe share."""
        target = errors - aims[0] + aims[1]
        step = linalg.cho_solve(factor, gradient + (weights * target) @ rows, check_finite=False)
        slack_steps = _SIDES * (weights * (rows @ step - target))
        part_steps = aims - ratios * slack_steps
        steepest = -min((part_steps / parts).min(), (slack_steps / slacks).min())
        return step, part_steps, slack_steps, _STEP_SHARE / max(steepest, _STEP_SHARE)

    _, part_steps, slack_steps, share = newton(-parts)
    duality_gap = np.vdot(parts, slacks)
    left = np.vdot(parts + share * part_steps, slacks + share * slack_steps)
    centre = (left / duality_gap) ** 3 * duality_gap / parts.size
    aims = (centre - part_steps * slack_steps) / slacks - parts
    step, part_steps, slack_steps, share = newton(aims)
    parts += share * part_steps
    slacks += share * slack_steps
    return share * step
