"""A Gaussian process that is solved afresh on each row's nearest stored rows."""

from functools import cached_property

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms.kernels import Kernel
from fitline.inference.forms.neighbours import Neighbours
from fitline.inference.serialization import stored

# Few enough kernel values to stay in the processor's cache.
_CELLS_AT_ONCE = 1 << 16


@stored("LocalKernel")
class LocalKernel:
    kernel: Kernel
    points: Floats
    targets: Floats
    noises: Floats
    count: int

    @cached_property
    def scales(self) -> Floats:
        """Nearness is as the kernel's first factor measures it."""
        factors = [factor for product in self.kernel.products for factor in product.factors]
        return factors[0].scales if factors else np.ones(self.points.shape[1])

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.points * self.scales, self.targets, self.noises, self.count)

    def nearest(self, encoded: Floats) -> Ints:
        return self._neighbours.nearest(encoded * self.scales)[1]

    def clusters(self, rows: Ints) -> Ints:
        """Each of these stored rows, followed by its nearest others."""
        clusters = self.nearest(self.points[rows])
        # Among equal points a row need not come first, or at all.
        clusters = np.where(clusters == rows[:, None], clusters[:, :1], clusters)
        clusters[:, 0] = rows
        return clusters

    def predict(self, encoded: Floats) -> Floats:
        values, nearest = np.empty(len(encoded)), self.nearest(encoded)
        diagonal, step = np.arange(1, self.count + 1), 1 + _CELLS_AT_ONCE // self.count**2
        for start in range(0, len(encoded), step):
            some = slice(start, start + step)
            others = nearest[some]
            covariance = self.kernel.within(
                np.concatenate([encoded[some, None], self.points[others]], axis=1)
            )
            covariance[:, diagonal, diagonal] *= 1 + 1e-12
            covariance[:, diagonal, diagonal] += self.noises[others]
            weights = np.linalg.solve(covariance[:, 1:, 1:], self.targets[others, None])
            values[some] = (covariance[:, :1, 1:] @ weights)[:, 0, 0]
        return values
