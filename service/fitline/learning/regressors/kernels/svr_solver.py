"""Support vector regression, solved a working set at a time.

The dual problem is libsvm's. With one weight `b` a row, between -C and C and summing to zero, it
minimises `b·Kb / 2 - y·b + epsilon × Σ|b|`. Each round takes the rows that are furthest from
optimal, moves weight between pairs of them (SMO) on their own small kernel matrix, and only then
updates every row's residual. A search shares the kernel's rows, and starts from its last answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import types

from fitline.inference.compiled import (
    INDEXES,
    MATRIX,
    NUMBER,
    VECTOR,
    WHOLE,
    Floats,
    Ints,
    Singles,
    compiled,
)
from fitline.inference.forms import KernelSum, Linear
from fitline.inference.forms.kernels import Factor, Kernel, Product
from fitline.learning.regressors.kernels.kernel_rows import KernelRows

# The working set's kernel matrix, half a megabyte, stays in the processor's cache.
_WORKING_ROWS = 256
# A round that has not settled by then does better with a fresh working set.
_STEPS_A_ROW = 10
# 320 MB in single precision: the whole kernel matrix of up to 8,900 rows.
_CACHED_CELLS = 80_000_000


@dataclass(frozen=True)
class SvrParams:
    """As in scikit-learn's `SVR`. `max_iter` counts steps between pairs of rows."""

    kernel: str
    C: float
    epsilon: float
    gamma: float
    degree: int
    coef0: float
    tol: float
    max_iter: int

    def factor(self, width: int) -> Factor:
        if self.kernel == "rbf":
            return Factor("rbf", np.full(width, np.sqrt(2 * self.gamma)))
        if self.kernel == "poly":
            return Factor("dot", np.full(width, np.sqrt(self.gamma)), self.coef0, self.degree)
        return Factor("dot", np.ones(width))


@dataclass(frozen=True)
class SvrSolution:
    params: SvrParams
    form: KernelSum | Linear
    support: Ints
    converged: bool


def solve_svr(params: SvrParams, x: Floats, y: Floats, sample_weight: Floats | None) -> SvrSolution:
    factor = params.factor(x.shape[1])
    dual = _Dual(factor, x, y, sample_weight)
    converged = dual.solve(params)
    support = np.flatnonzero(dual.weights)
    form: KernelSum | Linear
    if params.kernel == "linear" or not len(support):
        form = Linear(dual.weights[support] @ x[support], dual.intercept)
    else:
        kernel = Kernel((Product(1.0, (factor,)),))
        form = KernelSum(kernel, x[support], dual.weights[support], dual.intercept)
    return SvrSolution(params, form, support, converged)


def svr_path(
    path: Sequence[SvrParams], x: Floats, y: Floats, sample_weight: Floats | None, X_test: Floats
) -> Floats:
    """A row of predictions for each set of parameters. They must all have the same kernel."""
    factor = path[0].factor(x.shape[1])
    dual = _Dual(factor, x, y, sample_weight)
    weights, intercepts = np.empty((len(path), len(y))), np.empty(len(path))
    for index in sorted(range(len(path)), key=lambda i: (path[i].C, -path[i].epsilon)):
        dual.solve(path[index])
        weights[index], intercepts[index] = dual.weights, dual.intercept
    is_used = weights.any(axis=0)
    predictions = np.tile(intercepts[:, None], len(X_test))
    if is_used.any():
        weights = weights[:, is_used]
        for where, block in KernelRows(factor, x[is_used]).blocks(X_test):
            predictions[:, where] += weights @ block.T
    return predictions


