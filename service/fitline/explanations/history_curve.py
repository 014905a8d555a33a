"""A forecast's learning curve. Would more history help? Refit it on longer and longer ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput
from fitline.explanations.learning_curve import STEPS, CurvePoint, LearningCurve
from fitline.forecasting.pooled import FOLD_ROWS, PooledFitter
from fitline.inference.compiled import Ints
from fitline.inference.forms import Forecaster
from fitline.inference.series.predictor import ForecastPredictor
from fitline.learning.data.arrays import some_of
from fitline.learning.objectives import Objective

_MAX_SERIES, _MAX_SCORED = 2000, 50_000
_MIN_PERIODS = 3


def history_curve(
    predictor: ForecastPredictor, objective: Objective, seed: int
) -> Iterator[tuple[int, int] | LearningCurve]:
    """Each fit ends at the latest backtest's origin, and is scored on the horizon after it.

    Its training error is on the horizon before that origin.
    """
    assert predictor.backtest is not None
    model, origin, horizon = predictor.forecaster, predictor.backtest.origin, predictor.horizon
    tested = np.flatnonzero(~np.isnan(predictor.backtest.forecasts).all(axis=1))
    series = some_of(tested, min(_MAX_SERIES, 1 + _MAX_SCORED // horizon), seed)
    longest = origin + 1 - int(model.history.firsts[series].min())
    shortest = min(max(longest / 10, horizon + _MIN_PERIODS), longest)
    lengths = np.unique(np.geomspace(shortest, longest, STEPS).round().astype(int)).tolist()
    points = []
    for done, length in enumerate(lengths, 1):
        kept, history = model.history.between(series, origin + 1 - length, origin + horizon)
        fitter = PooledFitter(history, model.design, model.layout.known, objective, seed)
        fitted = model.with_history(model.keys[kept], history, origin)
        fitted = replace(fitted, pooled=fitter.fit(origin, FOLD_ROWS))
        earlier = np.maximum(origin - horizon - history.firsts, 0)
        train, held_out = (_rmse(fitted, each) for each in (earlier, origin - history.firsts))
        rows = int(np.maximum(origin + 1 - history.firsts, 0).sum())
        points += (
            [CurvePoint(rows=rows, train=train, held_out=held_out)] if train and held_out else []
        )
        yield done, len(lengths)
    if not points:
        detail = "The history is too short to refit the forecast on a part of it. Train on more."
        raise BadInput("too_few_rows", detail)
    yield LearningCurve(regressor="auto", points=points)


def _rmse(model: Forecaster, origins: Ints) -> list[float]:
    """Over a horizon from each series' origin. Empty where it holds no value."""
    queries, truth = model.history.observed_ahead(origins[:, None], model.design.horizon)
    errors = model.forecasts(queries).blended(model.weights) - truth
    return [float(np.sqrt(np.mean(errors**2)))] if len(errors) else []
