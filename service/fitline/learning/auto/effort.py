"""Which of an ensemble's refits there is time for, and how much effort each gets."""

import math
from dataclasses import replace

from fitline.learning.auto.budget import ITERATIVE, is_refit_worthwhile, last_fold_share
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.holdouts import Split, extra_splits, fold_splits
from fitline.learning.final.refit import Fit, needed_fits
from fitline.learning.selection.candidates import CVResult

# The extra splits are fitted with the leading members alone, and with quicker versions of them.
_SPLIT_WEIGHT = 0.6
_SPLIT_EFFORT, _SLOW_FIT_S = 0.35, 0.3
_MAX_SPLIT_ROWS, _MAX_SCORED_ROWS = 30_000, 2000
_LESSER_EFFORTS = (1.0, 0.8, 0.6)
# On a long table the members were sized by the time, so a refit may use whatever is left of it.
_GREATER_EFFORTS = (1.4, 2.0)
_LONG_ROWS = 10_000
_EFFORT_PARAMETERS = {
    "extra_trees": ("n_estimators",),
    "neural_network": ("max_iter",),
    "gaussian_process": ("inducing_points", "tuning_rows"),
}
# A kernel's tuning would go on to the deadline and leave the others nothing, and it loses little
# by stopping early. So it gets this share of its fit's time.
_TUNING_SHARE = 0.6


class RefitPlanner:
    def __init__(self, weights: dict[CVResult, float], data: Data) -> None:
        """The `weights` are in falling order."""
        self._data = data
        self._fold_rows = last_fold_share(data) * len(data.training_rows)
        self._efforts: dict[Fit, float] = {}
        """Of each fit that is wanted, the most needed first."""
        splits, covered = list(map(_reduced, extra_splits(data))), 0.0
        for member, weight in weights.items():
            effort = _SPLIT_EFFORT if member.fit_seconds > _SLOW_FIT_S else 1
            for fit in needed_fits(member, 0, splits if covered < _SPLIT_WEIGHT else (), data):
                if _is_extra(fit):
                    self._efforts[fit] = effort
            covered += weight
        is_wanted = is_refit_worthwhile(data) and data.fitted_count == len(data.training_rows)
        for member in sorted(weights, key=lambda each: each.fit_seconds / weights[each]):
            for fit in needed_fits(member, 0, fold_splits(data), data):
                if is_wanted or not fit.has_stand_in:
                    self._efforts[fit] = 1

    @property
    def wanted_seconds(self) -> float:
        return sum(self._seconds(fit, effort) for fit, effort in self._efforts.items())

    def essential(self) -> list[Fit]:
        """Only the fits without which there is no model."""
        own = (fit for fit in self._efforts if not fit.member.fold_models)
        return self._sized({fit: 1 for fit in own if not _is_extra(fit)})

    def within(self, seconds: float, lanes: int) -> list[Fit]:
        """The wanted fits, each with the effort that there is time for."""

        def ends_in(efforts: dict[Fit, float], limit: float) -> bool:
            return _span([self._seconds(*each) for each in efforts.items()], lanes) <= limit

        chosen: dict[Fit, float] = {}
        for fit, effort in self._efforts.items():
            lesser = [chosen | {fit: effort * share} for share in _LESSER_EFFORTS]
            fallback = chosen if fit.has_stand_in else lesser[-1]
            chosen = next((each for each in lesser if ends_in(each, seconds)), fallback)
        for effort in _GREATER_EFFORTS if len(self._data.training_rows) > _LONG_ROWS else ():
            for fit in filter(_gains_by_effort, list(chosen)):
                if ends_in(chosen | {fit: effort}, 0.9 * seconds):
                    chosen[fit] = effort
        return self._sized(chosen)

    def _sized(self, efforts: dict[Fit, float]) -> list[Fit]:
        return [self._with_effort(fit, effort) for fit, effort in efforts.items()]

    def _with_effort(self, fit: Fit, effort: float) -> Fit:
        """More rows take more rounds of boosting. More effort takes more and shorter steps."""
        name, params = fit.regressor.name, fit.regressor.model_dump()
        if name == "gradient_boosting":
            rounds = math.ceil(params["n_estimators"] * effort * self._lengthening(fit))
            rate = min(params["learning_rate"] / effort, 0.5)
            changes = {"n_estimators": rounds, "learning_rate": rate}
        else:
            given = filter(params.get, _EFFORT_PARAMETERS.get(name, ()))
            changes = {parameter: math.ceil(params[parameter] * effort) for parameter in given}
        regressor, seconds = fit.regressor.model_copy(update=changes), self._seconds(fit, effort)
        limit = _TUNING_SHARE * seconds if name == "gaussian_process" else math.inf
        return replace(fit, regressor=regressor, seconds=seconds, max_seconds=limit)

    def _seconds(self, fit: Fit, effort: float) -> float:
        growth = len(fit.rows) / self._fold_rows
        return fit.member.fit_seconds * effort * growth * self._lengthening(fit)

    def _lengthening(self, fit: Fit) -> float:
        return math.sqrt(max(len(fit.rows) / self._fold_rows, 1))


def _reduced(split: Split) -> Split:
    held_rows = split.held_rows[:: 1 + len(split.held_rows) // _MAX_SCORED_ROWS]
    return replace(split, rows=some_of(split.rows, _MAX_SPLIT_ROWS), held_rows=held_rows)


def _is_extra(fit: Fit) -> bool:
    return isinstance(fit.purpose, Split) and fit.purpose.kind != "fold"


def _gains_by_effort(fit: Fit) -> bool:
    return fit.regressor.name in ITERATIVE and not isinstance(fit.purpose, Split)


def _span(seconds: list[float], lanes: int) -> float:
    """How long fits take, where each in turn, longest first, goes to the least busy core."""
    loads = [0.0] * lanes
    for each in sorted(seconds, reverse=True):
        loads[loads.index(min(loads))] += each
    return max(loads)
