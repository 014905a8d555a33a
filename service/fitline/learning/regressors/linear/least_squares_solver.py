"""Least squares: by Cholesky where that is safe, and by QR where it is not."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, RegressorMixin

from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms import Linear, Polynomial
from fitline.inference.forms.linear import Products
from fitline.learning.regressors.linear.design import Design

# Cholesky squares the condition number. Above this reciprocal, standard errors keep eight digits.
_CHOLESKY_RCOND = 1e-8
# Above this one the slopes are already as good as a step of refinement would make them.
_REFINED_RCOND = 1e-2
_CELLS_AT_ONCE = 1 << 20


class LinearModel(RegressorMixin, BaseEstimator):
    """An estimator that ends as `coef_` and `intercept_`, on its columns or their `products`."""

    products: Products | None = None
    coef_: Floats
    intercept_: float

    def form(self) -> Linear | Polynomial:
        linear = Linear(self.coef_, self.intercept_)
        return linear if self.products is None else Polynomial(self.products, linear)

    def predict(self, X: Any) -> Floats:
        x, form = np.ascontiguousarray(X, dtype=np.float64), self.form()
        step = 1 + _CELLS_AT_ONCE // len(self.coef_)
        return np.concatenate([form.predict(x[at : at + step]) for at in range(0, len(x), step)])

    def _keep(self, design: Design, slopes: Floats) -> Self:
        self.coef_, self.intercept_ = slopes, float(design.intercept(slopes))
        self.n_features_in_ = design.x.shape[1]
        return self


class LeastSquares(LinearModel):
    """Ordinary or weighted least squares.

    A term that the earlier ones explain to within `tolerance` gets no weight, and `kept_` lists
    the others. `factor_` is the R of the centred terms' QR, with a row for each kept term.
    With too few rows to tell the terms apart, the smallest slopes that fit are taken.
    """

    def __init__(
        self, fit_intercept: bool = True, products: Products | None = None, tolerance: float = 1e-10
    ) -> None:
        self.fit_intercept = fit_intercept
        self.products = products
        self.tolerance = tolerance

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        design = Design(X, y, sample_weight, self.fit_intercept, self.products)
        max_terms = np.count_nonzero(design.shares) - self.fit_intercept
        found = _by_cholesky(design) if design.width <= max_terms else None
        factor, self.kept_ = found or _by_qr(design, self.tolerance, int(max_terms))
        self.factor_, self.means_ = factor[:, :-1], design.means[:-1]
        self.is_underdetermined_ = bool(0 < len(self.kept_) == max_terms < design.width)
        if self.is_underdetermined_:
            basis, triangle = linalg.qr(self.factor_.T, mode="economic")
            return self._keep(design, basis @ _solve(triangle, factor[:, -1], "T"))
        slopes = np.zeros(design.width)
        slopes[self.kept_] = _solve(self.factor_[:, self.kept_], factor[:, -1])
        return self._keep(design, slopes)

    def inverse_factor(self) -> Floats:
        """`root @ root.T` inverts the centred terms' Gram matrix, with zeros for dropped terms."""
        root = np.zeros(self.factor_.shape[::-1])
        if len(self.kept_):
            root[self.kept_] = linalg.lapack.dtrtri(self.factor_[:, self.kept_])[0]
        return root

    def leverages(self, X: Floats, y: Floats, weights: Floats | None) -> Floats:
        """The hat matrix's diagonal, for the rows that were fitted."""
        design = Design(X, y, weights, self.fit_intercept, self.products)
        root = self.inverse_factor()
        spreads = [np.square(block[:, :-1] @ root).sum(axis=1) for block in design.blocks()]
        leverages: Floats = np.concatenate(spreads)
        return leverages + self.fit_intercept * design.shares / design.total_weight


def _solve(triangle: Floats, right: Floats, trans: str = "N") -> Floats:
    solution: Floats = linalg.solve_triangular(triangle, right, trans=trans, check_finite=False)
    return solution


def _by_cholesky(design: Design) -> tuple[Floats, Ints] | None:
    """What `_by_qr` gives, several times sooner, or None for ill-conditioned terms."""
    norms = np.sqrt(np.diag(design.gram)[:-1])
    if not norms.all():
        return None
    correlations = design.gram[:-1, :-1] / norms / norms[:, None]
    triangle, failed = linalg.lapack.dpotrf(correlations)
    rcond = 0 if failed else linalg.lapack.dpocon(triangle, linalg.norm(correlations, 1))[0]
    if not rcond > _CHOLESKY_RCOND:
        return None
    triangle *= norms
    projected = _solve(triangle, design.gram[:-1, -1], "T")
    if rcond < _REFINED_RCOND:
        to_residuals = np.append(-_solve(triangle, projected), 1.0)
        gradient = np.sum([(block @ to_residuals) @ block for block in design.blocks()], axis=0)
        projected += _solve(triangle, gradient[:-1], "T")
    return np.column_stack([triangle, projected]), np.arange(design.width)


def _by_qr(design: Design, tolerance: float, max_terms: int) -> tuple[Floats, Ints]:
    """R for the terms and the target, less the rows of dependent terms; and the terms kept."""
    factor = np.zeros((0, design.width + 1))
    for block in design.blocks():
        stacked = np.vstack([factor, block])
        packed = linalg.lapack.dgeqrt(min(32, *stacked.shape), stacked)[0]
        factor = np.triu(packed[: design.width + 1])
    norms = np.linalg.norm(factor, axis=0)
    kept: list[int] = []
    for term in range(design.width):
        # Each dropped term leaves one more row under the diagonal, which a reflection clears.
        rest = factor[len(kept) : term + 1, term:]
        size = np.linalg.norm(rest[:, 0])
        if size <= tolerance * norms[term] or len(kept) == max_terms:
            rest[:, 0] = 0
            continue
        if len(rest) > 1:
            mirror = rest[:, 0].copy()
            mirror[0] += np.copysign(size, mirror[0])
            rest -= np.outer(mirror, 2 / (mirror @ mirror) * (mirror @ rest))
            rest[1:, 0] = 0
        kept.append(term)
    return factor[: len(kept)], np.array(kept, dtype=np.int64)
