"""A multi-layer perceptron, trained by Adam in one compiled loop.

scikit-learn's spends most of a small batch's time in Python, and holds the GIL while it does.
"""

import math
import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, get_args

import numpy as np
from numba import types

from fitline.errors import BadInput
from fitline.inference.compiled import INDEXES, NUMBER, WHOLE, Floats, Ints, Singles, compiled
from fitline.inference.forms.dense import Activation, Dense
from fitline.learning.regressors.estimator import SolverEstimator

_SINGLES: Any = types.float32
_RELU, _TANH, _LOGISTIC = (get_args(Activation).index(n) for n in ("relu", "tanh", "logistic"))
# scikit-learn's `validation_fraction`.
_VALIDATION_SHARE = 0.1
# Of the steps. Adam's first estimates of the gradients' sizes are too rough for the full rate.
_WARM_UP_SHARE = 0.05
# Epochs without a better validation loss, which is noisy while the rate is high.
_PATIENCE = 15


@dataclass(eq=False, repr=False)
class MultilayerPerceptron(SolverEstimator):
    """The learning rate rises briefly and then falls to zero, which settles the weights.

    Where the epochs would not end by `until`, the rate falls by the wall clock instead.
    """

    hidden_layer_sizes: tuple[int, ...] = (64, 64)
    activation: Activation = "relu"
    alpha: float = 0.01
    learning_rate_init: float = 0.005
    max_iter: int = 200
    batch_size: int = 32
    early_stopping: bool = False
    random_state: int = 0
    until: float = math.inf

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        random = np.random.default_rng(self.random_state)
        sizes = np.array([x.shape[1], *self.hidden_layer_sizes, 1])
        layers = [random.uniform(-1, 1, (a + 1) * b) / math.sqrt(a) for a, b in pairwise(sizes)]
        # The weights, their gradients, and Adam's two running means.
        state = np.zeros((4, sum(map(len, layers))), dtype=np.float32)
        state[0] = np.concatenate(layers)
        row_weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        singles = x.astype(np.float32), y.astype(np.float32), row_weights.astype(np.float32)
        n_validation = math.ceil(_VALIDATION_SHARE * len(y)) if self.early_stopping else 0
        validation, rows = np.split(random.permutation(len(y)), [n_validation])
        batches = math.ceil(len(rows) / self.batch_size)
        activation = get_args(Activation).index(self.activation)

        self.loss_curve_: list[float] = []
        best_loss, best_epoch = math.inf, 0
        done, epochs_left, start = 0.0, self.max_iter, time.time()
        for epoch in range(self.max_iter):
            if epoch and self.until < math.inf:
                now = time.time()
                affordable = int((self.until - now) / ((now - start) / epoch))
                epochs_left = min(epochs_left, max(affordable, 1))
            if not epochs_left:
                break
            stride = (1 - done) / epochs_left
            progress = done + stride * (np.arange(batches) + 0.5) / batches
            done, epochs_left = done + stride, epochs_left - 1
            rates = np.minimum(progress / _WARM_UP_SHARE, 1 - progress) * self.learning_rate_init
            order = random.permutation(rows)
            loss = _epoch(
                *singles, order, sizes, activation, state, rates, epoch * batches, self.alpha
            )
            if not math.isfinite(loss):
                raise BadInput(
                    "diverged",
                    f"The network diverged. Try a learning_rate_init of "
                    f"{self.learning_rate_init / 10:g}, with the features scaled.",
                )
            self.loss_curve_.append(loss)
            if n_validation:
                errors = self._dense(state[0], sizes).predict(x[validation]) - y[validation]
                loss = float(row_weights[validation] @ np.square(errors))
            if loss < best_loss or not n_validation:
                best_loss, best_epoch, best = loss, epoch, state[0].copy()
            elif epoch - best_epoch > _PATIENCE:
                break
        self.form_, self.n_iter_ = self._dense(best, sizes), len(self.loss_curve_)
        return self

    def form(self) -> Dense:
        return self.form_

    def _dense(self, flat: Singles, sizes: Ints) -> Dense:
        ends = np.cumsum((sizes[:-1] + 1) * sizes[1:])
        blocks = np.split(flat.astype(np.float64), ends[:-1])
        layers = [block.reshape(-1, size) for block, size in zip(blocks, sizes[1:], strict=True)]
        return Dense(tuple(w[:-1] for w in layers), tuple(w[-1] for w in layers), self.activation)


