"""How far off a forecast may be, for its series and its step."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.serialization import stored

# Quantiles are kept at these normal scores, between which they are nearly straight.
SCORES = np.linspace(-8.5, 8.5, 171)
_TINY = 1e-16
# With fewer values a series borrows the usual error of all. It shows no season or trend yet, and
# so errs more than they do.
_ENOUGH_VALUES, _SHORT_SERIES_FACTOR = 5, 2
_STEP_POWERS = np.array([0, 0, 0.5])


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Some queries' forecasts, with what is known at each origin of how far off they may be."""

    members: Floats
    """A column for each member."""
    floors: Floats
    is_intermittent: Flags
    levels: Floats
    sizes: Floats
    """Columns of the series' typical change, and of its errors a step ahead and at this step."""
    origins: Ints
    steps: Ints

    @property
    def scales(self) -> Floats:
        return self.sizes[:, 0]

    def blended(self, weights: Floats) -> Floats:
        """`weights` has a row for ordinary series and a row for intermittent ones."""
        own = weights[self.is_intermittent.astype(np.int64)]
        values: Floats = np.maximum((self.members * own).sum(axis=1), self.floors)
        return values

    def spread_factors(self, values: Floats, relative_size: float) -> Floats:
        """The `sizes`, the step, and how large the forecast is for its series."""
        # An error of 0 in a few origins is luck where the series has changed at all.
        sizes = np.maximum(self.sizes, 0.1 * self.sizes[:, :1])
        if (self.origins < _ENOUGH_VALUES).any():
            trust = np.minimum(self.origins / _ENOUGH_VALUES, 1)[:, None]
            usual = (relative_size * self.levels)[:, None] * self.steps[:, None] ** _STEP_POWERS
            sizes = trust * sizes + (1 - trust) * _SHORT_SERIES_FACTOR * usual
        height = np.abs(values) / np.where(self.levels > 0, self.levels, np.inf)
        height = np.where(self.floors == 0, np.minimum(np.maximum(height, 0.2), 5), 1)
        return np.column_stack([sizes, self.steps, height])


@stored("ForecastErrors")
class ForecastErrors:
    """A forecast's error is its spread times a draw from one distribution for its kind."""

    quantiles: Floats
    """At `SCORES`, a row for ordinary series and a row for intermittent ones."""
    exponents: Floats
    """The spread is the product of its `factors`, each to its power."""
    relative_size: float
    """A usual error a step ahead, over the series' level, for a series too short to tell."""
    is_whole: bool = False
    """Whether the target is a count. A quantile of 0.8 would then wrongly leave out every 1."""

    def spreads(self, forecasts: Forecasts, values: Floats) -> Floats:
        factors = forecasts.spread_factors(values, self.relative_size)
        spreads: Floats = np.prod(factors**self.exponents, axis=1)
        return spreads

    def around(
        self, forecasts: Forecasts, values: Floats, spreads: Floats, levels: Sequence[float]
    ) -> Floats:
        """The quantiles of the true values, a row for each level."""
        scores = [NormalDist().inv_cdf(min(max(level, _TINY), 1 - _TINY)) for level in levels]
        ordinary, intermittent = (
            values + np.interp(scores, SCORES, row)[:, None] * spreads for row in self.quantiles
        )
        intermittent = np.rint(intermittent) if self.is_whole else intermittent
        rows = np.where(forecasts.is_intermittent, intermittent, ordinary)
        floored: Floats = np.maximum(rows, forecasts.floors) + 0.0  # The sum turns -0.0 into 0.0.
        return floored
