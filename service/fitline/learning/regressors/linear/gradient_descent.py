"""Linear fits by gradient descent, with the history of their loss."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fitline.errors import Notice
from fitline.inference.compiled import Floats
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Size
from fitline.learning.regressors.linear.base import LinearRegressor, signs_of
from fitline.learning.regressors.parameters import MAX_LOSSES_LISTED, Count, Penalty, Positive

# Of the first loss, which makes it a difference in R².
_NEGLIGIBLE_SHARE = 0.01


class DescentRegressor(LinearRegressor):
    takes_monotone = True

    def encoding(self) -> EncodingOptions:
        return EncodingOptions(target="centred", centres=self.fit_intercept)

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description, losses = super().describe(estimator, encoded), estimator.loss_curve_
        passes = np.linspace(0, len(losses) - 1, min(len(losses), MAX_LOSSES_LISTED)).astype(int)
        description.params = {
            "learning_rate": estimator.learning_rate_,
            "max_iter": estimator.max_iter,
        }
        description.details |= {
            "iterations": estimator.n_iter_,
            "loss_history": losses[passes].tolist(),
            "loss_steps": passes.tolist(),
            "loss_name": "mean squared error",
        }
        if not getattr(estimator, "alpha", 0):
            description.warnings += self._convergence_warnings(losses, encoded)
        return description

    def _convergence_warnings(self, losses: Floats, encoded: EncodedData) -> list[Notice]:
        """On unscaled columns a descent can stall far from the minimum, so compare with that."""
        from fitline.learning.regressors.linear.penalised_solver import GramRidge

        exact = GramRidge(0, self.fit_intercept, signs_of(encoded)).solve(
            encoded.x, encoded.y, encoded.weights
        )
        residuals = encoded.y - exact.fitted_values(encoded.x)
        least = np.average(np.square(residuals), weights=encoded.weights)
        if losses[-1] - least <= _NEGLIGIBLE_SHARE * losses[0]:
            return []
        detail = (
            f"'{self.name}' stopped at a mean squared error of {losses[-1]:.4g}, and least squares "
            f"reaches {least:.4g}. Raise max_iter or learning_rate, keep scale at standard, "
            "or use linear, which is exact."
        )
        return [Notice(code="not_converged", detail=detail)]


class GradientDescent(DescentRegressor):
    """A linear fit by full-batch gradient descent."""

    name = "gradient_descent"
    family = "linear"

    learning_rate: Positive | None = Field(
        default=None,
        description="The step, times the gradient of half the mean squared error. "
        "By default half the rate that would diverge.",
    )
    max_iter: Count | None = Field(
        default=None, description="The most steps. By default up to 100,000, fewer for more terms."
    )
    tol: float = Field(
        default=1e-9, ge=0, le=1, description="Stop when the gradient is this share of the first."
    )

    def steps(self, width: int) -> int:
        return self.max_iter or min(max(1_000_000_000 // width**2, 500), 100_000)

    def cost_terms(self, size: Size) -> dict[str, float]:
        steps = self.steps(size.width)
        return super().cost_terms(size) | {
            "steps": 1e-7 * steps,
            "gradients": 3e-10 * steps * size.width**2,
        }

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.gradient_descent_solver import BatchGradientDescent

        steps = self.steps(len(encoded.terms))
        return BatchGradientDescent(
            self.learning_rate, steps, self.tol, self.fit_intercept, signs_of(encoded)
        )


class Sgd(DescentRegressor):
    """A linear fit by stochastic gradient descent, a row at a time."""

    name = "sgd"
    family = "linear"

    learning_rate: Positive | Literal["adaptive", "constant", "invscaling"] = Field(
        default="adaptive",
        description="A constant rate, or how `eta0` changes: `adaptive` cuts it at each plateau.",
    )
    eta0: Positive | None = Field(
        default=None, description="A schedule's first rate. By default one that cannot diverge."
    )
    power_t: float = Field(
        default=0.25, ge=0, le=1, description="`invscaling` divides by the step's number to this."
    )
    alpha: Penalty = Field(default=0.0, description="The penalty on the squared coefficients.")
    max_iter: Count | None = Field(
        default=None, description="The most passes over the rows. By default fewer for more rows."
    )
    tol: float = Field(
        default=1e-4, ge=0, lt=1, description="A pass must cut the loss by this share to count."
    )
    n_iter_no_change: Count = Field(
        default=5, description="So many passes that do not count make a plateau."
    )

    @model_validator(mode="after")
    def _check_one_rate(self) -> Self:
        if self.eta0 is not None and not isinstance(self.learning_rate, str):
            raise ValueError("give the rate as learning_rate or as eta0, not both")
        return self

    def passes(self, rows: int, width: int) -> int:
        return self.max_iter or min(max(500_000_000 // (rows * (width + 30)), 15), 2000)

    def cost_terms(self, size: Size) -> dict[str, float]:
        passes = min(self.passes(size.rows, size.width), 200)
        return {"epochs": 3e-5 * passes, "updates": 1.5e-9 * passes * size.rows * (size.width + 30)}

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.gradient_descent_solver import (
            StochasticGradientDescent,
        )

        settings = self.model_dump()
        settings["max_iter"] = self.passes(*encoded.x.shape)
        if not isinstance(self.learning_rate, str):
            settings |= {"learning_rate": "constant", "eta0": self.learning_rate}
        return StochasticGradientDescent(
            **settings, random_state=encoded.seed, signs=signs_of(encoded)
        )

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params["learning_rate"] = self.learning_rate
        description.details["first_rate"] = estimator.learning_rate_
        return description
