"""One decision tree, and forests of them."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from fitline.inference.compiled import Floats
from fitline.inference.forms import Trees
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.preprocessing.options import TREES, EncodingOptions
from fitline.learning.regressors.base import Description, Estimator, Regressor, Size
from fitline.learning.regressors.parameters import (
    Count,
    Penalty,
    Share,
    resolve_count,
    resolve_max_features,
)
from fitline.learning.regressors.trees.rules import tree_rules
from fitline.learning.request import Space

# A tree's memory is bounded by giving it larger leaves for every so many rows.
_ROWS_FOR_SINGLE_LEAVES = 50_000
_USUAL_ROWS_A_TREE = 100_000
# What a single tree's default search may spend on each fold.
_SECONDS_FOR_A_SEARCH = 2
_ANY_DEPTH = 2**31

AtLeastTwo = Annotated[int, Field(ge=2, le=10_000_000)]
Fraction = Annotated[float, Field(gt=0, lt=1)]


def growing_terms(
    trees: float, rows: int, presorted: int, tried: int, depth: int | None = None
) -> dict[str, float]:
    """The cost of trees that keep `presorted` columns in order, and try some at each split."""
    levels = min(depth or _ANY_DEPTH, math.log2(rows + 1))
    visits = trees * rows * levels
    return {
        "trees": 1.5e-4 * trees,
        "leaves": 3e-7 * trees * 2**levels,
        "partitioning": 1.5e-9 * visits * presorted,
        "splitting": 4e-9 * visits * tried,
    }


def usual_columns(width: int, share: float) -> int:
    """How many a split tries in a default search: this share of them, or less of a wide table."""
    return min(math.ceil(width * share), 16 + width // 6)


class BaseTree(Regressor):
    max_depth: Count | None = Field(
        default=None, description="The most splits on the way to a leaf. By default no limit."
    )
    min_samples_leaf: Count | Fraction | None = Field(
        default=None,
        description="The fewest rows, or share of them, in a leaf. By default 1 in 50,000.",
    )
    min_samples_split: AtLeastTwo | Fraction = Field(
        default=2, description="The fewest rows, or share of them, that may be split."
    )
    max_features: Count | Share | Literal["sqrt", "log2"] | None = Field(
        default=1.0, description="How many columns, or what share, each split chooses from."
    )

    def encoding(self) -> EncodingOptions:
        return TREES

    def rows_a_tree(self, rows: int) -> int:
        return rows

    def settings(self, encoded: EncodedData) -> dict[str, Any]:
        usual_leaf = math.ceil(self.rows_a_tree(len(encoded.y)) / _ROWS_FOR_SINGLE_LEAVES)
        leaf = self.min_samples_leaf or usual_leaf
        return self.model_dump() | {"min_samples_leaf": leaf, "random_state": encoded.seed}

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        return Description(params={"min_samples_leaf": self.settings(encoded)["min_samples_leaf"]})


class DecisionTree(BaseTree):
    """One tree of yes-or-no questions, which can be read as rules."""

    name = "decision_tree"
    family = "trees"

    max_leaf_nodes: AtLeastTwo | None = Field(
        default=None, description="Grow only this many leaves, the most useful first."
    )
    ccp_alpha: Penalty = Field(
        default=0.0, description="Prune branches that cut the mean squared error by less, a leaf."
    )

    @classmethod
    def default_search(cls, size: Size) -> Space:
        leaves = [1, 3, 8, 20, 50, 120, 300]
        usable = [leaf for leaf in leaves if size.rows / 20_000 < leaf <= max(size.rows / 8, 1)]
        a_tree = sum(growing_terms(1, size.rows, size.width, size.width).values())
        affordable = max(int(_SECONDS_FOR_A_SEARCH / a_tree), 1)
        return {"min_samples_leaf": [*usable[:5][-affordable:]] or [size.rows // 20_000]}

    def cost_terms(self, size: Size) -> dict[str, float]:
        """Sorting the columns costs half as much again as growing."""
        tried = resolve_max_features(self.max_features, size.width)
        return growing_terms(1.5, size.rows, size.width, tried, self.max_depth)

    def build(self, encoded: EncodedData) -> Estimator:
        from sklearn.tree import DecisionTreeRegressor

        settings = self.settings(encoded)
        settings["ccp_alpha"] /= encoded.target.scale**2
        # Rounding can make rows with equal targets look worth splitting.
        return DecisionTreeRegressor(**settings, min_impurity_decrease=1e-14)

    def fit(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.trees.growing import grow_tree

        return grow_tree(self.build(encoded), encoded.x, encoded.y, encoded.weights)

    def form(self, estimator: Estimator) -> Trees:
        return Trees.of([estimator.served()])

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        description = super().describe(estimator, encoded)
        description.details = {
            "depth": estimator.depth,
            "leaves": int((estimator.left < 0).sum()),
            "rules": tree_rules(estimator, encoded),
        }
        return description


class RandomForest(BaseTree):
    """The average of many deep trees, each grown on a resample of the rows."""

    name = "random_forest"
    family = "trees"
    swept = frozenset({"n_estimators", "max_depth"})
    estimator_name: ClassVar[str] = "RandomForestRegressor"
    usual_share_of_columns: ClassVar[float] = 0.5
    presorts: ClassVar[bool] = True

    n_estimators: Count = Field(default=100, description="The number of trees.")
    bootstrap: bool = Field(default=True, description="Grow each tree on a resample of the rows.")
    max_samples: Count | Share | None = Field(
        default=None,
        description="The rows, or share of them, in a resample. By default as many as there are.",
    )

    @model_validator(mode="after")
    def _check_resampling(self) -> Self:
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples needs bootstrap to be true")
        return self

    @classmethod
    def default_search(cls, size: Size) -> Space:
        """Tuning gains a forest little, so only a small table gets more than one candidate."""
        columns = usual_columns(size.width, cls.usual_share_of_columns if size.width > 3 else 1)
        space: Space = {"max_features": [columns]}
        if size.width > 3 and size.rows * size.width < 8000:
            space["max_features"] = [columns, size.width]
        if size.rows > 25_000:
            space["min_samples_leaf"] = [math.ceil(min(size.rows, _USUAL_ROWS_A_TREE) / 25_000)]
        elif size.width <= 2 and size.rows >= 50:
            # With few columns the trees are much alike, and only larger leaves smooth out noise.
            space["min_samples_leaf"] = [1, math.isqrt(size.rows) // 3]
        if size.rows > _USUAL_ROWS_A_TREE:
            return space | {"bootstrap": [True], "max_samples": [_USUAL_ROWS_A_TREE]}
        return space

    def rows_a_tree(self, rows: int) -> int:
        return resolve_count(self.max_samples or 1.0, rows)

    def cost_terms(self, size: Size) -> dict[str, float]:
        rows = self.rows_a_tree(size.rows)
        # A resample holds about two thirds of the rows that it might.
        rows = 2 * rows // 3 if self.bootstrap else rows
        presorted = size.width * self.presorts
        tried = resolve_max_features(self.max_features, size.width)
        terms = growing_terms(self.n_estimators, rows, presorted, tried, self.max_depth)
        return terms | {"resampling": 1e-8 * self.n_estimators * size.rows * (1 + presorted / 20)}

    def build(self, encoded: EncodedData) -> Estimator:
        from sklearn import ensemble

        rows = self.rows_a_tree(len(encoded.y))
        settings = self.settings(encoded) | {"max_samples": self.max_samples and rows}
        return getattr(ensemble, self.estimator_name)(**settings)

    def fit(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.trees.growing import grow_forest

        # On few rows a tree is mostly Python, and threads would only wait for each other.
        threads = encoded.threads if encoded.x.size > 5000 else 1
        return grow_forest(self.build(encoded), encoded.x, encoded.y, encoded.unit_weights, threads)

    def form(self, estimator: Estimator) -> Trees:
        return Trees.of(tree.served(1 / len(estimator)) for tree in estimator)

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        """Grow the largest forest once, and cut it down to each candidate."""
        from fitline.learning.regressors.trees.fitted_tree import truncated_predictions

        shapes = [(each.n_estimators, each.max_depth or _ANY_DEPTH) for each in candidates]
        trees, depth = map(max, zip(*shapes, strict=True))
        largest = {"n_estimators": trees, "max_depth": None if depth == _ANY_DEPTH else depth}
        forest = candidates[0].model_copy(update=largest).fit(encoded)
        return truncated_predictions(forest, shapes, X_test)


class ExtraTrees(RandomForest):
    """A forest whose splits are drawn at random: smoother, and quicker to grow."""

    name = "extra_trees"
    estimator_name = "ExtraTreesRegressor"
    usual_share_of_columns = 0.8
    presorts = False

    bootstrap: bool = Field(default=False, description="Grow each tree on a resample of the rows.")
