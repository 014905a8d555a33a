"""The forecasts that a series makes of itself: seasonal naive, damped smoothing and Theta.

The last two smooth the seasonally adjusted series, as the M4 competition's benchmarks do.
"""

import math
from itertools import product

import numpy as np

from fitline.inference.compiled import INDEXES, MATRIX, VECTOR, WHOLE, Floats, Ints, compiled
from fitline.inference.serialization import stored
from fitline.inference.series.history import FILLED, LOWS, SUMS, History, Queries
from fitline.inference.series.windows import (
    mean,
    seasonal_effect,
    seasonal_lag,
    seasonal_reliability,
)

METHODS = ("seasonal_naive", "exponential_smoothing", "theta")

_ALPHAS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
_TRENDS = ((0.0, 0.0), *product((0.02, 0.1, 0.3), (0.85, 0.93, 0.98)))
# Rows of alpha, beta and phi, with a column for each candidate. Those with no trend come first.
CANDIDATES = np.array([(a, a * share, phi) for share, phi in _TRENDS for a in _ALPHAS]).T.copy()
_UNTRENDED = len(_ALPHAS)
# Akaike's penalty for a trend's three parameters.
_TREND_PENALTY = 6.0
_MIN_FITTED, _FITTED_SEASONS = 100, 8
_FIRST_VALUES = 4
# Dividing by a smaller seasonal factor would blow up that period's noise.
_MIN_FACTOR = 0.02
_ERROR_SAMPLES = 37

# The columns of `Smoothing.settings` and of `Smoothing.states`.
IS_MULTIPLICATIVE, PHI, DRIFT = range(3)
LEVEL, TREND, THETA_LEVEL = range(3)


@stored("Smoothing")
class Smoothing:
    settings: Floats
    """A row for each series."""
    effects: Floats
    """For each series and period of the season, counted from the series' start."""
    states: Floats
    """A row for each cell of the history."""

    @classmethod
    def of(cls, history: History, cutoff: int | None = None) -> "Smoothing":
        """Parameters are learnt up to the period `cutoff`. The states go on to the end."""
        counts = history.lengths
        if cutoff is not None:
            counts = np.clip(cutoff - history.firsts + 1, 1, counts)
        arrays = history.values, history.running, history.offsets, counts
        return cls(*_fit(*arrays, history.season, CANDIDATES))

    def forecasts(self, history: History, queries: Queries) -> Floats:
        """A column for each of `METHODS`."""
        return _forecasts(history.running[FILLED], *self._arrays(history, queries))

    def error_sizes(self, history: History, queries: Queries) -> Floats:
        """Columns of the mean absolute error before each origin: a step ahead, and at its step."""
        return _error_sizes(history.values, *self._arrays(history, queries))

    def _arrays(
        self, history: History, queries: Queries
    ) -> tuple[Ints, Floats, Floats, Floats, Ints, Ints, Ints]:
        own = self.settings, self.effects, self.states
        return history.offsets, *own, queries.series, queries.origins, queries.steps


@compiled(VECTOR)
def _slope(adjusted: Floats) -> float:
    """Of the least-squares line. Two or three points say little of it, so it is shrunk."""
    times = np.flatnonzero(~np.isnan(adjusted))
    offsets = times - times.mean() if len(times) else np.zeros(0)
    return float((offsets * adjusted[times]).sum() / ((offsets * offsets).sum() + 1))


@compiled(VECTOR, MATRIX, WHOLE)
def _choose(adjusted: Floats, candidates: Floats, untrended: int) -> tuple[int, int]:
    """The candidate with the least one-step error, of all and of those with no trend."""
    alphas, betas, phis = candidates[0], candidates[1], candidates[2]
    seen = adjusted[~np.isnan(adjusted)]
    if len(seen) < _FIRST_VALUES:
        return untrended - 3, untrended - 3
    slope, squares = _slope(adjusted), np.zeros(len(alphas))
    trends = np.where(phis > 0, slope, 0.0)
    # A slow level needs a steadier start than the first value alone.
    starts = np.minimum(np.ceil(1 / alphas), len(seen))
    levels = np.cumsum(seen)[starts.astype(np.int64) - 1] / starts - trends * (starts + 1) / 2
    for value in adjusted:
        for each in range(len(alphas)):
            trend = phis[each] * trends[each]
            error = 0.0 if math.isnan(value) else value - levels[each] - trend
            squares[each] += error * error
            levels[each] += trend + alphas[each] * error
            trends[each] = trend + betas[each] * error
    squares[untrended:] *= math.exp(_TREND_PENALTY / len(seen))
    return int(squares.argmin()), int(squares[:untrended].argmin())


