"""Statistics of one series up to an origin, as steps of compiled loops.

`y` has no missing value, and `sums` is its running sum. Nothing after `origin` is read.
"""

import math

from fitline.inference.compiled import Floats, inlined

# A seasonal effect is a mean over this many seasons, each counting less than the next.
MAX_SEASONS, _DECAY = 10, 0.85
# A statistic of a long window is taken from about this many evenly spread values.
_SAMPLES = 61


@inlined
def mean(sums: Floats, last: int, width: int) -> float:
    """Of the `width` values that end at `last`, or of as many as there are."""
    if width > last:
        return float(sums[last] / (last + 1))
    return float((sums[last] - sums[last - width]) / width)


@inlined
def slope(sums: Floats, origin: int, width: int, span: int) -> float:
    """The change a period between two means of `width` values, up to `span` periods apart."""
    span = min(span, origin + 1 - width)
    if span < 1:
        return 0.0
    return (mean(sums, origin, width) - mean(sums, origin - span, width)) / span


@inlined
def mean_change(y: Floats, values: Floats, origin: int, lag: int, count: int) -> float:
    """The mean absolute change over `lag` periods, of the last `count` that have `values`.

    A series that is too short for that lag gets a lag of 1.
    """
    lag = lag if origin >= lag + min(lag, 4) - 1 else 1
    total, taken = 0.0, 0
    for at in range(origin, max(origin - count, lag - 1), -(1 + min(count, origin) // 200)):
        if not math.isnan(values[at]):
            total += abs(y[at] - y[at - lag])
            taken += 1
    return total / max(taken, 1)


@inlined
def seasonal_lag(at: int, origin: int, season: int) -> int:
    """The latest period up to the origin that is whole seasons from `at`. It may be negative."""
    return origin - (origin - at) % season


@inlined
def seasonal_effect(
    y: Floats, sums: Floats, at: int, origin: int, season: int, is_positive: bool
) -> float:
    """How far this period of the season usually is from the trend, by classical decomposition.

    In a positive series that is in proportion to the trend, and is given for the latest season.
    """
    if origin + 1 < season:
        return 0.0
    level, total, weights, weight = mean(sums, origin, season), 0.0, 0.0, 1.0
    latest = seasonal_lag(at, origin, season)
    for past in range(latest, max(latest - MAX_SEASONS * season, -1), -season):
        last = min(max(past + season // 2, season - 1), origin)
        trend = mean(sums, last, season)
        # Near either end no window is centred on the period, so the trend is carried to it.
        shift = past - (last - (season - 1) / 2)
        moved = shift * slope(sums, min(max(last, 2 * season - 1), origin), season, season)
        trend += max(moved, -trend / 2) if is_positive else moved
        total += weight * (y[past] - trend) * (level / trend if is_positive else 1.0)
        weights += weight
        weight *= _DECAY
    return total / weights


@inlined
def seasonal_reliability(y: Floats, origin: int, season: int, inner: int) -> float:
    """The share of a seasonal effect that is not noise, from 0 to 1.

    It is the correlation of changes with those a season before, raised for the seasons that the
    effect averages (the Spearman-Brown formula). The changes span whole `inner` seasons.
    """
    lag = inner * max(season // inner // 4, 1)
    count = min(origin + 1 - season - lag, max(6 * season, 60))
    if count < 3:
        return 0.5 if origin + 1 >= season else 0.0
    taken, total, products, squares = 0, 0.0, 0.0, 0.0
    for at in range(origin, origin - count, -(1 + 2 * (count // (4 * _SAMPLES)))):
        now, before = y[at] - y[at - lag], y[at - season] - y[at - season - lag]
        taken += 1
        total += (now + before) / 2
        products += now * before
        squares += (now * now + before * before) / 2
    drift = total * total / taken
    if squares - drift <= 1e-12 * squares:
        return 0.0
    correlation = max((products - drift) / (squares - drift), 0.0)
    correlation *= correlation**2 / (correlation**2 + (1 - correlation) / taken)
    seasons = min((origin + 1) / season, 0.8 * MAX_SEASONS)
    return seasons * correlation / (1 + (seasons - 1) * correlation)
