"""A series' past as a row of features, on a scale that all series share."""

import math
from dataclasses import dataclass

import numpy as np

from fitline.inference.compiled import INDEXES, MATRIX, OUTPUT, Flags, Floats, Ints, compiled
from fitline.inference.series.history import History, Queries
from fitline.inference.series.windows import (
    mean,
    mean_change,
    seasonal_effect,
    seasonal_lag,
    seasonal_reliability,
    slope,
)

# Syntetos and Boylan call demand intermittent from 1.32 periods a sale, which is this many zeros.
INTERMITTENT_SHARE = 0.24
# In typical changes. A feature beyond this tells a regression no more.
_LIMIT = 15.0
_RECENT = 4

# The columns that describe the series, before those that are forecasts or changes of it.
CENTRE, SCALE, LEVEL, ROUGHNESS, ZEROS, AGE = range(6)
_DESCRIPTIONS, _PLAIN, _A_SEASON = 6, 11, 11
_A_KNOWN = 4


@dataclass(frozen=True, eq=False)
class Lags:
    """The value to forecast is `centres + scales * target`, for the target of a regression."""

    centres: Floats
    scales: Floats
    levels: Floats
    """The mean absolute size of recent values."""
    is_intermittent: Flags
    changes: Floats
    """Simple forecasts and growths, as such targets."""
    context: Floats
    """What says which of those to trust."""

    @property
    def roughness(self) -> Floats:
        return self.context[:, 0]


def lags_of(history: History, queries: Queries) -> Lags:
    seasons = np.array(history.seasons, np.int64)
    rows = np.zeros(
        (len(queries), _DESCRIPTIONS + len(seasons) + _PLAIN + _A_SEASON * len(seasons))
    )
    asked = queries.series, queries.origins, queries.steps
    _fill(history.running, history.offsets, seasons, *asked, rows)
    first_change = _DESCRIPTIONS + len(seasons)
    return Lags(
        centres=rows[:, CENTRE],
        scales=rows[:, SCALE],
        levels=rows[:, LEVEL],
        is_intermittent=rows[:, ZEROS] > INTERMITTENT_SHARE,
        changes=rows[:, first_change:],
        context=rows[:, ROUGHNESS:first_change],
    )


def known_changes(history: History, queries: Queries, columns: tuple[int, ...]) -> Floats:
    """How far each of these known columns is from its values in the lags."""
    rows = np.empty((len(queries), _A_KNOWN * len(columns)))
    if columns:
        asked = queries.series, queries.origins, queries.steps, queries.known
        seasons = np.array(history.seasons or (1,))
        _fill_known(history.known, history.offsets, seasons, np.array(columns), *asked, rows)
    return rows


