"""LightGBM's boosters as plain trees."""

import re
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.component import Component
from fitline.inference.forms.trees import Tree, Trees
from fitline.learning.preprocessing.encoding import EncodedData
from fitline.learning.selection.fitting import Fitted


def booster_settings(encoded: EncodedData) -> dict[str, Any]:
    """What every booster of ours is given. Gaps are filled by the encoder, before it sees them."""
    return {
        "seed": encoded.seed,
        "num_threads": encoded.threads,
        "verbose": -1,
        "deterministic": True,
        "force_col_wise": True,
        "use_missing": False,
    }


def booster_trees(booster: lightgbm.Booster) -> Trees:
    return _parse(booster.model_to_string())


class GrowingBooster:
    """A booster grown some rounds at a time, which predicts the `watched` raw rows as it goes."""

    def __init__(
        self, settings: dict[str, Any], sample: EncodedData, watched: Floats | None = None
    ):
        self.rounds = 0
        self._encoder, self._target = sample.encoder, sample.target
        rows = lightgbm.Dataset(sample.x, sample.y, weight=sample.unit_weights, params=settings)
        self._booster = lightgbm.Booster(settings | {"metric": "None"}, rows)
        if watched is not None:
            encoded = sample.encoder.apply(watched)
            self._booster.add_valid(
                rows.create_valid(encoded, np.zeros(len(encoded)), params=settings), "watched"
            )

    def grow(self, rounds: int) -> Floats:
        """The watched rows' predictions, which LightGBM has already summed for its own scores."""
        for _ in range(rounds):
            self._booster.update()
        self.rounds += rounds
        seen = [np.zeros(0)]

        def keep(scores: Floats, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            seen.append(scores.copy())
            return "none", 0.0, False

        self._booster.eval_valid(keep)
        return self._target.inverse(seen[-1])

    def fitted(self, rounds: int) -> Fitted:
        """The first `rounds` rounds, without the rows and buffers that growing needs."""
        text = self._booster.model_to_string(num_iteration=rounds)
        return Fitted(Component(self._encoder, _parse(text), self._target), SavedBooster(text))


class SavedBooster:
    """A booster in LightGBM's text form, which is read when it first predicts."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def booster_(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.text)

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.booster_.predict(X))


def fit_small_gamma_booster(encoded: EncodedData) -> Trees:
    """Quick, shallow trees whose sum is the log of a positive target's mean."""
    rows = len(encoded.y)
    settings = booster_settings(encoded) | {
        "objective": "gamma",
        "learning_rate": 0.2,
        "num_leaves": 4 if rows < 1500 else 7,
        "min_data_in_leaf": int(np.clip(rows // 8, 12, 80)),
        "lambda_l2": 10,
        "max_bin": 31,
        "feature_pre_filter": False,
    }
    rounds = int(np.clip(rows // 60, 10, 30))
    return booster_trees(lightgbm.train(settings, lightgbm.Dataset(encoded.x, encoded.y), rounds))


def _parse(model: str) -> Trees:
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
    return Trees.of([Tree(left, right, feature, numbers, numbers, starts)])
