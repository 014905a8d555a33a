"""A quick look, before any fit, at what a column's levels say about the target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fitline.inference.compiled import Floats, Ints
from fitline.learning.data.arrays import some_of
from fitline.learning.data.level_means import shrunk_means
from fitline.tables.columns import Column

_MAX_ROWS, _MAX_TERMS, _MIN_ROWS_A_TERM = 30_000, 50, 5
# Many columns may be looked at, so an effect must be far beyond chance.
_CHANCE = 1e-5
_CHANCE_OF_A_CYCLE = 0.002
_ERRATIC_SHARE, _ERRATIC_ROUGHNESS = 0.2, 0.5


def labels_of(cells: pl.Series) -> Ints:
    """Each row's level, counted from 0 in sorted order, or -1 for a missing value."""
    return (cells.alias("").rank("dense").cast(pl.Int64).fill_null(0) - 1).to_numpy()


class Residuals:
    """What a linear fit on the numbers leaves of the target, in a sample of the rows."""

    def __init__(self, frame: pl.DataFrame, features: list[Column], target: str) -> None:
        rows = some_of(np.arange(len(frame)), _MAX_ROWS)
        self.sample = frame if len(rows) == len(frame) else frame[rows]
        self._numbers = [each.name for each in features if each.type not in ("category", "text")]
        self._target = target
        self._removed = np.zeros(len(rows))

    def effects(self, name: str) -> "LevelEffects":
        """Of a column's levels, with its own straight line left in."""
        residuals, lines = self._fit
        own = residuals - self._removed + lines.get(name, 0)
        return LevelEffects.measure(labels_of(self.sample[name]), own)

    def remove(self, name: str) -> None:
        """Take out a category's effect, so that no column gets the credit for it again."""
        slots, left = labels_of(self.sample[name]) + 1, self._fit[0] - self._removed
        means = shrunk_means(slots, left, np.ones(len(left)), slots.max() + 1)
        self._removed += means[slots]

    @cached_property
    def _fit(self) -> tuple[Floats, dict[str, Floats]]:
        y = self._standardised(self._target)
        columns = {name: self._standardised(name) for name in self._numbers}
        count = min(_MAX_TERMS, len(y) // _MIN_ROWS_A_TERM)
        if not (names := sorted(columns, key=lambda name: -abs(columns[name] @ y))[:count]):
            return y, {}
        x = np.column_stack([columns[name] for name in names])
        lines = x * np.linalg.solve(x.T @ x + 1e-3 * np.eye(len(names)), x.T @ y)
        return y - lines.sum(axis=1), dict(zip(names, lines.T, strict=True))

    def _standardised(self, name: str) -> Floats:
        cells = self.sample[name].alias("").to_physical().cast(pl.Float64)
        with np.errstate(all="ignore"):
            values = np.nan_to_num(cells.fill_null(strategy="mean").to_numpy())
            standard: Floats = np.nan_to_num((values - values.mean()) / (values.std() or 1))
        return standard


@dataclass(frozen=True)
class LevelEffects:
    """A one-way analysis of variance, on ranks so that no single row can decide it."""

    means: Floats
    counts: Ints
    within: float

    @classmethod
    def measure(cls, labels: Ints, residuals: Floats) -> "LevelEffects":
        labels, ranks = labels[labels >= 0], pl.Series(residuals[labels >= 0]).rank().to_numpy()
        counts, ranks = np.bincount(labels), ranks - ranks.mean()
        means = np.bincount(labels, ranks) / counts
        within = np.square(ranks - means[labels]).sum() / max(len(ranks) - len(counts), 1)
        return cls(means, counts, float(within) + 1e-9)

    def share(self, chance: float = _CHANCE) -> float:
        """Of the variance, that which lies between levels. 0 where it could be chance."""
        from scipy.special import fdtrc

        rows, levels = self.counts.sum(), len(self.counts)
        if not 1 < levels < rows:
            return 0.0
        ratio = self.counts @ np.square(self.means) / (levels - 1) / self.within
        if fdtrc(levels - 1, rows - levels, ratio) > chance:
            return 0.0
        return float((ratio - 1) / (ratio - 1 + rows / levels))

    @property
    def roughness(self) -> float:
        """1 where neighbouring levels differ as much as any two, and 0 along a smooth curve."""
        noise = np.mean(self.within / self.counts)
        between = self.means.var(ddof=1) - noise
        steps = np.mean(np.square(np.diff(self.means))) / 2 - noise
        return float(steps / between) if between > 0 else 0.0

    @property
    def is_erratic(self) -> bool:
        """Whether the levels matter much, and in no way that their order explains."""
        is_rough = self.share() > _ERRATIC_SHARE and self.roughness > _ERRATIC_ROUGHNESS
        return is_rough and not self._has_cycle

    @property
    def _has_cycle(self) -> bool:
        """By Fisher's test, in which a trend is the slowest cycle."""
        waves = np.fft.rfft(self.means - self.means.mean(), 4 * len(self.means))
        power, count = np.square(np.abs(waves)), len(self.means) // 2
        largest = min(power.max() / power.mean() / count, 1)
        return bool(count * (1 - largest) ** (count - 1) < _CHANCE_OF_A_CYCLE)
