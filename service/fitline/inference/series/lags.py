"""A series' past as a row of features, on a scale that all series share."""

from dataclasses import dataclass

import numpy as np

from fitline.inference.compiled import INDEXES, MATRIX, WHOLE, Flags, Floats, Ints, compiled
from fitline.inference.series.history import FILLED, LOWS, SUMS, VALUES, History, Queries
from fitline.inference.series.windows import (
    mean,
    mean_change,
    seasonal_effect,
    seasonal_lag,
    seasonal_reliability,
    slope,
)

# Syntetos and Boylan call demand intermittent from 1.32 periods a sale, which is this many zeros.
_INTERMITTENT_SHARE = 0.24
# In typical changes. A feature beyond this tells a regression no more.
_LIMIT = 15.0
_RECENT = 4
# Their median is not moved by a holiday or a promotion in one or two of them.
_MEDIAN_LAGS = 5
_DAYS_A_WEEK = 7
_ARGUMENTS = MATRIX, INDEXES, INDEXES, INDEXES, INDEXES, WHOLE


@dataclass(frozen=True, eq=False)
class Lags:
    """The value to forecast is `centres + scales * target`, for the target of a regression."""

    centres: Floats
    scales: Floats
    """A typical change over a season, as MASE has it. It is 0 for a constant series."""
    levels: Floats
    """The mean absolute size of recent values."""
    is_intermittent: Flags
    changes: Floats
    """Simple forecasts and growths, as such targets."""
    roughness: Floats
    """Near 0 where the series wanders smoothly, and over 1 where it is noise about a level."""
    context: Floats
    """What else says which of the changes to trust."""
    seasonal_medians: Floats
    """Of the last few values at this point of the season, which for hours is the week."""


def lags_of(history: History, queries: Queries) -> Lags:
    arrays = history.running, history.offsets, queries.series, queries.origins, queries.steps
    described = _describe(*arrays, history.season)
    median, level, scale, roughness, zeros, _ = described.T
    latest, means, growths = _plain(*arrays, history.season)
    centre, forecasts, changes, context = latest[:, 0], [latest], [growths], [described[:, 3:]]
    means, medians = np.column_stack([means, median]), median
    for season, inner in zip(history.seasons, (1, *history.seasons), strict=False):
        own, effects, reliability = _seasonal(*arrays, season, inner)
        forecasts, changes = [*forecasts, own], [*changes, effects]
        context.append(reliability[:, None])
        if inner == 1:
            centre = np.where(np.isnan(own[:, 0]), centre, (own[:, 0] + own[:, 1]) / 2)
            medians = np.where(np.isnan(own[:, -1]), medians, own[:, -1])
            means += (reliability * effects[:, 0])[:, None]
        elif season <= _DAYS_A_WEEK * inner:
            # Further ahead, the last few hours say less than the usual week does.
            medians = np.where(queries.origins >= _MEDIAN_LAGS * season, own[:, -1], medians)
            centre = medians + (centre - medians) / (1 + queries.steps / inner)
    is_intermittent = zeros > _INTERMITTENT_SHARE
    centre = np.where(is_intermittent, median, centre)
    # One per cent of the level, by which growth in proportion can be learnt.
    changes.append((0.01 * centre * np.sqrt(queries.steps))[:, None])
    scaled = np.hstack([np.hstack([*forecasts, means]) - centre[:, None], *changes])
    scaled /= np.where(scale > 0, scale, np.inf)[:, None]
    scaled = np.where(np.isnan(scaled), 0, np.minimum(np.maximum(scaled, -_LIMIT), _LIMIT))
    return Lags(
        centre, scale, level, is_intermittent, scaled, roughness, np.hstack(context), medians
    )


