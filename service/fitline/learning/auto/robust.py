"""Robust fits, which `auto` prefers where a few far rows pull a least-squares one astray."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput
from fitline.learning.auto.simple import MOST_POLYNOMIAL_FEATURES, is_as_good
from fitline.learning.contests import make_contest
from fitline.learning.data import Data
from fitline.learning.doubts import has_far_errors, has_long_tail
from fitline.learning.metrics import ABSOLUTE_METRICS
from fitline.learning.plan import Plan
from fitline.learning.regressors.least_squares import count_terms
from fitline.learning.request import Contender
from fitline.learning.scoring import Scored

# With more rows, far ones average out, and the time is better spent on the blend.
_MOST_ROWS = 2000
_FEWEST_ROWS_A_TERM = 3
# Each contender, and the most features that it is tried on.
_CONTENDERS = (
    (Contender(regressor="ransac", params={"degree": 1}), 10),
    (Contender(regressor="ransac", params={"degree": 2}), MOST_POLYNOMIAL_FEATURES),
    (Contender(regressor="ransac", params={"degree": 3}), MOST_POLYNOMIAL_FEATURES),
    (Contender(regressor="huber", params={}), 50),
)
# In median errors. Far rows pull a plain fit towards them, so they stand out less from it.
_SUSPECT = 5
_SURE_STANDARD_ERRORS = 2.5


def robust_plans(plan: Plan, plain: Scored, seconds: float) -> Iterator[Plan]:
    """A plan for each that is worth trying, which is none unless `plain` leaves far errors."""
    data, cv = plan.data, plain.candidate.metrics.cv
    if len(data.training_rows) > _MOST_ROWS or cv is None or not has_far_errors(cv, _SUSPECT):
        return
    for contender, most_features in _CONTENDERS:
        if len(data.schema.features) <= most_features:
            with suppress(BadInput):
                contest = make_contest(contender, data)
                terms = count_terms(contest.size, getattr(contest.candidate({}), "degree", 1))
                needed_s = contest.cost * len(data.folds)
                if contest.size.rows >= _FEWEST_ROWS_A_TERM * (terms + 1) and needed_s < seconds:
                    seconds -= needed_s
                    yield replace(plan, contests=[contest])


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
