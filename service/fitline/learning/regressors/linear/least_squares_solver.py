"""Least squares: by Cholesky where that is safe, and by QR where it is not."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms.linear import Products
from fitline.learning.regressors.linear.design_matrix import DesignMatrix
from fitline.learning.regressors.linear.linear_model import LinearModel
from fitline.learning.regressors.linear.normal_equations import terms_at_bound, with_signs

# Cholesky squares the condition number. Above this reciprocal, standard errors keep eight digits.
_CHOLESKY_RCOND = 1e-8
# Above this one the coefficients are already as good as a step of refinement would make them.
_REFINED_RCOND = 1e-2


@dataclass(eq=False, repr=False)
class LeastSquares(LinearModel):
    """Ordinary or weighted least squares.

    A term that the earlier ones explain to within `tolerance` gets no weight, and `kept_` lists
    the others. `factor_` is the R of the centred terms' QR, with a row for each kept term.
    With more terms than rows, the minimum-norm solution is taken. A term that its sign in `signs`
    holds at 0 is not kept either.
    """

    fit_intercept: bool = True
    products: Products | None = None
    tolerance: float = 1e-10
    signs: Ints | None = None

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        design = DesignMatrix(x, y, weights, self.fit_intercept, self.products)
        coef = self._unconstrained(design)
        if self.signs is not None and np.any(coef * self.signs < 0):
            design = replace(design, x=x * ~terms_at_bound(design.gram, self.signs))
            coef = with_signs(self._unconstrained(design), self.signs)
        return self._set_coef(design, coef)

    def _unconstrained(self, design: DesignMatrix) -> Floats:
        max_terms = np.count_nonzero(design.row_weights) - self.fit_intercept
        found = _by_cholesky(design) if design.width <= max_terms else None
        factor, self.kept_ = found or _by_qr(design, self.tolerance, int(max_terms))
        self.factor_, self.means_ = factor[:, :-1], design.means[:-1]
        self.total_weight_ = design.total_weight
        self.is_underdetermined_ = bool(0 < len(self.kept_) == max_terms < design.width)
        if self.is_underdetermined_:
            basis, triangle = linalg.qr(self.factor_.T, mode="economic")
            coef: Floats = basis @ _solve(triangle, factor[:, -1], "T")
        else:
            coef = np.zeros(design.width)
            coef[self.kept_] = _solve(self.factor_[:, self.kept_], factor[:, -1])
        return coef

    def inverse_factor(self) -> Floats:
        """`root @ root.T` inverts the centred terms' Gram matrix, with zeros for dropped terms."""
        root = np.zeros(self.factor_.shape[::-1])
        if len(self.kept_):
            root[self.kept_] = linalg.lapack.dtrtri(self.factor_[:, self.kept_])[0]
        return root

    def leverages(self, x: Floats, y: Floats, weights: Floats | None) -> Floats:
        """The hat matrix's diagonal, for the rows that were fitted."""
        design = DesignMatrix(x, y, weights, self.fit_intercept, self.products)
        root = self.inverse_factor()
        squares = [np.square(block[:, :-1] @ root).sum(axis=1) for block in design.blocks()]
        leverages: Floats = np.concatenate(squares)
        return leverages + self.fit_intercept * design.row_weights / design.total_weight


def _solve(triangle: Floats, right: Floats, trans: str = "N") -> Floats:
    solution: Floats = linalg.solve_triangular(triangle, right, trans=trans, check_finite=False)
    return solution


def _by_cholesky(design: DesignMatrix) -> tuple[Floats, Ints] | None:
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


def _by_qr(design: DesignMatrix, tolerance: float, max_terms: int) -> tuple[Floats, Ints]:
    """R for the terms and the target, less the rows of dependent terms; and the terms kept."""
    factor = np.zeros((0, design.width + 1))
    for block in design.blocks():
        stacked = np.vstack([factor, block])
        packed = linalg.lapack.dgeqrt(min(32, *stacked.shape), stacked)[0]
        factor = np.triu(packed[: design.width + 1])
    norms = np.linalg.norm(factor, axis=0)
    kept: list[int] = []
    for term in range(design.width):
        # Each dropped term leaves one more row under the diagonal. A Householder step clears it.
        rest = factor[len(kept) : term + 1, term:]
        size = np.linalg.norm(rest[:, 0])
        if size <= tolerance * norms[term] or len(kept) == max_terms:
            rest[:, 0] = 0
            continue
        if len(rest) > 1:
            reflector = rest[:, 0].copy()
            reflector[0] += np.copysign(size, reflector[0])
            rest -= np.outer(reflector, 2 / (reflector @ reflector) * (reflector @ rest))
            rest[1:, 0] = 0
        kept.append(term)
    return factor[: len(kept)], np.array(kept, dtype=np.int64)
