"""One decision tree, and forests of them."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from fitline.inference.forms.trees import Tree, Trees, single_precision_threshold
from fitline.learning.encoding import Sample
from fitline.learning.regressors.base import Estimator, Regressor, Size
from fitline.learning.style import TREES, Style

Share = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]


def plain_tree(tree: Any, weight: float = 1.0) -> Tree:
    threshold = single_precision_threshold(tree.threshold)
    values = tree.value[:, 0, 0] * weight
    return Tree(tree.children_left, tree.children_right, tree.feature, threshold, values)


class Grown(Regressor):
    max_depth: Count | None = None
    min_samples_leaf: Count = 1
    max_features: Count | Share | Literal["sqrt", "log2"] | None = 1.0

    def style(self) -> Style:
        return replace(TREES, target="standard")

    def cost(self, size: Size) -> float:
        return 1e-3 + 2e-8 * size.rows * math.log2(size.rows + 1) * size.width * getattr(
            self, "n_estimators", 1
        )


class DecisionTree(Grown):
    """One tree of yes-or-no questions, which can be read as rules."""

    name = "decision_tree"
    family = "trees"

    def build(self, sample: Sample) -> Estimator:
        from sklearn.tree import DecisionTreeRegressor

        return DecisionTreeRegressor(**self.model_dump(), random_state=sample.seed)

    def form(self, estimator: Estimator) -> Trees:
        return Trees.of([plain_tree(estimator.tree_)])


class RandomForest(Grown):
    """The average of many deep trees, each grown on a resample of the rows."""

    name = "random_forest"
    family = "trees"
    kind: ClassVar[str] = "RandomForestRegressor"

    n_estimators: Count = 100
    bootstrap: bool = True
    max_samples: Count | Share | None = None

    def build(self, sample: Sample) -> Estimator:
        from sklearn import ensemble

        kind = getattr(ensemble, self.kind)
        return kind(**self.model_dump(), random_state=sample.seed, n_jobs=sample.threads)

    def form(self, estimator: Estimator) -> Trees:
        return Trees.of(plain_tree(each.tree_, 1 / len(estimator)) for each in estimator)


class ExtraTrees(RandomForest):
    """A forest whose splits are drawn at random: smoother, and quicker to grow."""

    name = "extra_trees"
    kind = "ExtraTreesRegressor"

    bootstrap: bool = False
