"""The average target of the nearest stored rows."""

from functools import cached_property
from typing import Any

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.plain import plain


@plain
class Neighbours:
    points: Floats
    targets: Floats
    row_weights: Floats
    count: int
    by_distance: bool = False
    p: float = 2.0

    @cached_property
    def _index(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)

    def nearest(self, encoded: Floats) -> tuple[Floats, Ints]:
        """The distances and places of each row's neighbours, nearest first."""
        distances, places = self._index.query(encoded, self.count, p=self.p)
        return distances.reshape(-1, self.count), places.reshape(-1, self.count)

    def average(self, distances: Floats, places: Ints) -> Floats:
        shares = self.row_weights[places]
        if self.by_distance:
            is_exact = distances == 0
            with np.errstate(divide="ignore"):
                shares = shares * np.where(is_exact[:, :1], is_exact, 1 / distances)
        averages: Floats = (shares * self.targets[places]).sum(axis=1) / shares.sum(axis=1)
        return averages

    def predict(self, encoded: Floats) -> Floats:
        return self.average(*self.nearest(encoded))
