"""Coefficients and equations in the user's names and units."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import JsonValue

from fitline.errors import Notice, listed
from fitline.inference.compiled import Floats
from fitline.inference.forms import Linear, Polynomial
from fitline.inference.transforms import Transform
from fitline.learning.preprocessing import categories
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.regressors.linear.monomials import Monomial, monomial_name, monomials_of
from fitline.learning.results import Coefficient, finite

# Nobody reads a longer equation, and `coefficients` has every term.
MAX_TERMS_WRITTEN = 250
_TIME_UNITS = {
    "datetime": "days since 1970-01-01",
    "time": "seconds since midnight",
    "duration": "seconds",
}
_POWER_TRANSFORMS = (Transform.BOX_COX, Transform.YEO_JOHNSON)
NamedCoefficients = Sequence[tuple[str, float]]


class UnscaledFit:
    """Turns a fit on scaled columns into the same fit on the user's. The intercept is first."""

    def __init__(self, encoded: EncodedData, form: Linear | Polynomial) -> None:
        products = form.products if isinstance(form, Polynomial) else None
        linear = form.linear if isinstance(form, Polynomial) else form
        self.encoded = encoded
        self.monomials: list[Monomial] = [(), *monomials_of(products, len(encoded.terms))]
        self.names = [monomial_name(monomial, encoded.terms) for monomial in self.monomials]
        self.fitted = np.append(linear.intercept, linear.weights)
        lines = [(1 / term.scale, -term.centre / term.scale) for term in encoded.terms]
        self.to_user = _substitution(self.monomials, lines) * encoded.target.scale
        self.estimates: Floats = self.to_user @ self.fitted
        self.estimates[0] += encoded.target.centre
        self.at_bound = np.zeros(len(self.names), bool)
        if encoded.data.request.monotone:
            self.at_bound[1:] = (encoded.monotone != 0) & (linear.weights == 0)

    def user_terms(self) -> Any:
        """A sparse matrix whose columns give the user's terms as sums of the scaled ones."""
        lines = [(term.scale, term.centre) for term in self.encoded.terms]
        return _substitution(self.monomials, lines)

    def coefficients(self, fit_intercept: bool) -> list[Coefficient]:
        pairs = zip(self.names, self.estimates, strict=True)
        every = [Coefficient(term=name, estimate=finite(value)) for name, value in pairs]
        return every[not fit_intercept :]

    def named_coefficients(self) -> NamedCoefficients:
        return list(zip(self.names[1:], self.estimates[1:].tolist(), strict=True))

    def equation(self) -> str:
        terms = written_sum(self.estimates[0], self.named_coefficients())
        is_linked = self.encoded.objective.link == Transform.LOG
        return written_equation(self.encoded, f"exp({terms})" if is_linked else terms)

    def bound_warnings(self) -> list[Notice]:
        if not self.at_bound.any():
            return []
        detail = (
            f"The coefficient of {listed(self.names[at] for at in np.flatnonzero(self.at_bound))} "
            "is 0, the bound that monotone sets: the data gives no effect in that direction."
        )
        return [Notice(code="coefficient_at_bound", detail=detail)]

    def notes(self) -> dict[str, JsonValue]:
        """What a reader needs in order to put values into the equation."""
        features = self.encoded.data.schema.sources
        references: dict[str, JsonValue] = {}
        dates: dict[str, JsonValue] = {}
        powers: dict[str, JsonValue] = {}
        tables = defaultdict(list)
        for term in self.encoded.terms:
            if term.kind == "level" and term.table is not None:
                tables[term.source].append(term.table[categories.FIRST_LEVEL_SLOT :])
            elif features[term.source].type in _TIME_UNITS and term.kind == "number":
                dates[term.name] = _TIME_UNITS[features[term.source].type]
            if term.transform in _POWER_TRANSFORMS:
                powers[term.name] = term.b
        for source, indicators in tables.items():
            if len(unmarked := np.flatnonzero(~np.any(indicators, axis=0))):
                references[features[source].name] = features[source].levels[unmarked[0]]
        if self.encoded.target.code in _POWER_TRANSFORMS:
            powers[self.encoded.target_name] = self.encoded.target.power
        notes = {"reference_levels": references, "date_units": dates, "transform_powers": powers}
        return {key: note for key, note in notes.items() if note}


def written_equation(encoded: EncodedData, rate: str) -> str:
    """As in `claims = years × 0.12`, from the prediction for an exposure of 1."""
    exposure = encoded.data.request.exposure
    return f"{encoded.target_name} = {rate if exposure is None else f'{exposure} × {rate}'}"


def written_sum(constant: float, terms: NamedCoefficients) -> str:
    """As in `45 + 6 × Hours`, to six digits, without the terms whose coefficient is 0."""
    summands = [(constant, "")] + [(weight, f" × {name}") for name, weight in terms]
    summands = [summand for summand in summands if summand[0]] or [(0.0, "")]
    text = f"{summands[0][0]:.6g}{summands[0][1]}"
    for weight, name in summands[1:MAX_TERMS_WRITTEN]:
        text += f" {'-' if weight < 0 else '+'} {abs(weight):.6g}{name}"
    unwritten = len(summands) - MAX_TERMS_WRITTEN
    return text if unwritten <= 0 else f"{text} + … ({unwritten} more terms)"


def _substitution(every: Sequence[Monomial], lines: Sequence[tuple[float, float]]) -> Any:
    """Column `j` is monomial `j` multiplied out, with `slope × x + offset` for each of its `x`."""
    from scipy import sparse

    indices = {monomial: index for index, monomial in enumerate(every)}
    sums: list[dict[Monomial, float]] = [{(): 1.0}]
    for monomial in every[1:]:
        slope, offset = lines[monomial[-1]]
        product: dict[Monomial, float] = defaultdict(float)
        for factors, weight in sums[indices[monomial[:-1]]].items():
            product[*factors, monomial[-1]] += weight * slope
            product[factors] += weight * offset
        sums.append(product)
    values = [weight for product in sums for weight in product.values()]
    rows = [indices[factors] for product in sums for factors in product]
    columns = np.repeat(np.arange(len(sums)), [len(product) for product in sums])
    return sparse.csr_array((values, (rows, columns)), shape=(len(sums), len(sums)))
