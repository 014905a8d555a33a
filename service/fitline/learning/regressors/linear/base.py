"""What the regressors that end as an equation have in common."""

from pydantic import Field

from fitline.errors import BadInput
from fitline.inference.forms import Linear, Polynomial
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Regressor, Size
from fitline.learning.regressors.linear.equations import UnscaledFit

# A fit holds a few square matrices of this side: 200 MB each.
MAX_TERMS = 5000


class LinearRegressor(Regressor):
    fit_intercept: bool = Field(
        default=True, description="If false, the fit passes through the origin."
    )

    def encoding(self) -> EncodingOptions:
        return EncodingOptions(centres=self.fit_intercept)

    def check(self, size: Size) -> None:
        if size.width > MAX_TERMS:
            raise BadInput(
                "too_many_terms",
                f"The features make {size.width:,} terms, and {self.name} takes {MAX_TERMS:,}. "
                "List fewer in `features`, or use gradient_boosting.",
            )

    def cost_terms(self, size: Size) -> dict[str, float]:
        return solving_cost_terms(size.rows, size.width)

    def fit(self, encoded: EncodedData) -> Estimator:
        return self.build(encoded).solve(encoded.x, encoded.y, encoded.weights)

    def form(self, estimator: Estimator) -> Linear | Polynomial:
        form: Linear | Polynomial = estimator.form()
        return form

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        unscaled = UnscaledFit(encoded, self.form(estimator))
        return Description(
            equation=unscaled.equation(),
            coefficients=unscaled.coefficients(self.fit_intercept),
            details=unscaled.notes(),
        )


def solving_cost_terms(rows: int, terms: int, times: float = 1) -> dict[str, float]:
    """The seconds of so many least-squares solves."""
    return {
        "start": 5e-4 * times,
        "solving": 4e-11 * times * (rows + terms) * terms * (terms + 200),
    }


def solving_cost(rows: int, terms: int) -> float:
    return sum(solving_cost_terms(rows, terms).values())
