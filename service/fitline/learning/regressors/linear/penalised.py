"""Least squares with a penalty on the size of the coefficients."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field

from fitline.inference.compiled import Floats
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.folds import EncodedFolds
from fitline.learning.regressors.base import Description, Estimator, FoldFits, Size
from fitline.learning.regressors.linear.base import LinearRegressor
from fitline.learning.regressors.parameters import (
    Count,
    Penalty,
    Share,
    convergence_warnings,
    mean_weight,
    rounded,
)
from fitline.learning.request import Space

# A last step smaller than this share of the target's spread changes no score.
_SETTLED_STEP = 1e-4
# In rows of average weight.
_CV_ALPHAS = (0.01, 0.1, 1, 3, 10, 30, 100, 300, 1000, 10_000)


class Ridge(LinearRegressor):
    """Least squares that shrinks every coefficient: steady with many or related features."""

    name = "ridge"
    family = "linear"
    swept = frozenset({"alpha"})

    alpha: Penalty | None = Field(
        default=None,
        description="The penalty on the squared coefficients. By default one row's weight, 1.",
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        return {"alpha": [rounded(size.mean_weight * 10.0**power) for power in range(-4, 5)]}

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.penalised_solver import GramRidge

        alpha = mean_weight(encoded) if self.alpha is None else self.alpha
        return GramRidge(alpha, self.fit_intercept)

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params = {"alpha": estimator.alpha}
        return description

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        from fitline.learning.regressors.linear.design_matrix import DesignMatrix
        from fitline.learning.regressors.linear.penalised_solver import ridge_path

        design = DesignMatrix(encoded.x, encoded.y, encoded.weights, candidates[0].fit_intercept)
        alphas = [each.build(encoded).alpha for each in candidates]
        return design.predict(ridge_path(design, alphas), X_test)


class RidgeCV(Ridge):
    """Ridge whose penalty is chosen on the folds."""

    tunes_on_folds = True

    @classmethod
    def fit_folds(cls, candidates: Sequence[Self], folds: EncodedFolds) -> FoldFits:
        weight = 1.0 if folds.data.weights is None else float(folds.data.weights.mean())
        given = candidates[0].given
        ridges = [Ridge.model_validate(given | {"alpha": each * weight}) for each in _CV_ALPHAS]
        return Ridge.fit_folds(ridges, folds)


class Lasso(LinearRegressor):
    """Least squares that sets the coefficients of unhelpful features to zero."""

    name = "lasso"
    family = "linear"
    swept = frozenset({"alpha"})

    alpha: Penalty | None = Field(
        default=None,
        description="The strength of the penalty. By default a slight one for the target's scale.",
    )
    max_iter: Count | None = Field(
        default=None, description="The most passes over the terms. By default fewer for more terms."
    )
    tol: Share | None = Field(
        default=None,
        description="Stop when no step is more than this share of the target's spread. "
        "By default 1e-8, or 1e-5 with over 100 terms.",
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        return {"alpha": [rounded(size.target_std * share) for share in _penalty_shares(size)]}

    def cost_terms(self, size: Size) -> dict[str, float]:
        return super().cost_terms(size) | {"coordinate_descent": min(5e-7 * size.width**2, 0.2)}

    def penalty(self, encoded: EncodedData) -> tuple[float, float]:
        """`alpha` and `l1_ratio`."""
        return 1e-3 * float(encoded.y.std()) if self.alpha is None else self.alpha, 1.0

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.penalised_solver import GramElasticNet

        width = len(encoded.terms)
        max_iter = self.max_iter or min(max(300_000_000 // width**2, 200), 100_000)
        tol = self.tol or (1e-8 if width <= 100 else 1e-5)
        return GramElasticNet(*self.penalty(encoded), self.fit_intercept, max_iter, tol)

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params = {"alpha": estimator.alpha}
        description.details["nonzero_terms"] = int(np.count_nonzero(estimator.coef_))
        is_settled = estimator.last_step_ <= max(_SETTLED_STEP, estimator.tol)
        description.warnings = convergence_warnings(
            is_settled, self.name, "Raise max_iter or alpha"
        )
        return description

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        from fitline.learning.regressors.linear.design_matrix import DesignMatrix
        from fitline.learning.regressors.linear.penalised_solver import elastic_net_path

        design = DesignMatrix(encoded.x, encoded.y, encoded.weights, candidates[0].fit_intercept)
        nets = [each.build(encoded) for each in candidates]
        return design.predict(elastic_net_path(design, nets), X_test)


class ElasticNet(Lasso):
    """Both penalties at once: it drops features as lasso does, and keeps related ones together."""

    name = "elastic_net"
    swept = frozenset({"alpha", "l1_ratio"})

    l1_ratio: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="The lasso's share of the penalty. The rest is ridge's.",
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        """An even mix for a standardised target. Only the lasso's part grows with the target."""
        both = size.target_std + 1
        share = size.target_std / both
        return {
            "alpha": [rounded(both * each / 2) for each in _penalty_shares(size)],
            "l1_ratio": [rounded(share) if share < 0.9 else 1 - rounded(1 / both)],
        }

    def penalty(self, encoded: EncodedData) -> tuple[float, float]:
        if self.alpha is not None:
            return self.alpha, self.l1_ratio
        spread = float(encoded.y.std()) or 1.0
        return 1e-3 / (self.l1_ratio / spread + 1 - self.l1_ratio), self.l1_ratio


def _penalty_shares(size: Size) -> list[float]:
    """Of the target's spread. With few rows a term, slight penalties are slow and overfit."""
    shares = [0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5]
    return shares[:6] if size.width > max(size.rows / 10, 50) else shares