class _Dual:
    """The dual's weights, and the residuals that they leave before the intercept."""

    def __init__(self, factor: Factor, x: Floats, y: Floats, sample_weight: Floats | None) -> None:
        self.weights, self.residuals = np.zeros(len(y)), y.copy()
        self.intercept = 0.0
        self._sample_weight = np.ones(len(y)) if sample_weight is None else sample_weight
        self._kernel, self._x = KernelRows(factor, x), x
        room = min(len(y), max(_CACHED_CELLS // len(y), _WORKING_ROWS))
        self._cache: Singles = np.empty((room, len(y)), dtype=np.float32)
        # An empty slot belongs to one more row than there are.
        self._slots, self._owners = np.full(len(y) + 1, -1), np.full(room, len(y))
        self._last_used, self._lookups = np.zeros(room, np.int64), 0

    def solve(self, params: SvrParams) -> bool:
        """Go on from the present weights, which must be within `C`. Returns if it converged."""
        bounds, fresh, steps = params.C * self._sample_weight, np.zeros(0, dtype=np.int64), 0
        while True:
            ups, downs = _gains(self.residuals, self.weights, bounds, params.epsilon)
            violation = ups.max() - downs.min()
            if not violation > params.tol or steps >= params.max_iter:
                break
            rows, fresh = _working_set(ups, downs, fresh)
            tol = max(params.tol, violation / 10) if len(rows) < len(bounds) else params.tol
            slots = self._cached(rows)
            self.weights, self.residuals, subsample = _round(
                self._cache,
                slots,
                rows,
                self.weights,
                self.residuals,
                bounds,
                params.epsilon,
                tol,
            )
            # A round costs as much as many steps, however few it takes.
            steps += max(subsample, len(rows))
        is_free = ups == downs
        self.intercept = float(ups[is_free].mean() if is_free.any() else ups.max() - violation / 2)
        return bool(violation <= params.tol)

    def _cached(self, rows: Ints) -> Ints:
        """Where these rows of the kernel matrix are in the cache. The longest unused make room."""
        self._lookups += 1
        is_missing = self._slots[rows] < 0
        self._last_used[self._slots[rows[~is_missing]]] = self._lookups
        if len(missing := rows[is_missing]):
            subsample = np.argpartition(self._last_used, len(missing) - 1)[: len(missing)]
            self._slots[self._owners[subsample]] = -1
            self._slots[missing], self._owners[subsample] = subsample, missing
            self._last_used[subsample] = self._lookups
            for where, block in self._kernel.blocks(self._x[missing]):
                self._cache[subsample[where]] = block
        return self._slots[rows]


def _working_set(ups: Floats, downs: Floats, earlier: Ints) -> tuple[Ints, Ints]:
    """The rows for a round, and the new ones of them. Keeping the last new ones stops zigzags."""
    if len(ups) <= _WORKING_ROWS:
        return np.arange(len(ups)), earlier
    side = (_WORKING_ROWS - len(earlier)) // 2
    ups[earlier], downs[earlier] = -np.inf, np.inf
    fresh = np.union1d(np.argpartition(ups, -side)[-side:], np.argpartition(downs, side)[:side])
    return np.union1d(fresh, earlier), fresh[:: 1 + (len(fresh) > _WORKING_ROWS // 2 + 64)]


@compiled(NUMBER, NUMBER, NUMBER)
def _offsets(weight: float, bound: float, epsilon: float) -> tuple[float, float]:
    """Added to a residual, these give the gain from a higher weight, or the loss from a lower."""
    up = epsilon if weight < 0 else -epsilon if weight < bound else -np.inf
    down = -epsilon if weight > 0 else epsilon if weight > -bound else np.inf
    return up, down


@compiled(VECTOR, VECTOR, VECTOR, NUMBER)
def _gains(
    residuals: Floats, weights: Floats, bounds: Floats, epsilon: float
) -> tuple[Floats, Floats]:
    ups, downs = np.empty(len(weights)), np.empty(len(weights))
    for row in range(len(weights)):
        up, down = _offsets(weights[row], bounds[row], epsilon)
        ups[row], downs[row] = residuals[row] + up, residuals[row] + down
    return ups, downs


@compiled(MATRIX, VECTOR, VECTOR, VECTOR, NUMBER, NUMBER, WHOLE)
def _pair_steps(
    kernel: Floats,
    start: Floats,
    residuals: Floats,
    bounds: Floats,
    epsilon: float,
    tol: float,
    max_steps: int,
) -> tuple[Floats, int]:
    """SMO, with the second row of each pair chosen for the greatest gain, as libsvm does."""
    weights, errors, diagonal = start.copy(), residuals.copy(), np.diag(kernel).copy()
    ups, downs = _gains(np.zeros(len(start)), weights, bounds, epsilon)
    scores = np.empty(len(start))
    for steps in range(max_steps):
        i, top = 0, -np.inf
        for row in range(len(errors)):
            if errors[row] + ups[row] > top:
                i, top = row, errors[row] + ups[row]
        first, is_open = kernel[i], False
        for row in range(len(errors)):
            gain = max(top - errors[row] - downs[row], 0.0)
            scores[row] = gain * gain / max(diagonal[i] + diagonal[row] - 2 * first[row], 1e-12)
            is_open |= gain > tol
        if not is_open:
            return weights, steps
        j, best = 0, 0.0
        for row in range(len(errors)):
            if scores[row] > best:
                j, best = row, scores[row]
        # A step ends at the best point on its line, or else where a weight meets zero or C.
        ceiling, floor = 0.0 if weights[i] < 0 else bounds[i], 0.0 if weights[j] > 0 else -bounds[j]
        rise, fall = ceiling - weights[i], weights[j] - floor
        step = min(best / (top - errors[j] - downs[j]), rise, fall)
        weights[i] = ceiling if step == rise else weights[i] + step
        weights[j] = floor if step == fall else weights[j] - step
        ups[i], downs[i] = _offsets(weights[i], bounds[i], epsilon)
        ups[j], downs[j] = _offsets(weights[j], bounds[j], epsilon)
        second = kernel[j]
        for row in range(len(errors)):
            errors[row] -= step * (first[row] - second[row])
    return weights, max_steps


@compiled(types.float32[:, ::1], INDEXES, INDEXES, VECTOR, VECTOR, VECTOR, NUMBER, NUMBER)
def _round(
    cache: Singles,
    slots: Ints,
    rows: Ints,
    weights: Floats,
    residuals: Floats,
    bounds: Floats,
    epsilon: float,
    tol: float,
) -> tuple[Floats, Floats, int]:
    """All the weights and residuals after improving `rows`, and the steps that it took."""
    kernel = np.empty((len(rows), len(rows)))
    for index, slot in enumerate(slots):
        for other, row in enumerate(rows):
            kernel[index, other] = cache[slot, row]
    improved, steps = _pair_steps(
        kernel,
        weights[rows],
        residuals[rows],
        bounds[rows],
        epsilon,
        tol,
        _STEPS_A_ROW * len(rows),
    )
    new_weights, new_residuals = weights.copy(), residuals.copy()
    for index, row in enumerate(rows):
        change = improved[index] - weights[row]
        if change != 0:
            new_weights[row], values = improved[index], cache[slots[index]]
            for other in range(len(values)):
                new_residuals[other] -= change * values[other]
    return new_weights, new_residuals, steps
