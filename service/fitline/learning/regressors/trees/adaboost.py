"""AdaBoost.R2."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field

from fitline.inference.compiled import Floats
from fitline.inference.forms import Trees
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import TREES, EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Size
from fitline.learning.regressors.parameters import Count, resolve_max_features
from fitline.learning.regressors.subsampled import Subsampled
from fitline.learning.regressors.trees.forests import growing_terms, usual_columns
from fitline.learning.request import Space


class AdaBoost(Subsampled):
    """Trees grown in turn on the rows that are still badly predicted, and their weighted median."""

    name = "adaboost"
    family = "trees"
    swept = frozenset({"n_estimators"})

    n_estimators: Count = Field(default=50, description="The most trees.")
    learning_rate: float = Field(
        default=1.0, gt=0, le=10, description="How strongly each round reweights the rows."
    )
    loss: Literal["linear", "square", "exponential"] = Field(
        default="linear", description="How a row's error becomes its weight."
    )
    max_depth: Count = Field(default=3, description="The depth of each tree.")
    max_features: Count | None = Field(
        default=None, description="How many columns each split chooses from. By default all."
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        """Deeper trees than the library's, which underfit all but small tables."""
        space: Space = {
            "max_depth": [3, 8] if size.rows < 1000 else [10],
            "n_estimators": [15, 30, 50],
        }
        if size.width <= 10:
            return space
        return space | {"max_features": [usual_columns(size.width, 0.5)]}

    def encoding(self) -> EncodingOptions:
        return TREES

    def default_max_samples(self, width: int) -> int:
        return 50_000

    def cost_terms(self, size: Size) -> dict[str, float]:
        """Each round sorts its resample and predicts every row, which doubles a tree's cost."""
        rows = self.sample_size(size.rows, size.width)
        tried = resolve_max_features(self.max_features, size.width)
        terms = growing_terms(2 * self.n_estimators, rows, size.width, tried, self.max_depth)
        return terms | {"trees": 8e-4 * self.n_estimators}

    def build(self, encoded: EncodedData) -> Estimator:
        from sklearn.ensemble import AdaBoostRegressor

        from fitline.learning.regressors.trees.growing import PresortedTree

        return AdaBoostRegressor(
            PresortedTree(max_depth=self.max_depth, max_features=self.max_features),
            n_estimators=self.n_estimators,
            learning_rate=self.learning_rate,
            loss=self.loss,
            random_state=encoded.seed,
        )

    def form(self, estimator: Estimator) -> Trees:
        votes = estimator.estimator_weights_[: len(estimator)].copy()
        return Trees.of((each.tree_ for each in estimator), votes=votes)

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        return replace(super().describe(estimator, encoded), details={"trees": len(estimator)})

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        """A shorter run is the start of a longer one."""
        longest = max(candidates, key=lambda each: each.n_estimators)
        trees = longest.form(longest.fit(encoded))
        assert trees.votes is not None
        starts = [slice(each.n_estimators) for each in candidates]
        forms = [replace(trees, roots=trees.roots[s], votes=trees.votes[s]) for s in starts]
        return np.array([form.predict(X_test) for form in forms])
