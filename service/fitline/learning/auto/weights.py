"""The weights of an ensemble's members. Each fold is scored by those that the others give."""

import numpy as np
from scipy import linalg, optimize

from fitline.inference.compiled import Flags, Floats, Ints
from fitline.learning.data.arrays import Data
from fitline.learning.objectives import Objective
from fitline.learning.selection.nested import outer_folds, row_weights

# Weights are drawn towards being equal, as if by this many rows on which all members tie.
_SHRINKAGE_ROWS = 30
_MIN_WEIGHT = 0.025
_REWEIGHTINGS = 8
# Of the mean error. It keeps a row that is predicted exactly from taking all the weight.
_ERROR_FLOOR = 0.05


def nested_bias_factor(predictions: Floats, data: Data) -> tuple[float, Floats]:
    """The factor that makes the predictions add up to the target, and honest scaled predictions."""
    rows, scaled = data.folds.held_out_rows, predictions.copy()

    def factor(rows: Ints) -> float:
        means = np.average([data.target[rows], predictions[rows]], 1, data.weights_of(rows))
        return float(means[0] / means[1]) if means[1] > 0 else 1.0

    for is_own in outer_folds(rows, data):
        scaled[rows[is_own]] *= factor(rows[~is_own])
    return factor(rows), scaled


def nested_weights(
    members: Floats, data: Data, allowed: Flags | None = None
) -> tuple[Floats, Floats, Floats]:
    """Weights for the members' out-of-fold predictions; those that each fold gets from the other
    folds, among the members that it is `allowed`; and so an honest prediction for each row."""
    rows = data.folds.held_out_rows
    errors, shares = members[:, rows] - data.target[rows], row_weights(rows, data)
    folds, predictions = list(outer_folds(rows, data)), np.full(members.shape[1], np.nan)
    nested = np.zeros((len(folds), len(members)))
    for index, is_own in enumerate(folds):
        some = slice(None) if allowed is None else allowed[index]
        nested[index, some] = blend_weights(
            errors[some][:, ~is_own], shares[~is_own], data.objective
        )
        predictions[rows[is_own]] = nested[index] @ members[:, rows[is_own]]
    return blend_weights(errors, shares, data.objective), nested, predictions


def blend_weights(errors: Floats, shares: Floats, objective: Objective) -> Floats:
    """Weights that are not negative and add up to 1."""
    errors = errors / (np.abs(errors).mean(axis=1).min() or 1)
    weights = _least_squares_weights(errors, shares)
    # A loss is the squared error with each row reweighted by the ratio of the two.
    for _ in range(_REWEIGHTINGS):
        sizes = np.abs(weights @ errors) + _ERROR_FLOOR
        if np.all((ratios := objective.loss(sizes, 0 * sizes) / np.square(sizes)) == 1):
            break
        weights = _least_squares_weights(errors, shares * ratios)
    weights[weights < min(_MIN_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())


def _least_squares_weights(errors: Floats, shares: Floats) -> Floats:
    errors = errors * np.sqrt(shares)
    sizes = np.linalg.norm(errors, axis=1) + 1e-12
    correlations = (errors / sizes[:, None]) @ (errors / sizes[:, None]).T
    # A few huge errors make a long table no more informative than a short one.
    squares = np.square(errors[sizes.argmin()] / sizes.min())
    effective_rows = 3 / max(squares @ squares, 1e-12)
    correlations += np.eye(len(sizes)) * min(_SHRINKAGE_ROWS / effective_rows, 0.5)
    factor = linalg.cholesky(correlations, lower=True)
    aim = linalg.solve_triangular(factor, sizes.min() / sizes, lower=True)
    weights = optimize.nnls(factor.T, aim)[0] / sizes
    return np.asarray(weights / weights.sum())
