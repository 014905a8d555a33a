"""Signs that a model is less good than one of its scores suggests."""

from collections.abc import Iterator

import numpy as np

from fitline.errors import Notice, listed
from fitline.inference.compiled import Floats, Ints
from fitline.inference.warps import TargetScale
from fitline.learning.data import Data
from fitline.learning.metrics import ABSOLUTE_METRICS
from fitline.learning.regressors import REGRESSORS
from fitline.learning.results import Metrics, Scores

_FEWEST_ROWS_FOR_OUTLIERS = 10
# In median errors. It is six standard deviations of normal ones.
_FAR = 9
_RULING_SHARE = 2 / 3


def doubts(
    regressor: str, metrics: Metrics, predictions: Floats, scale: TargetScale, data: Data
) -> Iterator[Notice]:
    """`predictions` are out of fold. Outliers are judged on the `scale` that was fitted."""
    train, cv, forward = metrics.train, metrics.cv, metrics.forward
    if regressor == "mean" or train is None or cv is None or cv.r2 is None or cv.rmse is None:
        return
    if cv.r2 <= 0.01:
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
    # A row that is far off only when it is held out is an extrapolation, and no outlier.
    if has_far_errors(train) and cv.rmse > rounding:
        yield from _outliers(regressor, predictions, scale, data)


def has_far_errors(scores: Scores, far: float = _FAR) -> bool:
    is_judged = scores.rows >= _FEWEST_ROWS_FOR_OUTLIERS
    return is_judged and (scores.max_error or 0) > far * (scores.median_ae or 0)


def _outliers(
    regressor: str, predictions: Floats, scale: TargetScale, data: Data
) -> Iterator[Notice]:
    family, request = REGRESSORS[regressor].family, data.request
    if family == "linear":
        advice = "They pull the fit towards them. If they are mistakes, mend them or use ransac."
    elif family == "robust" and (request.is_auto or request.metric not in ABSOLUTE_METRICS):
        advice = "The fit is not drawn to them, so judge and rank it by the metric mae."
    else:
        return
    errors = scale.apply(data.target[data.training_rows]) - scale.apply(predictions)
    rows, share = _far_rows(errors, data)
    if share >= _RULING_SHARE:
        numbers = listed(data.row_numbers[rows].tolist())
        subject = f"Row {numbers} makes" if len(rows) == 1 else f"Rows {numbers} make"
        detail = f"{subject} {share:.0%} of the squared error, far from the others. {advice}"
        yield Notice(code="outliers", detail=detail, column=request.target)


def _far_rows(errors: Floats, data: Data) -> tuple[Ints, float]:
    """The rows with far larger errors than most, and their share of the squared error."""
    rows = data.folds.held_out_rows
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    squares = weights * np.square(errors[rows])
    is_far = squares > _FAR**2 * np.median(squares[weights > 0])
    return rows[is_far], float(squares[is_far].sum() / squares.sum())
