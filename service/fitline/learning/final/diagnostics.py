"""Signs that a model is less good than one of its scores suggests."""

from collections.abc import Iterator

import numpy as np

from fitline.errors import Notice, listed, quoted
from fitline.inference.compiled import Floats, Ints
from fitline.inference.transforms import TargetTransform
from fitline.learning.data.arrays import Data
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import ABSOLUTE_METRICS
from fitline.learning.results import Metrics, Scores

_MIN_ROWS_FOR_OUTLIERS = 10
# In median errors. It is six standard deviations of normal ones.
_OUTLYING = 9
_RULING_SHARE = 2 / 3
_MISSED_SHARE = 0.05
# Kelly's skewness, from the first and ninth deciles. It is 0.57 for a standard log-normal.
_LONG_TAIL_LEAN = 0.2


def diagnose(
    regressor: str, metrics: Metrics, predictions: Floats, scale: TargetTransform, data: Data
) -> Iterator[Notice]:
    """`predictions` are out of fold. Outliers are judged on the `scale` that was fitted."""
    train, cv, forward = metrics.train, metrics.cv, metrics.forward
    is_asked_for_the_mean = regressor == data.request.regressor == "mean"
    if is_asked_for_the_mean or train is None or cv is None or cv.r2 is None or cv.rmse is None:
        return
    if data.request.objective not in (None, "squared_error"):
        yield from _by_the_objective(metrics, predictions, data)
        return
    if cv.r2 <= 0.01 or regressor == "mean":
        yield Notice(
            code="no_better_than_mean",
            detail="The model predicts no better than the target's mean: "
            f"its cross-validated R² is {cv.r2:.3g}.",
        )
    if train.r2 is not None and train.r2 - cv.r2 > 0.3 and cv.rmse > 2 * (train.rmse or 0):
        yield Notice(
            code="overfitting",
            detail=f"The model overfits: R² is {train.r2:.3g} on its training rows and {cv.r2:.3g} "
            "on held-out ones. Expect the second. A simpler model or more rows may do better.",
        )
    rounding = 1e-9 * float(np.abs(data.target).max())
    if forward is not None and (forward.rmse or 0) > 2 * cv.rmse + rounding:
        yield Notice(
            code="worse_forward",
            detail=f"On later dates than it was fitted on, the model's RMSE is {forward.rmse:.4g}, "
            f"against {cv.rmse:.4g} in cross-validation. For a forecast, expect the first.",
        )
    if (new := metrics.new_groups) and (new.rmse or 0) > 2 * cv.rmse + rounding:
        yield Notice(
            code="worse_on_new_groups",
            detail=f"For a {quoted(new.column)} that it has not seen, the model's RMSE is "
            f"{new.rmse:.4g}, against {cv.rmse:.4g} for one that it has. Intervals allow for this.",
            column=new.column,
        )
    if (share := missed_share(metrics, data)) is not None:
        yield Notice(
            code="misses_total",
            detail=f"The predictions add up to {1 + share:.0%} of the true total. A robust fit, a "
            "transformed target or the metric mae aims at the typical row. For totals, use none.",
            column=data.request.target,
        )
    # A row that is far off only when it is held out is an extrapolation, and no outlier.
    if has_outliers(train) and cv.rmse > rounding:
        yield from _outliers(regressor, predictions, scale, data)


def _by_the_objective(metrics: Metrics, predictions: Floats, data: Data) -> Iterator[Notice]:
    """R² and outliers say little of a fit that aims at a quantile, or at rare events."""
    rows, objective = data.folds.held_out_rows, data.objective
    target, weights = data.target[rows], data.weights_of(rows)
    sizes = np.ones(len(rows)) if data.exposure is None else data.matrix[rows, data.exposure]
    if objective.quantile is None:
        level = np.average(target, weights=weights) / np.average(sizes, weights=weights)
    else:
        level = np.quantile(target, objective.quantile, weights=weights, method="inverted_cdf")
    own, constant = (
        np.average(objective.loss(target, each), weights=weights)
        for each in (predictions[rows], level * sizes)
    )
    if own >= constant:
        yield Notice(
            code="no_better_than_mean",
            detail="The model predicts no better than one figure for all rows: its "
            f"cross-validated {objective.name} loss is {own:.4g}, against {constant:.4g}.",
        )


def has_outliers(scores: Scores, threshold: float = _OUTLYING) -> bool:
    is_judged = scores.rows >= _MIN_ROWS_FOR_OUTLIERS
    return is_judged and (scores.max_error or 0) > threshold * (scores.median_ae or 0)


def missed_share(metrics: Metrics, data: Data) -> float | None:
    """The bias as a share of the target's mean, where that is large and beyond chance."""
    cv, train, rows = metrics.cv, metrics.train, data.folds.held_out_rows
    # A total means little where values of both signs cancel.
    if not (cv and train and cv.bias and cv.rmse) or data.target.min() < 0 < data.target.max():
        return None
    # One period or group may lean by itself, which is no fault of the fit.
    bias = cv.bias if data.folds.is_shuffled else min(cv.bias, train.bias or 0, key=abs)
    mean = float(np.average(data.target[rows], weights=data.weights_of(rows)))
    is_large = abs(bias) > max(_MISSED_SHARE * abs(mean), 2 * cv.rmse / len(rows) ** 0.5)
    return cv.bias / mean if is_large and mean else None


def has_long_tail(errors: Floats, data: Data) -> bool:
    """Whether the outliers continue a skew that the others have too. Mistakes stand apart."""
    rows = data.folds.held_out_rows
    near = np.setdiff1d(rows, _outlying_rows(errors, data)[0])
    low, middle, high = np.quantile(errors[near], [0.1, 0.5, 0.9])
    lean = max(_LONG_TAIL_LEAN, 2.5 / len(near) ** 0.5) * (high - low)
    return bool(np.mean(data.target[rows] == 0) > 0.5 or abs(high + low - 2 * middle) > lean)


def _outliers(
    regressor: str, predictions: Floats, scale: TargetTransform, data: Data
) -> Iterator[Notice]:
    family, request = REGRESSORS[regressor].family, data.request
    if family == "linear":
        advice = "They pull the fit towards them. If they are mistakes, mend them or use ransac."
    elif family == "robust" and (request.is_auto or request.metric not in ABSOLUTE_METRICS):
        advice = "The fit is not drawn to them, so judge and rank it by the metric mae."
    else:
        return
    errors = scale.apply(data.target[data.training_rows]) - scale.apply(predictions)
    rows, share = _outlying_rows(errors, data)
    if share >= _RULING_SHARE:
        if has_long_tail(errors, data):
            advice = "They are the target's long tail and count towards its total, so keep them."
        numbers = listed(data.row_numbers[rows].tolist())
        subject = f"Row {numbers} makes" if len(rows) == 1 else f"Rows {numbers} make"
        detail = f"{subject} {share:.0%} of the squared error, far from the others. {advice}"
        yield Notice(code="outliers", detail=detail, column=request.target)


def _outlying_rows(errors: Floats, data: Data) -> tuple[Ints, float]:
    """The rows with far larger errors than most, and their share of the squared error."""
    rows = data.folds.held_out_rows
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    squares = weights * np.square(errors[rows])
    is_outlier = squares > _OUTLYING**2 * np.median(squares[weights > 0])
    return rows[is_outlier], float(squares[is_outlier].sum() / squares.sum())
