"""Errors of predictions, and how they rank."""

import math
from collections.abc import Sequence

import numpy as np

from fitline.inference.compiled import VECTOR, Floats, Ints, compiled
from fitline.inference.predictor import UNBOUNDED, Bounds, within
from fitline.learning.data.arrays import Data
from fitline.learning.objectives import SQUARED_ERROR, Objective
from fitline.learning.request import Metric
from fitline.learning.results import Metrics, Scores, finite

_HIGHER_IS_BETTER = ("r2", "explained_variance")


class Scorer:
    """Scores any number of predictions for the same rows, each held within the bounds."""

    def __init__(
        self,
        target: Floats,
        weights: Floats | None = None,
        bounds: Bounds = UNBOUNDED,
        objective: Objective = SQUARED_ERROR,
    ) -> None:
        self._target, self._bounds = np.ascontiguousarray(target), bounds
        self._objective = objective
        self._is_weighted = weights is not None and bool(weights.any())
        shares = weights if weights is not None and self._is_weighted else np.ones(len(target))
        self._shares = shares / shares.sum()
        offsets = target - self._shares @ target
        self._variance = float(self._shares @ np.square(offsets)) if np.ptp(target) else 0.0

    def __call__(self, predicted: Floats) -> Scores:
        predicted = np.ascontiguousarray(within(self._bounds, predicted))
        sizes, (mse, mae, relative, largest, spread, mean) = _errors(
            self._target, predicted, self._shares
        )
        variance = self._variance or math.nan
        return Scores(
            rows=len(sizes),
            rmse=finite(math.sqrt(mse)),
            mse=finite(mse),
            mae=finite(mae),
            r2=finite(1 - mse / variance),
            median_ae=finite(self._median(sizes)),
            mape=finite(relative),
            max_error=finite(largest) if math.isfinite(mae) else None,
            explained_variance=finite(1 - spread / variance),
            bias=finite(0.0 - mean),
            pinball=self._loss(predicted) if self._objective.name == "quantile" else None,
            deviance=self._loss(predicted) if self._objective.power else None,
        )

    def _loss(self, predicted: Floats) -> float | None:
        return finite(self._shares @ self._objective.loss(self._target, predicted))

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


def scorer_for(data: Data, rows: Ints) -> Scorer:
    return Scorer(data.target[rows], data.weights_of(rows), data.bounds, data.objective)


class FoldScorer:
    """Scores predictions for each fold's held-out rows, and for some of its training rows."""

    def __init__(self, data: Data, held: Sequence[Ints], train: Sequence[Ints] = ()) -> None:
        self.rows = np.concatenate(held)
        self._overall = scorer_for(data, self.rows)
        self._train = scorer_for(data, np.concatenate(train)) if sum(map(len, train)) else None
        listed = () if data.folds.method == "loo" else held
        self._folds = [scorer_for(data, rows) for rows in listed]
        self._ends = np.cumsum([len(rows) for rows in listed], dtype=np.int64)

    def __call__(self, held: Floats, train: Floats | None = None) -> Metrics:
        """The predictions of all folds, end to end."""
        by_fold = zip(self._folds, np.split(held, self._ends), strict=False)
        return Metrics(
            train=self._train(train) if self._train and train is not None else None,
            cv=self._overall(held),
            folds=[score(predicted) for score, predicted in by_fold],
        )


def loss_of(metrics: Metrics, metric: Metric) -> float | None:
    """The cross-validated metric, turned so that lower is better. None where it is not finite."""
    if metrics.cv is None or metrics.cv.mse is None:
        return None
    value: float | None = getattr(metrics.cv, metric)
    return -value if value is not None and metric in _HIGHER_IS_BETTER else value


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
