"""The target's mean for each level of a category, as target encoding uses it."""

import numpy as np

from fitline.inference.compiled import Floats, Ints

CROSS_FITS = 5


def shrunk_means(slots: Ints, target: Floats, weights: Floats, size: int) -> Floats:
    """Each slot's mean target, drawn towards the overall mean by as much as its noise calls for."""
    mean = float(weights @ target / weights.sum())
    return mean + _shrunk(_totals(slots, target - mean, weights, size))


def cross_fitted_means(
    slots: Ints, target: Floats, weights: Floats, size: int, seed: int
) -> Floats:
    """Each training row's level mean, worked out without that row."""
    folds = np.random.default_rng(seed).permutation(len(slots)) % CROSS_FITS
    mean, cells = float(weights @ target / weights.sum()), folds * size + slots
    totals = _totals(cells, target - mean, weights, CROSS_FITS * size).reshape(3, CROSS_FITS, size)
    others = (np.delete(totals, fold, axis=1).sum(axis=1) for fold in range(CROSS_FITS))
    means: Floats = mean + np.concatenate(list(map(_shrunk, others)))[cells]
    return means


def _totals(slots: Ints, offsets: Floats, weights: Floats, size: int) -> Floats:
    """For each slot: its weight, and its weighted sums of the offsets and of their squares."""
    weighted = weights * offsets
    sums = (np.bincount(slots, each, size) for each in (weights, weighted, weighted * offsets))
    return np.array(list(sums))


def _shrunk(totals: Floats) -> Floats:
    counts, sums, squares = totals
    if not counts.any():
        return np.zeros(len(counts))
    mean = sums.sum() / counts.sum()
    sums = sums - counts * mean
    smoothing = _smoothing(counts, sums, max(squares.sum() - counts.sum() * mean**2, 0))
    means: Floats = mean + sums / np.where(counts > 0, counts + smoothing, 1)
    return means


def _smoothing(counts: Floats, sums: Floats, total_squares: float) -> float:
    """The variance within levels over that between them, as in a random-effects model."""
    seen = counts > 0
    rows, levels = counts.sum(), np.count_nonzero(seen)
    if levels < 2 or rows <= levels or total_squares == 0:
        return 1.0
    between_squares = (np.square(sums[seen]) / counts[seen]).sum()
    within = max(total_squares - between_squares, 0) / (rows - levels)
    between = (between_squares - (levels - 1) * within) / (rows - counts @ counts / rows)
    return float(within / max(between, 0.01 * within))
