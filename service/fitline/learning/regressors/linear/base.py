"""What the regressors that end as an equation have in common."""

from pydantic import Field

from fitline.errors import BadInput, Notice
from fitline.inference.compiled import Ints
from fitline.inference.forms import Linear, Polynomial
from fitline.learning.objectives import Objective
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
        return solving_cost_terms(size.rows, size.width, solves_a_fit(size.objective))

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
            warnings=unscaled.bound_warnings(),
        )


def signs_of(encoded: EncodedData) -> Ints | None:
    """The sign that monotone constraints ask of each coefficient, if any do."""
    return encoded.monotone if encoded.data.request.monotone else None


def iteration_warnings(estimator: Estimator, name: str) -> list[Notice]:
    """For an objective that is fitted in steps."""
    if getattr(estimator, "converged_", True):
        return []
    detail = (
        f"'{name}' was still improving after {estimator.n_iter_} steps, so its estimates are not "
        "the best. Look for extreme values in the target and the features, or use ridge with a "
        "larger alpha."
    )
    return [Notice(code="not_converged", detail=detail)]


def solves_a_fit(objective: Objective) -> int:
    """About how many least-squares solves a fit of this objective costs."""
    return 6 if objective.power else 1 if objective.is_for_the_mean else 30


def solving_cost_terms(rows: int, terms: int, times: float = 1) -> dict[str, float]:
    """The seconds of so many least-squares solves."""
    return {
        "start": 5e-4 * times,
        "solving": 4e-11 * times * (rows + terms) * terms * (terms + 200),
    }


def solving_cost(rows: int, terms: int) -> float:
    return sum(solving_cost_terms(rows, terms).values())
