"""Robust fits, which `auto` prefers where a few far rows pull a least-squares one astray."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput
from fitline.learning.auto.simple import MAX_POLYNOMIAL_FEATURES, is_as_good
from fitline.learning.data.arrays import Data
from fitline.learning.final.diagnostics import has_far_errors, has_long_tail
from fitline.learning.plan import Plan
from fitline.learning.regressors.linear.least_squares import count_terms
from fitline.learning.request import RegressorSpec
from fitline.learning.selection.cross_validation import Scored
from fitline.learning.selection.metrics import ABSOLUTE_METRICS
from fitline.learning.selection.search_space import make_search_space

# With more rows, far ones average out, and the time is better spent on the blend.
_MAX_ROWS = 2000
_MIN_ROWS_A_TERM = 3
# Each contender, and the most features that it is tried on.
_SPECS = (
    (RegressorSpec(regressor="ransac", params={"degree": 1}), 10),
    (RegressorSpec(regressor="ransac", params={"degree": 2}), MAX_POLYNOMIAL_FEATURES),
    (RegressorSpec(regressor="ransac", params={"degree": 3}), MAX_POLYNOMIAL_FEATURES),
    (RegressorSpec(regressor="huber", params={}), 50),
)
# In median errors. Far rows pull a plain fit towards them, so they stand out less from it.
_SUSPECT = 5
_SURE_STANDARD_ERRORS = 2.5


def robust_plans(plan: Plan, plain: Scored, seconds: float) -> Iterator[Plan]:
    """A plan for each that is worth trying, which is none unless `plain` leaves far errors."""
    data, cv = plan.data, plain.candidate.metrics.cv
    if len(data.training_rows) > _MAX_ROWS or cv is None or not has_far_errors(cv, _SUSPECT):
        return
    for spec, max_features in _SPECS:
        if len(data.schema.features) <= max_features:
            with suppress(BadInput):
                search_space = make_search_space(spec, data)
                terms = count_terms(
                    search_space.size, getattr(search_space.candidate({}), "degree", 1)
                )
                needed_s = search_space.cost * len(data.folds)
                if search_space.size.rows >= _MIN_ROWS_A_TERM * (terms + 1) and needed_s < seconds:
                    seconds -= needed_s
                    yield replace(plan, search_spaces=[search_space])


def is_truer(robust: Scored, chosen: Scored, data: Data) -> bool:
    """Whether a robust fit is as good by the job's metric, and surely nearer to the usual row.

    Far rows make most of any fit's squared error, so that alone cannot tell the fits apart.
    """
    cv, rows = robust.candidate.metrics.cv, data.folds.held_out_rows
    ours, theirs = robust.predictions, chosen.predictions
    assert cv and ours is not None and theirs is not None
    # A robust fit ignores a long tail, such as the large claims, and so misses the total.
    is_for_the_mean = data.request.metric not in ABSOLUTE_METRICS
    if is_for_the_mean and has_long_tail(data.target[data.training_rows] - ours, data):
        return False
    sizes = np.abs(np.array([ours[rows], theirs[rows]]) - data.target[rows])
    own, other = np.minimum(sizes, _SUSPECT * np.median(sizes[1]))
    gains = other - own
    is_nearer = bool(gains.mean() > _SURE_STANDARD_ERRORS * gains.std() / np.sqrt(len(rows)))
    return is_nearer and has_far_errors(cv) and is_as_good(ours, theirs, data)
