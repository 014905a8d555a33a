"""Choosing by held-out errors, without flattering the result.

A choice that is scored on the rows that made it looks better than it is. So each held-out row is
predicted by the choice that the other folds' rows make, and that is the score reported.
"""

from collections.abc import Iterator

import numpy as np

from fitline.inference.compiled import Flags, Floats, Ints
from fitline.learning.data.arrays import Data

_GROUPS_OF_ONE_FOLD = 5


def row_losses(predictions: Floats, rows: Ints, data: Data) -> Floats:
    """What each of these rows adds to the job's objective."""
    losses = data.objective.loss(data.target[rows], predictions)
    return np.nan_to_num(losses * row_weights(rows, data), nan=np.inf)


def row_weights(rows: Ints, data: Data) -> Floats:
    """With a mean of 1."""
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    weights = weights / np.abs(data.target[rows]) if data.request.metric == "mape" else weights
    return weights / (weights.mean() or 1)


def outer_folds(rows: Ints, data: Data) -> Iterator[Flags]:
    """Which of these held-out rows each fold has. A lone fold is cut up."""
    is_lone = len(data.folds) == 1
    labels = np.arange(len(rows)) % _GROUPS_OF_ONE_FOLD if is_lone else data.folds.labels[0, rows]
    return (labels == label for label in np.unique(labels))


def nested_choice(options: Floats, rows: Ints, data: Data) -> tuple[int, Floats]:
    """The best of several predictions for `rows`, and an honest prediction for each of them."""
    losses, honest = row_losses(options, rows, data), np.empty(len(rows))
    for is_own in outer_folds(rows, data):
        honest[is_own] = options[losses[:, ~is_own].sum(axis=1).argmin(), is_own]
    return int(losses.sum(axis=1).argmin()), honest
