"""The models with an equation, which `auto` prefers wherever one is as good as the rest."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.learning.auto.weights import row_losses
from fitline.learning.contests import Contest, make_contest
from fitline.learning.data import Data
from fitline.learning.doubts import has_far_errors
from fitline.learning.plan import Plan
from fitline.learning.regressors.least_squares import count_terms
from fitline.learning.request import Contender
from fitline.learning.scoring import Scored

# Simplest first.
_CONTENDERS = (
    Contender(regressor="mean"),
    Contender(regressor="linear"),
    Contender(regressor="logarithmic"),
    Contender(regressor="exponential"),
    Contender(regressor="power"),
    Contender(regressor="ridge"),
    Contender(regressor="lasso"),
    Contender(regressor="polynomial", search={"degree": [2, 3]}),
)
_FOR_ANY_WIDTH = ("mean", "linear", "ridge", "lasso")
_MOST_CURVE_FEATURES = 3
_ROWS_A_TERM_FOR_LASSO = 5
_MOST_ROBUST_FEATURES, _MOST_ROBUST_ROWS = 10, 2000
# In median errors. Outliers pull a plain fit, so they stand out less from it.
_SUSPECT = 5
_FAR_NEARER = 0.6
# A loss this much higher is as good whatever the noise.
_NEGLIGIBLE = 0.004


def simple_plan(plan: Plan, core_seconds: float) -> Plan:
    """The plan for those simple models that suit the table and fit in the time."""
    data, contests = plan.data, []
    is_narrow = len(data.schema.features) <= _MOST_CURVE_FEATURES
    for contender in _CONTENDERS:
        if not is_narrow and contender.regressor not in _FOR_ANY_WIDTH:
            continue
        try:
            contest = make_contest(contender, data)
        except BadInput:
            continue
        if contender.regressor == "mean" or _is_worth_trying(contest, data, core_seconds):
            contests.append(contest)
    return replace(plan, contests=contests)


def simplest_good(leaders: list[Scored], data: Data) -> Scored:
    """The simplest model whose error is within the noise of the best one's."""
    best = min(leaders, key=lambda leader: leader.loss)
    if len(leaders) == 1:
        return best
    order = [contender.regressor for contender in _CONTENDERS]
    for leader in sorted(leaders, key=lambda leader: order.index(leader.regressor.name)):
        assert leader.predictions is not None and best.predictions is not None
        if is_as_good(leader.predictions, best.predictions, data):
            return leader
    return best


def robust_plans(plan: Plan, plain: Scored) -> Iterator[Plan]:
    """RANSAC's line and curves, where a small table has rows that are far from its `plain` fit."""
    data, cv = plan.data, plain.candidate.metrics.cv
    features = len(data.schema.features)
    is_small = features <= _MOST_ROBUST_FEATURES and len(data.training_rows) <= _MOST_ROBUST_ROWS
    if is_small and cv is not None and has_far_errors(cv, _SUSPECT):
        for degree in (1, 2, 3) if features <= _MOST_CURVE_FEATURES else (1,):
            contender = Contender(regressor="ransac", params={"degree": degree})
            with suppress(BadInput):
                contest = make_contest(contender, data)
                if contest.size.rows >= 3 * (count_terms(contest.size, degree) + 1):
                    yield replace(plan, contests=[contest])


def is_truer(robust: Scored, chosen: Scored, data: Data) -> bool:
    """Whether a robust fit is as good by the job's metric, and far nearer to the usual row.

    Outliers make most of any fit's squared error, so that alone cannot tell the fits apart.
    """
    own, other = robust.candidate.metrics.cv, chosen.candidate.metrics.cv
    assert own and other and robust.predictions is not None and chosen.predictions is not None
    is_nearer = (own.median_ae or 0) < _FAR_NEARER * (other.median_ae or 0)
    return (
        is_nearer
        and has_far_errors(own)
        and is_as_good(robust.predictions, chosen.predictions, data)
    )


def is_as_good(simple: Floats, other: Floats, data: Data) -> bool:
    """Whether the simple predictions are within one standard error of the others, row for row."""
    rows = data.folds.held_out_rows
    own, others = row_losses(np.array([simple[rows], other[rows]]) - data.target[rows], rows, data)
    rounding = row_losses(1e-7 * np.full(len(rows), data.target.std()), rows, data).mean()
    # One wild row makes the standard error as large as the gap itself, so the gap is capped too.
    noise = min(np.std(own - others), others.mean()) / np.sqrt(len(rows))
    return bool(own.mean() - others.mean() <= max(noise, _NEGLIGIBLE * others.mean(), rounding))


def _is_worth_trying(contest: Contest, data: Data, core_seconds: float) -> bool:
    name, size = contest.kind.name, contest.size
    if name == "lasso":
        # No member of a blend can pick a few columns out of many from few rows, so it gets time.
        suits = (
            size.width > _MOST_CURVE_FEATURES and size.rows < _ROWS_A_TERM_FOR_LASSO * size.width
        )
        core_seconds *= 3
    else:
        suits = name == "ridge" or size.rows > size.width
    return suits and contest.cost * len(data.folds) < max(core_seconds, 0.5)
