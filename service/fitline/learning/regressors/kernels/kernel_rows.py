"""A kernel between many rows and fixed points, by matrix products."""

from collections.abc import Iterator

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.forms.kernels import Factor

# Few enough kernel values to stay in the processor's cache.
_CELLS_AT_ONCE = 1 << 16


class KernelRows:
    """For training, where speed counts for more than the last digits of near points' distances."""

    def __init__(self, factor: Factor, points: Floats) -> None:
        self._factor, self._is_dot = factor, factor.shape == "dot"
        self._centre = points.mean(axis=0)
        if self._is_dot:
            self._anchors = factor.anchor(points)
            return
        # |a - b|² is the product of (a, |a|², 1) and (-2b, 1, |b|²).
        scaled, norms = self._scaled(points)
        self._anchors = np.vstack([-2 * scaled.T, np.ones(len(points)), norms])

    def blocks(self, rows: Floats) -> Iterator[tuple[slice, Floats]]:
        width, points = self._anchors.shape
        # Each block reads all the points, so wider ones need more rows to share that cost.
        step = max(_CELLS_AT_ONCE // points, min(width, 128))
        for start in range(0, len(rows), step):
            where = slice(start, start + step)
            if self._is_dot:
                yield where, self._factor.between(rows[where], self._anchors)
                continue
            scaled, norms = self._scaled(rows[where])
            squares = np.column_stack([scaled, norms, np.ones(len(scaled))]) @ self._anchors
            yield where, self._factor.of_squares(np.abs(squares, out=squares))

    def _scaled(self, rows: Floats) -> tuple[Floats, Floats]:
        scaled = (rows - self._centre) * self._factor.scales
        return scaled, np.einsum("ij,ij->i", scaled, scaled)
