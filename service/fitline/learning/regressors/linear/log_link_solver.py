"""Generalised linear models with a log link, by iteratively reweighted least squares."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.forms import Linear
from fitline.learning.objectives import POISSON, Objective
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.regressors.linear.linear_model import LinearModel
from fitline.learning.regressors.linear.normal_equations import with_signs
from fitline.learning.regressors.linear.penalised_solver import GramRidge

MAX_ITER = 100
# A step that lowers the deviance by this share of the target's size has changed nothing.
_NEGLIGIBLE_GAIN = 1e-14
# Rows that are set apart with targets of 0 fall without end, so this many steps are taken at once.
_LEAP = 24.0
# Keeps the weights finite, and the working target within what a float can centre.
_MAX_LOG, _MAX_WORKING_RESIDUAL = 300.0, 1e6


@dataclass(eq=False, repr=False)
class LogLinear(LinearModel):
    """Minimises the objective's deviance, with the penalty and the signs of `solver`.

    Each of Newton's steps is one weighted fit by `solver`. It stops once a step moves no row's
    log by `tol`, which leaves an error of about its square. `predict` gives the mean's log.
    """

    solver: LeastSquares | GramRidge
    objective: Objective = POISSON
    tol: float = 1e-5
    start: Linear | None = None

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        weights = np.ones(len(y)) if weights is None else weights
        power, mean = self.objective.power, float(weights @ y / weights.sum()) or 1.0
        negligible = _NEGLIGIBLE_GAIN * weights.sum() * mean ** (2 - power)
        start = self.start or Linear(np.zeros(x.shape[1]), np.log(mean) * self.solver.fit_intercept)
        self.coef_, self.intercept_ = start.weights, start.intercept
        logs, self.n_iter_, self.converged_ = start.predict(x), 0, False
        may_leap = isinstance(self.solver, LeastSquares)
        while self.n_iter_ < MAX_ITER and not self.converged_:
            residuals, curvatures = _working_values(y, logs, power)
            fit = self.solver.solve(x, logs + residuals, weights * curvatures)
            moves = fit.form().predict(x) - logs
            gain = weights @ (curvatures * np.square(moves))
            self.converged_ = bool(np.abs(moves).max() <= self.tol or gain <= negligible)
            leaps = may_leap and not self.converged_ and _only_zeros_fall(y, moves)
            share = self._safe_share(y, weights, logs, moves, _LEAP if leaps else 1.0)
            may_leap &= not leaps
            self.last_step_ = Linear(fit.coef_ - self.coef_, fit.intercept_ - self.intercept_)
            self.coef_ = (1 - share) * self.coef_ + share * fit.coef_
            self.intercept_ += share * self.last_step_.intercept
            logs, self.n_iter_ = logs + share * moves, self.n_iter_ + 1
        self.coef_ = with_signs(self.coef_, self.solver.signs)
        return self

    def _safe_share(
        self, y: Floats, weights: Floats, logs: Floats, moves: Floats, share: float
    ) -> float:
        """This share of the step, halved until the loss falls.

        No row's third derivative exceeds its second, so a step that moves no log by 1 is safe.
        """
        alpha = self.solver.alpha if isinstance(self.solver, GramRidge) else 0.0

        @np.errstate(over="ignore", invalid="ignore")
        def loss(share: float) -> float:
            coef = (1 - share) * self.coef_ + share * self.solver.coef_
            deviance = weights @ self.objective.loss(y, np.exp(logs + share * moves))
            return float(deviance + alpha * coef @ coef)

        largest = np.abs(moves).max()
        before = loss(0) if share * largest > 1 else 0.0
        while share * largest > 1 and not loss(share) <= before:
            share /= 2
        return share


def _only_zeros_fall(y: Floats, moves: Floats) -> bool:
    """Whether the fit has settled, but for rows of 0 that still take their whole Newton step."""
    is_falling = (y == 0) & (moves < -0.99)
    return bool(is_falling.any() and np.abs(moves[~is_falling]).max(initial=0) < 0.1 / _LEAP)


def _working_values(y: Floats, logs: Floats, power: float) -> tuple[Floats, Floats]:
    """Each row's own Newton step, and its half deviance's second derivative."""
    means = np.exp(logs.clip(-_MAX_LOG, _MAX_LOG))
    ratios = y / means
    bends = np.maximum((2 - power) + (power - 1) * ratios, abs(ratios - 1) / _MAX_WORKING_RESIDUAL)
    return (ratios - 1) / bends, bends * means ** (2 - power)
