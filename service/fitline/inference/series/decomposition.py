"""A series as a trend, a yearly wave and a short season, which carry it past the horizon.

Lags say little that far ahead, and smoothing knows only the shortest season.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.series.grid import SECONDS_A_DAY, TimeGrid
from fitline.inference.series.history import FILLED, History

_DAYS_A_YEAR = 365.2425
# With less history, a yearly wave cannot be told from a trend.
_MIN_YEARS, _MAX_YEARS = 1.5, 6
_HARMONICS = 3
_MAX_SHORT_DAYS = 60


def short_season(grid: TimeGrid, seasons: tuple[int, ...]) -> int | None:
    """Of a grid that is finer than weeks: the longest season that is far shorter than a year."""
    if grid.unit != "second" or grid.size >= 7 * SECONDS_A_DAY:
        return None
    days_a_period = grid.size / SECONDS_A_DAY * grid.cycle / len(grid.slots)
    return max((each for each in seasons if each * days_a_period <= _MAX_SHORT_DAYS), default=None)


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Of one series, by least squares on the means of its short seasons."""

    grid: TimeGrid
    last: int
    """The series' last period."""
    coefficients: Floats
    effects: Floats
    """Of each period of the short season, from the one after the last."""
    r2: float
    """Adjusted, of those means. It says how far to trust the trend and the wave."""

    @classmethod
    def of(cls, history: History, series: int, grid: TimeGrid, season: int) -> Self:
        last, end = int(history.lasts[series]), history.offsets[series + 1]
        ages = np.arange(history.lengths[series] // season * season)[::-1].reshape(-1, season)
        years = _years(grid, last, -ages)
        is_recent = years[:, 0] > -_MAX_YEARS
        years, values = years[is_recent], history.running[FILLED, end - 1 - ages[is_recent]]
        width = 2 + 2 * _HARMONICS * (years.size > 0 and -years.min() >= _MIN_YEARS)
        if len(values) <= 2 * width or not np.ptp(means := values.mean(axis=1)):
            return cls(grid, last, np.zeros(2), np.zeros(season), 0.0)
        coefficients = np.linalg.lstsq(_terms(years.mean(axis=1), width), means)[0]
        residuals = values - _terms(years, width) @ coefficients
        noise = np.square(residuals.mean(axis=1)).sum() / (len(means) - width)
        r2 = max(1 - float(noise / means.var(ddof=1)), 0)
        return cls(grid, last, coefficients, residuals.mean(axis=0), r2)

    def at(self, steps: Ints) -> Floats:
        slow = _terms(_years(self.grid, self.last, steps), len(self.coefficients))
        values: Floats = slow @ self.coefficients + self.effects[(steps - 1) % len(self.effects)]
        return values


def _years(grid: TimeGrid, last: int, steps: Ints) -> Floats:
    return (grid.times(last + steps) - grid.times(np.array([last]))) / _DAYS_A_YEAR


def _terms(years: Floats, width: int) -> Floats:
    angles = [2 * np.pi * harmonic * years for harmonic in range(1, width // 2)]
    return np.stack([np.ones_like(years), years, *map(np.sin, angles), *map(np.cos, angles)], -1)
