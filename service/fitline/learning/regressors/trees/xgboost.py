"""Boosted trees from XGBoost."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from fitline.inference.compiled import Floats
from fitline.inference.forms import Trees
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import TREES, EncodingOptions
from fitline.learning.regressors.base import ALL_OBJECTIVES, Estimator, Regressor, Size
from fitline.learning.regressors.parameters import (
    MAX_FLOAT32,
    MAX_LOG_STEP,
    Count,
    Penalty,
    Share,
    mean_weight,
)
from fitline.learning.regressors.trees.gradient_boosting import fewer_bins
from fitline.learning.regressors.trees.smoothed_pinball import SmoothedPinball
from fitline.learning.regressors.trees.xgboost_trees import (
    XGBOOST_LOG_LINKS,
    staged_predictions,
    xgboost_trees,
)
from fitline.learning.request import Space


class XGBoost(Regressor):
    """Boosted trees from XGBoost: each corrects the errors of those before it."""

    name = "xgboost"
    family = "trees"
    objectives = ALL_OBJECTIVES
    takes_monotone = True
    swept = frozenset({"n_estimators"})

    n_estimators: Count = Field(default=100, description="The number of trees.")
    learning_rate: Share = Field(default=0.3, description="The share of each tree that is kept.")
    max_depth: int = Field(default=6, ge=1, le=64, description="The depth of each tree.")
    subsample: Share = Field(default=1.0, description="The share of the rows that a tree sees.")
    colsample_bytree: Share = Field(
        default=1.0, description="The share of the columns that a tree sees."
    )
    min_child_weight: Penalty | None = Field(
        default=None, description="The least weight of rows in a leaf. By default one row's."
    )
    reg_lambda: Penalty | None = Field(
        default=None, description="The penalty on squared leaf values. By default one row's weight."
    )
    reg_alpha: Penalty = Field(default=0.0, description="The penalty on absolute leaf values.")
    gamma: Penalty = Field(default=0.0, description="The least that a split must cut the loss by.")
    max_bin: int = Field(
        default=256, ge=2, le=65_536, description="The most thresholds that are tried on a column."
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        is_large = size.rows * size.width > 1_000_000
        depth = 3 if size.rows < 5000 else 5 if size.rows <= 50_000 else 8
        space: Space = {
            "learning_rate": [0.15 if is_large else 0.08],
            "max_depth": [depth] if is_large else [3, 6],
            "n_estimators": [25, 50, 100, 200] if is_large else [25, 50, 100, 200, 300],
            "subsample": [0.8 if size.rows >= 50 else 1.0],
            "colsample_bytree": [1.0 if size.width < 10 else 0.6],
        }
        return space | fewer_bins(size)

    def encoding(self) -> EncodingOptions:
        return TREES

    def cost_terms(self, size: Size) -> dict[str, float]:
        columns = size.width * self.colsample_bytree + 5
        nodes = min(2**self.max_depth, size.rows / 4)
        return {
            "rounds": 2e-4 * self.n_estimators,
            "histograms": 7e-10 * self.n_estimators * columns * size.rows * self.max_depth,
            "splitting": 1e-8 * self.n_estimators * columns * self.max_bin * nodes,
        }

    def build(self, encoded: EncodedData) -> Estimator:
        from xgboost import XGBRegressor

        # XGBoost works in single precision, so its target and weights are scaled to about 1.
        weight, spread = mean_weight(encoded), encoded.target.scale
        units = {
            "min_child_weight": weight,
            "reg_lambda": weight,
            "reg_alpha": weight * spread,
            "gamma": weight * spread**2,
        }
        settings = self.model_dump()
        for name, unit in units.items():
            given = settings[name]
            settings[name] = 1.0 if given is None else min(given / unit, MAX_FLOAT32)
        if encoded.monotone.any():
            settings["monotone_constraints"] = tuple(encoded.monotone.tolist())
        return XGBRegressor(
            **settings, **_loss_settings(encoded), random_state=encoded.seed, n_jobs=encoded.threads
        )

    def fit(self, encoded: EncodedData) -> Estimator:
        return self.build(encoded).fit(encoded.x, encoded.y, sample_weight=encoded.unit_weights)

    def form(self, estimator: Estimator) -> Trees:
        return xgboost_trees(estimator)

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        """A shorter run is the start of a longer one."""
        longest = max(candidates, key=lambda each: each.n_estimators)
        rounds = [each.n_estimators for each in candidates]
        return staged_predictions(longest.fit(encoded), rounds, X_test)


def _loss_settings(encoded: EncodedData) -> dict[str, Any]:
    objective = encoded.objective
    if objective.quantile is not None:
        loss = SmoothedPinball(objective.quantile, encoded.y, encoded.weights)

        def gradients(_: Floats, predicted: Floats, sample_weight: Floats | None = None) -> Any:
            return loss.gradients(predicted - loss.start)

        return {"objective": gradients, "base_score": float(np.float32(loss.start))}
    if not objective.power:
        return {"base_score": float(np.float32(np.average(encoded.y, weights=encoded.weights)))}
    # The encoding gives the target a mean of 1. Poisson's loss has a limit of its own on a step.
    settings: dict[str, Any] = {"objective": XGBOOST_LOG_LINKS[objective.name], "base_score": 1.0}
    if objective.name == "tweedie":
        settings["tweedie_variance_power"] = objective.power
    return settings | ({} if objective.name == "poisson" else {"max_delta_step": MAX_LOG_STEP})