@compiled(_SINGLES[:, ::1], _SINGLES[::1], WHOLE, reorder_sums=True)
def _activate(outputs: Singles, bias: Singles, activation: int) -> None:
    for row in range(len(outputs)):
        values = outputs[row]
        for unit in range(len(bias)):
            values[unit] += bias[unit]
        if activation == _RELU:
            for unit in range(len(bias)):
                values[unit] = max(values[unit], np.float32(0))
        elif activation == _TANH:
            values[:] = np.tanh(values)
        elif activation == _LOGISTIC:
            values[:] = 0.5 + 0.5 * np.tanh(0.5 * values)


@compiled(_SINGLES[::1], _SINGLES[::1], WHOLE, reorder_sums=True)
def _backpropagate_activation(deltas: Singles, outputs: Singles, activation: int) -> None:
    if activation == _RELU:
        for index in range(len(deltas)):
            deltas[index] *= np.float32(outputs[index] > 0)
    elif activation == _TANH:
        deltas *= 1 - outputs * outputs
    elif activation == _LOGISTIC:
        deltas *= outputs * (1 - outputs)


@compiled(_SINGLES[:, ::1], NUMBER, WHOLE, NUMBER, reorder_sums=True)
def _adam_step(state: Singles, rate: float, step: int, penalty: float) -> None:
    weights, gradients, means, squares = state[0], state[1], state[2], state[3]
    # The running means decay by 0.9 and 0.99. A short fit would never forget at Adam's usual 0.999.
    size = np.float32(rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    # Without `flush`, an idle weight shrinks to a number so small that the processor crawls on it.
    flush, decay = np.float32(1e-12), np.float32(penalty)
    for index in range(len(weights)):
        gradient = gradients[index] + decay * weights[index] + flush
        means[index] += np.float32(0.1) * (gradient - means[index])
        squares[index] += np.float32(0.01) * (gradient * gradient - squares[index])
        weights[index] -= size * means[index] / (np.sqrt(squares[index]) + np.float32(1e-7))


@compiled(
    *(_SINGLES[:, ::1], _SINGLES[::1], _SINGLES[::1], INDEXES, INDEXES, WHOLE),
    *(_SINGLES[:, ::1], types.float64[::1], WHOLE, NUMBER),
)
def _epoch(
    x: Singles,
    y: Singles,
    row_weights: Singles,
    order: Ints,
    sizes: Ints,
    activation: int,
    state: Singles,
    rates: Floats,
    steps_done: int,
    alpha: float,
) -> float:
    """One pass over the rows in `order`, in as many batches as there are `rates`."""
    depth, squared_errors = len(sizes) - 1, 0.0
    starts = np.zeros(depth + 1, np.int64)
    starts[1:] = np.cumsum((sizes[:-1] + 1) * sizes[1:])
    # A layer is its weights, with its biases as one more row.
    layers = [state[0, starts[n] : starts[n + 1]].reshape(-1, sizes[n + 1]) for n in range(depth)]
    gradients = [
        state[1, starts[n] : starts[n + 1]].reshape(-1, sizes[n + 1]) for n in range(depth)
    ]
    for batch, rate in enumerate(rates):
        rows = order[batch * len(order) // len(rates) : (batch + 1) * len(order) // len(rates)]
        outputs = [x[rows]]
        for n in range(depth):
            outputs.append(outputs[n] @ layers[n][:-1])
            _activate(outputs[n + 1], layers[n][-1], activation if n < depth - 1 else -1)
        errors = outputs[depth][:, 0] - y[rows]
        squared_errors += np.sum(row_weights[rows] * errors * errors)
        deltas: Any = (errors * row_weights[rows] / np.float32(len(rows))).reshape(-1, 1)
        ones = np.ones(len(rows), np.float32)
        for n in range(depth - 1, -1, -1):
            np.dot(outputs[n].T, deltas, gradients[n][:-1])
            np.dot(ones, deltas, gradients[n][-1])
            if n:
                deltas = deltas @ layers[n][:-1].T
                _backpropagate_activation(deltas.reshape(-1), outputs[n].reshape(-1), activation)
        _adam_step(state, rate, steps_done + batch + 1, alpha / len(rows))
    return squared_errors / len(order)
