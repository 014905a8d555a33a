"""The models with an equation, which `auto` prefers wherever one is as good as the rest."""

import math

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats
from fitline.inference.predictor import within
from fitline.learning.data.arrays import Data
from fitline.learning.final.diagnostics import missed_share
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import RegressorSpec
from fitline.learning.selection.candidates import CVResult
from fitline.learning.selection.nested import row_losses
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


def simple_spaces(data: Data, core_seconds: float) -> list[SearchSpace]:
    """Those of the simple models that suit the table and fit in the time."""
    spaces = []
    for spec, max_features in _SPECS:
        if len(data.schema.features) > max_features:
            continue
        try:
            space = make_search_space(_with_missing_indicator(spec, data), data)
        except BadInput:
            continue
        if spec.regressor == "mean" or _is_worth_trying(space, data, core_seconds):
            spaces.append(space)
    return spaces


def simplest_good(winners: list[CVResult], data: Data) -> CVResult:
    """The simplest model whose error is within the noise of the best one's."""
    if data.objective.is_for_the_mean:
        # A curve that is fitted on the log of a noisy target follows its median.
        on_target = [each for each in winners if not _is_a_median(each, data)]
        winners = on_target or winners
    best = min(winners, key=lambda winner: winner.loss)
    if len(winners) == 1:
        return best
    order = [spec.regressor for spec, _ in _SPECS]
    for winner in sorted(winners, key=lambda winner: order.index(winner.regressor.name)):
        # The best of several degrees bends to mere noise in one straight table of nine.
        is_bend_in_doubt = best.regressor.name == "polynomial" and winner.regressor.name != "mean"
        if is_as_good(winner.out_of_fold, best.out_of_fold, data, 2 if is_bend_in_doubt else 1):
            return winner
    return best


def is_as_good(simple: Floats, other: Floats, data: Data, standard_errors: int = 1) -> bool:
    """Whether the simple predictions are within the noise of the others, row for row."""
    rows = data.folds.held_out_rows
    own, others = row_losses(within(data.bounds, np.array([simple, other])[:, rows]), rows, data)
    rounding = row_losses(data.target[rows] + 1e-7 * data.target.std(), rows, data).mean()
    # One wild row makes the standard error as large as the difference itself, so it is capped.
    noise = standard_errors * min(np.std(own - others), others.mean()) / np.sqrt(len(rows))
    return bool(own.mean() - others.mean() <= max(noise, _NEGLIGIBLE * others.mean(), rounding))


def _is_a_median(winner: CVResult, data: Data) -> bool:
    is_transformed = winner.encoding.target_transform is not None
    return is_transformed and missed_share(winner.candidate.metrics, data) is not None


def _with_missing_indicator(spec: RegressorSpec, data: Data) -> RegressorSpec:
    """That a value is missing may itself tell, as where a house has no garage to measure."""
    features = zip(data.schema.sources, data.has_missing, strict=True)
    has_missing = any(is_missing and not feature.has_levels for feature, is_missing in features)
    if not has_missing or "missing" not in REGRESSORS[spec.regressor].model_fields:
        return spec
    search = (spec.search or {}) | {"missing": ["indicator", "fill"]}
    return RegressorSpec.model_validate({"regressor": spec.regressor, "search": search})


def _is_worth_trying(space: SearchSpace, data: Data, core_seconds: float) -> bool:
    name, size = space.kind.name, space.size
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
    return suits and space.cost * len(data.folds) < max(core_seconds, 0.5)
