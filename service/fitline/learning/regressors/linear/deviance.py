"""What theory says of a generalised linear model: its deviance, dispersion and z tests."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import JsonValue
from scipy import special

from fitline.errors import Notice, listed
from fitline.inference.compiled import Floats
from fitline.learning.regressors.linear.equations import UnscaledFit
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.regressors.linear.log_link_solver import LogLinear
from fitline.learning.regressors.linear.significance import Significance
from fitline.learning.results import finite

# Standard errors are then a fifth too small.
_OVERDISPERSED = 1.5
# A row with no finite optimum falls by about 1 at every step, and any other by almost nothing.
_STILL_FALLING = 0.1


class DevianceSignificance(Significance):
    """The figures that statsmodels gives for a GLM with `var_weights` and `exposure`."""

    def __init__(self, model: LogLinear, unscaled: UnscaledFit) -> None:
        encoded, power = unscaled.encoded, model.objective.power
        assert isinstance(model.solver, LeastSquares)
        self.model, self.logs = model, model.fitted_values(encoded.x)
        self.means = np.maximum(np.exp(self.logs), 1e-100)
        weights = np.ones(len(encoded.y)) if encoded.weights is None else encoded.weights
        # Least squares with Fisher's weights has the estimates' covariance.
        information = weights * self.means ** (2 - power)
        at_bound = unscaled.at_bound[1:]
        fit = replace(model.solver, signs=None).solve(
            encoded.x * ~at_bound if at_bound.any() else encoded.x, self.logs, information
        )
        super().__init__(fit, unscaled)
        self.pearson = float(information @ np.square(encoded.y / self.means - 1))
        self.dispersion = 1.0 if power == 1 else self.pearson / (self.freedom or math.nan)
        self.sigma, self.test_freedom = math.sqrt(self.dispersion), math.inf

    def details(self) -> dict[str, JsonValue]:
        y, loss = self.unscaled.encoded.y, self.model.objective.loss
        constant = np.full(len(y), np.average(y, weights=self.weights))
        deviance, null = (self.weights @ loss(y, each) for each in (self.means, constant))
        with np.errstate(divide="ignore", invalid="ignore"):
            likelihood, terms = self._log_likelihood(), self.rows - self.freedom
            figures: dict[str, Any] = {
                "deviance": deviance,
                "null_deviance": null,
                "deviance_explained": 1 - deviance / null,
                "pearson_chi2": self.pearson,
                "dispersion": self.dispersion,
                "log_likelihood": likelihood,
                "aic": 2 * (terms - likelihood),
                "bic": math.log(self.rows) * terms - 2 * likelihood,
            }
        details: dict[str, JsonValue] = {key: finite(value) for key, value in figures.items()}
        return details | {"degrees_of_freedom": self.freedom, "iterations": self.model.n_iter_}

    def warnings(self) -> list[Notice]:
        notices = [*super().warnings(), *self._separation_warnings()]
        ratio = self.pearson / (self.freedom or math.inf)
        is_surely_high = special.chdtrc(self.freedom, self.pearson) < 0.01
        if self.model.objective.power == 1 and ratio > _OVERDISPERSED and is_surely_high:
            detail = (
                f"The target varies {ratio:.3g} times as much as Poisson counts would. The "
                f"estimates hold, but multiply their standard errors by {math.sqrt(ratio):.3g}."
            )
            notices.append(Notice(code="overdispersed", detail=detail))
        return notices

    def _separation_warnings(self) -> list[Notice]:
        encoded, step = self.unscaled.encoded, self.model.last_step_
        is_falling = (step.predict(encoded.x) < -_STILL_FALLING) & (encoded.y == 0)
        if not is_falling.any():
            return []
        moves = np.abs(step.weights) * np.ptp(encoded.x, axis=0)
        names = [encoded.terms[term].name for term in np.flatnonzero(moves > _STILL_FALLING)]
        detail = (
            f"The target is 0 in all of the {np.count_nonzero(is_falling):,} rows that are set "
            f"apart by {listed(names or ['intercept'])}, so no finite estimate is best. Those "
            "rows are predicted as about 0, and those estimates and their tests mean nothing. "
            "Merge rare levels, or use ridge."
        )
        return [Notice(code="separation", detail=detail)]

    def _log_likelihood(self) -> float:
        """NaN for Tweedie, whose density has no closed form."""
        encoded, name = self.unscaled.encoded, self.model.objective.name
        data = encoded.data
        y, weights = data.target[encoded.rows], data.weights_of(encoded.rows)
        weights = np.ones(len(y)) if weights is None else weights
        exposure = 1.0 if data.exposure is None else data.matrix[encoded.rows, data.exposure]
        means: Floats = self.means * exposure
        if name == "poisson":
            return float(weights @ (special.xlogy(y, means) - means - special.gammaln(y + 1)))
        if name == "gamma":
            shapes = weights / self.dispersion
            scaled = shapes * y / means
            return float(
                np.sum(shapes * np.log(scaled) - scaled - special.gammaln(shapes) - np.log(y))
            )
        return math.nan
