"""Gradient boosting, by LightGBM."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from fitline.inference.compiled import Floats
from fitline.inference.forms import Trees
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import TREES, EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Regressor, Size
from fitline.learning.request import Space

_WIDE = 300


def fewer_bins(size: Size) -> Space:
    """For a booster's default search. On a wide table, a round's time is columns times bins."""
    return {"max_bin": [31 if size.rows < 5000 else 127]} if size.width >= _WIDE else {}


class GradientBoosting(Regressor):
    """Many small trees, each mending the errors of those before it. Strong on most large tables."""

    name = "gradient_boosting"
    family = "trees"
    swept = frozenset({"n_estimators"})

    n_estimators: int = Field(100, ge=1, le=10_000_000, description="Rounds of boosting.")
    learning_rate: float = Field(0.1, gt=0, le=2, description="The share of each tree that counts.")
    num_leaves: int = Field(31, ge=2, le=131_072, description="The most leaves of a tree.")
    max_depth: int | None = Field(None, ge=-1, le=1000, description="By default, no limit.")
    min_child_samples: int | None = Field(
        None, ge=1, le=10**9, description="The fewest rows in a leaf: 20, or less in a small table."
    )
    subsample: float = Field(1.0, gt=0, le=1, description="The share of the rows for each tree.")
    colsample_bytree: float = Field(
        1.0, gt=0, le=1, description="The share of columns for each tree."
    )
    colsample_bynode: float = Field(
        1.0, gt=0, le=1, description="The share of those for each split."
    )
    reg_alpha: float = Field(0.0, ge=0, description="The L1 penalty on leaf values.")
    reg_lambda: float = Field(
        0.0, ge=0, description="The L2 penalty on leaf values, in rows of average weight."
    )
    max_bin: int = Field(255, ge=2, le=65_535, description="The most split points in a column.")
    extra_trees: bool = Field(False, description="Draw each split point at random.")
    objective: Literal["l2", "l1", "huber"] = Field(
        "l2", description="Squared or absolute error, or squared only for the smaller errors."
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        leaves = [4, 16] if size.rows < 2000 else [6, 31] if size.rows < 100_000 else [63]
        space: Space = {"num_leaves": [*leaves], "n_estimators": [10, 25, 50, 100, 200, 400]}
        return (
            space | fewer_bins(size) | ({"colsample_bytree": [0.3]} if size.width >= _WIDE else {})
        )

    def encoding(self) -> EncodingOptions:
        return TREES

    def cost(self, size: Size) -> float:
        leaves = min(self.num_leaves, 1 + size.rows / 5)
        cells = size.width * self.colsample_bytree
        bins = leaves * (cells + 4) * (0.1 + 0.9 * min(self.max_bin / 255, 1))
        a_round = 4e-5 + 1e-9 * size.rows * (cells + 8) * np.log2(leaves) + 1.5e-6 * bins
        return float(5e-3 + 1e-7 * size.rows * size.width + self.n_estimators * a_round)

    def settings(self, encoded: EncodedData) -> dict[str, Any]:
        """LightGBM's parameters, but for the number of rounds."""
        from fitline.learning.regressors.trees.lightgbm_trees import booster_settings

        return (
            booster_settings(encoded)
            | self.model_dump(exclude={"n_estimators", "colsample_bynode"})
            | {
                "max_depth": self.max_depth or -1,
                "min_child_samples": self._min_in_a_leaf(encoded),
                "subsample_freq": int(self.subsample < 1),
                "feature_fraction_bynode": self.colsample_bynode,
                "reg_alpha": self.reg_alpha / encoded.target.scale,
                "min_data_in_bin": 1 if len(encoded.y) < 1000 else 3,
                "feature_pre_filter": False,
                **({"alpha": 0.3} if self.objective == "huber" else {}),
            }
        )

    def build(self, encoded: EncodedData) -> Estimator:
        from lightgbm import LGBMRegressor

        return LGBMRegressor(n_estimators=self.n_estimators, **self.settings(encoded))

    def fit(self, encoded: EncodedData) -> Estimator:
        return self.build(encoded).fit(encoded.x, encoded.y, sample_weight=encoded.unit_weights)

    def form(self, estimator: Estimator) -> Trees:
        from fitline.learning.regressors.trees.lightgbm_trees import booster_trees

        return booster_trees(estimator.booster_)

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        return Description(params={"min_child_samples": self._min_in_a_leaf(encoded)})

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        """A shorter run is the first trees of the longest."""
        longest = max(candidates, key=lambda each: each.n_estimators)
        trees = longest.form(longest.fit(encoded))
        totals, done = {0: np.zeros(len(X_test))}, 0
        for rounds in sorted({each.n_estimators for each in candidates}):
            further = replace(trees, roots=trees.roots[done:rounds])
            totals[rounds], done = totals[done] + further.predict(X_test), rounds
        return np.array([totals[each.n_estimators] for each in candidates])

    def _min_in_a_leaf(self, encoded: EncodedData) -> int:
        return self.min_child_samples or int(np.clip(len(encoded.y) // 25, 1, 20))
