"""A multi-layer perceptron, and the schedule that it is trained on."""

import math
import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, get_args

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats, Ints, Singles
from fitline.inference.forms.dense import Activation, Dense
from fitline.learning.objectives import SQUARED_ERROR, Objective
from fitline.learning.regressors.estimator import SolverEstimator
from fitline.learning.regressors.neural.backpropagation import train_epoch

# scikit-learn's `validation_fraction`.
_VALIDATION_SHARE = 0.1
# Of the steps. Adam's first estimates of the gradients' sizes are too rough for the full rate.
_WARM_UP_SHARE = 0.05
# Epochs without a better validation loss, which is noisy while the rate is high.
_PATIENCE = 15
# Each batch takes its dropout mask from one long one, starting at one of this many offsets.
_MASK_OFFSETS = 1 << 16


@dataclass(eq=False, repr=False)
class MultilayerPerceptron(SolverEstimator):
    """The learning rate rises briefly and then falls to zero, which settles the weights.

    Where the epochs would not end by `until`, the rate falls by the wall clock instead.
    """

    hidden_layer_sizes: tuple[int, ...] = (64, 64)
    activation: Activation = "relu"
    alpha: float = 0.01
    weight_decay: float = 0.0
    dropout: float = 0.0
    objective: Objective | None = None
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
        inputs = np.multiply(x, self._input_gain, dtype=np.float32)
        singles = inputs, y.astype(np.float32), row_weights.astype(np.float32)
        n_validation = math.ceil(_VALIDATION_SHARE * len(y)) if self.early_stopping else 0
        validation, rows = np.split(random.permutation(len(y)), [n_validation])
        batches = math.ceil(len(rows) / self.batch_size)
        network = sizes, get_args(Activation).index(self.activation), state
        masks = self._dropout_masks(min(self.batch_size, len(rows)) * sizes.max(), random)
        penalties = np.array([self.alpha, self.weight_decay])
        loss_kind = np.array([self._objective.power, self._objective.quantile or 0.0])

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
            outputs = train_epoch(
                *singles, order, *network, masks, rates, epoch * batches, penalties, loss_kind
            )
            loss = self._loss(outputs, y[order], row_weights[order])
            if not math.isfinite(loss):
                raise BadInput(
                    "diverged",
                    f"The network diverged. Try a learning_rate_init of "
                    f"{self.learning_rate_init / 10:g}, with the features scaled.",
                )
            self.loss_curve_.append(loss)
            if n_validation:
                outputs = self._dense(state[0], sizes).predict(x[validation])
                loss = self._loss(outputs, y[validation], row_weights[validation])
            if loss < best_loss or not n_validation:
                best_loss, best_epoch, best = loss, epoch, state[0].copy()
            elif epoch - best_epoch > _PATIENCE:
                break
        self.form_, self.n_iter_ = self._dense(best, sizes), len(self.loss_curve_)
        return self

    def form(self) -> Dense:
        return self.form_

    @property
    def _objective(self) -> Objective:
        return self.objective or SQUARED_ERROR

    @property
    def _input_gain(self) -> float:
        """Hardswish bends between -3 and 3, so on standardised inputs it starts all but linear."""
        return 2.0 if self.activation == "hardswish" else 1.0

    def _loss(self, outputs: Floats, y: Floats, weights: Floats) -> float:
        predicted = np.exp(outputs) if self._objective.power else outputs
        return float(weights @ self._objective.loss(y, predicted) / len(y))

    def _dropout_masks(self, size: int, random: np.random.Generator) -> Singles:
        if not self.dropout:
            return np.zeros(0, np.float32)
        is_kept = random.random(size + _MASK_OFFSETS, dtype=np.float32) >= self.dropout
        return (is_kept / (1 - self.dropout)).astype(np.float32)

    def _dense(self, flat: Singles, sizes: Ints) -> Dense:
        ends = np.cumsum((sizes[:-1] + 1) * sizes[1:])
        blocks = np.split(flat.astype(np.float64), ends[:-1])
        layers = [block.reshape(-1, size) for block, size in zip(blocks, sizes[1:], strict=True)]
        layers[0][:-1] *= self._input_gain
        return Dense(tuple(w[:-1] for w in layers), tuple(w[-1] for w in layers), self.activation)
