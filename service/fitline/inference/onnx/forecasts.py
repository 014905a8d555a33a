"""A forecaster as ONNX. All that its history decides is a table by series and period."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from fitline.errors import BadInput
from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import ROWS_AT_ONCE, Component
from fitline.inference.forms import Forecaster
from fitline.inference.onnx.graph import Tensor
from fitline.inference.series.grid import SECONDS_A_DAY, ticks
from fitline.inference.series.lags import lags_of
from fitline.inference.series.layout import MISSING_KEY

# The table reaches this many horizons to either side of the history. Other dates give NaN.
HORIZONS = 10
_MAX_NUMBERS = 50_000_000

Apply = Callable[[Component, Tensor], Tensor]


def forecast(model: Forecaster, x: Tensor, apply: Apply) -> Tensor:
    """`apply` makes the operators of a pooled regression."""
    history, layout, reach = model.history, model.layout, HORIZONS * model.design.horizon
    periods = np.arange(history.firsts.min() - reach, history.lasts.max() + reach + 1)
    pooled = [each for each in (model.pooled.linear, model.pooled.trees) if each and layout.known]
    if len(periods) * len(history) * (1 + sum(len(c.encoder.steps) for c in pooled)) > _MAX_NUMBERS:
        detail = "This forecast has too many series and periods for ONNX. Use format=joblib."
        raise BadInput("cannot_export", detail)
    times, keys = layout.grid.times(periods), np.nan_to_num(model.keys, nan=MISSING_KEY)
    rows = np.zeros((len(periods) * len(keys), len(layout.schema.names)))
    rows[:, 0], rows[:, 1 : 1 + keys.shape[1]] = (
        np.tile(times, len(keys)),
        keys.repeat(len(times), 0),
    )
    period = _period(model, periods, x.columns([0]))
    cell = _whole(_series(model, keys, x) * len(periods) + period.op("IsNaN").choose(0, period))

    def look_up(table: Floats) -> Tensor:
        return x.graph.op("GatherND", table.reshape(len(rows), -1), cell)

    if pooled:
        return _with_known(model, rows, x, look_up, apply) + period * 0
    blocks = np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE)
    return look_up(np.concatenate(list(map(model.predict, blocks)))) + period * 0


def _with_known(
    model: Forecaster, rows: Floats, x: Tensor, look_up: Callable[[Floats], Tensor], apply: Apply
) -> Tensor:
    """Each column that the regressions read is a parabola in at most one known column."""
    (queries, _, shifts), width = model.nearer(model.queries(rows)), len(model.layout.known)
    lags, forecasts = lags_of(model.history, queries), model.forecasts(queries)
    known = [x.columns([rows.shape[1] - width + index]) for index in range(width)]

    def matrices(values: Floats) -> tuple[Floats, Floats]:
        asked = replace(queries, known=np.tile(values, (len(queries), 1)))
        return model.design.matrices(model.history, asked, lags)

    # A power of two as the distance between the points keeps a category's number exact.
    sizes = 2 ** np.ceil(np.log2(np.abs(model.history.known).max(axis=0) + 1e-12))
    bases = matrices(np.zeros(width))
    inputs = list(map(look_up, bases))
    for column, move in zip(known, np.diag(sizes), strict=True):
        moved = column / move.sum()
        for index, (up, down) in enumerate(zip(matrices(move), matrices(-move), strict=True)):
            if len(changed := np.flatnonzero((up != down).any(axis=0))):
                slope, bend = (up - down) / 2, (up + down) / 2 - bases[index]
                terms = (look_up(bend[:, changed]) * moved + look_up(slope[:, changed])) * moved
                inputs[index] += terms @ np.eye(up.shape[1])[changed]

    weights = model.weights[lags.is_intermittent.astype(np.int64)]
    is_forward = ~model.is_backcast(*model.indices(rows))
    own = (forecasts.members * weights)[:, :-2].sum(axis=1) + weights[:, -2:].sum(1) * lags.centres
    total = look_up(np.where(is_forward, own + shifts, model.predict(rows)))
    shares = weights[:, -2] * ~lags.is_intermittent, weights[:, -1]
    pooled = model.pooled.linear, model.pooled.trees
    for component, matrix, share in zip(pooled, inputs, shares, strict=True):
        if component is not None:
            total += apply(component, matrix) * look_up(share * lags.scales * is_forward)
    return total.at_least(look_up(forecasts.floors))


def _period(model: Forecaster, periods: Ints, time: Tensor) -> Tensor:
    """Its index among these periods, or NaN, by a table of each day or step that they span."""
    grid = model.layout.grid
    first, end = grid.times(np.array([periods[0], periods[-1] + 1]))
    if grid.unit == "month":
        step, times = time.op("Floor") - first, np.arange(first, end)
    else:
        a_unit = SECONDS_A_DAY if grid.unit == "second" else 1
        start, stop = ticks(np.array([first, end]), grid.unit)
        step = (((time * a_unit).op("Round") - float(start)) / grid.size).op("Floor")
        times = np.arange(start, stop, grid.size) / a_unit
    indices = (grid.periods(times) - periods[0]).astype(np.float64)
    table = np.concatenate([[np.nan], np.where(indices < len(periods), indices, np.nan), [np.nan]])
    return time.graph.op("Gather", table, _whole((step + 1).at_least(0).at_most(len(table) - 1)))


def _series(model: Forecaster, keys: Floats, x: Tensor) -> Tensor:
    """A series that matches every key scores 1, and the one that stands in for others a half."""
    matches: Tensor = x.columns([0]) * 0 + np.ones(len(keys), np.float64)
    for index, column in enumerate(keys.T):
        matches = x.columns([1 + index]).op("Equal", column).choose(matches, 0)
    scores: Tensor = matches + 0.5 * (np.arange(len(keys)) == model.middle_series)
    return scores.op("ArgMax", axis=1).op("Cast", to=TensorProto.DOUBLE)


def _whole(values: Tensor) -> Tensor:
    return values.op("Cast", to=TensorProto.INT64)