@compiled(*_ARGUMENTS)
def _describe(
    running: Floats, offsets: Ints, series: Ints, origins: Ints, steps: Ints, season: int
) -> Floats:
    """Recent values' median, size, typical change, roughness and zeros; and the series' age."""
    rows, window = np.empty((len(series), 6)), max(4 * season, 24)
    for row, own in enumerate(series):
        origin, y = origins[row], running[FILLED, offsets[own] :]
        if row and own == series[row - 1] and origin == origins[row - 1]:
            rows[row] = rows[row - 1]
            continue
        values = running[VALUES, offsets[own] :]
        scale = 0.8 * mean_change(y, values, origin, season, window)
        scale += 0.2 * mean_change(y, values, origin, season, origin)
        # A series that repeats itself exactly still has a shape to scale.
        scale = max(scale, 0.05 * mean_change(y, values, origin, 1, window))
        turns = changes = 0.0
        for at in range(origin, max(origin - window, season), -1):
            change = y[at] - y[at - season]
            turns += abs(change - y[at - 1] + y[at - 1 - season])
            changes += abs(change)
        # Weekly counts need more than four seasons for a steady median.
        recent = y[max(origin + 1 - max(window, min(8 * season, 56)), 0) : origin + 1]
        rows[row] = (
            np.median(recent),
            np.abs(recent).mean(),
            scale,
            min(turns / changes, 2.0) if changes else 1.0,
            (recent == 0).mean(),
            min(origin / window, 1.0),
        )
    return rows


@compiled(*_ARGUMENTS)
def _plain(
    running: Floats, offsets: Ints, series: Ints, origins: Ints, steps: Ints, season: int
) -> tuple[Floats, Floats, Floats]:
    """The latest values; means over whole seasons; and the growth to come at three slopes."""
    latest, means, growths = np.empty((3, len(series), 3))
    for row, own in enumerate(series):
        y, sums = running[FILLED, offsets[own] :], running[SUMS, offsets[own] :]
        origin = origins[row]
        latest[row] = y[origin], y[max(origin - 1, 0)], mean(sums, origin, _RECENT)
        for column, seasons in enumerate((2, 4, 12)):
            means[row, column] = mean(sums, origin, seasons * max(season, 2))
        for column, span in enumerate((max(season // 4, 1), 3 * season, 10 * season)):
            growths[row, column] = slope(sums, origin, season, span) * steps[row]
    return latest, means, growths


@compiled(*_ARGUMENTS, WHOLE)
def _seasonal(
    running: Floats,
    offsets: Ints,
    series: Ints,
    origins: Ints,
    steps: Ints,
    season: int,
    inner: int,
) -> tuple[Floats, Floats, Floats]:
    """Forecasts by this season, or NaN with less than one; its effects; and their reliability."""
    forecasts, effects = np.full((len(series), 9), np.nan), np.zeros((len(series), 3))
    shares = np.zeros(len(series))
    share = last = recent = 0.0
    for row, own in enumerate(series):
        origin = origins[row]
        if origin + 1 < season:
            continue
        y, sums = running[FILLED, offsets[own] :], running[SUMS, offsets[own] :]
        is_positive, at = running[LOWS, offsets[own] + origin] > 0, origin + steps[row]
        if not row or own != series[row - 1] or origin != origins[row - 1]:
            # The seasonally adjusted last value, and the mean of the last few.
            share = seasonal_reliability(y, origin, season, inner)
            recent, count = 0.0, min(_RECENT, origin + 1)
            for past in range(origin + 1 - count, origin + 1):
                effect = seasonal_effect(y, sums, past, origin, season, is_positive)
                last = y[past] - share * effect
                recent += last / count

        effect = seasonal_effect(y, sums, at, origin, season, is_positive)
        usual, lag = share * effect, seasonal_lag(at, origin, season)
        back = min(at - lag, origin // season * season)
        half = min(max(season // 2, 2), origin - back + 1)
        forecasts[row] = (
            last + usual,
            recent + usual,
            mean(sums, origin, season) + usual,
            y[lag],
            y[lag] + y[origin] - y[origin - back],
            y[lag] + mean(sums, origin, half) - mean(sums, origin - back, half),
            y[lag - season if lag >= season else lag],
            y[lag::-season][:_RECENT].mean(),
            np.median(y[lag::-season][:_MEDIAN_LAGS]),
        )
        # The neighbours' effects allow for a holiday that moves.
        before = seasonal_effect(y, sums, at - 1, origin, season, is_positive)
        after = seasonal_effect(y, sums, at + 1, origin, season, is_positive)
        growth = slope(sums, origin, season, season) * steps[row]
        shares[row], effects[row] = share, (effect, (before + after) / 2 - effect, growth)
    return forecasts, effects, shares
