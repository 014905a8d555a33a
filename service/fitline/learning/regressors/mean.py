"""The baseline."""

import numpy as np

from fitline.inference.forms import Linear
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Regressor, Size


class Mean(Regressor):
    """Always predicts the target's mean: the score that any other model must beat."""

    name = "mean"
    family = "other"

    def encoding(self) -> EncodingOptions:
        return EncodingOptions(categories="means", only=(0,))

    def cost_terms(self, size: Size) -> dict[str, float]:
        return {"start": 1e-4, "rows": 5e-8 * size.rows}

    def build(self, encoded: EncodedData) -> Estimator:
        from sklearn.dummy import DummyRegressor

        return DummyRegressor()

    def form(self, estimator: Estimator) -> Linear:
        return Linear(np.zeros(estimator.n_features_in_), float(estimator.constant_.item()))

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        return Description(equation=f"{encoded.target_name} = {estimator.constant_.item():.6g}")