@compiled(MATRIX, INDEXES, INDEXES, INDEXES, INDEXES, INDEXES, OUTPUT)
def _fill(
    running: Floats,
    offsets: Ints,
    seasons: Ints,
    series: Ints,
    origins: Ints,
    steps: Ints,
    rows: Floats,
) -> None:
    season = seasons[0] if len(seasons) else 1
    first_change, window = _DESCRIPTIONS + len(seasons), max(4 * season, 24)
    adjusted = np.empty((len(seasons), 2))
    scale = level = roughness = zeros = median = 0.0
    for row, own in enumerate(series):
        origin, step, start, out = origins[row], steps[row], offsets[own], rows[row]
        y, sums = running[0, start:], running[1, start:]
        is_positive, at = running[2, start + origin] > 0, origin + step

        if row and own == series[row - 1] and origin == origins[row - 1]:
            out[:first_change] = rows[row - 1, :first_change]
        else:
            recent = y[max(origin + 1 - max(window, min(8 * season, 56)), 0) : origin + 1]
            median, level, zeros = np.median(recent), np.abs(recent).mean(), (recent == 0).mean()
            scale = 0.8 * mean_change(y, origin, season, window)
            scale += 0.2 * mean_change(y, origin, season, origin)
            # A series that repeats itself exactly still has a shape to scale.
            scale = max(scale, 0.05 * mean_change(y, origin, 1, window))
            near, far = 0.0, 0.0
            for back in range(origin, max(origin - window, season), -1):
                change = y[back] - y[back - season]
                near += abs(change - y[back - 1] + y[back - 1 - season])
                far += abs(change)
            roughness = near / far if far else 1.0
            out[SCALE], out[LEVEL], out[ROUGHNESS] = scale, level, min(roughness, 2.0)
            out[ZEROS], out[AGE] = zeros, min(origin / window, 1.0)
            for index, each in enumerate(seasons):
                share = seasonal_reliability(y, origin, each, seasons[index - 1] if index else 1)
                out[_DESCRIPTIONS + index], adjusted[index] = share, 0.0
                count = min(_RECENT, origin + 1)
                for back in range(origin + 1 - count, origin + 1):
                    effect = seasonal_effect(y, sums, back, origin, each, is_positive)
                    adjusted[index, 0] = y[back] - share * effect
                    adjusted[index, 1] += adjusted[index, 0] / count

        centre, shift, column = y[origin], 0.0, first_change + _PLAIN
        for index, each in enumerate(seasons):
            effect = seasonal_effect(y, sums, at, origin, each, is_positive)
            usual = out[_DESCRIPTIONS + index] * effect
            if index == 0:
                centre, shift = adjusted[0].mean() + usual, usual
            if zeros > INTERMITTENT_SHARE:
                centre = median
            if origin + 1 >= each:
                lag = seasonal_lag(at, origin, each)
                back = min(at - lag, origin // each * each)
                half = min(max(each // 2, 2), origin - back + 1)
                total, count = 0.0, 0
                for past in range(lag, max(lag - _RECENT * each, -1), -each):
                    total += y[past]
                    count += 1
                near = seasonal_effect(y, sums, at - 1, origin, each, is_positive)
                near += seasonal_effect(y, sums, at + 1, origin, each, is_positive)
                growth = slope(sums, origin, each, each) * step
                moved = mean(sums, origin, half) - mean(sums, origin - back, half)
                out[column] = adjusted[index, 0] + usual - centre
                out[column + 1] = adjusted[index, 1] + usual - centre
                out[column + 2] = mean(sums, origin, each) + usual - centre
                out[column + 3] = y[lag] - centre
                out[column + 4] = y[lag] + y[origin] - y[origin - back] - centre
                out[column + 5] = y[lag] + moved - centre
                out[column + 6] = y[lag - each if lag >= each else lag] - centre
                out[column + 7] = total / count - centre
                out[column + 8] = effect
                out[column + 9] = near / 2 - effect
                out[column + 10] = growth
            column += _A_SEASON
        if zeros > INTERMITTENT_SHARE:
            centre = median

        base, column = max(season, 2), first_change
        out[column] = y[origin] - centre
        out[column + 1] = y[max(origin - 1, 0)] - centre
        out[column + 2] = mean(sums, origin, _RECENT) - centre
        out[column + 3] = mean(sums, origin, 2 * base) + shift - centre
        out[column + 4] = mean(sums, origin, 4 * base) + shift - centre
        out[column + 5] = mean(sums, origin, 12 * base) + shift - centre
        out[column + 6] = median + shift - centre
        out[column + 7] = slope(sums, origin, season, max(season // 4, 1)) * step
        out[column + 8] = slope(sums, origin, season, 3 * season) * step
        out[column + 9] = slope(sums, origin, season, 10 * season) * step
        out[column + 10] = 0.01 * centre * math.sqrt(step)
        for column in range(first_change, len(out)):
            out[column] = min(max(out[column] / scale, -_LIMIT), _LIMIT) if scale else 0.0
        out[CENTRE] = centre


@compiled(MATRIX, INDEXES, INDEXES, INDEXES, INDEXES, INDEXES, INDEXES, MATRIX, OUTPUT)
def _fill_known(
    known: Floats,
    offsets: Ints,
    seasons: Ints,
    columns: Ints,
    series: Ints,
    origins: Ints,
    steps: Ints,
    wanted: Floats,
    rows: Floats,
) -> None:
    season, longest = seasons[0], seasons[-1]
    for row, own in enumerate(series):
        origin, at = origins[row], origins[row] + steps[row]
        for index, column in enumerate(columns):
            x = known[offsets[own] : offsets[own] + origin + 1, column]
            recent = x[-max(2 * season, 8) :]
            lag, far_lag = seasonal_lag(at, origin, season), seasonal_lag(at, origin, longest)
            usual = x[lag::-season][:_RECENT].mean() if lag >= 0 else recent.mean()
            before = x[-1], recent.mean(), usual, x[far_lag] if far_lag >= 0 else usual
            # A price counts by its relative change, and a switch as it is.
            unit = recent.mean() if recent.min() > 0 else 1.0
            for place, value in enumerate(before):
                rows[row, _A_KNOWN * index + place] = (wanted[row, column] - value) / unit
