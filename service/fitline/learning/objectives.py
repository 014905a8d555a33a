"""What a fit minimises: a loss, the link that it is fitted through, and a default metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.transforms import Transform
from fitline.learning.request import Metric


@dataclass(frozen=True)
class Objective:
    loss: Callable[[Floats, Floats], Floats]
    """Of each row, from its target and its prediction."""
    link: Transform
    """From a prediction to the scale on which a model adds up its terms."""
    default_metric: Metric
    predicts: Literal["mean", "median"]
    lightgbm_name: str


def _squared_error(target: Floats, predicted: Floats) -> Floats:
    return np.square(target - predicted)


def _absolute_error(target: Floats, predicted: Floats) -> Floats:
    return np.abs(target - predicted)


def _gamma_loss(target: Floats, predicted: Floats) -> Floats:
    return np.log(predicted) + target / predicted


SQUARED_ERROR = Objective(_squared_error, Transform.NONE, "rmse", "mean", "l2")
ABSOLUTE_ERROR = Objective(_absolute_error, Transform.NONE, "mae", "median", "l1")
GAMMA = Objective(_gamma_loss, Transform.LOG, "rmse", "mean", "gamma")


def objective_for(metric: Metric) -> Objective:
    """The objective whose best model comes nearest to being the metric's."""
    return ABSOLUTE_ERROR if metric in ("mae", "median_ae", "mape") else SQUARED_ERROR
