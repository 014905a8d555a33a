"""Robust fits, which `auto` prefers where a few outliers pull a least-squares one astray."""

from collections.abc import Iterator

import numpy as np

from fitline.errors import BadInput
from fitline.inference.predictor import within
from fitline.learning.auto.simple import MAX_POLYNOMIAL_FEATURES, is_as_good
from fitline.learning.data.arrays import Data
from fitline.learning.final.diagnostics import has_long_tail, has_outliers
from fitline.learning.regressors.linear.least_squares import count_terms
from fitline.learning.request import RegressorSpec
from fitline.learning.selection.candidates import CVResult
from fitline.learning.selection.search_space import SearchSpace, make_search_space

# With more rows, outliers average out, and the time is better spent on the blend.
_MAX_ROWS = 2000
_MIN_ROWS_A_TERM = 3
# Each with the most features that it is tried on.
_SPECS = (
    (RegressorSpec(regressor="ransac", params={"degree": 1}), 10),
    (RegressorSpec(regressor="ransac", params={"degree": 2}), MAX_POLYNOMIAL_FEATURES),
    (RegressorSpec(regressor="ransac", params={"degree": 3}), MAX_POLYNOMIAL_FEATURES),
    (RegressorSpec(regressor="huber", params={}), 50),
)
# In median errors. Outliers pull a plain fit towards them, so they stand out less from it.
_SUSPECT = 5
_SURE_STANDARD_ERRORS = 2.5


def robust_spaces(plain: CVResult, data: Data, seconds: float) -> Iterator[SearchSpace]:
    """Those that are worth trying, which is none unless `plain` leaves outliers."""
    cv = plain.candidate.metrics.cv
    if len(data.training_rows) > _MAX_ROWS or cv is None or not has_outliers(cv, _SUSPECT):
        return
    for spec, max_features in _SPECS:
        if len(data.schema.features) > max_features:
            continue
        try:
            space = make_search_space(spec, data)
        except BadInput:
            continue
        terms = count_terms(space.size, getattr(space.candidate({}), "degree", 1))
        needed_s = space.cost * len(data.folds)
        if space.size.rows >= _MIN_ROWS_A_TERM * (terms + 1) and needed_s < seconds:
            seconds -= needed_s
            yield space


def is_nearer_to_inliers(robust: CVResult, chosen: CVResult, data: Data) -> bool:
    """Whether a robust fit is as good by the job's metric, and surely nearer to the usual row.

    Outliers make most of any fit's squared error, so that alone cannot tell the fits apart.
    """
    cv, rows = robust.candidate.metrics.cv, data.folds.held_out_rows
    ours, theirs = within(data.bounds, np.array([robust.out_of_fold, chosen.out_of_fold]))
    assert cv is not None
    # A robust fit ignores a long tail, such as the large claims, and so misses the total.
    is_for_the_mean = data.objective.is_for_the_mean
    if is_for_the_mean and has_long_tail(data.target[data.training_rows] - ours, data):
        return False
    sizes = np.abs(np.array([ours[rows], theirs[rows]]) - data.target[rows])
    own, other = np.minimum(sizes, _SUSPECT * np.median(sizes[1]))
    gains = other - own
    is_nearer = bool(gains.mean() > _SURE_STANDARD_ERRORS * gains.std() / np.sqrt(len(rows)))
    return is_nearer and has_outliers(cv) and is_as_good(ours, theirs, data)
