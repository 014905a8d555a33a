"""The neural network."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from fitline.errors import BadInput
from fitline.inference.forms.dense import Activation, Dense
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import SMOOTH, EncodingOptions
from fitline.learning.regressors.base import ALL_OBJECTIVES, Description, Estimator, Regressor, Size
from fitline.learning.regressors.parameters import MAX_LOSSES_LISTED
from fitline.learning.request import Space

# Training holds four float32 arrays of this length: 320 MB.
MAX_WEIGHTS = 20_000_000
# Of Adam, by default, which keeps a fit of the default layers under a second.
_STEPS = 2000

LayerSize = Annotated[int, Field(ge=1, le=4096)]


class NeuralNetwork(Regressor):
    """A multi-layer perceptron, for smooth effects that interact, on thousands of rows."""

    name = "neural_network"
    family = "other"
    objectives = ALL_OBJECTIVES

    hidden_layer_sizes: Annotated[list[LayerSize], Field(max_length=16)] | LayerSize = Field(
        [64, 64], description="The units in each hidden layer."
    )
    activation: Activation = Field("relu", description="What each hidden unit applies.")
    alpha: float = Field(
        0.01, ge=0, le=1e6, description="The L2 penalty, on a standardised target."
    )
    weight_decay: float = Field(
        0.0,
        ge=0,
        le=1,
        description="AdamW's: each step shrinks the weights by this times the rate.",
    )
    dropout: float = Field(
        0.0, ge=0, le=0.9, description="The share of hidden units that each step leaves out."
    )
    learning_rate_init: float = Field(
        0.005,
        gt=0,
        le=10,
        description="Adam's highest rate, which falls to zero by the last epoch.",
    )
    max_iter: int | None = Field(
        None, ge=1, le=10_000_000, description=f"Epochs. By default, enough for {_STEPS:,} steps."
    )
    batch_size: int | None = Field(
        None, ge=1, le=10**6, description="Rows a step: 32 to 256, by the table's length."
    )
    early_stopping: bool = Field(False, description="Stop when a held-out tenth stops improving.")

    @classmethod
    def default_search(cls, size: Size) -> Space:
        return {"alpha": [0.002, 0.05, 0.5] if size.rows < 50_000 else [0.002]}

    def encoding(self) -> EncodingOptions:
        return replace(SMOOTH, target="standard", softens_tails=True)

    def check(self, size: Size) -> None:
        if (weights := self._count_weights(size.width)) > MAX_WEIGHTS:
            raise BadInput(
                "bad_parameter",
                f"hidden_layer_sizes makes {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
                "Use smaller layers.",
            )

    def cost_terms(self, size: Size) -> dict[str, float]:
        batch, epochs = self._schedule(size.rows)
        weights, units = self._count_weights(size.width), sum(self._layers) + size.width
        steps = epochs * math.ceil(size.rows / batch)
        return {
            "epochs": 5e-5 * epochs,
            "steps": 1e-5 * steps,
            "updates": 8e-10 * steps * weights,
            "products": 1e-10 * steps * batch * weights,
            "activations": 2e-9 * steps * batch * units,
        }

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.neural.network_solver import MultilayerPerceptron

        batch, epochs = self._schedule(len(encoded.y))
        settings = self.model_dump()
        settings |= {"hidden_layer_sizes": self._layers, "max_iter": epochs, "batch_size": batch}
        return MultilayerPerceptron(
            **settings, objective=encoded.objective, random_state=encoded.seed, until=encoded.until
        )

    def fit(self, encoded: EncodedData) -> Estimator:
        return self.build(encoded).solve(encoded.x, encoded.y, encoded.weights)

    def form(self, estimator: Estimator) -> Dense:
        form: Dense = estimator.form_
        return form

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        objective, target = encoded.objective, encoded.target
        unit = math.exp(target.centre) if objective.power else target.scale
        degree = 2 - objective.power if objective.is_for_the_mean else 1
        losses = np.array(estimator.loss_curve_) * unit**degree
        return Description(
            params={"max_iter": estimator.max_iter, "batch_size": estimator.batch_size},
            details={
                "epochs": len(losses),
                "loss_history": losses[:: math.ceil(len(losses) / MAX_LOSSES_LISTED)].tolist(),
            },
        )

    @property
    def _layers(self) -> tuple[int, ...]:
        sizes = self.hidden_layer_sizes
        return (sizes,) if isinstance(sizes, int) else tuple(sizes)

    def _count_weights(self, width: int) -> int:
        return sum((a + 1) * b for a, b in pairwise((width, *self._layers, 1)))

    def _schedule(self, rows: int) -> tuple[int, int]:
        """Rows a step, and epochs."""
        batch = min(self.batch_size or int(np.clip(rows // 50, 32, 256)), rows)
        min_epochs = 20 if rows < 100_000 else 5
        return batch, self.max_iter or int(np.clip(_STEPS * batch // rows, min_epochs, 500))
