"""Refusing times that have no regular step."""

import numpy as np

from fitline.errors import BadInput, quoted
from fitline.forecasting.steps import find_grid, is_off_grid, step_name
from fitline.inference.compiled import Floats, Ints
from fitline.inference.series.grid import TimeGrid
from fitline.inference.series.layout import SeriesLayout, cell_of

# Any dates are a whole number of days apart, so this share of the rows must be one step apart.
_MIN_SHARE_OF_SINGLE_STEPS = 0.35


def checked_grid(layout: SeriesLayout, rows: Floats, series: Ints, step: str | None) -> TimeGrid:
    """A `step` that is given takes any times, each in the period that holds it."""
    times, keys, _ = layout.split(rows)
    order = np.lexsort((times, series))
    differences = np.diff(times[order])[np.diff(series[order]) == 0]
    if not len(differences := differences[differences > 0]):
        raise BadInput(
            "too_little_history",
            f"forecast.time: no series has more than one {quoted(layout.time.name)}, such as "
            f"{layout.name(keys[0], times[0])}. Check forecast.series, or send more history.",
        )
    is_date = layout.time.type == "datetime"
    grid = find_grid(np.unique(times), differences, is_date, step)
    for row in np.flatnonzero(is_off_grid(grid, times))[:1] if step is None else ():
        way_out = "set forecast.step to put each in its period" if is_date else "number the periods"
        raise BadInput(
            "no_regular_step",
            f"forecast.time: {quoted(layout.time.name)} has no regular step. The commonest is "
            f"{quoted(step_name(grid))}, and {layout.name(keys[row], times[row])} is off it. "
            f"Correct such rows, add them up by period, or {way_out}.",
        )
    jumps = np.diff(grid.periods(times[order]))
    jumps[np.diff(series[order]) != 0] = 0
    if step is None and np.mean(jumps[jumps > 0] == 1) < _MIN_SHARE_OF_SINGLE_STEPS:
        before, after = order[jumps.argmax() :][:2]
        raise BadInput(
            "no_regular_step",
            f"forecast.time: {quoted(layout.time.name)} has no regular step. Most rows are not one "
            f"{quoted(step_name(grid))} apart: after {layout.name(keys[before], times[before])} "
            f"comes {cell_of(layout.time, times[after])}. Add the rows up by week or month, add "
            "those that mean 0, or set forecast.step to take the periods between as unknown.",
        )
    return grid
