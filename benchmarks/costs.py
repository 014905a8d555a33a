"""Measure the coefficients of each regressor's `cost_terms`.

    python -m benchmarks.costs [REGRESSOR ...]

A case is the work of one fold: a fit, and predictions for the held-out rows and for some training
rows, in CPU time on one thread. Each named term gets the non-negative factor that gives the least
squared relative error over the cases. Multiply the term's coefficient by it.

A dash marks a term that is never a tenth of an estimate, which these cases cannot measure. Terms
that rise together can trade places, so trust the ratios of measured to estimated time first.
"""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import nnls

from benchmarks.harness import print_table
from benchmarks.measure import cpu_seconds
from benchmarks.tables import positive_table
from fitline.learning.data.arrays import Data
from fitline.learning.plan import plan_training
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor, Size
from fitline.learning.request import TrainingRequest
from fitline.learning.training import warm_up
from fitline.tables.columns import Column
from fitline.tables.table import Table

SHAPES = [(100, 4), (600, 8), (600, 150), (3000, 4), (3000, 40), (15_000, 8), (15_000, 150)]
SHAPES += [(80_000, 4), (80_000, 40)]
# A case that is estimated to take longer is left out.
MAX_SECONDS = 3.0
MIN_MEASURABLE_SHARE = 0.1
TRAINING_ROWS_PREDICTED = 1000

FORESTS: list[dict[str, Any]] = [
    {"n_estimators": 10},
    {"n_estimators": 10, "max_features": 0.3},
    {"n_estimators": 30, "max_depth": 4},
]
# The parameters that a regressor's cost depends on. Any other regressor is timed with its defaults.
PARAMS: dict[str, list[dict[str, Any]]] = {
    "adaboost": [{"n_estimators": 10}, {"n_estimators": 5, "max_depth": 10, "max_features": 3}],
    "decision_tree": [{}, {"max_features": 0.3}, {"max_depth": 4}],
    "extra_trees": FORESTS,
    "gaussian_process": [
        {"optimizer": None},
        {"tuning_rows": 300, "inducing_points": 200},
        {"tuning_rows": 600},
        {"n_neighbors": 20},
    ],
    "gradient_boosting": [{}, {"num_leaves": 4}, {"n_estimators": 20, "max_bin": 31}],
    "knn": [{}, {"n_neighbors": 100}, {"p": 1}],
    "neural_network": [{}, {"hidden_layer_sizes": [16]}, {"max_iter": 10, "batch_size": 32}],
    "polynomial": [{"degree": 2}, {"degree": 3}],
    "random_forest": FORESTS,
    "ransac": [{}, {"degree": 2}],
    "svr": [{}, {"C": 30}, {"max_samples": 2000}],
    "xgboost": [{}, {"max_depth": 3}, {"n_estimators": 20, "max_bin": 31}],
}


@cache
def make_data(rows: int, width: int) -> Data:
    """With a quarter as many rows again, to be held out."""
    frame = positive_table(rows + rows // 4, width)
    table = Table(frame, [Column(name, "number") for name in frame.columns], {})
    return plan_training(TrainingRequest(target="y", regressor="mean"), table).data


def time_fold(regressor: Regressor, rows: int, width: int) -> float:
    data = make_data(rows, width)
    encoded = encode(data, np.arange(rows), regressor.encoding(), served=False)
    X_test = encoded.encoder.apply(data.matrix[max(rows - TRAINING_ROWS_PREDICTED, 0) :])
    return cpu_seconds(lambda: type(regressor).sweep([regressor], encoded, X_test))


def cases(name: str) -> Iterator[tuple[dict[str, float], float]]:
    """Each case's estimated terms, and its measured seconds."""
    for params in PARAMS.get(name, [{}]):
        regressor = REGRESSORS[name](**params)
        for rows, width in SHAPES:
            size = Size(rows, width, float(make_data(rows, width).target.std()))
            if regressor.cost(size) <= MAX_SECONDS:
                yield regressor.cost_terms(size), time_fold(regressor, rows, width)


def spread(ratios: np.ndarray) -> str:
    """The median, and the worst on either side."""
    return f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"


def measure(name: str) -> list[object]:
    terms, seconds = zip(*cases(name), strict=True)
    names = list(dict.fromkeys(term for case in terms for term in case))
    estimates = np.array([[case.get(term, 0.0) for term in names] for case in terms])
    relative = estimates / np.array(seconds)[:, None]
    is_measurable = (estimates.T / estimates.sum(axis=1)).max(axis=1) >= MIN_MEASURABLE_SHARE
    factors = np.ones(len(names))
    unexplained = 1 - relative[:, ~is_measurable].sum(axis=1)
    factors[is_measurable] = nnls(relative[:, is_measurable], unexplained)[0]
    shown = [
        f"{term} {factor:.2f}" if is_shown else f"{term} –"
        for term, factor, is_shown in zip(names, factors, is_measurable, strict=True)
    ]
    before, after = 1 / relative.sum(axis=1), 1 / (relative @ factors)
    return [name, len(seconds), spread(before), spread(after), ", ".join(shown)]


def main() -> None:
    names = sys.argv[1:] or [name for name in REGRESSORS if name != "auto"]
    header = ["Regressor", "Cases", "Measured/estimated", "Refitted", "Factors"]
    warm_up()
    print_table(header, map(measure, names))


if __name__ == "__main__":
    main()
