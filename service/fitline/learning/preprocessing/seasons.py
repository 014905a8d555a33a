"""Find the period of a cycle in a target along one feature, such as a year in a decimal date."""

from typing import NamedTuple

import numpy as np

from fitline.inference.compiled import Floats

_MIN_DISTINCT_VALUES = 24
_MIN_CYCLES = 3
_MAX_CYCLES = 2048
_OVERSAMPLING = 8
_TREND_DEGREE = 4


class Cycle(NamedTuple):
    period: float
    explained: float
    """The share of the variance about the trend that one sine wave explains."""
    prominence: float
    """Its power over the median power at like frequencies. Chance gives about 10 to 15."""


def strongest_cycle(values: Floats, target: Floats) -> Cycle | None:
    """The highest peak of the periodogram that is not the work of a trend."""
    known = ~np.isnan(values)
    values, target = values[known], target[known]
    if len(distinct := np.unique(values)) < _MIN_DISTINCT_VALUES:
        return None
    span = distinct[-1] - distinct[0]
    indices = (values - distinct[0]) / span
    wiggle = target - np.polynomial.Chebyshev.fit(indices, target, _TREND_DEGREE)(indices)
    # Evenly spaced values cannot show a cycle shorter than two of their steps.
    most = min(span / np.median(np.diff(distinct)), len(distinct), 2 * _MAX_CYCLES) / 2.05
    if most <= _MIN_CYCLES + 1 or wiggle.std() <= 1e-9 * target.std():
        return None

    cells = 16 * _MAX_CYCLES
    binned = np.bincount(np.rint(indices * cells).astype(np.int64), wiggle)
    power = np.square(np.abs(np.fft.rfft(binned, cells * _OVERSAMPLING)))
    first, last = _MIN_CYCLES * _OVERSAMPLING, int(most * _OVERSAMPLING)
    peak = first + int(power[first:last].argmax())
    below, top, above = power[peak - 1 : peak + 2]
    if top <= max(below, above):
        return None
    cycles = (peak + 0.5 * (below - above) / (below - 2 * top + above)) / _OVERSAMPLING
    nearby = power[peak // 2 : min(max(2 * peak, peak + 10 * _OVERSAMPLING), last)]
    explained = 2 * top / (len(wiggle) * (wiggle @ wiggle))
    return Cycle(float(span / cycles), float(explained), float(top / np.median(nearby)))
