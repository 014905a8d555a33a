"""The rows that are kept beside a forecast, from which it is explained and drawn."""

from dataclasses import replace

import numpy as np

from fitline.forecasting.backtest import Backtest
from fitline.forecasting.plan import ForecastPlan
from fitline.inference.compiled import Floats, Ints
from fitline.inference.reference_rows import ReferenceRows, Rows, max_reference_rows
from fitline.inference.series.pooled import PooledModels
from fitline.inference.series.predictor import ForecastPredictor
from fitline.learning.data.arrays import some_of
from fitline.learning.data.baseline import example_hashes
from fitline.learning.final.report import WORST_ROWS


def reference_rows(
    plan: ForecastPlan,
    predictor: ForecastPredictor,
    last_fold: PooledModels,
    backtest: Backtest,
    values: Floats,
) -> ReferenceRows:
    """A row's out-of-fold prediction is its forecast from the earliest origin that reached it."""
    history, limit = plan.history, max_reference_rows(len(plan.schema.names))
    cells, series = history.cells_of(np.arange(len(history)))
    times = plan.layout.grid.times(history.periods(series, cells))
    matrix = np.column_stack([times, plan.keys[series], history.known])
    matrix = matrix[:, np.argsort(predictor.order)]

    def rows_of(cells: Ints, predicted: Floats) -> Rows:
        own = np.ascontiguousarray(matrix[cells])
        return Rows(own, history.values[cells], predicted, plan.row_numbers[cells])

    forecasts = backtest.forecasts
    tested = history.offsets[backtest.series] + forecasts.origins + forecasts.steps
    scored, firsts = np.unique(tested, return_index=True)
    predicted = np.full(len(cells), np.nan)
    predicted[scored] = values[firsts]
    present = cells[~np.isnan(history.values)]
    sample = some_of(present, limit)
    worst = scored[np.argsort(-np.abs(history.values - predicted)[scored])[:WORST_ROWS]]

    origin = int(backtest.origins.max())
    held = some_of(np.flatnonzero(backtest.origins == origin), limit)
    kept, earlier = history.between(np.unique(backtest.series[held]), -np.inf, origin)
    model = replace(predictor.forecaster, pooled=last_fold).with_history(plan.keys[kept], earlier)
    return ReferenceRows(
        sample=rows_of(sample, predicted[sample]),
        worst=rows_of(worst, predicted[worst]),
        held_out=rows_of(tested[held], values[held]),
        fold_components=predictor.with_forecaster(model).components,
        training_hashes=example_hashes(matrix[present], history.values[present]),
    )
