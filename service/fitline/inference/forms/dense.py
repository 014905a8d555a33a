"""A network of fully connected layers."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from fitline.inference.compiled import VECTOR, Floats, compiled
from fitline.inference.serialization import stored

Activation = Literal["relu", "tanh", "logistic", "identity", "hardswish"]


@compiled(VECTOR)
def _hardswish(values: Floats) -> Floats:
    return values * np.minimum(np.maximum(values * (1 / 6) + 0.5, 0.0), 1.0)


_ACTIVATIONS: dict[Activation, Callable[[Floats], Floats]] = {
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": lambda x: np.tanh(x, out=x),
    "logistic": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "identity": lambda x: x,
    "hardswish": lambda x: _hardswish(x.reshape(-1)).reshape(x.shape),
}
# Few enough rows for a layer's outputs to stay in the processor's cache.
_ROWS_AT_ONCE = 256


@stored("Dense")
class Dense:
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: Activation

    def predict(self, encoded: Floats) -> Floats:
        activate = _ACTIVATIONS[self.activation]
        values = np.empty(len(encoded))
        for start in range(0, len(encoded), _ROWS_AT_ONCE):
            signal = encoded[start : start + _ROWS_AT_ONCE]
            for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
                signal = signal @ weights
                signal += bias
                signal = activate(signal)
            values[start : start + _ROWS_AT_ONCE] = signal @ self.weights[-1][:, 0]
        return values + self.biases[-1]
