"""Predictions for rows that each differ from the one before in a column or two."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from fitline.inference.compiled import FLAG, MATRIX, VECTOR, Floats, compiled
from fitline.inference.component import Component, times_exposure
from fitline.inference.forms import KernelSum
from fitline.inference.forms.kernels import Factor, squared_distances

# Few enough kernel values to stay in the processor's cache.
_CELLS_AT_ONCE = 1 << 16
# Taking a larger square back out of a sum would lose the digits of the rest.
_MAX_UPDATE = 1e3


def stepwise_output(component: Component, sources: Floats) -> Floats:
    """The component's share of each prediction. A kernel's distances are updated row by row."""
    form = component.form
    if not isinstance(form, KernelSum):
        return component.weight * component.from_sources(sources)
    encoded = component.encoder.apply_steps(sources)
    values = np.full(len(encoded), form.intercept)
    step = 1 + _CELLS_AT_ONCE // max(len(form.points), 1)
    for product, anchors in zip(form.kernel.products, form.anchors, strict=True):
        runs = [_run(*pair, encoded, step) for pair in zip(product.factors, anchors, strict=True)]
        for start in range(0, len(encoded), step):
            blocks = [next(run) for run in runs] or [np.ones(len(form.points))]
            values[start : start + step] += product.variance * (
                reduce(np.multiply, blocks) @ form.weights
            )
    rates = component.weight * component.target.inverse(values)
    return times_exposure(rates, sources, component.exposure)


def _run(factor: Factor, anchors: Floats, encoded: Floats, step: int) -> Iterator[Floats]:
    """The factor between the rows and its points, `step` rows at a time."""
    scaled, is_dot = encoded * factor.scales, factor.shape == "dot"
    if np.abs(scaled).max() > _MAX_UPDATE:
        for start in range(0, len(scaled), step):
            yield factor.between(encoded[start : start + step], anchors)
        return
    before = scaled[0]
    totals = before @ anchors if is_dot else squared_distances(scaled[:1], anchors)[0]
    for start in range(0, len(scaled), step):
        block = _updated(scaled[start : start + step], before, totals, anchors, is_dot)
        before, totals = scaled[start + len(block) - 1], block[-1].copy()
        yield (block + factor.a) ** int(factor.b) if is_dot else factor.of_squares(block)


@compiled(MATRIX, VECTOR, VECTOR, MATRIX, FLAG, reorder_sums=True)
def _updated(rows: Floats, before: Floats, totals: Floats, anchors: Floats, is_dot: bool) -> Floats:
    """Each row's dot product with, or squared distance to, each point, from those of `before`."""
    block = np.empty((len(rows), len(totals)))
    for row in range(len(rows)):
        now = block[row]
        for point in range(len(now)):
            now[point] = totals[point]
        for column in range(len(anchors)):
            old, new, others = before[column], rows[row, column], anchors[column]
            if old != new and is_dot:
                for point in range(len(now)):
                    now[point] += (new - old) * others[point]
            elif old != new:
                for point in range(len(now)):
                    change = (new - old) * (new + old - 2 * others[point])
                    now[point] = max(now[point] + change, 0.0)
        before, totals = rows[row], now
    return block
