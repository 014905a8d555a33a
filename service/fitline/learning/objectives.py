"""What a fit minimises: a loss, and the link that it is fitted through."""

from dataclasses import dataclass

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.transforms import Transform
from fitline.learning.request import ABSOLUTE_METRICS, DEFAULT_POWER, ObjectiveName, TrainingRequest

# A deviance needs a positive mean, and a fit without a log link may predict 0.
_MIN_MEAN = 1e-100


@dataclass(frozen=True)
class Objective:
    name: ObjectiveName
    quantile: float | None = None
    """The one that it predicts. None for the mean."""
    power: float = 0.0
    """The target's variance goes as its mean to this power."""

    @property
    def is_for_the_mean(self) -> bool:
        return self.quantile is None

    @property
    def link(self) -> Transform:
        """From a prediction to the scale on which a model adds up its terms."""
        return Transform.LOG if self.power else Transform.NONE

    @property
    def lightgbm_name(self) -> str:
        return {"squared_error": "l2", "absolute_error": "l1"}.get(self.name, self.name)

    def loss(self, target: Floats, predicted: Floats) -> Floats:
        """Of each row: its squared or absolute error, its pinball loss or its deviance."""
        if self.power:
            return _deviance(target, np.maximum(predicted, _MIN_MEAN), self.power)
        errors = target - predicted
        if self.quantile is None:
            return np.square(errors)
        if self.name == "absolute_error":
            return np.abs(errors)
        return np.maximum(self.quantile * errors, (self.quantile - 1) * errors)


def _deviance(target: Floats, mean: Floats, power: float) -> Floats:
    half: Floats
    if power == 1:
        half = target * np.log(np.maximum(target, _MIN_MEAN) / mean) - target + mean
    elif power == 2:
        half = np.log(mean / target) + target / mean - 1
    else:
        one, two = 1 - power, 2 - power
        half = target**two / (one * two) - target * mean**one / one + mean**two / two
    return 2 * np.maximum(half, 0)


SQUARED_ERROR = Objective("squared_error")
ABSOLUTE_ERROR = Objective("absolute_error", quantile=0.5)
POISSON = Objective("poisson", power=1)
GAMMA = Objective("gamma", power=2)
TWEEDIE = Objective("tweedie", power=DEFAULT_POWER)
NAMED_OBJECTIVES: dict[str | None, Objective] = {
    each.name: each for each in (SQUARED_ERROR, ABSOLUTE_ERROR, POISSON, GAMMA, TWEEDIE)
}


def objective_of(request: TrainingRequest) -> Objective:
    """With none given, `auto` takes the one whose best model is nearest to being the metric's."""
    if request.objective == "quantile":
        return Objective("quantile", quantile=request.quantile)
    if request.power is not None:
        return Objective("tweedie", power=request.power)
    if request.objective is not None:
        return NAMED_OBJECTIVES[request.objective]
    is_absolute = request.is_auto and request.metric in ABSOLUTE_METRICS
    return ABSOLUTE_ERROR if is_absolute else SQUARED_ERROR
