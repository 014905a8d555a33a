"""Linear fits that are robust to outliers."""

import numpy as np
from pydantic import Field

from fitline.errors import BadInput
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Size
from fitline.learning.regressors.linear.base import (
    LinearRegressor,
    signs_of,
    solving_cost,
    solving_cost_terms,
)
from fitline.learning.regressors.linear.least_squares import (
    MAX_DEGREE,
    check_terms,
    count_terms,
    unpenalised_encoding,
)
from fitline.learning.regressors.linear.monomials import monomials, products_of
from fitline.learning.regressors.parameters import (
    Count,
    Penalty,
    Positive,
    Share,
    convergence_warnings,
    mean_weight,
    resolve_count,
    row_details,
)


class Ransac(LinearRegressor):
    """Finds the line or curve that most rows agree on, and names the rows that do not."""

    name = "ransac"
    family = "robust"

    degree: int = Field(default=1, ge=1, le=MAX_DEGREE, description="Above 1, a polynomial.")
    min_samples: Count | Share | None = Field(
        default=None,
        description="The rows, or share of them, that a trial draws. By default one a coefficient.",
    )
    residual_threshold: Positive | None = Field(
        default=None,
        description="A row further than this from the fit is an outlier. "
        "By default 2.5 times the scale of a least-median-of-squares fit's residuals.",
    )
    max_trials: Count | None = Field(
        default=None, description="The most trials. By default 1,000, or fewer with many terms."
    )
    stop_probability: float = Field(
        default=0.99,
        ge=0,
        le=1,
        description="Stop once it is this likely that some trial drew no outlier.",
    )

    def encoding(self) -> EncodingOptions:
        return unpenalised_encoding(self.fit_intercept)

    def check(self, size: Size) -> None:
        check_terms(size, self.degree)
        if isinstance(self.min_samples, int) and self.min_samples > size.rows:
            raise BadInput(
                "bad_parameter",
                f"min_samples is {self.min_samples:,}, and a fold trains on {size.rows:,} rows. "
                "Lower it, or leave it out.",
            )

    def trials(self, terms: int) -> int:
        return self.max_trials or min(max(1_000_000_000 // terms**3, 3), 1000)

    def cost_terms(self, size: Size) -> dict[str, float]:
        terms = count_terms(size, self.degree)
        return {
            "trials": self.trials(terms) * (3e-5 + solving_cost(terms, terms) / 20),
            "refinements": 40 * solving_cost(min(size.rows, 4000), terms),
            "final_fits": 5 * solving_cost(size.rows, terms),
        }

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.ransac_solver import RansacEstimator

        terms = monomials(encoded.terms, self.degree)
        return RansacEstimator(
            min_samples=resolve_count(
                self.min_samples or len(terms) + self.fit_intercept, len(encoded.y)
            ),
            residual_threshold=self.residual_threshold,
            max_trials=self.trials(len(terms)),
            stop_probability=self.stop_probability,
            fit_intercept=self.fit_intercept,
            products=products_of(terms),
            random_state=encoded.seed,
        )

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params = {
            "residual_threshold": estimator.threshold_,
            "min_samples": estimator.min_samples,
            "max_trials": estimator.max_trials,
        }
        description.details |= {
            "residual_threshold": estimator.threshold_,
            "trials": estimator.n_trials_,
            "inlier_count": int(np.count_nonzero(~estimator.outliers_)),
            **row_details("outlier", np.flatnonzero(estimator.outliers_), encoded),
        }
        return description


class Huber(LinearRegressor):
    """A linear fit in which a large error counts by its size instead of its square."""

    name = "huber"
    family = "robust"
    takes_monotone = True

    epsilon: float = Field(
        default=1.35,
        ge=1,
        le=1e6,
        description="Errors beyond this many times their scale count less. Lower is more robust.",
    )
    alpha: Penalty | None = Field(
        default=None,
        description="The penalty on the squared coefficients. "
        "By default a slight one for the target's scale.",
    )
    max_iter: Count = Field(default=100, description="The most rounds of reweighting.")
    tol: Share = Field(
        default=1e-5,
        description="Stop when a round moves the fit by this share of the errors' scale.",
    )

    def cost_terms(self, size: Size) -> dict[str, float]:
        return solving_cost_terms(size.rows, size.width, times=20)

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.huber_solver import ReweightedHuber

        slight = 1e-4 * mean_weight(encoded) / (float(encoded.y.std()) or 1.0)
        alpha = slight if self.alpha is None else self.alpha
        return ReweightedHuber(
            alpha=alpha, signs=signs_of(encoded), **self.model_dump(exclude={"alpha"})
        )

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params = {"alpha": estimator.alpha}
        description.details |= {
            "scale": estimator.scale_,
            "iterations": estimator.n_iter_,
            "downweighted_count": int(np.count_nonzero(estimator.outliers_)),
        }
        description.warnings += convergence_warnings(estimator.converged_, self.name)
        return description
