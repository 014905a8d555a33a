"""Least squares with a penalty on the size of the coefficients."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from fitline.inference.compiled import Floats
from fitline.learning.encoding import Sample
from fitline.learning.regressors.base import Estimator, Size
from fitline.learning.regressors.weighted_sum import WeightedSum
from fitline.learning.request import Space


class Ridge(WeightedSum):
    """Least squares that shrinks every coefficient: steady with many or related features."""

    name = "ridge"
    family = "linear"
    swept = frozenset({"alpha"})

    alpha: float = Field(
        default=1.0, ge=0, le=1e100, description="The penalty on the squared coefficients."
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        return {"alpha": [10.0**power for power in range(-3, 5)]}

    def build(self, sample: Sample) -> Estimator:
        from fitline.learning.estimators.penalised import GramRidge

        return GramRidge(self.alpha, self.fit_intercept)

    @classmethod
    def sweep(cls, candidates: Sequence[Self], sample: Sample, probes: Floats) -> Floats:
        from fitline.learning.estimators.design import Design
        from fitline.learning.estimators.penalised import ridge_path

        design = Design(sample.x, sample.y, sample.weights, candidates[0].fit_intercept)
        return design.predict(ridge_path(design, [each.alpha for each in candidates]), probes)
