"""Errors of predictions, and how they rank."""

import math

import numpy as np

from fitline.inference.compiled import Floats
from fitline.learning.request import Metric
from fitline.learning.results import Scores

_HIGHER_IS_BETTER = ("r2", "explained_variance")


class Scorer:
    """Scores any number of predictions for the same rows."""

    def __init__(self, target: Floats, weights: Floats | None = None) -> None:
        self._target = target
        self._is_weighted = weights is not None and bool(weights.any())
        shares = weights if weights is not None and self._is_weighted else np.ones(len(target))
        self._shares = shares / shares.sum()
        is_constant = np.ptp(target) == 0
        self._variance = 0.0 if is_constant else self._variance_of(target)
        self._relative_shares = self._shares / np.abs(target) if target.all() else None

    @np.errstate(all="ignore")
    def __call__(self, predicted: Floats) -> Scores:
        errors = self._target - predicted
        sizes = np.abs(errors)
        mse = self._shares @ (errors * errors)
        variance = self._variance or math.nan
        relative = self._relative_shares
        return Scores(
            rows=len(errors),
            rmse=_defined(np.sqrt(mse)),
            mse=_defined(mse),
            mae=_defined(self._shares @ sizes),
            r2=_defined(1 - mse / variance),
            median_ae=_defined(self._median(sizes)),
            mape=None if relative is None else _defined(relative @ sizes),
            max_error=_defined((sizes[self._shares > 0] if self._is_weighted else sizes).max()),
            explained_variance=_defined(1 - self._variance_of(errors) / variance),
        )

    def _variance_of(self, values: Floats) -> float:
        return float(self._shares @ np.square(values - self._shares @ values))

    def _median(self, sizes: Floats) -> float:
        if not self._is_weighted:
            middle = len(sizes) // 2
            parted = np.partition(sizes, middle)
            return float(
                parted[middle] if len(sizes) % 2 else (parted[middle] + parted[:middle].max()) / 2
            )
        order = np.argsort(sizes)
        # Where half of the weight ends exactly at a row, take the middle of it and the next.
        ends = np.searchsorted(np.cumsum(self._shares[order]), [0.5 - 1e-12, 0.5 + 1e-12])
        return float(sizes[order[ends]].mean())


def loss_of(scores: Scores, metric: Metric) -> float | None:
    """The metric, turned so that lower is better."""
    value: float | None = getattr(scores, metric)
    return -value if value is not None and metric in _HIGHER_IS_BETTER else value


def _defined(value: float | np.floating | Floats) -> float | None:
    return float(value) if np.isfinite(value) else None
