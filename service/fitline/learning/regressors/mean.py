"""The baseline."""

import numpy as np

from fitline.inference.forms import Linear
from fitline.learning.encoding import Sample
from fitline.learning.regressors.base import Description, Estimator, Regressor, Size
from fitline.learning.style import Style


class Mean(Regressor):
    """Always predicts the target's mean: the score that any other model must beat."""

    name = "mean"
    family = "other"

    def style(self) -> Style:
        return Style(categories="means", only=(0,))

    def cost(self, size: Size) -> float:
        return 1e-4 + 5e-8 * size.rows

    def build(self, sample: Sample) -> Estimator:
        from sklearn.dummy import DummyRegressor

        return DummyRegressor()

    def form(self, estimator: Estimator) -> Linear:
        return Linear(np.zeros(estimator.n_features_in_), float(estimator.constant_.item()))

    def describe(self, estimator: Estimator, sample: Sample) -> Description:
        return Description(equation=f"{sample.target_name} = {estimator.constant_.item():.6g}")
