"""Centring and scaling the encoded columns."""

import numpy as np

from fitline.inference.compiled import MATRIX, Floats, compiled
from fitline.learning.data.rounding import RELATIVE_ROUNDING, is_rounding_noise
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.terms import Term
from fitline.learning.request import Scale

_UNSCALED_KINDS = ("flag", "level")
_WIDEST_SOFTENED_RANGE = 6


def scale_columns(x: Floats, terms: list[Term], scale: Scale, encoding: EncodingOptions) -> None:
    """Centre and scale `x` in place, and note how in its terms. 0/1 columns stay as they are."""
    if encoding.is_for_trees:
        middles, widths = _medians(x)
    elif scale == "standard" or encoding.ignores_scale:
        middles, widths = _moments(x)
        if encoding.softens_tails:
            # A column that is nearly always the same has a tiny deviation, and its rare values
            # would stand out by dozens of it.
            widths = np.maximum(widths, np.ptp(x, axis=0) / _WIDEST_SOFTENED_RANGE)
    elif scale == "minmax":
        middles, widths = x.min(axis=0), np.ptp(x, axis=0)
    elif scale == "robust":
        lower, middles, upper = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
        widths = upper - lower
    else:
        return
    is_scaled = np.array([term.kind not in _UNSCALED_KINDS for term in terms])
    is_rounding = widths <= RELATIVE_ROUNDING * np.abs(middles)
    # A column can be constant in one fold alone, and no fit may learn from its last digits.
    for index in np.flatnonzero(is_rounding):
        if is_rounding_noise(x[:, index]):
            x[:, index] = middles[index]
    widths = np.where(is_scaled & ~is_rounding, widths, 1.0)
    middles = np.where(is_scaled & encoding.centres, middles, 0.0)
    x -= middles
    x /= widths
    for term, middle, width in zip(terms, middles.tolist(), widths.tolist(), strict=True):
        term.centre, term.scale = middle, width


def _medians(x: Floats) -> tuple[Floats, Floats]:
    """Each column's middle value, and the median distance from it of the values that differ."""
    sample = np.sort(x[:: 1 + len(x) // 500], axis=0)
    middles = sample[len(sample) // 2]
    distances = np.sort(np.abs(sample - middles), axis=0)
    indices = (len(sample) + np.count_nonzero(distances == 0, axis=0)) // 2
    widths = distances[np.minimum(indices, len(sample) - 1), np.arange(x.shape[1])]
    if not widths.all():
        widths = np.where(widths > 0, widths, np.ptp(x, axis=0))
    return middles, widths


@compiled(MATRIX)
def _moments(x: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, with no temporary the size of `x`."""
    means, squares = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for row in range(len(x)):
        for index in range(len(means)):
            means[index] += x[row, index] - x[0, index]
    means = x[0] + means / len(x)
    for row in range(len(x)):
        for index in range(len(means)):
            squares[index] += (x[row, index] - means[index]) ** 2
    return means, np.sqrt(squares / len(x))
