"""LightGBM's boosters as plain trees."""

import re
from typing import Any

import lightgbm
import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.component import Component
from fitline.inference.forms.trees import Tree, Trees
from fitline.inference.transforms import TargetTransform
from fitline.learning.objectives import Objective
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.regressors.trees.smoothed_pinball import SmoothedPinball
from fitline.learning.request import LOG_LINK_OBJECTIVES

# With fewer, threads gain little, and on a busy machine they wait on each other for most of a fit.
_MIN_CELLS_FOR_THREADS = 50_000


def booster_settings(encoded: EncodedData) -> dict[str, Any]:
    """What every booster of ours is given. The encoder has filled the missing values."""
    return {
        "seed": encoded.seed,
        "num_threads": encoded.threads if encoded.x.size >= _MIN_CELLS_FOR_THREADS else 1,
        "verbose": -1,
        "deterministic": True,
        "force_col_wise": True,
        "use_missing": False,
    }


class GrowingBooster:
    """A booster grown some rounds at a time, which predicts `X_test` as it goes.

    Its predictions are on the scale of the link, and its "quantile" objective is smoothed.
    """

    def __init__(
        self, settings: dict[str, Any], encoded: EncodedData, X_test: Floats | None = None
    ) -> None:
        self.rounds = 0
        self._has_log_link = settings["objective"] in LOG_LINK_OBJECTIVES
        self._start, self._gradients = 0.0, None
        rows = lightgbm.Dataset(encoded.x, encoded.y, weight=encoded.unit_weights, params=settings)
        if settings["objective"] == "quantile":
            loss = SmoothedPinball(settings["alpha"], encoded.y, encoded.weights)
            self._start, self._gradients = loss.start, lambda scores, _: loss.gradients(scores)
            settings = settings | {"objective": "none"}
            # With no column to split on, LightGBM fails on given gradients. The start is the fit.
            if max(map(rows.construct().feature_num_bin, range(encoded.x.shape[1]))) < 2:
                self._gradients, settings = None, settings | {"objective": "l2"}
                rows.set_label(np.zeros(len(encoded.y)))
        self._booster = lightgbm.Booster(settings | {"metric": "None"}, rows)
        if X_test is not None:
            test = rows.create_valid(X_test, np.zeros(len(X_test)), params=settings)
            self._booster.add_valid(test, "test")

    def grow(self, rounds: int) -> None:
        for _ in range(rounds):
            self._booster.update(fobj=self._gradients)
        self.rounds += rounds

    def predict_test(self) -> Floats:
        """LightGBM has already summed these, and shows them to a metric."""
        seen = []

        def keep(scores: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            seen.append(scores.copy())
            return "none", 0.0, False

        self._booster.eval_valid(keep)
        return np.log(seen[0]) if self._has_log_link else seen[0] + self._start

    def trees(self, rounds: int | None = None) -> Trees:
        """Of the first `rounds` rounds, or of all."""
        return _parse(self._booster.model_to_string(num_iteration=rounds), self._start)


def fit_small_booster(encoded: EncodedData, objective: Objective) -> Component:
    """Quick, shallow trees for a target that the encoding has left as it is."""
    rows = len(encoded.y)
    settings = booster_settings(encoded) | {
        "objective": objective.lightgbm_name,
        "learning_rate": 0.2,
        "num_leaves": 4 if rows < 1500 else 7,
        "min_data_in_leaf": int(np.clip(rows // 8, 12, 80)),
        "lambda_l2": 10,
        "max_bin": 31,
        "feature_pre_filter": False,
    }
    booster = GrowingBooster(settings, encoded)
    booster.grow(int(np.clip(rows // 60, 10, 30)))
    return Component(encoded.encoder, booster.trees(), TargetTransform(int(objective.link)))


def _parse(model: str, base: float) -> Trees:
    """Read the text form, which is several times quicker to get than the JSON one."""

    def every(name: str, dtype: type = np.int64) -> Any:
        return np.fromstring(" ".join(re.findall(f"\n{name}=(.*)", model)).strip(), dtype, sep=" ")

    # In each tree the splits come first, then the leaves. A child that is leaf `i` is written `~i`.
    splits = every("num_leaves") - 1
    sizes = 2 * splits + 1
    starts = np.cumsum(sizes) - sizes
    is_split = np.arange(sizes.sum()) < np.repeat(starts + splits, sizes)
    roots, first_leaves = np.repeat(starts, splits), np.repeat(starts + splits, splits)
    left, right, feature = np.full((3, len(is_split)), -1)
    for side, name in ((left, "left_child"), (right, "right_child")):
        children = every(name)
        side[is_split] = np.where(children < 0, first_leaves + ~children, roots + children)
    feature[is_split] = every("split_feature")
    numbers = np.empty(len(is_split))
    numbers[is_split], numbers[~is_split] = every("threshold", float), every("leaf_value", float)
    return Trees.of([Tree(left, right, feature, numbers, numbers, starts)], base)
