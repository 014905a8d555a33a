"""A few rows that stand for all the training rows."""

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.reference_rows import Rows
from fitline.inference.schema import Schema
from fitline.learning.data.arrays import some_of

_MAX_CANDIDATES = 1000
_MAX_CELLS = 200_000
_BINS = 8


def representative_rows(sample: Rows, schema: Schema, count: int) -> Ints:
    """The indices of up to `count` rows, ordered so that any run of them is a balanced sample.

    A random handful can be unlike the rest, which would shift every explanation.
    So each next row is the one that best cancels the imbalance so far (herding), both in the
    prediction and in the average prediction that goes with each of its values.
    """
    matrix = sample.matrix[:, : len(schema.features)]
    max_rows = max(count, min(_MAX_CANDIDATES, _MAX_CELLS // matrix.shape[1]))
    indices = some_of(np.arange(len(sample.target)), max_rows)
    every = np.nanmean([sample.predicted, sample.target], axis=0)
    outcome = (every[indices] - every.mean()) / (every.std() or 1.0)
    effects = [_binned_means(values, outcome) for values in matrix[indices].T]
    moments = np.column_stack([np.abs(outcome), *effects])
    moments = np.column_stack([3 * outcome, moments - moments.mean(axis=0)])

    penalties, excess = np.square(moments).sum(axis=1) / 2, np.zeros(moments.shape[1])
    chosen = np.empty(min(count, len(indices)), dtype=np.int64)
    for step in range(len(chosen)):
        # Past the first few, the penalty fades, or only middling rows would ever be taken.
        chosen[step] = best = np.argmin(moments @ excess + penalties / (1 + step / 4))
        excess += moments[best]
        penalties[best] = np.inf
    return indices[chosen]


def _binned_means(values: Floats, outcome: Floats) -> Floats:
    """For each row, the mean outcome of the rows with a similar value."""
    bins = np.searchsorted(np.sort(values), values) * _BINS // len(values)
    means: Floats = np.bincount(bins, outcome)[bins] / np.bincount(bins)[bins]
    return means
