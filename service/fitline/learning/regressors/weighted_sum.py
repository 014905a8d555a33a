"""What the regressors that end as an equation have in common."""

from pydantic import Field

from fitline.errors import BadInput
from fitline.inference.forms import Linear, Polynomial
from fitline.learning.encoding import Sample
from fitline.learning.equations import Units
from fitline.learning.regressors.base import Description, Estimator, Regressor, Size
from fitline.learning.style import Style

# A fit holds a few square matrices of this side: 200 MB each.
MOST_TERMS = 5000


class WeightedSum(Regressor):
    fit_intercept: bool = Field(
        default=True, description="If false, the fit passes through the origin."
    )

    def style(self) -> Style:
        return Style(centres=self.fit_intercept)

    def check(self, size: Size) -> None:
        if size.width > MOST_TERMS:
            raise BadInput(
                "too_many_terms",
                f"The features make {size.width:,} terms, and {self.name} takes {MOST_TERMS:,}. "
                "List fewer in `features`, or use gradient_boosting.",
            )

    def cost(self, size: Size) -> float:
        return solving_cost(size.rows, size.width)

    def form(self, estimator: Estimator) -> Linear | Polynomial:
        form: Linear | Polynomial = estimator.form()
        return form

    def describe(self, estimator: Estimator, sample: Sample) -> Description:
        units = Units(sample, self.form(estimator))
        return Description(
            equation=units.equation(),
            coefficients=units.coefficients(self.fit_intercept),
            details=units.notes(),
        )


def solving_cost(rows: int, terms: int) -> float:
    return 5e-4 + 4e-11 * (rows + terms) * terms * (terms + 200)