@compiled(VECTOR, MATRIX, INDEXES, INDEXES, WHOLE, MATRIX)
def _fit(
    values: Floats, running: Floats, offsets: Ints, counts: Ints, season: int, candidates: Floats
) -> tuple[Floats, Floats, Floats]:
    settings, effects = np.zeros((len(counts), 3)), np.zeros((len(counts), season))
    states = np.empty((len(values), 3))
    for series, count in enumerate(counts):
        start, end, last = offsets[series], offsets[series + 1], count - 1
        y, sums, is_positive = (
            running[FILLED, start:],
            running[SUMS, start:],
            running[LOWS, start + last] > 0,
        )
        if season > 1:
            share = seasonal_reliability(y, last, season, 1)
            share /= mean(sums, last, season) if is_positive else 1.0
            for at in range(season):
                effects[series, at] = share * seasonal_effect(
                    y, sums, at, last, season, is_positive
                )
        if is_positive:
            effects[series] = np.maximum(effects[series], _MIN_FACTOR - 1)
        effect = effects[series][np.arange(end - start) % season]
        adjusted = values[start:end] / (1 + effect) if is_positive else values[start:end] - effect
        fitted = adjusted[max(count - max(_MIN_FITTED, _FITTED_SEASONS * season), 0) : count]
        damped, simple = _choose(fitted, candidates, _UNTRENDED)
        alpha, beta, phi = candidates[:, damped]
        theta_alpha, slope = candidates[0, simple], _slope(fitted)
        level = theta_level = adjusted[0]
        trend = slope if phi else 0.0
        for at, value in enumerate(adjusted):
            if at:
                trend *= phi
                level += trend
                theta_level += slope / 2
            if not math.isnan(value):
                # Until there are enough values for a slow level, it is their mean.
                trend += beta * (value - level)
                level += max(alpha, 1 / (at + 1)) * (value - level)
                theta_level += max(theta_alpha, 1 / (at + 1)) * (value - theta_level)
            states[start + at] = level, trend, theta_level
        settings[series] = 1.0 if is_positive else 0.0, phi, slope / 2
    return settings, effects, states


@compiled(VECTOR, INDEXES, MATRIX, MATRIX, MATRIX, INDEXES, INDEXES, INDEXES)
def _forecasts(
    y: Floats,
    offsets: Ints,
    settings: Floats,
    effects: Floats,
    states: Floats,
    series: Ints,
    origins: Ints,
    steps: Ints,
) -> Floats:
    forecasts, season = np.empty((len(series), len(METHODS))), effects.shape[1]
    for row, own in enumerate(series):
        origin, step, start = origins[row], steps[row], offsets[own]
        lag = seasonal_lag(origin + step, origin, season)
        forecasts[row, 0] = y[start + (lag if lag >= 0 else origin)]
        cell, phi, effect = (
            start + origin,
            settings[own, PHI],
            effects[own, (origin + step) % season],
        )
        damped = states[cell, LEVEL] + states[cell, TREND] * phi * (1 - phi**step) / (1 - phi)
        theta = states[cell, THETA_LEVEL] + settings[own, DRIFT] * step
        for column, level in ((1, damped), (2, theta)):
            is_multiplicative = settings[own, IS_MULTIPLICATIVE]
            forecasts[row, column] = level + effect * (level if is_multiplicative else 1.0)
    return forecasts


@compiled(VECTOR, INDEXES, MATRIX, MATRIX, MATRIX, INDEXES, INDEXES, INDEXES)
def _error_sizes(
    values: Floats,
    offsets: Ints,
    settings: Floats,
    effects: Floats,
    states: Floats,
    series: Ints,
    origins: Ints,
    steps: Ints,
) -> Floats:
    """Those of Theta."""
    sizes, season = np.zeros((len(series), 2)), effects.shape[1]
    stride = 1 + 2 * (season // 18)
    for row, own in enumerate(series):
        origin, start = origins[row], offsets[own]
        for column, wanted in enumerate((1, steps[row])):
            step, total, weights, weight = max(min(wanted, origin // 2), 1), 0.0, 1e-300, 1.0
            for at in range(origin, max(origin - stride * _ERROR_SAMPLES, step - 1), -stride):
                level = states[start + at - step, THETA_LEVEL] + settings[own, DRIFT] * step
                unit = level if settings[own, IS_MULTIPLICATIVE] else 1.0
                error = values[start + at] - level - effects[own, at % season] * unit
                if not math.isnan(error):
                    total += weight * abs(error)
                    weights += weight
                weight *= 1 - 1.5 / _ERROR_SAMPLES
            sizes[row, column] = total / weights * math.sqrt(wanted / step)
    return sizes
