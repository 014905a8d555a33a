"""Least squares that holds a category fixed, where it has too many levels for a column each."""

import numpy as np

from fitline.inference.compiled import Floats, Ints

_MIN_FREEDOM_A_TERM = 5
# Differences between levels count this little, so that they decide only the slopes of columns
# that never vary within a level.
_BETWEEN_WEIGHT = 1e-7


def partial_residuals(x: Floats, y: Floats, weights: Floats, slots: Ints) -> Floats | None:
    """What the slopes within levels leave of the target. None where too few rows share a level.

    With each level's mean of these as one more column, least squares finds those slopes again.
    """
    from scipy import sparse

    totals = np.bincount(slots, weights)
    if len(y) - np.count_nonzero(totals) < _MIN_FREEDOM_A_TERM * x.shape[1]:
        return None
    both = np.column_stack([x, y])
    both -= weights @ both / weights.sum()
    sums = sparse.csr_array((weights, (slots, np.arange(len(y))))) @ both
    both *= np.sqrt(weights)[:, None]
    between = sums.T @ (sums / np.where(totals > 0, totals, 1)[:, None])
    gram = both.T @ both - (1 - _BETWEEN_WEIGHT) * between
    norms = np.sqrt(np.diag(gram)[:-1]) + np.finfo(float).tiny
    scaled = gram[:-1, :-1] / norms / norms[:, None]
    slopes = np.linalg.lstsq(scaled, gram[:-1, -1] / norms, rcond=1e-7)[0] / norms
    residuals: Floats = y - x @ slopes
    return residuals - np.average(residuals, weights=weights)
