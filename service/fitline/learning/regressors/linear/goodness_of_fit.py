"""The figures that go with an unpenalised fit, for each objective."""

import math

import numpy as np
from pydantic import JsonValue
from scipy import special

from fitline.inference.intervals import Exact
from fitline.learning.regressors.linear.deviance import DevianceSignificance
from fitline.learning.regressors.linear.equations import UnscaledFit
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.regressors.linear.log_link_solver import LogLinear
from fitline.learning.regressors.linear.quantile_solver import LinearQuantile
from fitline.learning.regressors.linear.significance import Significance
from fitline.learning.results import finite

_ROUNDING = 8 * np.finfo(float).eps


def significance_of(
    fit: LeastSquares | LogLinear | LinearQuantile, unscaled: UnscaledFit
) -> Significance:
    if isinstance(fit, LogLinear):
        return DevianceSignificance(fit, unscaled)
    if isinstance(fit, LinearQuantile):
        return QuantileSignificance(fit, unscaled)
    return LeastSquaresSignificance(fit, unscaled)


class LeastSquaresSignificance(Significance):
    """The classical figures, as statsmodels defines them for OLS and WLS."""

    def __init__(self, fit: LeastSquares, unscaled: UnscaledFit) -> None:
        super().__init__(fit, unscaled)
        encoded = unscaled.encoded
        mean = np.average(encoded.y, weights=self.weights) if fit.fit_intercept else 0.0
        self.tss = self.weights @ np.square(encoded.y - mean)
        self.rss = np.float64(self.weights @ np.square(encoded.y - fit.fitted_values(encoded.x)))
        if self.rss <= _ROUNDING**2 * (self.weights @ np.square(encoded.y)):
            # A perfect fit: what is left is rounding, in the residuals and in terms that are zero.
            self.rss = np.float64(0)
            noise = _ROUNDING * np.abs(unscaled.fitted).max() * abs(unscaled.to_user).sum(axis=1)
            unscaled.estimates[np.abs(unscaled.estimates) <= noise] = 0
        self.sigma = math.sqrt(self.rss / self.freedom) if self.freedom else math.nan

    def details(self) -> dict[str, JsonValue]:
        terms, rows, freedom = len(self.fit.kept_), self.rows, self.freedom or np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = self.rss / self.tss
            f = np.nan if self.why_untestable else (1 / unexplained - 1) * freedom / terms
            deviance = rows * (np.log(2 * np.pi * self.rss / rows) + 1)
        deviance -= np.log(self.weights[self.weights > 0]).sum()
        figures = {
            "r2": 1 - unexplained,
            "adjusted_r2": 1 - unexplained * (rows - self.fit.fit_intercept) / freedom,
            "f_statistic": f,
            "f_p_value": special.fdtrc(terms, freedom, max(f, 0)),
            "aic": deviance + 2 * (rows - freedom),
            "bic": deviance + math.log(rows) * (rows - freedom),
            "residual_std_error": self.sigma,
        }
        details: dict[str, JsonValue] = {key: finite(value) for key, value in figures.items()}
        return details | {"degrees_of_freedom": self.freedom}

    def exact_interval(self) -> Exact | None:
        """None with row weights, since a new row's weight is unknown, and under constraints."""
        encoded = self.unscaled.encoded
        if not self.freedom or encoded.weights is not None or encoded.data.request.monotone:
            return None
        return Exact(self.root, self.sigma, self.freedom)


class QuantileSignificance(Significance):
    """No standard errors, which would rest on an estimate of the errors' density."""

    def __init__(self, model: LinearQuantile, unscaled: UnscaledFit) -> None:
        super().__init__(model.least_squares_, unscaled)
        self.model, self.why_untestable = model, None

    def details(self) -> dict[str, JsonValue]:
        """Koenker and Machado's pseudo R² is the share of a constant's loss that the fit saves."""
        encoded, objective = self.unscaled.encoded, self.model.objective
        assert objective.quantile is not None
        level = np.quantile(
            encoded.y, objective.quantile, weights=self.weights, method="inverted_cdf"
        )
        own, null = (
            float(self.weights @ objective.loss(encoded.y, each))
            for each in (self.model.fitted_values(encoded.x), np.full(len(encoded.y), level))
        )
        return {
            "pseudo_r2": finite(1 - own / null) if null else None,
            "degrees_of_freedom": self.freedom,
            "iterations": self.model.n_iter_,
        }
