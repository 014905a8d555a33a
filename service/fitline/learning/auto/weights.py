"""Choose and weigh predictions by their held-out errors, without flattering the result.

A choice that is scored on the rows that made it looks better than it is. So each held-out row is
also predicted by the choice that the other folds' rows make, and that is the score reported.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, optimize

from fitline.inference.compiled import Flags, Floats, Ints
from fitline.learning.data.arrays import Data
from fitline.learning.selection.metrics import ABSOLUTE_METRICS

# Weights are drawn towards being equal, as if by this many rows on which all members tie.
_SHRINKAGE_ROWS = 30
_LEAST_WEIGHT = 0.025
_REWEIGHTINGS = 8
_PARTS = 5


def row_losses(errors: Floats, rows: Ints, data: Data) -> Floats:
    """Each row's part in the job's metric, or in the nearest one that is a sum over rows."""
    sizes = np.abs(errors) if data.request.metric in ABSOLUTE_METRICS else errors * errors
    return np.nan_to_num(sizes * _row_shares(rows, data), nan=np.inf)


def nested_choice(options: Floats, rows: Ints, data: Data) -> tuple[int, Floats]:
    """The best of the `options` for `rows`, and an honest prediction for each training row."""
    losses = row_losses(options - data.target[rows], rows, data)
    predictions = np.full(len(data.training_rows), np.nan)
    for inside in _parts(rows, data):
        predictions[rows[inside]] = options[losses[:, ~inside].sum(axis=1).argmin(), inside]
    return int(losses.sum(axis=1).argmin()), predictions


def nested_gain(predictions: Floats, data: Data) -> tuple[float, Floats]:
    """The factor that makes the predictions add up to the target, and honest scaled predictions."""
    rows, scaled = data.folds.held_out_rows, predictions.copy()

    def gain(rows: Ints) -> float:
        means = np.average([data.target[rows], predictions[rows]], 1, data.weights_of(rows))
        return float(means[0] / means[1]) if means[1] > 0 else 1.0

    for inside in _parts(rows, data):
        scaled[rows[inside]] *= gain(rows[~inside])
    return gain(rows), scaled


def blend(
    members: Floats, data: Data, allowed: Flags | None = None
) -> tuple[Floats, Floats, Floats]:
    """Weights for the members' out-of-fold predictions; those that each fold gets from the other
    folds, among the members that it is `allowed`; and so an honest prediction for each row."""
    rows = data.folds.held_out_rows
    errors, shares = members[:, rows] - data.target[rows], _row_shares(rows, data)
    is_absolute = data.request.metric in ABSOLUTE_METRICS
    parts, predictions = list(_parts(rows, data)), np.full(members.shape[1], np.nan)
    nested = np.zeros((len(parts), len(members)))
    for index, inside in enumerate(parts):
        some = slice(None) if allowed is None else allowed[index]
        nested[index, some] = _weights(errors[some][:, ~inside], shares[~inside], is_absolute)
        predictions[rows[inside]] = nested[index] @ members[:, rows[inside]]
    return _weights(errors, shares, is_absolute), nested, predictions


def _weights(errors: Floats, shares: Floats, is_absolute: bool) -> Floats:
    """Weights that are not negative and add up to 1."""
    errors = errors / (np.abs(errors).mean(axis=1).min() or 1)
    weights = _least_squares_weights(errors, shares)
    # Absolute error is squared error with each row weighted by one over its own error.
    for _ in range(_REWEIGHTINGS if is_absolute else 0):
        weights = _least_squares_weights(errors, shares / (np.abs(weights @ errors) + 0.05))
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())


def _least_squares_weights(errors: Floats, shares: Floats) -> Floats:
    errors = errors * np.sqrt(shares)
    sizes = np.linalg.norm(errors, axis=1) + 1e-12
    likeness = (errors / sizes[:, None]) @ (errors / sizes[:, None]).T
    # A few huge errors make a long table no more telling than a short one.
    squares = np.square(errors[sizes.argmin()] / sizes.min())
    telling_rows = 3 / max(squares @ squares, 1e-12)
    likeness += np.eye(len(sizes)) * min(_SHRINKAGE_ROWS / telling_rows, 0.5)
    factor = linalg.cholesky(likeness, lower=True)
    aim = linalg.solve_triangular(factor, sizes.min() / sizes, lower=True)
    weights = optimize.nnls(factor.T, aim)[0] / sizes
    return np.asarray(weights / weights.sum())


def _row_shares(rows: Ints, data: Data) -> Floats:
    shares = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    shares = shares / np.abs(data.target[rows]) if data.request.metric == "mape" else shares
    return shares / (shares.mean() or 1)


def _parts(rows: Ints, data: Data) -> Iterator[Flags]:
    labels = data.folds.labels[0, rows] if len(data.folds) > 1 else np.arange(len(rows)) % _PARTS
    return (labels == label for label in np.unique(labels))
