"""The pinball loss with its corner rounded, as gradients for either booster.

The libraries' own fit each leaf again once the tree is grown, which breaks monotone constraints.
They also split on the errors' signs alone, and so learn less from the same rows.
"""

import math

import numpy as np

from fitline.inference.compiled import Floats, Singles

# Enough to tell the errors' scale to a few percent.
_SAMPLE_SIZE = 1000
# The bandwidth is the errors' scale at this many rows. It narrows with more, and so does its bias.
_ROWS_AT_FULL_BANDWIDTH = 1000
# Where most errors are 0, their median says nothing of the rest.
_MIN_SHARE_OF_MEAN = 0.05
# A line says little at its ends, so no row's noise is taken as further than this from the average.
_MAX_SPREAD = 5.0


class SmoothedPinball:
    """The pinball loss convolved with a logistic kernel, whose bandwidth follows the errors."""

    def __init__(self, quantile: float, y: Floats, weights: Floats | None) -> None:
        shares = np.ones(len(y)) if weights is None else weights / weights.mean()
        self.start = float(np.quantile(y, quantile, weights=shares, method="inverted_cdf"))
        self._quantile, self._weights = quantile, shares.astype(np.float32)
        self._target = y - self.start
        # Rows are taken in proportion to their weights, so that plain averages of them will do.
        count = min(len(y), _SAMPLE_SIZE)
        self._sample = np.searchsorted(shares.cumsum(), (np.arange(count) + 0.5) * len(y) / count)
        self._bandwidth = min((_ROWS_AT_FULL_BANDWIDTH / len(y)) ** 0.25, 1.0)

    @np.errstate(over="ignore")
    def gradients(self, predicted: Floats) -> tuple[Singles, Singles]:
        """And Hessians with a mean of 1, for predictions that are measured from `start`.

        A Hessian is one over the error's size, so that a leaf's step suits its own rows' noise.
        """
        errors, sample = (self._target - predicted).astype(np.float32), self._sample
        spreads = _relative_spreads(errors[sample], predicted[sample], predicted)
        errors /= spreads
        sizes = _sizes(errors[sample])
        mean = max(float(sizes.mean()), 1e-12)
        typical = max(1.3 * float(np.sort(sizes)[len(sizes) // 2]), _MIN_SHARE_OF_MEAN * mean)
        bandwidth = self._bandwidth * typical
        sides = np.tanh(errors / bandwidth)
        density = float(np.mean((1 - np.square(sides[sample])) / spreads[sample])) / (2 * bandwidth)
        # Where few errors are near 0 the loss is nearly straight, and Newton's step overshoots.
        step = 1 / max(density, math.sqrt(self._quantile * (1 - self._quantile)) / (2 * mean))
        slopes = (0.5 - self._quantile) - sides / 2
        hessians = self._weights / spreads / np.sqrt(np.square(errors / mean) + 1)
        return step * self._weights * slopes, hessians / hessians.mean()


def _sizes(errors: Singles) -> Singles:
    """Their distances from their median, with the largest twentieth clipped."""
    sizes = np.abs(errors - np.sort(errors)[len(errors) // 2])
    clipped: Singles = np.minimum(sizes, np.sort(sizes)[len(sizes) * 19 // 20] or np.inf)
    return clipped


def _relative_spreads(errors: Singles, their_predictions: Floats, predicted: Floats) -> Singles:
    """Noise mostly grows with the prediction, so a line through the errors' sizes is followed."""
    sizes, centre = _sizes(errors), float(their_predictions.mean())
    offsets = their_predictions - centre
    slope = float(offsets @ sizes / (offsets @ offsets * sizes.mean() or np.inf))
    spreads: Singles = 1 + slope * (predicted.astype(np.float32) - centre)
    return spreads.clip(1 / _MAX_SPREAD, _MAX_SPREAD)
