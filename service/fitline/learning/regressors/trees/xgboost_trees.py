"""XGBoost's boosters as plain trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from fitline.inference.compiled import Floats
from fitline.inference.forms.trees import Tree, Trees, single_precision_threshold

XGBOOST_LOG_LINKS = {"poisson": "count:poisson", "gamma": "reg:gamma", "tweedie": "reg:tweedie"}


def xgboost_trees(estimator: Any) -> Trees:
    model = orjson.loads(bytes(estimator.get_booster().save_raw("json")))
    trees = model["learner"]["gradient_booster"]["model"]["trees"]
    has_log_link = estimator.objective in XGBOOST_LOG_LINKS.values()
    base = float(np.log(estimator.base_score)) if has_log_link else estimator.base_score
    return Trees.of(map(_plain, trees), base, precision="single")


def staged_predictions(estimator: Any, rounds: Sequence[int], X_test: Floats) -> Floats:
    """The predictions after each of these rounds, walking every tree once."""
    booster, single = estimator.get_booster(), X_test.astype(np.float32)
    stages, margin, done = {}, None, 0
    for stop in sorted(set(rounds)):
        margin = booster.inplace_predict(
            single, iteration_range=(done, stop), base_margin=margin, predict_type="margin"
        )
        stages[stop], done = margin, stop
    return np.array([stages[stop] for stop in rounds], dtype=np.float64)


def _plain(tree: dict[str, Any]) -> Tree:
    # One list holds a split's threshold and a leaf's value. Equal values go right.
    numbers = np.array(tree["split_conditions"], dtype=np.float32)
    just_below = np.nextafter(numbers, np.float32(-np.inf)).astype(np.float64)
    return Tree(
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=np.array(tree["split_indices"]),
        threshold=single_precision_threshold(just_below),
        value=numbers.astype(np.float64),
    )
