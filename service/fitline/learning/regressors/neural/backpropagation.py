"""One epoch of Adam on a multi-layer perceptron, in one compiled loop.

scikit-learn's spends most of a small batch's time in Python, and holds the GIL while it does.
"""

import math
from typing import Any, get_args

import numpy as np
from numba import types

from fitline.inference.compiled import (
    INDEXES,
    NUMBER,
    VECTOR,
    WHOLE,
    Floats,
    Ints,
    Singles,
    compiled,
)
from fitline.inference.forms.dense import Activation

_SINGLES: Any = types.float32
_RELU, _TANH, _LOGISTIC, _HARDSWISH = map(
    get_args(Activation).index, ("relu", "tanh", "logistic", "hardswish")
)
# Knuth's multiplier, which scatters consecutive numbers.
_SCATTER = 2654435761
# Under a log link, one row that is predicted wildly would otherwise take over its batch.
_MAX_LOG_MEAN = 10.0


@compiled(_SINGLES[:, ::1], _SINGLES[:, ::1], reorder_sums=True)
def _weighted_sums(inputs: Singles, layer: Singles) -> Singles:
    """A layer is its weights, with its biases as one more row."""
    sums, biases = inputs @ layer[:-1], layer[-1]
    for row in range(len(sums)):
        for unit in range(len(biases)):
            sums[row, unit] += biases[unit]
    return sums


@compiled(_SINGLES[::1], WHOLE, reorder_sums=True)
def _activate(values: Singles, activation: int) -> Singles:
    """Apply the activation in place, and give its slope at each value."""
    slopes, zero, half, one = np.ones_like(values), np.float32(0), np.float32(0.5), np.float32(1)
    if activation == _RELU:
        for index in range(len(values)):
            slopes[index] = np.float32(values[index] > 0)
            values[index] = max(values[index], zero)
    elif activation == _HARDSWISH:
        for index in range(len(values)):
            sixth = values[index] * np.float32(1 / 6)
            gate = min(max(sixth + half, zero), one)
            slopes[index] = gate + sixth * np.float32(abs(sixth) < half)
            values[index] *= gate
    elif activation == _TANH:
        values[:] = np.tanh(values)
        slopes -= values * values
    elif activation == _LOGISTIC:
        values[:] = half + half * np.tanh(half * values)
        slopes[:] = values * (one - values)
    return slopes


@compiled(_SINGLES[::1], _SINGLES[::1], reorder_sums=True)
def _multiply(values: Singles, factors: Singles) -> None:
    for index in range(len(values)):
        values[index] *= factors[index]


@compiled(NUMBER, NUMBER, NUMBER, NUMBER)
def _loss_gradient(output: float, target: float, power: float, quantile: float) -> float:
    if quantile:
        return (output > target) - quantile
    if not power:
        return output - target
    log = min(max(output, -_MAX_LOG_MEAN), _MAX_LOG_MEAN)
    return (math.exp(log) - target) * math.exp(log * (1 - power))


@compiled(_SINGLES[:, ::1], NUMBER, WHOLE, NUMBER, NUMBER, reorder_sums=True)
def _adam_step(state: Singles, rate: float, step: int, penalty: float, decay: float) -> None:
    weights, gradients, means, squares = state[0], state[1], state[2], state[3]
    # The running means decay by 0.9 and 0.99. A short fit would never forget at Adam's usual 0.999.
    size = np.float32(rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    # Without `flush`, an idle weight shrinks to a number so small that the processor crawls on it.
    flush, l2, kept = np.float32(1e-12), np.float32(penalty), np.float32(1 - rate * decay)
    for index in range(len(weights)):
        gradient = gradients[index] + l2 * weights[index] + flush
        means[index] += np.float32(0.1) * (gradient - means[index])
        squares[index] += np.float32(0.01) * (gradient * gradient - squares[index])
        move = size * means[index] / (np.sqrt(squares[index]) + np.float32(1e-7))
        weights[index] = kept * weights[index] - move


@compiled(
    *(_SINGLES[:, ::1], _SINGLES[::1], _SINGLES[::1], INDEXES),
    *(INDEXES, WHOLE, _SINGLES[:, ::1]),
    *(_SINGLES[::1], VECTOR, WHOLE, VECTOR, VECTOR),
)
def train_epoch(
    x: Singles,
    y: Singles,
    row_weights: Singles,
    order: Ints,
    sizes: Ints,
    activation: int,
    state: Singles,
    masks: Singles,
    rates: Floats,
    steps_done: int,
    penalties: Floats,
    loss_kind: Floats,
) -> Floats:
    """One pass over the rows in `order`, in as many batches as there are `rates`.

    It gives each row's output as its batch saw it. `masks` is for dropout, and empty without it.
    """
    (alpha, weight_decay), (power, quantile) = penalties, loss_kind
    depth, seen = len(sizes) - 1, np.empty(len(order))
    starts = np.zeros(depth + 1, np.int64)
    starts[1:] = np.cumsum((sizes[:-1] + 1) * sizes[1:])
    layers = [state[0, starts[n] : starts[n + 1]].reshape(-1, sizes[n + 1]) for n in range(depth)]
    gradients = [
        state[1, starts[n] : starts[n + 1]].reshape(-1, sizes[n + 1]) for n in range(depth)
    ]
    for batch, rate in enumerate(rates):
        first, step = batch * len(order) // len(rates), steps_done + batch + 1
        rows = order[first : (batch + 1) * len(order) // len(rates)]
        inputs, slopes = [x[rows]], []
        for n in range(depth - 1):
            inputs.append(_weighted_sums(inputs[n], layers[n]))
            values = inputs[-1].reshape(-1)
            slopes.append(_activate(values, activation))
            if len(masks):
                mask = masks[(step * depth + n) * _SCATTER % (len(masks) - len(values)) :]
                _multiply(values, mask)
                _multiply(slopes[-1], mask)
        deltas = _weighted_sums(inputs[-1], layers[-1])
        for slot, row in enumerate(rows):
            seen[first + slot] = output = np.float64(deltas[slot, 0])
            gradient = _loss_gradient(output, np.float64(y[row]), power, quantile)
            deltas[slot, 0] = gradient * row_weights[row] / len(rows)
        ones = np.ones(len(rows), np.float32)
        for n in range(depth - 1, -1, -1):
            np.dot(inputs[n].T, deltas, gradients[n][:-1])
            np.dot(ones, deltas, gradients[n][-1])
            if n:
                deltas = deltas @ layers[n][:-1].T
                _multiply(deltas.reshape(-1), slopes[n - 1])
        _adam_step(state, rate, step, alpha / len(rows), weight_decay)
    return seen
