"""Forecasts from rolling origins, each by a model that was fitted on nothing after its origin."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import ROWS_AT_ONCE
from fitline.inference.forms import Forecaster
from fitline.inference.series.errors import Forecasts
from fitline.inference.series.history import History

# Origins are added until the backtests hold about this many forecasts, and folds are dropped
# where they would hold more than the second figure.
_ENOUGH_FORECASTS, _MAX_FORECASTS = 20_000, 3_000_000
_MAX_ORIGINS = 60
# The series that end latest may be a few strays, on which alone nothing should be judged.
_END_QUANTILE = 0.9


@dataclass(frozen=True, eq=False)
class Backtest:
    """A row for each forecast whose true value is in the history."""

    forecasts: Forecasts
    series: Ints
    origins: Ints
    """As periods."""
    folds: Ints
    truth: Floats
    naive_errors: Floats
    """Seasonal naive's mean absolute error before the fold, by which MASE divides. Or NaN."""


T = TypeVar("T", Forecasts, Backtest)


def choose_origins(history: History, horizon: int, folds: int) -> list[Ints]:
    """The periods that each fold forecasts from. It is fitted up to the first of them."""
    is_testable = history.lengths > horizon + 1
    lasts, lengths = history.lasts[is_testable], history.lengths[is_testable]
    end = int(np.quantile(lasts, _END_QUANTILE, method="higher"))
    starts = lasts - lengths + 1
    length = int(np.median(end + 1 - starts[(lasts >= end) & (starts <= end - horizon)]))
    # They go back far enough to meet every season, but leave most of the history to learn from.
    reach = min(max(folds * horizon, history.season + horizon, length // 5), int(0.4 * length))
    reach = max(reach, min(horizon + folds - 1, length // 2, length - 3), horizon)
    a_origin = horizon * len(history)
    count = np.clip(_ENOUGH_FORECASTS // a_origin, folds, max(folds, _MAX_ORIGINS))
    count = min(count, max(_MAX_FORECASTS // a_origin, 1))
    origins = np.unique(np.linspace(end - horizon, end - reach, count).round().astype(np.int64))
    return np.array_split(origins, min(folds, len(origins)))


def backtest_fold(model: Forecaster, origins: Ints, fold: int) -> Backtest:
    history, horizon = model.history, model.design.horizon
    queries, truth = history.observed_ahead(origins - history.firsts[:, None], horizon)
    starts = range(0, max(len(queries), 1), ROWS_AT_ONCE)
    blocks = [model.forecasts(queries[start : start + ROWS_AT_ONCE]) for start in starts]
    return Backtest(
        forecasts=joined(blocks),
        series=queries.series,
        origins=queries.origins + history.firsts[queries.series],
        folds=np.full(len(queries), fold),
        truth=truth,
        naive_errors=_naive_errors(history, int(origins[0]))[queries.series],
    )


def joined(parts: list[T]) -> T:
    def join(name: str) -> Any:
        each = [getattr(part, name) for part in parts]
        return joined(each) if isinstance(each[0], Forecasts) else np.concatenate(each)

    return type(parts[0])(*(join(field.name) for field in fields(parts[0])))


def _naive_errors(history: History, cutoff: int) -> Floats:
    cells, series = history.cells_of(np.arange(len(history)))
    season, periods = history.season, history.periods(series, cells)
    cells = cells[(periods <= cutoff) & (periods - season >= history.firsts[series])]
    changes = np.abs(history.values[cells] - history.values[cells - season])
    series, changes = series[cells][~np.isnan(changes)], changes[~np.isnan(changes)]
    totals, counts = (np.bincount(series, each, len(history)) for each in (changes, None))
    return np.where(totals > 0, totals / np.maximum(counts, 1), np.nan)
