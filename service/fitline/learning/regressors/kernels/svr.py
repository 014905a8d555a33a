"""Support vector regression."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from fitline.inference.compiled import Floats
from fitline.inference.forms import KernelSum, Linear
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Size
from fitline.learning.regressors.linear.equations import UnscaledFit
from fitline.learning.regressors.parameters import (
    Penalty,
    Positive,
    convergence_warnings,
    mean_weight,
    rounded,
    row_details,
)
from fitline.learning.regressors.subsampled import Subsampled
from fitline.learning.request import Space

if TYPE_CHECKING:
    from fitline.learning.regressors.kernels.svr_solver import SvrParams

# Past this many rows, searching gains less than it costs.
_ROWS_FOR_A_SEARCH = 9000
# Past this many, most of the time goes into predicting the held-out rows.
_ROWS_FOR_FEWER_VECTORS = 200_000
# The last three digits of the solution change no score, and past this many rows they take minutes.
_ROWS_TO_POLISH = 4000


class Svr(Subsampled):
    """Support vector regression: the flattest curve that keeps most rows within a tube."""

    name = "svr"
    family = "kernels"
    swept = frozenset({"C", "epsilon"})

    kernel: Literal["rbf", "linear", "poly"] = Field(default="rbf", description="The curve's kind.")
    C: Positive | None = Field(
        default=None,
        description="The cost of an error beyond the tube. By default the target's spread.",
    )
    epsilon: Penalty | None = Field(
        default=None,
        description="The tube's half-width. By default 3% of the target's spread.",
    )
    gamma: Positive | Literal["scale", "auto"] = Field(
        default="scale", description="For `rbf` and `poly`. Higher lets the curve bend sooner."
    )
    degree: int = Field(default=3, ge=1, le=10, description="For `poly`.")
    coef0: float | None = Field(
        default=None,
        ge=0,
        le=1e6,
        description="For `poly`. By default 1, which keeps the lower powers.",
    )
    tol: Positive | None = Field(
        default=None, description="The solver's tolerance. By default it suits the target's scale."
    )
    max_iter: int | None = Field(
        default=None,
        ge=1,
        le=10**10,
        description="The solver's most steps. By default by the rows.",
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        unit = size.target_std / size.mean_weight
        if size.rows > _ROWS_FOR_A_SEARCH:
            space: Space = {"C": [rounded(unit), rounded(3 * unit)]}
            return space | {"max_samples": [8000]} if size.rows > _ROWS_FOR_FEWER_VECTORS else space
        costs = (0.3, 1, 3, 10, 30, 100) if size.rows < 1000 else (0.3, 1, 3, 10)
        return {
            "C": [rounded(unit * cost) for cost in costs],
            "gamma": ["scale", rounded(0.15 / size.width)],
        }

    def encoding(self) -> EncodingOptions:
        return EncodingOptions(target="centred")

    def default_max_samples(self, width: int) -> int:
        return 20_000

    def cost_terms(self, size: Size) -> dict[str, float]:
        rows = self.sample_size(size.rows, size.width)
        hardness = max((self.C or size.target_std) / size.target_std, 1)
        cells = rows * (rows + size.rows / 4)
        return {
            "start": 1e-3,
            "kernel": 5e-9 * cells,
            "columns": 8e-11 * cells * size.width,
            "steps": 1e-6 * min(rows * (rows + 4000) * hardness / 200, self.steps(rows)),
        }

    def steps(self, rows: int) -> int:
        return self.max_iter or 3_000_000 + 1000 * rows

    def solver_params(self, encoded: EncodedData) -> "SvrParams":
        """With each one that was left out set to suit the data."""
        from fitline.learning.regressors.kernels.svr_solver import SvrParams

        spread, gamma = _spread(encoded), self.gamma
        if isinstance(gamma, str):
            variance = float(encoded.x.var()) if gamma == "scale" else 1.0
            gamma = 1 / (len(encoded.terms) * (variance or 1))
        is_polished = encoded.is_served and len(encoded.y) <= _ROWS_TO_POLISH
        return SvrParams(
            kernel=self.kernel,
            C=self.C or spread / mean_weight(encoded),
            epsilon=0.03 * spread if self.epsilon is None else self.epsilon,
            gamma=gamma,
            degree=self.degree,
            coef0=1.0 if self.coef0 is None else self.coef0,
            tol=self.tol or spread * (1e-6 if is_polished else 1e-3),
            max_iter=self.steps(len(encoded.y)),
        )

    def fit(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.kernels.svr_solver import solve_svr

        subsample = self.subsample(encoded)
        return solve_svr(self.solver_params(subsample), subsample.x, subsample.y, subsample.weights)

    def form(self, estimator: Estimator) -> KernelSum | Linear:
        form: KernelSum | Linear = estimator.form
        return form

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description, params = super().describe(estimator, encoded), estimator.params
        description.params |= {"C": params.C, "epsilon": params.epsilon}
        description.details = {
            "epsilon": params.epsilon,
            **row_details("support_vector", estimator.support, self.subsample(encoded)),
        }
        if self.kernel == "linear":
            unscaled = UnscaledFit(encoded, estimator.form)
            description.equation = unscaled.equation()
            description.coefficients = unscaled.coefficients(fit_intercept=True)
            description.details |= unscaled.notes()
        else:
            description.details["gamma"] = params.gamma
        description.warnings += convergence_warnings(estimator.converged, self.name, "Lower C")
        return description

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        from fitline.learning.regressors.kernels.svr_solver import svr_path

        encoded = candidates[0].subsample(encoded)
        path = [each.solver_params(encoded) for each in candidates]
        return svr_path(path, encoded.x, encoded.y, encoded.weights, X_test)


def _spread(encoded: EncodedData) -> float:
    """Half the span of the target's middle two thirds: a standard deviation that outliers spare."""
    low, high = np.quantile(
        encoded.y, [1 / 6, 5 / 6], weights=encoded.weights, method="inverted_cdf"
    )
    return float((high - low) / 2 or encoded.y.std() or 1)
