"""The errors of a backtest: in all, by fold, by step and by series."""

import numpy as np

from fitline.forecasting.backtest import Backtest
from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms.forecaster import MEMBERS
from fitline.inference.series.predictor import BacktestRecord
from fitline.learning.request import Metric
from fitline.learning.results import BacktestScores, Candidate, Metrics, StepScores, finite
from fitline.learning.selection.metrics import Scorer, loss_of

_NAMES = ("rows", "mae", "rmse", "mase", "bias")


def fold_metrics(backtest: Backtest, values: Floats) -> Metrics:
    """As a regression's cross-validation reports them."""
    folds = (backtest.folds == fold for fold in np.unique(backtest.folds))
    by_fold = [Scorer(backtest.truth[rows])(values[rows]) for rows in folds]
    return Metrics(cv=Scorer(backtest.truth)(values), folds=by_fold)


def candidates(backtest: Backtest, blend: Metrics, metric: Metric) -> list[Candidate]:
    """The blend and each member, for the job's list and its comparison."""
    members = np.maximum(backtest.forecasts.members.T, backtest.forecasts.floors)
    scored = {"auto": Metrics(cv=blend.cv, folds=blend.folds)}
    scored |= {
        name: fold_metrics(backtest, own) for name, own in zip(MEMBERS, members, strict=True)
    }
    return [
        Candidate(key=name, regressor=name, params={}, metrics=own, loss=loss_of(own, metric))
        for name, own in scored.items()
    ]


def backtest_scores(backtest: Backtest, values: Floats, horizon: int) -> BacktestScores:
    def named(figures: Floats) -> dict[str, float | None]:
        return dict(zip(_NAMES, map(finite, figures), strict=True))

    steps = _grouped(backtest, values, backtest.forecasts.steps - 1, horizon)
    (overall,) = _grouped(backtest, values, np.zeros(len(values), np.int64), 1)
    by_step = [
        StepScores.model_validate({"step": step, **named(figures)})
        for step, figures in enumerate(steps, 1)
    ]
    origins = len(np.unique(backtest.origins))
    return BacktestScores.model_validate({**named(overall), "origins": origins, "by_step": by_step})


def backtest_record(
    backtest: Backtest, values: Floats, series: int, horizon: int
) -> BacktestRecord:
    own, naive = (
        _grouped(backtest, each, backtest.series, series)
        for each in (values, backtest.forecasts.members[:, 0])
    )
    origin, latest = int(backtest.origins.max()), np.full((series, horizon), np.nan)
    rows = backtest.origins == origin
    latest[backtest.series[rows], backtest.forecasts.steps[rows] - 1] = values[rows]
    return BacktestRecord(np.column_stack([own, naive[:, _NAMES.index("mae")]]), origin, latest)


@np.errstate(invalid="ignore")
def _grouped(backtest: Backtest, values: Floats, groups: Ints, count: int) -> Floats:
    """A row for each group, and a column for each of `_NAMES`."""

    def mean(figures: Floats) -> Floats:
        rows = ~np.isnan(figures)
        totals, counts = (np.bincount(groups[rows], each, count) for each in (figures[rows], None))
        return totals / counts

    errors = values - backtest.truth
    sizes, rows = np.abs(errors), np.bincount(groups, minlength=count)
    scaled = mean(sizes / backtest.naive_errors)
    return np.column_stack([rows, mean(sizes), np.sqrt(mean(errors**2)), scaled, mean(errors)])
