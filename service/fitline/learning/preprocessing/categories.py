"""What is learnt about a category: a table for each of its encoded columns.

A table is over slots: 0 is a missing value, 1 an unseen level, and the levels follow. A slot that
no training row fills gets the neutral value, which is the average over the training rows.
"""

import numpy as np

from fitline.inference.compiled import Floats, Ints

MISSING_SLOT, UNSEEN_SLOT, FIRST_LEVEL_SLOT = range(3)
# With more levels than this, a row's own target would show in its level's mean.
MAX_LEVELS_WITHOUT_CROSS_FITTING = 16


def max_one_hot_levels(rows: int, usual: int = 200) -> int:
    """The most levels that get a column each, which is fewer in a long table, for memory."""
    return int(np.clip(20_000_000 // rows, 20, usual))


def slots_of(codes: Floats) -> Ints:
    # Where the sum is NaN, `fmax` gives the slot of a missing value.
    return np.fmax(codes + FIRST_LEVEL_SLOT, MISSING_SLOT).astype(np.int64)


def indicator(counts: Floats, slot: int) -> Floats:
    """The table for one level's 0/1 column."""
    table = np.where(counts > 0, 0.0, counts[slot] / counts.sum())
    table[slot] = 1.0
    return table


def with_typical_unseen(means: Floats, slots: Ints) -> Floats:
    """Give unseen levels the mean of the level nearest the overall one.

    A tree may split anywhere between two levels, and so send the overall mean to the farther.
    """
    is_seen = np.bincount(slots, minlength=len(means)) > 0
    seen = means[is_seen]
    return np.where(is_seen, means, seen[np.abs(seen - means[UNSEEN_SLOT]).argmin()])
