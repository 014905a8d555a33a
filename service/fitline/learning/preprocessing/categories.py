"""What is learnt about a category: its levels' shares, and the target's mean for each.

Both are tables over slots: 0 is a gap, 1 an unseen level, and the levels follow. A slot that no
training row fills gets the neutral value, which is the average over the training rows.
"""

import numpy as np

from fitline.inference.compiled import Floats, Ints

MISSING_SLOT, UNSEEN_SLOT, FIRST_LEVEL_SLOT = range(3)
# With more levels than this, a row's own target would show in its level's mean.
MAX_LEVELS_WITHOUT_CROSS_FITTING = 16
CROSS_FITS = 5


def max_one_hot_levels(rows: int, usual: int = 200) -> int:
    """The most levels that get a column each, which is fewer in a long table, for memory."""
    return int(np.clip(20_000_000 // rows, 20, usual))


def slots_of(codes: Floats) -> Ints:
    # Where the sum is NaN, `fmax` gives the gap's slot.
    return np.fmax(codes + FIRST_LEVEL_SLOT, MISSING_SLOT).astype(np.int64)


def indicator(counts: Floats, slot: int) -> Floats:
    """The table for one level's 0/1 column."""
    table = np.where(counts > 0, 0.0, counts[slot] / counts.sum())
    table[slot] = 1.0
    return table


def level_means(slots: Ints, target: Floats, weights: Floats, size: int) -> Floats:
    """Each slot's mean target, drawn towards the overall mean by as much as its noise calls for."""
    mean = float(weights @ target / weights.sum())
    return mean + _shrunk(_totals(slots, target - mean, weights, size))


def with_typical_unseen(means: Floats, slots: Ints) -> Floats:
    """Give unseen levels the mean of the level nearest the overall one.

    A tree may split anywhere between two levels, and so send the overall mean to the farther.
    """
    is_seen = np.bincount(slots, minlength=len(means)) > 0
    seen = means[is_seen]
    return np.where(is_seen, means, seen[np.abs(seen - means[UNSEEN_SLOT]).argmin()])


def cross_fitted_means(
    slots: Ints, target: Floats, weights: Floats, size: int, seed: int
) -> Floats:
    """Each training row's level mean, worked out without that row."""
    parts = np.random.default_rng(seed).permutation(len(slots)) % CROSS_FITS
    mean, cells = float(weights @ target / weights.sum()), parts * size + slots
    totals = _totals(cells, target - mean, weights, CROSS_FITS * size).reshape(3, CROSS_FITS, size)
    others = (np.delete(totals, part, axis=1).sum(axis=1) for part in range(CROSS_FITS))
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
