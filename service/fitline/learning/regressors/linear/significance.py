"""What theory says of an unpenalised linear fit: standard errors, tests and collinearity."""

import math

import numpy as np
from pydantic import JsonValue
from scipy import special

from fitline.errors import Notice, listed, quoted
from fitline.inference.compiled import Floats
from fitline.inference.intervals import Exact
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.regressors.linear.equations import UnscaledFit
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.results import Coefficient, finite

CONFIDENCE = 0.95
# A standard error is then ten times what it would be for an unrelated term.
HIGH_VIF = 100
_MAX_WARNINGS = 10


class Significance:
    """The tests of estimates whose covariance is that of `fit`, times `sigma` squared.

    A subclass sets `sigma`, and infinite `test_freedom` for z tests.
    """

    def __init__(self, fit: LeastSquares, unscaled: UnscaledFit) -> None:
        self.fit, self.unscaled, encoded = fit, unscaled, unscaled.encoded
        self.weights = np.ones(len(encoded.y)) if encoded.weights is None else encoded.weights
        self.rows = int(np.count_nonzero(self.weights))
        self.freedom = self.rows - len(fit.kept_) - fit.fit_intercept
        self.sigma, self.test_freedom = math.nan, float(self.freedom)
        self.root = self._root()
        self.unit_errors = np.linalg.norm(unscaled.to_user @ self.root, axis=1)
        self.vifs = self._variance_inflation()
        self.why_untestable = _why_untestable(encoded)

    def coefficients(self) -> list[Coefficient]:
        estimates, at_bound = self.unscaled.estimates, self.unscaled.at_bound
        if not self.fit.is_underdetermined_:
            estimates = np.where((self.unit_errors > 0) | at_bound, estimates, np.nan)
        sigma = math.nan if self.why_untestable else self.sigma
        errors = np.where(np.isnan(estimates) | at_bound, np.nan, sigma * self.unit_errors)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(errors > 0, estimates / errors, np.nan)
        margins = special.stdtrit(self.test_freedom, (1 + CONFIDENCE) / 2) * errors
        figures = {
            "estimate": estimates,
            "std_error": errors,
            "t": t,
            "p_value": 2 * special.stdtr(self.test_freedom, -np.abs(t)),
            "lower": estimates - margins,
            "upper": estimates + margins,
            "vif": self.vifs,
        }
        return [
            Coefficient(term=name, **{key: finite(each[index]) for key, each in figures.items()})
            for index, name in enumerate(self.unscaled.names)
            if index or self.fit.fit_intercept
        ]

    def details(self) -> dict[str, JsonValue]:
        raise NotImplementedError

    def exact_interval(self) -> Exact | None:
        return None

    def warnings(self) -> list[Notice]:
        names = self.unscaled.names[1:]
        if self.fit.is_underdetermined_:
            detail = (
                f"{self.rows} rows cannot settle {len(names)} terms. Of the many exact fits this "
                "is the smallest, and it has no standard errors. Use ridge or lasso."
            )
            return [Notice(code="more_terms_than_rows", detail=detail)]
        dropped = np.setdiff1d(np.flatnonzero(~self.unscaled.at_bound[1:]), self.fit.kept_).tolist()
        notices = self.unscaled.bound_warnings()
        notices += [self._collinearity_warning(term) for term in dropped[:_MAX_WARNINGS]]
        if rest := [names[term] for term in dropped[_MAX_WARNINGS:]]:
            detail = f"{listed(rest)} also follow from earlier terms, and have no coefficient."
            notices.append(Notice(code="collinear_columns", detail=detail))
        # Powers of a column always move together, so only a fit without them is judged.
        is_high = (self.vifs[1:] > HIGH_VIF) & (self.fit.products is None)
        if self.fit.fit_intercept and is_high.any():
            detail = (
                f"{listed(names[term] for term in np.flatnonzero(is_high))} are nearly collinear, "
                f"with variance inflation up to {np.nanmax(self.vifs):.3g}. Predictions hold, but "
                "their separate coefficients are uncertain. Exclude some of them, or use ridge."
            )
            notices.append(Notice(code="collinear_columns", detail=detail))
        if self.why_untestable:
            detail = f"The coefficients have no standard errors, since {self.why_untestable}"
            notices.append(Notice(code="no_standard_errors", detail=detail))
        return notices

    def _collinearity_warning(self, term: int) -> Notice:
        names, factor, encoded = self.unscaled.names[1:], self.fit.factor_, self.unscaled.encoded
        norms = np.linalg.norm(factor, axis=0)
        contributions = np.abs(self.root[1:, 1:] @ factor[:, term]) * norms
        others = [names[other] for other in np.flatnonzero(contributions > 1e-6 * norms[term])]
        cause = f"is collinear with {listed(others)}" if others else "is constant"
        source = encoded.terms[self.unscaled.monomials[term + 1][0]].source
        return Notice(
            code="collinear_columns",
            detail=f"{quoted(names[term])} {cause}, so it adds nothing and has no coefficient.",
            column=encoded.data.schema.sources[source].name,
        )

    def _root(self) -> Floats:
        """`root @ root.T` is the scaled coefficients' covariance, over sigma squared."""
        inverse = self.fit.inverse_factor()
        root = np.zeros((len(inverse) + 1, inverse.shape[1] + 1))
        root[1:, 1:] = inverse
        root[0, 0] = self.fit.fit_intercept / math.sqrt(self.fit.total_weight_)
        root[0, 1:] = -self.fit.means_ @ inverse
        return root

    def _variance_inflation(self) -> Floats:
        """Each term's variance, over what it would be if the term were unrelated to the others."""
        sizes = np.linalg.norm(self.fit.factor_ @ self.unscaled.user_terms()[1:], axis=0)
        vifs = np.square(self.unit_errors * sizes)
        return np.where((vifs > 0) & (not self.fit.is_underdetermined_), vifs, np.nan)


def _why_untestable(encoded: EncodedData) -> str | None:
    """The classical figures take every column as observed, and as made without the target."""
    data, features = encoded.data, encoded.data.schema.sources
    if encoded.encoder.text is not None:
        return "the scores of a text are learnt from the target."
    if means := [features[term.source].name for term in encoded.terms if term.kind == "mean"]:
        return (
            f"{listed(means)} has too many levels for a term each, and is replaced by the "
            "target's mean. The other coefficients do not hold it fixed."
        )
    for term in encoded.terms:
        if term.kind == "effect":
            return f"{quoted(features[term.source].name)} has too many levels for a term each."
    filled = [
        features[source].name
        for source in sorted({term.source for term in encoded.terms if term.kind != "level"})
        if data.has_missing[source] and np.isnan(data.matrix[encoded.rows, source]).any()
    ]
    if filled:
        return (
            f"missing values of {listed(filled)} are filled in. To get them, exclude those "
            'columns, or name the regressor and set its parameter missing to "drop".'
        )
    return None
