"""Gradient boosting, by LightGBM."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.forms import Trees
from fitline.learning.objectives import objective_of
from fitline.learning.preprocessing.encoding import Components, EncodedData
from fitline.learning.preprocessing.folds import EncodedFold, EncodedFolds
from fitline.learning.preprocessing.options import TREES, EncodingOptions
from fitline.learning.regressors.base import (
    ALL_OBJECTIVES,
    Description,
    Estimator,
    FoldFits,
    Regressor,
    Size,
)
from fitline.learning.regressors.parameters import MAX_LOG_STEP
from fitline.learning.request import Space, TrainingRequest

_WIDE = 300
# A round counts as better only where it cuts the loss by this share.
_MIN_GAIN = 2e-4
# Turning the trees into arrays takes about this share of the time that growing them did.
_STORING_SHARE = 0.1


def fewer_bins(size: Size) -> Space:
    """For a booster's default search. On a wide table, a round's time is columns times bins."""
    return {"max_bin": [31 if size.rows < 5000 else 127]} if size.width >= _WIDE else {}


class GradientBoosting(Regressor):
    """Many small trees, each mending the errors of those before it. Strong on most large tables."""

    name = "gradient_boosting"
    family = "trees"
    objectives = ALL_OBJECTIVES
    takes_monotone = True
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
    objective: Literal["l2", "l1", "huber"] | None = Field(
        None,
        description="LightGBM's squared or absolute error, or squared only for the smaller errors. "
        "By default the job's objective.",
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

    def check_request(self, request: TrainingRequest) -> None:
        if request.objective and self.objective not in (None, objective_of(request).lightgbm_name):
            raise BadInput(
                "bad_parameter",
                f"The parameter objective is '{self.objective}', and the job's objective is "
                f"'{request.objective}'. Leave out one of them.",
            )

    def cost_terms(self, size: Size) -> dict[str, float]:
        leaves = min(self.num_leaves, 1 + size.rows / 5)
        columns, rounds = size.width * self.colsample_bytree, self.n_estimators
        bins = leaves * (columns + 4) * (0.1 + 0.9 * min(self.max_bin / 255, 1))
        return {
            "start": 5e-3,
            "binning": 1e-7 * size.rows * size.width,
            "rounds": 4e-5 * rounds,
            "histograms": 1e-9 * rounds * size.rows * (columns + 8) * math.log2(leaves),
            "splits": 1.5e-6 * rounds * bins,
        }

    def settings(self, encoded: EncodedData) -> dict[str, Any]:
        """LightGBM's parameters, but for the number of rounds."""
        from fitline.learning.regressors.trees.lightgbm_trees import booster_settings

        constraints = {
            "monotone_constraints": encoded.monotone.tolist(),
            # As quick as "basic", with a little less error. "advanced" is slower and no better.
            "monotone_constraints_method": "intermediate",
        }
        return (
            booster_settings(encoded)
            | self.model_dump(exclude={"n_estimators", "colsample_bynode"})
            | self._loss_settings(encoded)
            | {
                "max_depth": self.max_depth or -1,
                "min_child_samples": self._min_child_samples(encoded),
                "subsample_freq": int(self.subsample < 1),
                "feature_fraction_bynode": self.colsample_bynode,
                "reg_alpha": self.reg_alpha / encoded.target.scale,
                "min_data_in_bin": 1 if len(encoded.y) < 1000 else 3,
                "feature_pre_filter": False,
            }
            | (constraints if encoded.monotone.any() else {})
        )

    def fit(self, encoded: EncodedData) -> Estimator:
        from fitline.learning.regressors.trees.lightgbm_trees import GrowingBooster

        booster = GrowingBooster(self.settings(encoded), encoded)
        booster.grow(1)
        while booster.rounds < self.n_estimators and time.time() < encoded.until:
            booster.grow(1)
        return booster

    def form(self, estimator: Estimator) -> Trees:
        trees: Trees = estimator.trees()
        return trees

    def describe(self, estimator: Estimator, encoded: EncodedData) -> Description:
        return Description(params={"min_child_samples": self._min_child_samples(encoded)})

    @classmethod
    def sweep(cls, candidates: Sequence[Self], encoded: EncodedData, X_test: Floats) -> Floats:
        """A shorter run is the first trees of the longest."""
        longest = max(candidates, key=lambda each: each.n_estimators)
        trees = longest.form(longest.fit(encoded))
        totals, done = {0: np.full(len(X_test), trees.base)}, 0
        for rounds in sorted({each.n_estimators for each in candidates}):
            further = replace(trees, roots=trees.roots[done:rounds], base=0.0)
            totals[rounds], done = totals[done] + further.predict(X_test), rounds
        return np.array([totals[each.n_estimators] for each in candidates])

    def _loss_settings(self, encoded: EncodedData) -> dict[str, Any]:
        objective = encoded.objective
        if self.objective == "huber":
            return {"objective": "huber", "alpha": 0.3}
        # LightGBM's own absolute error cannot keep to constraints.
        if self.objective == "l1" and encoded.monotone.any():
            return {"objective": "quantile", "alpha": 0.5}
        if self.objective is not None:
            return {"objective": self.objective}
        if objective.quantile is not None:
            return {"objective": "quantile", "alpha": objective.quantile}
        settings: dict[str, Any] = {"objective": objective.lightgbm_name}
        if objective.name == "tweedie":
            settings["tweedie_variance_power"] = objective.power
        return settings | ({"max_delta_step": MAX_LOG_STEP} if objective.power else {})

    def _min_child_samples(self, encoded: EncodedData) -> int:
        return self.min_child_samples or int(np.clip(len(encoded.y) // 25, 1, 20))


class EarlyStoppingBoosting(GradientBoosting):
    """Boosting for at most `n_estimators` rounds, which stops when the held-out loss does."""

    tunes_on_folds = True

    @classmethod
    def fit_folds(cls, candidates: Sequence[Self], folds: EncodedFolds) -> FoldFits:
        """All folds grow in step, so that they stop together, by their pooled loss."""
        from fitline.learning.regressors.trees.lightgbm_trees import GrowingBooster

        (longest,), data, start = candidates, folds.data, time.time()
        boosters = {
            fold: GrowingBooster(longest.settings(fold.train), fold.train, fold.X_test)
            for fold in folds
        }
        stages: dict[EncodedFold, list[Floats]] = {fold: [] for fold in boosters}
        rows = np.concatenate([fold.held_rows for fold in boosters])
        stops: list[int] = []
        least, best, rounds, a_round = math.inf, 0, 0, 0.0
        while rounds < min(longest.n_estimators, 1.25 * best + 3 / longest.learning_rate):
            now = time.time()
            left = folds.until - now - _STORING_SHARE * (now - start)
            if (step := int(min(max(8, rounds // 16), left / a_round if a_round else 3))) < 1:
                break
            for fold, booster in boosters.items():
                booster.grow(step)
                stages[fold].append(fold.in_target_units(booster.predict_test()))
            stops.append(rounds := rounds + step)
            a_round = (time.time() - now) / step
            held = np.concatenate([own[-1][: len(fold.held_rows)] for fold, own in stages.items()])
            losses = data.objective.loss(data.target[rows], held)
            if (loss := np.average(losses, weights=data.weights_of(rows))) < least * (
                1 - _MIN_GAIN
            ):
                least, best = loss, rounds

        def models(index: int) -> list[Components]:
            kept = [(fold, booster) for fold, booster in boosters.items() if fold.keeps_model]
            return [fold.train.model(booster.trees(stops[index])) for fold, booster in kept]

        seconds = (1 + _STORING_SHARE) * (time.time() - start) / len(boosters)
        return FoldFits(
            [GradientBoosting.model_validate(longest.given | {"n_estimators": n}) for n in stops],
            [fold.predicted(np.array(own)) for fold, own in stages.items()],
            [seconds * stop / rounds for stop in stops],
            models,
        )
