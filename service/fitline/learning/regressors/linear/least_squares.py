"""Least squares: lines, polynomials and a spreadsheet's trend curves."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import Field

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.forms.linear import Products
from fitline.inference.transforms import Transform
from fitline.learning.objectives import SQUARED_ERROR
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import ALL_OBJECTIVES, Description, Estimator, Regressor, Size
from fitline.learning.regressors.linear.base import (
    MAX_TERMS,
    LinearRegressor,
    iteration_warnings,
    signs_of,
    solving_cost,
    solving_cost_terms,
)
from fitline.learning.regressors.linear.equations import MAX_TERMS_WRITTEN, UnscaledFit, written_sum
from fitline.learning.regressors.linear.monomials import monomials, products_of
from fitline.learning.request import Space

# Past this, a float cannot tell one power of a column from a sum of the lower ones.
MAX_DEGREE = 30
# Nearer to 1 than this, dividing by `1 - leverage` would leave too few digits.
_LEVERAGE_MARGIN = 1e-7


class LinearRegression(LinearRegressor):
    """Least squares or a generalised linear model, with standard errors and p-values."""

    name = "linear"
    family = "linear"
    objectives = ALL_OBJECTIVES
    takes_monotone = True

    missing: Literal["drop", "fill", "indicator"] | None = Field(
        default=None,
        description="For a row that lacks a number, date or boolean: drop it, fill in the median, "
        "or also add a 0/1 term that marks it. By default a job that names this regressor drops, "
        "unless under half of the rows would remain. Filled data gets no standard errors.",
    )

    def encoding(self) -> EncodingOptions:
        return replace(
            unpenalised_encoding(self.fit_intercept),
            add_missing_indicator=self.missing == "indicator",
            fixed_effects=self.fit_intercept,
        )

    def products(self, encoded: EncodedData) -> Products | None:
        return None

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
        from fitline.learning.regressors.linear.objective_solvers import for_objective

        products, tolerance = self.products(encoded), _rank_tolerance(encoded)
        solver = LeastSquares(self.fit_intercept, products, tolerance, signs_of(encoded))
        return for_objective(solver, encoded.objective)

    def equation(self, unscaled: UnscaledFit) -> str:
        return unscaled.equation()

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        from fitline.learning.regressors.linear.goodness_of_fit import significance_of

        unscaled = UnscaledFit(encoded, self.form(estimator))
        significance = significance_of(estimator, unscaled)
        return Description(
            equation=self.equation(unscaled),
            coefficients=significance.coefficients(),
            details=significance.details() | unscaled.notes(),
            warnings=significance.warnings() + iteration_warnings(estimator, self.name),
            exact_interval=significance.exact_interval(),
        )

    def leave_one_out(self, encoded: EncodedData) -> tuple[Floats, Floats] | None:
        """In plain least squares, leaving a row out divides its residual by 1 - its leverage."""
        if encoded.objective != SQUARED_ERROR or encoded.data.request.monotone:
            return None
        estimator = self.fit(encoded)
        fitted = estimator.fitted_values(encoded.x)
        slack = 1 - estimator.leverages(encoded.x, encoded.y, encoded.weights)
        slack[slack < _LEVERAGE_MARGIN] = np.nan
        return fitted, encoded.y - (encoded.y - fitted) / slack


class PolynomialRegression(LinearRegression):
    """Least squares on the features' powers and products."""

    name = "polynomial"
    objectives = Regressor.objectives
    takes_monotone = False

    degree: int = Field(default=2, ge=1, le=MAX_DEGREE, description="The highest power.")
    interaction_only: bool = Field(
        default=False, description="Multiply different features only, with no powers."
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        def is_worth_trying(degree: int) -> bool:
            terms = count_terms(size, degree)
            max_seconds = (0.3 + size.rows / 2e5) * (4 if degree == 2 else 1)
            return terms <= size.rows / 2 and solving_cost(size.rows, terms) < max_seconds

        return {"degree": [1, *filter(is_worth_trying, range(2, 7 if size.width <= 2 else 4))]}

    def check(self, size: Size) -> None:
        check_terms(size, self.degree, self.interaction_only)

    def encoding(self) -> EncodingOptions:
        return replace(super().encoding(), fixed_effects=False)

    def cost_terms(self, size: Size) -> dict[str, float]:
        terms = count_terms(size, self.degree, self.interaction_only)
        return solving_cost_terms(size.rows, terms, times=2)

    def products(self, encoded: EncodedData) -> Products | None:
        return products_of(monomials(encoded.terms, self.degree, self.interaction_only))


class Logarithmic(LinearRegression):
    """The trend curve y = a + b × log(x), for positive features."""

    name = "logarithmic"
    objectives = Regressor.objectives

    def encoding(self) -> EncodingOptions:
        return replace(super().encoding(), feature_transform="log")


class Exponential(LinearRegression):
    """The trend curve y = a × exp(b × x), by least squares on the log of a positive target."""

    name = "exponential"
    objectives = Regressor.objectives

    def encoding(self) -> EncodingOptions:
        return replace(super().encoding(), target_transform="log")

    def equation(self, unscaled: UnscaledFit) -> str:
        """The fit of the log, turned back into a product."""
        encoded, terms = unscaled.encoded, unscaled.named_coefficients()
        if encoded.target.code != Transform.LOG or len(terms) > MAX_TERMS_WRITTEN:
            return unscaled.equation()
        constant, factors, exponent = float(unscaled.estimates[0]), [], []
        # With years for x, the factor in front can be past what a float holds.
        if constant and abs(constant) < 500:
            constant, factors = 0.0, [f"{math.exp(constant):.6g}"]
        features = encoded.data.schema.sources
        for term, (name, weight) in zip(encoded.terms, terms, strict=True):
            if weight and term.transform == Transform.LOG:
                factors.append(f"{features[term.source].name}^{weight:.6g}")
            elif weight:
                exponent.append((name, weight))
        if constant or exponent:
            factors.append(f"exp({written_sum(constant, exponent)})")
        return f"{encoded.data.request.target} = {' × '.join(factors) or 1}"


class Power(Exponential):
    """The trend curve y = a × x^b, by least squares on the logs of positive values."""

    name = "power"

    def encoding(self) -> EncodingOptions:
        return replace(super().encoding(), feature_transform="log")


def unpenalised_encoding(fit_intercept: bool) -> EncodingOptions:
    categories: Literal["reference", "levels"] = "reference" if fit_intercept else "levels"
    return EncodingOptions(categories=categories, centres=fit_intercept, ignores_scale=True)


def _rank_tolerance(encoded: EncodedData) -> float:
    """The share of a column that may be only rounding, which grows with its offset."""
    offset = max(abs(term.centre) / term.scale for term in encoded.terms)
    return min(max(1e-14 * offset, 1e-10), 1e-5)


def count_terms(size: Size, degree: int, interaction_only: bool = False) -> int:
    """How many terms `monomials` makes, without making them."""
    numbers = size.width - sum(size.indicators)
    # `ways[k]` products have degree k. A term takes at most one of a category's 0/1 columns.
    ways = [
        math.comb(numbers if interaction_only else max(numbers + k - 1, 0), k)
        for k in range(degree + 1)
    ]
    for columns in size.indicators:
        ways[1:] = [own + columns * lower for lower, own in pairwise(ways)]
    return sum(ways[1:])


def check_terms(size: Size, degree: int, interaction_only: bool = False) -> None:
    if (terms := count_terms(size, degree, interaction_only)) <= MAX_TERMS:
        return
    fitting = [d for d in range(degree) if count_terms(size, d, interaction_only) <= MAX_TERMS]
    lower = f"Use a degree of {fitting[-1]} or less, or list" if fitting[-1] else "List"
    raise BadInput(
        "too_many_terms",
        f"A degree of {degree} on {size.width:,} columns makes {terms:,} terms, and the limit is "
        f"{MAX_TERMS:,}. {lower} fewer columns in `features`.",
    )
