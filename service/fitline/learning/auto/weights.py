"""The weights of an ensemble's members. Each fold is scored by those that the others give."""

from collections.abc import Callable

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

    def factor(rows: Ints) -> float:
        means = np.average([data.target[rows], predictions[rows]], 1, data.weights_of(rows))
        return float(means[0] / means[1]) if means[1] > 0 else 1.0

    overall, by_row = _nested(factor, data)
    return overall, predictions * by_row


def nested_shift(predictions: Floats, quantile: float, data: Data) -> tuple[float, Floats]:
    """The quantile of the predictions' errors, and honest predictions with it added."""

    def shift(rows: Ints) -> float:
        errors, weights = data.target[rows] - predictions[rows], row_weights(rows, data)
        return float(np.quantile(errors, quantile, weights=weights, method="inverted_cdf"))

    overall, by_row = _nested(shift, data)
    return overall, predictions + by_row


def _nested(statistic: Callable[[Ints], float], data: Data) -> tuple[float, Floats]:
    """Its value on all held-out rows, and for each of them on the other folds'."""
    rows, by_row = data.folds.held_out_rows, np.full(len(data.training_rows), np.nan)
    for is_own in outer_folds(rows, data):
        by_row[rows[is_own]] = statistic(rows[~is_own])
    return statistic(rows), by_row


def nested_weights(
    members: Floats, data: Data, allowed: Flags | None = None, costs: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Weights for the members' out-of-fold predictions; those that each fold gets from the other
    folds, among the members that it is `allowed`; and so an honest prediction for each row."""
    rows, objective = data.folds.held_out_rows, data.objective
    errors, shares = members[:, rows] - data.target[rows], row_weights(rows, data)
    if objective.power:
        # Near its least, a deviance is the squared error over the variance.
        means = np.median(members[:, rows], axis=0)
        shares = shares / np.maximum(means, 1e-3 * means.mean()) ** objective.power
    costs = np.zeros(len(members)) if costs is None else costs
    folds, predictions = list(outer_folds(rows, data)), np.full(members.shape[1], np.nan)
    nested = np.zeros((len(folds), len(members)))
    for index, is_own in enumerate(folds):
        some = slice(None) if allowed is None else allowed[index]
        others = errors[some][:, ~is_own], shares[~is_own]
        nested[index, some] = blend_weights(*others, objective, costs[some])
        predictions[rows[is_own]] = nested[index] @ members[:, rows[is_own]]
    return blend_weights(errors, shares, objective, costs), nested, predictions


def blend_weights(
    errors: Floats, shares: Floats, objective: Objective, costs: Floats | None = None
) -> Floats:
    """Weights that are not negative and add up to 1. An error is prediction minus truth.

    A member is left out unless it lowers the loss by the share that it `costs`.
    """
    errors = errors / (np.abs(errors).mean(axis=1).min() or 1)
    products = _shrunk_products(errors, shares)
    # A pinball loss is the squared error with each row reweighted by the ratio of the two.
    for _ in range(0 if objective.is_for_the_mean else _REWEIGHTINGS):
        blended = _least_squares_weights(products) @ errors
        blended += np.copysign(_ERROR_FLOOR, blended)
        ratios = objective.loss(0 * blended, blended) / np.square(blended)
        products = _shrunk_products(errors, shares * ratios)
    weights = _least_squares_weights(products)
    if costs is not None:
        weights = _pruned(weights, products, costs)
    weights[weights < min(_MIN_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())


def _shrunk_products(errors: Floats, shares: Floats) -> Floats:
    """The matrix whose quadratic form in the weights is the blend's penalised squared error."""
    errors = errors * np.sqrt(shares)
    products = errors @ errors.T + 1e-24 * np.eye(len(errors))
    best = products.diagonal().argmin()
    # A few huge errors make a long table no more informative than a short one.
    squares = np.square(errors[best]) / products[best, best]
    effective_rows = 3 / max(squares @ squares, 1e-12)
    products[np.diag_indices(len(errors))] *= 1 + min(_SHRINKAGE_ROWS / effective_rows, 0.5)
    return np.asarray(products)


def _least_squares_weights(products: Floats) -> Floats:
    sizes = np.sqrt(products.diagonal())
    factor = linalg.cholesky(products / sizes / sizes[:, None], lower=True)
    aim = linalg.solve_triangular(factor, sizes.min() / sizes, lower=True)
    weights = optimize.nnls(factor.T, aim)[0] / sizes
    return np.asarray(weights / weights.sum())


def _pruned(weights: Floats, products: Floats, costs: Floats) -> Floats:
    """Backward elimination, while the logarithm of the loss plus the members' costs falls."""

    def total(weights: Floats) -> float:
        return float(np.log(weights @ products @ weights) + costs[weights > 0].sum())

    def only(members: Ints) -> Floats:
        fewer = np.zeros(len(weights))
        fewer[members] = _least_squares_weights(products[np.ix_(members, members)])
        return fewer

    while len(kept := np.flatnonzero(weights)) > 1:
        best = min((only(kept[kept != each]) for each in kept), key=total)
        if total(best) >= total(weights):
            break
        weights = best
    return weights
