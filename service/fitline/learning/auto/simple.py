"""The models with an equation, which `auto` prefers wherever one is as good as the rest."""

import math
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.learning.auto.weights import row_losses
from fitline.learning.data.arrays import Data
from fitline.learning.final.diagnostics import missed_share
from fitline.learning.plan import Plan
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import RegressorSpec
from fitline.learning.selection.cross_validation import Scored
from fitline.learning.selection.metrics import ABSOLUTE_METRICS
from fitline.learning.selection.search_space import SearchSpace, make_search_space

MAX_POLYNOMIAL_FEATURES, _MAX_CURVE_FEATURES = 3, 10
# Simplest first, each with the most features that it is tried on.
_SPECS = (
    (RegressorSpec(regressor="mean"), math.inf),
    (RegressorSpec(regressor="linear"), math.inf),
    (RegressorSpec(regressor="logarithmic"), _MAX_CURVE_FEATURES),
    (RegressorSpec(regressor="exponential"), _MAX_CURVE_FEATURES),
    (RegressorSpec(regressor="power"), _MAX_CURVE_FEATURES),
    (RegressorSpec(regressor="ridge"), math.inf),
    (RegressorSpec(regressor="lasso"), math.inf),
    (RegressorSpec(regressor="polynomial", search={"degree": [2, 3]}), MAX_POLYNOMIAL_FEATURES),
)
_ROWS_A_TERM_FOR_LASSO = 5
# A loss this much higher is as good whatever the noise.
_NEGLIGIBLE = 0.004


def simple_plan(plan: Plan, core_seconds: float) -> Plan:
    """The plan for those simple models that suit the table and fit in the time."""
    data, search_spaces = plan.data, []
    for spec, max_features in _SPECS:
        if len(data.schema.features) > max_features:
            continue
        try:
            search_space = make_search_space(_with_missing_indicator(spec, data), data)
        except BadInput:
            continue
        if spec.regressor == "mean" or _is_worth_trying(search_space, data, core_seconds):
            search_spaces.append(search_space)
    return replace(plan, search_spaces=search_spaces)


def simplest_good(leaders: list[Scored], data: Data) -> Scored:
    """The simplest model whose error is within the noise of the best one's."""
    if data.request.metric not in ABSOLUTE_METRICS:
        # A curve that is fitted on the log of a noisy target follows its median.
        on_target = [each for each in leaders if not _is_a_median(each, data)]
        leaders = on_target or leaders
    best = min(leaders, key=lambda leader: leader.loss)
    if len(leaders) == 1:
        return best
    order = [spec.regressor for spec, _ in _SPECS]
    for leader in sorted(leaders, key=lambda leader: order.index(leader.regressor.name)):
        assert leader.predictions is not None and best.predictions is not None
        # The best of several degrees bends to mere noise in one straight table of nine.
        is_bend_in_doubt = best.regressor.name == "polynomial" and leader.regressor.name != "mean"
        if is_as_good(leader.predictions, best.predictions, data, 2 if is_bend_in_doubt else 1):
            return leader
    return best


def is_as_good(simple: Floats, other: Floats, data: Data, standard_errors: int = 1) -> bool:
    """Whether the simple predictions are within the noise of the others, row for row."""
    rows = data.folds.held_out_rows
    own, others = row_losses(np.array([simple[rows], other[rows]]) - data.target[rows], rows, data)
    rounding = row_losses(1e-7 * np.full(len(rows), data.target.std()), rows, data).mean()
    # One wild row makes the standard error as large as the gap itself, so the gap is capped too.
    noise = standard_errors * min(np.std(own - others), others.mean()) / np.sqrt(len(rows))
    return bool(own.mean() - others.mean() <= max(noise, _NEGLIGIBLE * others.mean(), rounding))


def _is_a_median(leader: Scored, data: Data) -> bool:
    is_transformed = leader.regressor.encoding().target_transform is not None
    return is_transformed and missed_share(leader.candidate.metrics, data) is not None


def _with_missing_indicator(spec: RegressorSpec, data: Data) -> RegressorSpec:
    """That a value is missing may itself tell, as where a house has no garage to measure."""
    features = zip(data.schema.features, data.has_missing, strict=True)
    has_missing = any(is_missing and not feature.has_levels for feature, is_missing in features)
    if not has_missing or "missing" not in REGRESSORS[spec.regressor].model_fields:
        return spec
    search = (spec.search or {}) | {"missing": ["indicator", "fill"]}
    return RegressorSpec.model_validate({"regressor": spec.regressor, "search": search})


def _is_worth_trying(search_space: SearchSpace, data: Data, core_seconds: float) -> bool:
    name, size = search_space.kind.name, search_space.size
    if name == "lasso":
        # No member of a blend can pick a few columns out of many from few rows, so it gets time.
        suits = (
            size.width > MAX_POLYNOMIAL_FEATURES and size.rows < _ROWS_A_TERM_FOR_LASSO * size.width
        )
        core_seconds *= 3
    else:
        # Least squares cannot tell an entity's attributes from the entity, so it fails on new ones.
        is_determined = size.rows > size.width and not any(e.is_collinear for e in data.entities)
        suits = name == "ridge" or is_determined
    return suits and search_space.cost * len(data.folds) < max(core_seconds, 0.5)
