"""The average target of the nearest stored rows."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.nearest import KDTree, Scan, index_for
from fitline.inference.serialization import stored

# A few megabytes of distances and indices.
_NEIGHBOURS_AT_ONCE = 1 << 18


@stored("Neighbours")
class Neighbours:
    """Of rows that are equally near, the earlier ones are taken."""

    points: Floats
    targets: Floats
    row_weights: Floats
    count: int
    by_distance: bool = False
    p: float = 2.0

    @cached_property
    def _index(self) -> KDTree | Scan:
        return index_for(self.points, self.p)

    def nearest(self, encoded: Floats) -> tuple[Floats, Ints]:
        """The distances and indices of each row's neighbours, nearest first."""
        powers, indices = self._index.query(encoded, self.count)
        return powers ** (1 / self.p), indices

    def in_blocks(self, encoded: Floats) -> Iterator[tuple[slice, Floats, Ints]]:
        """`nearest` for a few rows at a time, so that many neighbours take little memory."""
        step = 1 + _NEIGHBOURS_AT_ONCE // self.count
        for start in range(0, len(encoded), step):
            yield slice(start, start + step), *self.nearest(encoded[start : start + step])

    def averages(self, distances: Floats, indices: Ints, by_distance: bool) -> Floats:
        """Column `k` is the prediction from the nearest `k + 1` neighbours."""
        weights = self.row_weights[indices]
        if by_distance:
            # Rows at no distance share all the weight.
            weights *= np.divide(
                distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0
            )
        averages: Floats = (weights * self.targets[indices]).cumsum(axis=1) / weights.cumsum(axis=1)
        return averages

    def predict(self, encoded: Floats) -> Floats:
        values = np.empty(len(encoded))
        for rows, distances, indices in self.in_blocks(encoded):
            values[rows] = self.averages(distances, indices, self.by_distance)[:, -1]
        return values
