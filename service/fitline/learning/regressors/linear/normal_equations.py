"""Least squares from a Gram matrix, with a penalty or with signs that coefficients must keep."""

import numpy as np
from scipy import linalg, optimize

from fitline.inference.compiled import Flags, Floats, Ints

# A share of a column's sum of squares that is only the rounding of a Gram matrix.
_ROUNDING = 1e-12


def solve_gram(gram: Floats, right: Floats, alpha: float = 0.0) -> Floats:
    """Ridge's coefficients, by Cholesky: unlike an eigendecomposition, it is safe unscaled."""
    if not len(gram):
        return right
    norms = np.sqrt(np.diag(gram) + alpha)
    norms[norms == 0] = 1
    scaled, right = gram / norms / norms[:, None], (right.T / norms).T
    np.fill_diagonal(scaled, 1)
    triangle, failed = linalg.lapack.dpotrf(scaled.T)
    if failed or np.diag(triangle).min() < 1e-6:
        solution: Floats = linalg.lstsq(scaled, right, cond=1e-13)[0]
    else:
        solution = linalg.lapack.dpotrs(triangle, right)[0]
    return (solution.T / norms).T


def terms_at_bound(gram: Floats, signs: Ints, alpha: float = 0.0) -> Flags:
    """The terms that the constraints hold at 0. The plain fit without them is the optimum.

    `gram` has the target last. With the free terms solved for, what is left is non-negative
    least squares on the constrained ones.
    """
    free, signed = np.flatnonzero(signs == 0), np.flatnonzero(signs)
    others = np.append(signed, len(signs))
    across = gram[np.ix_(free, others)]
    rest = gram[np.ix_(others, others)]
    rest -= across.T @ solve_gram(gram[np.ix_(free, free)], across, alpha)
    norms = np.sqrt(np.diag(gram)[signed] + alpha)
    units = signs[signed] / np.where(norms > 0, norms, 1)
    products = (rest[:-1, :-1] + alpha * np.eye(len(signed))) * units * units[:, None]
    values, vectors = linalg.eigh(products)
    roots, vectors = np.sqrt(values[values > _ROUNDING]), vectors[:, values > _ROUNDING]
    at_bound: Flags = signs != 0
    if len(roots):
        factor = (vectors * roots).T * (np.diag(products) > _ROUNDING)
        sizes = optimize.nnls(factor, (rest[:-1, -1] * units) @ vectors / roots)[0]
        at_bound[signed[sizes > 0]] = False
    return at_bound


def with_signs(coef: Floats, signs: Ints | None) -> Floats:
    """With 0 for each coefficient of the wrong sign."""
    return coef if signs is None else np.where(coef * signs < 0, 0.0, coef)
