"""Errors of predictions, and how they rank."""

import math

import numpy as np

from fitline.inference.compiled import VECTOR, Floats, compiled
from fitline.inference.predictor import UNBOUNDED, Bounds, within
from fitline.learning.request import Metric
from fitline.learning.results import Scores

ABSOLUTE_METRICS = ("mae", "median_ae", "mape")
_HIGHER_IS_BETTER = ("r2", "explained_variance")


class Scorer:
    """Scores any number of predictions for the same rows, each held within the bounds."""

    def __init__(
        self, target: Floats, weights: Floats | None = None, bounds: Bounds = UNBOUNDED
    ) -> None:
        self._target, self._bounds = np.ascontiguousarray(target), bounds
        self._is_weighted = weights is not None and bool(weights.any())
        shares = weights if weights is not None and self._is_weighted else np.ones(len(target))
        self._shares = shares / shares.sum()
        offsets = target - self._shares @ target
        self._variance = float(self._shares @ np.square(offsets)) if np.ptp(target) else 0.0

    def __call__(self, predicted: Floats) -> Scores:
        sizes, (mse, mae, relative, largest, spread, mean) = _errors(
            self._target, np.ascontiguousarray(within(self._bounds, predicted)), self._shares
        )
        variance = self._variance or math.nan
        return Scores(
            rows=len(sizes),
            rmse=_defined(math.sqrt(mse)),
            mse=_defined(mse),
            mae=_defined(mae),
            r2=_defined(1 - mse / variance),
            median_ae=_defined(self._median(sizes)),
            mape=_defined(relative),
            max_error=_defined(largest) if math.isfinite(mae) else None,
            explained_variance=_defined(1 - spread / variance),
            bias=_defined(0.0 - mean),
        )

    def _median(self, sizes: Floats) -> float:
        if not self._is_weighted:
            middle = len(sizes) // 2
            sizes.partition(middle)
            return float(
                sizes[middle] if len(sizes) % 2 else (sizes[middle] + sizes[:middle].max()) / 2
            )
        order = np.argsort(sizes)
        # Where half of the weight ends exactly at a row, take the middle of it and the next.
        ends = np.searchsorted(np.cumsum(self._shares[order]), [0.5 - 1e-12, 0.5 + 1e-12])
        return float(sizes[order[ends]].mean())


def loss_of(scores: Scores, metric: Metric) -> float | None:
    """The metric, turned so that lower is better."""
    value: float | None = getattr(scores, metric)
    return -value if value is not None and metric in _HIGHER_IS_BETTER else value


def _defined(value: float) -> float | None:
    return value if math.isfinite(value) else None


@compiled(VECTOR, VECTOR, VECTOR, reorder_sums=True)
def _errors(
    target: Floats, predicted: Floats, shares: Floats
) -> tuple[Floats, tuple[float, float, float, float, float, float]]:
    """The errors' sizes; their mean square, mean, relative mean and largest; variance and mean."""
    sizes = np.empty(len(target))
    mean = squares = total = relative = largest = spread = 0.0
    for row in range(len(target)):
        error, share = target[row] - predicted[row], shares[row]
        sizes[row] = abs(error)
        mean += share * error
        squares += share * error * error
        total += share * abs(error)
        relative += share * abs(error / target[row])
    for row in range(len(target)):
        spread += shares[row] * (target[row] - predicted[row] - mean) ** 2
        largest = max(largest, sizes[row] if shares[row] > 0 else 0.0)
    return sizes, (squares, total, relative, largest, spread, mean)
