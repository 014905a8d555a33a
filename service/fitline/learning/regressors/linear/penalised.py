"""Least squares with a penalty on the size of the coefficients."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from fitline.inference.compiled import Floats
from fitline.learning.objectives import SQUARED_ERROR, Objective
from fitline.learning.preprocessing.encoding import EncodedData, encode
from fitline.learning.preprocessing.folds import EncodedFolds
from fitline.learning.regressors.base import ALL_OBJECTIVES, Description, Estimator, FoldFits, Size
from fitline.learning.regressors.linear.base import LinearRegressor, iteration_warnings, signs_of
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
# Each is a fit of its own, so there are fewer.
_CV_QUANTILE_ALPHAS = (0.1, 3, 30, 300)


class Ridge(LinearRegressor):
    """Least squares that shrinks every coefficient: steady with many or related features."""

    name = "ridge"
    family = "linear"
    objectives = ALL_OBJECTIVES
    takes_monotone = True
    swept = frozenset({"alpha"})

    alpha: Penalty | None = Field(
        default=None,
        description="The penalty on the squared coefficients, beside the sum of the rows' losses. "
        "By default as strong as one row: 1 for squared error.",
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        unit = size.mean_weight * _curvature(size.objective, size.target_mean, size.target_std)
        return {"alpha": [rounded(unit * 10.0**power) for power in range(-4, 5)]}

    def penalty(self, encoded: EncodedData) -> float:
        return _one_row(encoded) if self.alpha is None else self.alpha

    def build(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.linear.objective_solvers import for_objective
        from fitline.learning.regressors.linear.penalised_solver import GramRidge

        solver = GramRidge(self.penalty(encoded), self.fit_intercept, signs_of(encoded))
        return for_objective(solver, encoded.objective, is_rough=not encoded.is_served)

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params = {"alpha": self.penalty(encoded)}
        description.warnings += iteration_warnings(estimator, self.name)
        return description

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        from fitline.learning.regressors.linear.design_matrix import DesignMatrix
        from fitline.learning.regressors.linear.penalised_solver import ridge_path

        if not encoded.objective.is_for_the_mean:
            return super().sweep(candidates, encoded, X_test)
        alphas = [each.penalty(encoded) for each in candidates]
        if not encoded.objective.power:
            design = DesignMatrix(
                encoded.x, encoded.y, encoded.weights, candidates[0].fit_intercept
            )
            return design.predict(ridge_path(design, alphas, signs_of(encoded)), X_test)
        # Each fit starts from that of the next larger alpha.
        predictions, start = np.empty((len(alphas), len(X_test))), None
        for index in np.argsort(alphas)[::-1]:
            model = replace(candidates[index].build(encoded), start=start)
            start = model.solve(encoded.x, encoded.y, encoded.weights).form()
            predictions[index] = start.predict(X_test)
        return predictions


class RidgeCV(Ridge):
    """Ridge whose penalty is chosen on the folds."""

    tunes_on_folds = True

    def cost_terms(self, size: Size) -> dict[str, float]:
        # Only under squared error do all the penalties share one pass over the rows.
        fits = 1 if size.objective == SQUARED_ERROR else len(_CV_QUANTILE_ALPHAS)
        return {work: fits * seconds for work, seconds in super().cost_terms(size).items()}

    @classmethod
    def fit_folds(cls, candidates: Sequence[Self], folds: EncodedFolds) -> FoldFits:
        # One column is enough to see the target and the weights as a fit will.
        encoded = encode(folds.data, folds.data.training_rows, replace(folds.encoding, only=(0,)))
        alphas = _CV_ALPHAS if encoded.objective.is_for_the_mean else _CV_QUANTILE_ALPHAS
        given, unit = candidates[0].given, _one_row(encoded)
        ridges = [Ridge.model_validate(given | {"alpha": each * unit}) for each in alphas]
        return Ridge.fit_folds(ridges, folds)


class Lasso(LinearRegressor):
    """Least squares that sets the coefficients of unhelpful features to zero."""

    name = "lasso"
    family = "linear"
    takes_monotone = True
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
        return GramElasticNet(
            *self.penalty(encoded), self.fit_intercept, max_iter, tol, signs_of(encoded)
        )

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.params = {"alpha": estimator.alpha}
        description.details["nonzero_terms"] = int(np.count_nonzero(estimator.coef_))
        is_settled = estimator.last_step_ <= max(_SETTLED_STEP, estimator.tol)
        description.warnings += convergence_warnings(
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


def _curvature(objective: Objective, mean: float, std: float) -> float:
    """Roughly how sharply a row's loss bends, for a target like this. Squared error has 1."""
    if objective.power:
        return float((mean or 1.0) ** (2 - objective.power))
    return 1.0 if objective.is_for_the_mean else 1 / (std or 1.0)


def _one_row(encoded: EncodedData) -> float:
    """The penalty that is as strong as an average row."""
    mean = float(np.average(encoded.y, weights=encoded.weights))
    return mean_weight(encoded) * _curvature(encoded.objective, mean, float(encoded.y.std()))


def _penalty_shares(size: Size) -> list[float]:
    """Of the target's spread. With few rows a term, slight penalties are slow and overfit."""
    shares = [0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5]
    return shares[:6] if size.width > max(size.rows / 10, 50) else shares
