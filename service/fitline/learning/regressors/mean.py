"""The baseline."""

import numpy as np

from fitline.inference.forms import Linear
from fitline.inference.transforms import Transform
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.regressors.base import ALL_OBJECTIVES, Description, Regressor, Size
from fitline.learning.regressors.linear.equations import written_equation


class Mean(Regressor):
    """Always predicts the target's mean, or the objective's quantile: the score to beat."""

    name = "mean"
    family = "other"
    objectives = ALL_OBJECTIVES
    takes_monotone = True

    def encoding(self) -> EncodingOptions:
        return EncodingOptions(categories="means", only=(0,))

    def cost_terms(self, size: Size) -> dict[str, float]:
        return {"start": 1e-4, "rows": 5e-8 * size.rows}

    def fit(self, encoded: EncodedData) -> Linear:
        y, weights, quantile = encoded.y, encoded.weights, encoded.objective.quantile
        if quantile is None:
            level = np.average(y, weights=weights)
        elif weights is None:
            level = np.quantile(y, quantile, method="averaged_inverted_cdf")
        else:
            level = np.quantile(y, quantile, method="inverted_cdf", weights=weights)
        if encoded.objective.link == Transform.LOG:
            level = np.log(max(level, np.finfo(float).tiny))
        return Linear(np.zeros(len(encoded.terms)), float(level))

    def form(self, estimator: Linear) -> Linear:
        return estimator

    def describe(self, estimator: Linear, encoded: EncodedData) -> Description:
        is_linked = encoded.objective.link == Transform.LOG
        level = np.exp(estimator.intercept) if is_linked else estimator.intercept
        return Description(equation=written_equation(encoded, f"{level:.6g}"))
